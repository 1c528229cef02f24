"""All that is public, a line for each thing. Run once for each release, this writes VERSION.surface.txt."""

import importlib
import inspect
import json
from importlib.metadata import version
from pathlib import Path

import typer

from covey.cli import create_app
from tests.fleets import Fleet


def surface(fleet):
    openapi = fleet.http.get("/openapi.json").json()
    agent_schema = json.loads(fleet.run("agents", "schema").stdout)
    return {
        *routes(openapi),
        *commands("covey", typer.main.get_command(create_app())),
        *python_names("covey"),
        *python_names("covey.testing"),
        *(f"agent key {path}" for path in fields(agent_schema, agent_schema)),
    }


def routes(openapi):
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            yield route
            for parameter in operation.get("parameters", ()):
                yield f"{route} takes {parameter['name']} in its {parameter['in']}"
            answers = [answer for status, answer in operation["responses"].items() if status.startswith("2")]
            for verb, bodies in {"takes": [operation.get("requestBody", {})], "gives": answers}.items():
                for form in (form for body in bodies for form in body.get("content", {}).values()):
                    yield from (f"{route} {verb} {field}" for field in fields(form.get("schema", {}), openapi))


def fields(schema, document, depth=2):
    """The dotted paths of a JSON Schema's properties."""
    if "$ref" in schema:
        reference, schema = schema["$ref"], document
        for part in reference.split("/")[1:]:
            schema = schema[part]
    for inner in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from fields(inner, document, depth)
    for name, inner in schema.get("properties", {}).items():
        yield name
        if depth > 1:
            yield from (f"{name}.{path}" for path in fields(inner, document, depth - 1))


def commands(name, command):
    yield name
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    yield from (f"{name} takes argument {number}" for number in range(1, len(arguments) + 1))
    for option in (each for each in command.params if each not in arguments):
        yield from (f"{name} {flag}" for flag in [*option.opts, *option.secondary_opts])
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {inner}", subcommand)


def python_names(module_name):
    module = importlib.import_module(module_name)
    for name in module.__all__:
        yield from members(f"{module_name}.{name}", getattr(module, name))
    if module_name == "covey":
        for client in (module.Client, module.AsyncClient):
            yield from members(f"covey.{client.__name__}.batches", type(client("http://127.0.0.1:1").batches))


def members(name, value):
    yield name
    if inspect.isfunction(value):
        yield from parameters(name, value)
    if inspect.isclass(value):
        yield from (f"{name}.{field}" for field in getattr(value, "model_fields", ()))
        for own in (each for each in value.__mro__ if each.__module__.startswith("covey")):
            for member, inner in vars(own).items():
                is_constructor = member == "__init__" and not name.endswith((".batches", ".RunContext"))
                if is_constructor or not member.startswith(("_", "model_config")):
                    yield from members(f"{name}.{member}", inner)


def parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.POSITIONAL_ONLY):
            yield f"{name} takes argument {position}"
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes {parameter.name} as argument {position}"
        elif parameter.kind == parameter.KEYWORD_ONLY:
            yield f"{name} takes {parameter.name}"
        if parameter.default is not parameter.empty:
            yield f"{name} does without {parameter.name}"


if __name__ == "__main__":
    with Fleet(COVEY_AGENTS="chat") as running:
        lines = sorted(surface(running))
    Path(__file__).with_name(f"{version('covey')}.surface.txt").write_text("\n".join(lines) + "\n")
