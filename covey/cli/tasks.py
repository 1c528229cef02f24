"""Commands on stored tasks: `trace`, `tasks`, `cancel` and `retry`."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from covey import output
from covey.cli.ask import present, watch
from covey_core.errors import BadRequest

if TYPE_CHECKING:
    from rich.tree import Tree

    from covey.client import Client
    from covey_core.tasks import Event, StepDetail, Task

TaskId = Annotated[str, typer.Argument(metavar="TASK_ID")]
Force = Annotated[bool, typer.Option("--force", help="Even where a step that is not safe to repeat would run again.")]


def register(app: typer.Typer) -> None:
    for command in (trace, tasks, cancel, retry):
        app.command()(command)


def trace(
    task_id: TaskId,
    as_json: output.Json = False,
    full: Annotated[bool, typer.Option("--full", help="Also what each model call was sent, and what it said.")] = False,
) -> None:
    """Draw a task's route and steps, and those of its children."""
    from covey.connection import connect

    with connect(workers=False) as client:
        task = client.get(task_id)
        if as_json:
            events = [
                {**dict(event), **dict(client.step(task_id, event.seq))} if full and _is_step(event) else event
                for event in client.trace(task_id)
            ]
            output.print_json({"task": task, "events": events})
        else:
            output.console().print(_trace_tree(client, task, full))


def tasks(
    state: Annotated[str | None, typer.Option(help="Only those in this state.")] = None,
    specialist: Annotated[str | None, typer.Option(help="Only this specialist's.")] = None,
    search: Annotated[str | None, typer.Option(help="Only those whose request has all of these words.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="By default 20, or all for an export.")] = None,
    as_json: output.Json = False,
    export: Annotated[Path | None, typer.Option(help="Write them to this file, for `covey eval agent`.")] = None,
    metadata: Annotated[list[str] | None, typer.Option(help="Only those with this KEY=VALUE in it.")] = None,
) -> None:
    """List your tasks, newest first."""
    from covey.connection import connect

    filters = {name: value for name, value in {"state": state, "specialist": specialist, "q": search}.items() if value}
    for pair in metadata or ():
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise BadRequest("Write --metadata as KEY=VALUE, such as user=ann.")
        filters[f"metadata.{key}"] = value
    if export:
        _export(filters, export, limit, as_json)
        return
    with connect(workers=False) as client:
        found = list(islice(client.tasks(**filters), limit or 20))
    if as_json:
        output.print_json(found)
    else:
        rows = [(t.id, t.state, t.specialist, " ".join(t.summary.split())[:60]) for t in found]
        output.print_table(["Task", "State", "Specialist", "Request"], rows)


def cancel(task_id: TaskId, as_json: output.Json = False) -> None:
    """Stop a task and its children."""
    from covey.connection import connect

    with connect(workers=False) as client:
        task = client.cancel(task_id)
    if as_json:
        output.print_json(task)
    output.tell(f"Cancelled {task.id}." if task.state == "cancelled" else f"{task.id} had already {task.state}.")


def retry(task_id: TaskId, as_json: output.Json = False, force: Force = False) -> None:
    """Run a failed task again from the step that failed it, and wait for the answer."""
    from covey.connection import connect

    with connect() as client:
        task = watch(client, client.retry(task_id, force=force))
    present(task, as_json)


def _export(filters: dict[str, str], path: Path, limit: int | None, as_json: bool) -> None:
    from covey.connection import connect
    from covey.evaluation.export import check_target, export_tasks

    check_target(path)
    with connect(workers=False) as client:
        notes = export_tasks(client, client.tasks(**filters), path, limit)
    if as_json:
        output.print_json({"file": str(path), "notes": notes})
    output.tell("\n".join(notes))


def _trace_tree(client: "Client", task: "Task", full: bool) -> "Tree":
    """A task's events as a tree, with each child's tree under the event that started it."""
    from rich.tree import Tree

    from covey_core.events import EventType, describe, money

    usage = task.usage
    heading = f"{task.id}  {task.specialist}, {task.state}"
    if usage.model_calls:
        heading += f", {usage.input_tokens + usage.output_tokens:,} tokens, {money(usage.cost)}"
    tree = Tree(output.plain(f"{heading}\n{task.summary}".strip()))
    for event in client.trace(task.id):
        fields = event.model_extra or {}
        elapsed = (event.at - task.created_at).total_seconds()
        line = f"{elapsed:6.2f}  {describe(event.type, fields)}"
        if isinstance(fields.get("seconds"), float):
            line += f"  [{fields['seconds']:.2f} s]"
        branch = tree.add(output.plain(line))
        if event.type == EventType.ROUTED:
            branch.add(output.plain(fields["reason"]))
            branch.add(", ".join(f"{each['specialist']} {each['score']:.0%}" for each in fields["candidates"]) or "-")
        elif event.type == EventType.CHILD_STARTED:
            branch.children.append(_trace_tree(client, client.get(fields["child"]), full))
        elif full and _is_step(event):
            for part in _parts_of(event.type, client.step(task.id, event.seq)):
                branch.add(output.plain(part))
    if task.waiting_for:
        tree.add(output.plain(f"Now: {task.waiting_for.message}"))
    return tree


def _is_step(event: "Event") -> bool:
    fields = event.model_extra or {}
    return event.type in ("model_call", "tool_call", "step") and ("seconds" in fields or "stopped" in fields)


def _parts_of(kind: str, step: "StepDetail") -> list[str]:
    from covey_core.questions import as_text

    def said(label: str, message: dict[str, Any]) -> str:
        calls = [f"{call['name']}({as_text(call.get('arguments', {}))})" for call in message.get("tool_calls", ())]
        return f"{label}: " + "\n".join(filter(None, [message.get("content"), *message.get("images", ()), *calls]))

    parts = [step.note] if step.note else []
    if kind != "model_call":
        given = {"input": step.input, "output": step.output}
        return parts + [f"{label}: {as_text(value)}" for label, value in given.items() if value is not None]
    parts += [said(message["role"], message) for message in (step.input or {}).get("messages", ())]
    return parts + ([said("reply", step.output["message"])] if step.output else [])
