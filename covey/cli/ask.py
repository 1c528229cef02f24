"""`covey ask` and `covey answer`: one request, its progress, its questions, and its answer."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covey import output
from covey.cli.places import Place
from covey_core.errors import BadRequest, Conflict

if TYPE_CHECKING:
    from covey.client import Client
    from covey_core.tasks import Task, Wait

_NEEDS_INPUT = 3
"""The exit status of a command that leaves its task waiting for an answer."""
_MAY_ASK = ("waiting", "input_asked")
_SHOWN_EVENTS = ("routed", "progress", "tool_call", "tool_denied", "model_error", "handoff", "waiting", "review")


Private = Annotated[str | None, typer.Option(help="Values for tools that no model sees: a JSON object, or @FILE.")]
SchemaFile = Annotated[Path | None, typer.Option("--schema", help="A file with a JSON Schema for each answer.")]


class EngineChoice(StrEnum):
    model = "model"
    direct = "direct"
    auto = "auto"


def register(app: typer.Typer) -> None:
    app.command()(ask)
    app.command()(answer)


def ask(
    text: Annotated[str, typer.Argument(help="The request; - reads it from standard input.")] = "",
    image: Annotated[list[str] | None, typer.Option(help="A photo's file or URL. May be repeated.")] = None,
    specialist: Annotated[str | None, typer.Option(help="Skip routing, and ask this one.")] = None,
    engine: Annotated[EngineChoice | None, typer.Option(help="`direct` uses no model; `auto`, if needed.")] = None,
    thread: Annotated[str | None, typer.Option(help="Requests with the same name share their history.")] = None,
    context: Annotated[str | None, typer.Option(help="Structured input, as a JSON object.")] = None,
    review: Annotated[bool, typer.Option("--review", help="Have the judges check the answer.")] = False,
    mode: Annotated[str | None, typer.Option(help="agents, single, hybrid, or one from the settings.")] = None,
    model: Annotated[str | None, typer.Option(help="One of the configured models.")] = None,
    as_json: output.Json = False,
    private: Private = None,
    schema: SchemaFile = None,
    place: Place = None,
    document: Annotated[str | None, typer.Option(help="Answer from this one of your documents alone.")] = None,
) -> None:
    """Ask the fleet, and wait for the answer. If the agent has a question, it prompts. Ctrl-C cancels the task."""
    from covey.connection import connect
    from covey_agents.engines import unused_key_advice
    from covey_core.settings import get_settings

    text = sys.stdin.read() if text == "-" else text
    options: Any = {"images": image or [], "specialist": specialist, "engine": engine, "thread_id": thread}
    options |= {"context": context_option(context, place=place, document=document)}
    options |= {"review": review, "mode": mode, "model": model}
    options |= private_option(private) | ({"output_schema": read_schema(schema)} if schema else {})
    if not (text.strip() or image or context or document):
        raise BadRequest('Give a request, such as: covey ask "Tell me about the kakapo"', code="empty_input")
    settings = get_settings()
    advice = unused_key_advice(settings)
    if advice and not settings.url and engine != "direct":
        output.tell(f"Note: {advice}")
    with connect() as client:
        if document and not specialist:
            options["specialist"] = _reader_of_documents(client)
        task = watch(client, client.submit(text, **options))
    present(task, as_json)


def _reader_of_documents(client: "Client") -> str:
    """The specialist that provides `documents`; of several, the last, as in a plan."""
    found = [each.name for each in client.specialists() if "documents" in each.provides]
    if not found:
        raise BadRequest(
            "--document needs an agent that provides `documents`, such as research. This fleet has none, or none that "
            "your key may use. See COVEY_AGENTS, or give --specialist."
        )
    return found[-1]


def context_option(written: str | None, **keys: str | None) -> dict[str, Any] | None:
    """`--context`, with the keys that have options of their own."""
    context = json_object(written, "--context") if written else {}
    return context | {key: value for key, value in keys.items() if value} or None


def answer(
    task_id: Annotated[str, typer.Argument(metavar="TASK_ID")],
    text: Annotated[str | None, typer.Argument(help="Read as the schema needs; - reads standard input.")] = None,
    value: Annotated[str | None, typer.Option(help="In place of the text: an exact value, as JSON.")] = None,
    input_id: Annotated[str | None, typer.Option(help="Which question, if not the oldest.")] = None,
    as_json: output.Json = False,
) -> None:
    """Answer a task's question, and wait for the task. Given no answer, it puts the question."""
    from covey.connection import connect

    given: dict[str, Any] = {}
    if text is not None:
        given["text"] = sys.stdin.read().removesuffix("\n") if text == "-" else text
    if value is not None:
        given["value"] = _json_value(value, "--value")
    if len(given) > 1 or (input_id and not given):
        raise BadRequest("Give the answer either as text or with --value.")
    with connect() as client:
        shown = client.trace(task_id)[-1].seq
        if given:
            client.request("POST", f"/v1/tasks/{task_id}/input", json={**given, "input_id": input_id})
        task = watch(client, client.get(task_id), after=shown)
    present(task, as_json)


