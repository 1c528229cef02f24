"""`covey agents`: the agent files that a fleet started here would load, and feedback on their prompts."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covey import output
from covey.cli import remote
from covey_core.errors import BadRequest

if TYPE_CHECKING:
    from covey_agents.loading import Loaded

Where = Annotated[Path | None, typer.Argument(exists=True, help="A file or a folder, in place of COVEY_AGENTS_DIR.")]

_STARTER = """\
name: "{name}"
description: Say in one sentence what it is for. The router reads this.
system_prompt: |
  You are the {name} specialist. Say here how to answer, and what to refuse.
examples: # Requests that should come here. Ten varied ones are enough.
  - A request for {name}
tools: [] # Such as think, search_documents, internet_search or web_crawler.
"""


def register(app: typer.Typer) -> None:
    agents = typer.Typer(help="List, check and start agent files.", no_args_is_help=True)
    agents.command("list")(list_agents)
    for command in (check, new, schema, feedback, overlay):
        agents.command()(command)
    app.add_typer(agents, name="agents")


def list_agents(path: Where = None, as_json: output.Json = False) -> None:
    """Each agent, with its queue, its tools and the file that it came from."""
    loaded = _load(path)
    roster = loaded.roster
    agents = [each.model_dump(exclude={"overlay", "internal"}) for each in roster.specialists.values()]
    output.print_records(agents, ["name", "queue", "tools", "subagents", "source"], as_json)
    if roster.off:
        output.tell(f"Switched off: {', '.join(roster.off)}")
    raise typer.Exit(1 if loaded.errors else 0)


def check(path: Where = None, as_json: output.Json = False) -> None:
    """Load the agent files, and say what is wrong with them."""
    loaded = _load(path)
    names = list(loaded.roster.specialists)
    if as_json:
        output.print_json(
            {"ok": not loaded.errors, "agents": names, "errors": loaded.errors, "warnings": loaded.warnings}
        )
    elif not loaded.errors:
        output.show(f"{len(names)} agents load: {', '.join(names)}.")
    raise typer.Exit(1 if loaded.errors else 0)


def new(name: str) -> None:
    """Write a starter file, in COVEY_AGENTS_DIR or else in .covey/agents."""
    from covey_core.settings import get_settings

    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        raise BadRequest("A name has letters, digits, dots, dashes and underscores, and no spaces.")
    path = (get_settings().agents_dir or Path(".covey/agents")) / f"{name}.yaml"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x") as file:
            file.write(_STARTER.format(name=name))
    except OSError as error:
        raise BadRequest(f"Cannot write {path}: {error.strerror}.") from None
    output.show(str(path))
    output.tell("Edit it, and then run `covey agents check`. A running fleet takes it up by itself.")


def schema() -> None:
    """Print the JSON Schema of an agent file."""
    import json

    from covey_agents.loading.schema import json_schema

    print(json.dumps(json_schema(), indent=2))


def feedback(name: str, text: str, as_json: output.Json = False) -> None:
    """Add a lasting instruction to the prompt of an agent that has prompt_refinement."""
    newest = remote.fetch("POST", f"/v1/specialists/{name}/overlay", json={"feedback": text})["versions"][0]
    if as_json:
        output.print_json(newest)
    else:
        output.show(f"Version {newest['version']}:\n{newest['text']}")


def overlay(
    name: str,
    roll_back_to: Annotated[int | None, typer.Option(min=0, help="A version; 0 is no overlay.")] = None,
    as_json: output.Json = False,
) -> None:
    """The versions of what feedback has added to an agent's prompt, newest first."""
    path = f"/v1/specialists/{name}/overlay"
    if roll_back_to is None:
        found = remote.fetch("GET", path)
    else:
        found = remote.fetch("POST", f"{path}/rollback", json={"version": roll_back_to})
    output.print_records(found["versions"], ["version", "author", "created_at", "text"], as_json)


def _load(path: Path | None) -> "Loaded":
    from covey_agents.loading import load
    from covey_core.settings import Settings

    loaded = load(Settings.load(agents_dir=path))
    for kind, problems in (("Warning", loaded.warnings), ("Error", loaded.errors)):
        for problem in problems:
            output.tell(f"{kind}: {problem}")
    return loaded
