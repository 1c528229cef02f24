"""`covey docs` and `covey memory`: what research draws on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from covey import output
from covey.cli import remote
from covey_core.errors import BadRequest, CoveyError, NotFound, Unavailable


def register(app: typer.Typer) -> None:
    docs = typer.Typer(help="Add, list and remove the documents that research searches.", no_args_is_help=True)
    docs.command()(add)
    docs.command("list")(list_documents)
    docs.command()(remove)
    app.add_typer(docs, name="docs")
    memory = typer.Typer(help="List and delete what is remembered.", no_args_is_help=True)
    memory.command("list")(list_memories)
    memory.command()(delete)
    app.add_typer(memory, name="memory")


def add(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Text, PDF, Word or sheet files, or folders.")],
    shared: Annotated[
        bool | None, typer.Option("--shared/--private", help="Whether every owner may search them.")
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Add documents. One that was added before is updated."""
    from covey.connection import connect

    files, skipped = [], []
    for file, why in _files(paths):
        if why is None:
            files.append(file)
        else:
            skipped.append({"name": output.plain(file), "message": why})
            output.tell(f"Skipped: {file} ({why})")
    if not files:
        raise BadRequest(f"There is no file that can be added in {', '.join(map(str, paths))}.")
    saved, errors = [], []
    with connect(workers=False) as client:
        for file in files:
            params: dict[str, str | bool] = {"name": output.plain(file), "url": file.as_uri()}
            if shared is not None:
                params["shared"] = shared
            try:
                response = client.request("PUT", "/v1/documents", params=params, content=file.read_bytes(), timeout=900)
                document = response.json()
                saved.append(document)
                size = "1 passage" if document["passages"] == 1 else f"{document['passages']} passages"
                output.tell(f"{document['change'].capitalize()}: {file} ({size})")
                for note in document.get("notes", ()):
                    output.tell(f"  {note}")
            except Unavailable:
                raise
            except (CoveyError, OSError) as error:
                errors.append({"name": params["name"], "message": str(error)})
                output.tell(f"Not added: {error}")
    if as_json:
        output.print_json({"documents": saved, "errors": errors, "skipped": skipped})
    raise typer.Exit(1 if errors else 0)


def list_documents(as_json: output.Json = False) -> None:
    """Your documents, and the shared ones."""
    output.print_records(remote.fetch("GET", "/v1/documents")["data"], ["id", "name", "passages", "shared"], as_json)


def remove(names: Annotated[list[str], typer.Argument(help="Ids, or the files or folders that were added.")]) -> None:
    """Remove documents."""
    from covey.connection import connect

    with connect(workers=False) as client:
        stored = client.request("GET", "/v1/documents").json()["data"]
        for name in names:
            path = Path(name).resolve()
            chosen = [
                each for each in stored if name in (each["id"], each["name"]) or Path(each["name"]).is_relative_to(path)
            ]
            if not chosen:
                raise NotFound(f"No document is called {name}. `covey docs list` shows them.")
            for each in chosen:
                client.request("DELETE", f"/v1/documents/{each['id']}")
                stored.remove(each)
                output.tell(f"Removed {each['name']}")


def list_memories(limit: Annotated[int, typer.Option(min=1, max=200)] = 50, as_json: output.Json = False) -> None:
    """What research has found for you, newest first."""
    found = remote.fetch("GET", "/v1/memories", params={"limit": limit})["data"]
    output.print_records(found, ["id", "created_at", "query"], as_json)


def delete(
    id: Annotated[str | None, typer.Argument(help="A memory's id.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every finding of yours.")] = False,
    thread: Annotated[str | None, typer.Option(help="A thread, which is erased with its tasks.")] = None,
) -> None:
    """Forget a finding, all of them, or a thread's history."""
    if sum(map(bool, (id, everything, thread))) != 1:
        raise BadRequest("Give one of: a memory's id, --all, or --thread NAME.")
    if thread:
        path = f"/v1/threads/{quote(thread, safe='')}"
    elif id:
        path = f"/v1/memories/{id}"
    else:
        path = "/v1/memories"
    deleted = remote.fetch("DELETE", path)["deleted"]
    output.tell(f"Forgot {deleted}.")


def _files(paths: list[Path]) -> Iterator[tuple[Path, str | None]]:
    """The files that are named, and all that the named folders hold, each with the reason to skip it, if any."""
    for given in paths:
        path = given.resolve()
        yield from [(path, None)] if path.is_file() else _folder(path)


def _folder(folder: Path) -> Iterator[tuple[Path, str | None]]:
    from covey_toolkit.text.extraction import SUFFIXES

    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        yield folder, error.strerror
        return
    for entry in entries:
        if entry.name.startswith((".", "~$")):
            yield entry, "hidden"
        elif entry.is_dir():
            yield from [(entry, "a link to a folder")] if entry.is_symlink() else _folder(entry)
        elif not entry.is_file():
            yield entry, "no regular file"
        else:
            yield entry, None if entry.suffix.lower() in SUFFIXES else "not a kind of file that can be read"