def watch(client: "Client", task: "Task", after: int = 0) -> "Task":
    """Show a task's progress past the event `after`, until it ends or has a question that cannot be answered here."""
    from covey_core.events import describe

    if task.waiting_for and (task.waiting_for.reason == "no_worker" or (task.waiting_for.position or 0) > 1):
        output.tell(task.waiting_for.message)
    try:
        task = _put_questions(client, task)
        if task.needs_input:
            return task
        with output.console(stderr=True).status(f"{task.specialist} is working") as spinner:
            for event in client.stream(task.id):
                fields = event.model_extra or {}
                if event.seq <= after:
                    continue
                if event.type in _SHOWN_EVENTS and fields.get("reason") != "input":
                    output.tell(f"· {describe(event.type, fields)}")
                if event.type in _MAY_ASK:
                    spinner.stop()
                    task = _put_questions(client, client.get(task.id))
                    if task.needs_input:
                        return task
                    spinner.start()
    except KeyboardInterrupt:
        client.cancel(task.id)
        output.tell(f"Cancelled {task.id}.")
        raise typer.Exit(130) from None
    return client.get(task.id)


def _put_questions(client: "Client", task: "Task") -> "Task":
    """Prompt for each of the task's questions, if there is a terminal. Returns the task as it then is."""
    while task.waiting_for and task.needs_input and sys.stdin and sys.stdin.isatty():
        try:
            _prompt(client, task.id, task.waiting_for)
        except EOFError:
            break
        task = client.get(task.id)
    return task


def _prompt(client: "Client", task_id: str, question: "Wait") -> None:
    """Read lines until one is taken as the answer, or the question is no longer open."""
    from covey_core.questions import prompt

    output.tell(prompt(question))
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        given = {"text": input(), "input_id": question.input_id}
        try:
            client.request("POST", f"/v1/tasks/{task_id}/input", json=given)
        except BadRequest as refusal:
            output.tell(refusal.message)
            continue
        except Conflict as late:
            output.tell(late.message)
        return


def present(task: "Task", as_json: bool) -> None:
    """Print a task that has ended or has a question, and exit non-zero unless it succeeded."""
    from covey_core.questions import prompt
    from covey_core.storable import to_json

    if task.waiting_for and task.needs_input:
        if as_json:
            output.print_json(task)
        else:
            output.show(prompt(task.waiting_for))
        output.tell(f"The task waits for your answer: covey answer {task.id} ANSWER")
        raise typer.Exit(_NEEDS_INPUT)
    if as_json:
        output.print_json(task)
    elif task.result:
        output.show(task.result.text if task.result.output is None else to_json(task.result.output))
        for citation in task.result.citations:
            if citation.n == 1:
                output.show("")
            output.show(f"[{citation.n}] {citation.source} <{citation.url}>")
    if task.result:
        for warning in task.result.warnings:
            output.tell(f"Note: {warning}")
    if task.error:
        output.tell(f"Error ({task.error.code}): {task.error.message}")
    elif task.result is None:
        output.tell("The task was cancelled.")
    output.tell(f"How it went: covey trace {task.id}")
    raise typer.Exit(0 if task.result else 1)


def private_option(given: str | None) -> dict[str, Any]:
    """The request's field for `--private`. A file keeps the values out of the shell's history."""
    if given is None:
        return {}
    try:
        text = Path(given[1:]).expanduser().read_text("utf-8-sig") if given.startswith("@") else given
    except (OSError, UnicodeError) as error:
        raise BadRequest(
            f"--private: cannot read {given[1:]}: {getattr(error, 'strerror', 'it is not UTF-8')}."
        ) from None
    return {"private": json_object(text, "--private")}


def read_schema(path: Path) -> dict[str, Any]:
    """The JSON Schema in the file that `--schema` names, once it has been checked."""
    from covey_agents.output.schemas import checked
    from covey_toolkit.text.decoding import decode

    try:
        text = decode(path.expanduser().read_bytes())
    except (OSError, UnicodeError) as error:
        raise BadRequest(f"--schema: cannot read {path}: {getattr(error, 'strerror', 'it is no text')}.") from None
    return checked(json_object(text, f"--schema {path}")).json


def json_object(text: str, flag: str) -> dict[str, Any]:
    """The object that a flag was given as JSON."""
    value = _json_value(text, flag)
    if not isinstance(value, dict):
        raise BadRequest(f'{flag} must be a JSON object, such as {{"name": "..."}}.')
    return value


def _json_value(text: str, flag: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"{flag} is not valid JSON: {error}.") from None
