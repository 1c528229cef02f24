"""`covey ask`: one request, its progress, and its answer."""

import json
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covey import output
from covey_core.errors import BadRequest

if TYPE_CHECKING:
    from covey.client import Client
    from covey_core.tasks import Task

_SHOWN_EVENTS = ("routed", "progress", "tool_call", "tool_denied", "model_error", "handoff", "waiting", "review")


class EngineChoice(StrEnum):
    model = "model"
    direct = "direct"


def register(app: typer.Typer) -> None:
    app.command()(ask)


def ask(
    text: Annotated[str, typer.Argument(help="The request; - reads it from standard input.")] = "",
    image: Annotated[list[str] | None, typer.Option(help="A photo's file or URL. May be repeated.")] = None,
    specialist: Annotated[str | None, typer.Option(help="Skip routing, and ask this one.")] = None,
    engine: Annotated[EngineChoice | None, typer.Option(help="`direct` uses no language model.")] = None,
    thread: Annotated[str | None, typer.Option(help="Requests with the same name share their history.")] = None,
    context: Annotated[str | None, typer.Option(help="Structured input, as a JSON object.")] = None,
    review: Annotated[bool, typer.Option("--review", help="Have the judges check the answer.")] = False,
    mode: Annotated[str | None, typer.Option(help="agents, single, hybrid, or one from the settings.")] = None,
    model: Annotated[str | None, typer.Option(help="One of the configured models.")] = None,
    as_json: output.Json = False,
) -> None:
    """Ask the fleet, and wait for the answer. Ctrl-C cancels the task."""
    from covey.connection import connect
    from covey_agents.engines import unused_key_advice
    from covey_core.settings import get_settings

    text = sys.stdin.read() if text == "-" else text
    options: Any = {"images": image or [], "specialist": specialist, "engine": engine, "thread_id": thread}
    options |= {"context": _json_object(context) if context else None, "review": review, "mode": mode, "model": model}
    if not (text.strip() or image or context):
        raise BadRequest('Give a request, such as: covey ask "Tell me about the kakapo"', code="empty_input")
    settings = get_settings()
    advice = unused_key_advice(settings)
    if advice and not settings.url and engine != "direct":
        output.tell(f"Note: {advice}")
    with connect() as client:
        task = watch(client, client.submit(text, **options))
    present(task, as_json)


def watch(client: "Client", task: "Task") -> "Task":
    """Show a task's progress until it ends."""
    from covey_core.events import describe

    if task.waiting_for and (task.waiting_for.reason == "no_worker" or (task.waiting_for.position or 0) > 1):
        output.tell(task.waiting_for.message)
    try:
        with output.console(stderr=True).status(f"{task.specialist} is working"):
            for event in client.stream(task.id):
                if event.type in _SHOWN_EVENTS:
                    output.tell(f"· {describe(event.type, event.model_extra or {})}")
    except KeyboardInterrupt:
        client.cancel(task.id)
        output.tell(f"Cancelled {task.id}.")
        raise typer.Exit(130) from None
    return client.get(task.id)


def present(task: "Task", as_json: bool) -> None:
    """Print an ended task, and exit non-zero unless it succeeded."""
    if as_json:
        output.print_json(task)
    elif task.result:
        output.show(task.result.text)
        for citation in task.result.citations:
            if citation.n == 1:
                output.show("")
            output.show(f"[{citation.n}] {citation.title} <{citation.url}>")
    if task.result:
        for warning in task.result.warnings:
            output.tell(f"Note: {warning}")
    if task.error:
        output.tell(f"Error ({task.error.code}): {task.error.message}")
    elif task.result is None:
        output.tell("The task was cancelled.")
    output.tell(f"How it went: covey trace {task.id}")
    raise typer.Exit(0 if task.result else 1)


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise BadRequest(f"--context is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise BadRequest('--context must be a JSON object, such as {"answer": "..."}.')
    return value
