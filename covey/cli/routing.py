"""`covey route`, `covey correct` and `covey corrections`."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from covey import output
from covey.cli import remote
from covey.cli.tasks import TaskId

_ROUTED = ("rule", "classifier", "correction", "fallback", "model")


def register(app: typer.Typer) -> None:
    app.command()(route)
    app.command()(correct)
    corrections = typer.Typer(help="List, export and undo the router's corrections.", no_args_is_help=True)
    corrections.command("list")(list_corrections)
    corrections.command()(export)
    corrections.command()(undo)
    app.add_typer(corrections, name="corrections")


def route(
    text: Annotated[str, typer.Argument(help="A request, or the word replay.")],
    image: Annotated[list[str] | None, typer.Option(help="A photo's file or URL.")] = None,
    thread: Annotated[str | None, typer.Option(help="Route it as this thread's next turn.")] = None,
    agents_dir: Annotated[Path | None, typer.Option(exists=True, help="For replay: agent files to try out.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="For replay: how many of the latest tasks.")] = 1000,
    as_json: output.Json = False,
) -> None:
    """Show where a request would go, and why. `covey route replay` shows the stored ones that would now move."""
    from covey.connection import connect

    if text == "replay":
        _replay(agents_dir, limit, as_json)
        return
    with connect(workers=False) as client:
        found = client.route(text, images=image or [], thread_id=thread)
    if as_json:
        output.print_json(found)
        return
    output.show(f"{found.specialist} ({found.method}, {found.confidence:.0%}). {found.reason}\n")
    output.print_table(["Specialist", "Score"], [(each.specialist, f"{each.score:.1%}") for each in found.candidates])
    if found.nearest:
        print()
        nearest = [(each.text, each.specialist, f"{each.similarity:.2f}") for each in found.nearest]
        output.print_table(["Nearest example", "Of", "Similarity"], nearest)


def correct(
    task_id: TaskId,
    specialist: Annotated[str, typer.Argument(help="Where it should have gone.")],
    rerun: Annotated[bool, typer.Option("--rerun", help="Run it there, and wait for the answer.")] = False,
    as_json: output.Json = False,
) -> None:
    """Teach the router where a task should have gone."""
    from covey.cli.ask import present, watch
    from covey.connection import connect

    with connect(workers=rerun) as client:
        reply = client.request(
            "POST", f"/v1/tasks/{task_id}/correction", json={"specialist": specialist, "rerun": rerun}
        ).json()
        output.tell(f"{reply['message']} To undo it: covey corrections undo {reply['correction']['id']}")
        task = watch(client, client.get(reply["task"]["id"])) if reply["task"] else None
    if as_json:
        output.print_json({**reply, "task": task})
    elif task:
        present(task, as_json=False)


def list_corrections(as_json: output.Json = False) -> None:
    """Every correction, oldest first."""
    output.print_records(remote.fetch("GET", "/v1/corrections")["data"], ["id", "was", "specialist", "text"], as_json)


def export() -> None:
    """Print the corrections as CSV, with the columns that `covey eval routing` reads."""
    import sys

    from covey_toolkit.tabular.sheets import write_sheet

    rows = _learned(remote.fetch("GET", "/v1/corrections")["data"])
    sys.stdout.buffer.writelines(write_sheet("csv", ["text", "label"], rows))


def undo(correction_id: str) -> None:
    """Make the router forget a correction."""
    remote.fetch("DELETE", f"/v1/corrections/{correction_id}")
    output.tell("Undone.")


def _learned(corrections: list[dict[str, Any]]) -> list[tuple[str, str]]:
    return [(each["text"], each["specialist"]) for each in corrections if not each.get("is_follow_up")]


def _replay(agents_dir: Path | None, limit: int, as_json: bool) -> None:
    """The router is trained here, so files can be tried before the fleet has seen them."""
    from covey.connection import connect
    from covey_agents.loading import load_roster
    from covey_agents.roster import Roster
    from covey_core.settings import Settings
    from covey_core.tasks import Request
    from covey_router.routing.cascade import Routing
    from covey_router.routing.no_route import NoRoute

    roster = load_roster(Settings.load(agents_dir=agents_dir))
    moved: list[dict[str, Any]] = []
    with connect(workers=False) as client:
        learned = _learned(client.request("GET", "/v1/corrections").json()["data"])
        routing = Routing(Roster(agents=roster.specialists), learned)
        tasks = [task for task in islice(client.tasks(limit="200"), limit) if task.route.method in _ROUTED]
        for task in tasks:
            request = Request.model_validate_json(client.request("GET", f"/v1/tasks/{task.id}/request").content)
            try:
                found = routing.route(request)
                now = found.specialist
                if request.parts or (found.method == "fallback" and task.route.method == "model"):
                    continue  # It would be split, or put to the model, again.
            except NoRoute:
                now = "(nobody)"
            if now != task.specialist:
                moved.append({"task_id": task.id, "was": task.specialist, "now": now, "request": task.summary})
    if as_json:
        output.print_json({"replayed": len(tasks), "moved": moved})
        return
    output.print_records(moved, ["task_id", "was", "now", "request"], as_json=False)
    output.tell(f"{len(moved)} of {len(tasks)} routed requests would go elsewhere.")
