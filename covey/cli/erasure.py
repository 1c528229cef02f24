"""`covey delete`."""

import sys
from typing import Annotated
from urllib.parse import quote

import typer

from covey import output
from covey.cli import remote
from covey_core.errors import BadRequest


def register(app: typer.Typer) -> None:
    app.command()(delete)


def delete(
    id: Annotated[str | None, typer.Argument(help="A task's or a batch's id.")] = None,
    thread: Annotated[str | None, typer.Option(help="A thread, with its tasks.")] = None,
    user: Annotated[str | None, typer.Option(help="All that has this `metadata.user`.")] = None,
    owner: Annotated[str | None, typer.Option(help="All that this owner has stored.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before erasing a user or an owner.")] = False,
    as_json: output.Json = False,
) -> None:
    """Erase a task, a batch, a thread, a user or an owner, with every copy of their text. It cannot be undone."""
    kind_of_id = "batches" if id and id.startswith("batch_") else "tasks"
    given = {
        kind: name for kind, name in {kind_of_id: id, "threads": thread, "users": user, "owners": owner}.items() if name
    }
    if len(given) != 1:
        raise BadRequest("Give one of these: an id, --thread, --user or --owner.")
    [(kind, name)] = given.items()
    if (user or owner) and not yes:
        if not sys.stdin.isatty():
            raise BadRequest(f"This erases all of {name}. Add --yes to go on.")
        typer.confirm(f"Erase all of {output.plain(name)}?", abort=True, err=True)

    erased = remote.fetch("DELETE", f"/v1/{kind}/{quote(name, safe='').replace('.', '%2E')}", timeout=None)
    if as_json:
        output.print_json(erased)
    output.tell(f"Erased. Tasks: {erased['deleted']:,}. Batches: {erased['batches']:,}.")
    for warning in erased["warnings"]:
        output.tell(f"Note: {warning}")
