"""`covey places`: species lists, saved under the names of their places."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from covey import output
from covey.cli import remote
from covey_core.errors import BadRequest

if TYPE_CHECKING:
    from covey.client import Client
    from covey_toolkit.tabular import ReadOptions

Place = Annotated[str | None, typer.Option(help="A saved place, whose species list settles names and bounds answers.")]
_NAMES_SHOWN = 30


def register(app: typer.Typer) -> None:
    places = typer.Typer(help="Save, list and remove the species lists of places.", no_args_is_help=True)
    places.command()(add)
    places.command("list")(list_places)
    places.command()(show)
    places.command()(remove)
    app.add_typer(places, name="places")


def add(
    name: Annotated[str, typer.Argument(help="As you will write it in a question, such as Devon.")],
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A sheet of species, or a name a line.")],
    column: Annotated[str | None, typer.Option(help="The names' column: its heading or its position.")] = None,
    sheet: Annotated[str | None, typer.Option(help="A workbook's sheet, by name or number.")] = None,
    as_json: output.Json = False,
) -> None:
    """Save a place's species list. One of the same name is replaced."""
    from covey.connection import connect
    from covey_toolkit.tabular import ReadOptions

    with connect(workers=False) as client:
        species, left_out = read_species_list(client, file, ReadOptions(column=column, sheet=sheet))
        client.request("PUT", _path(name), json={"items": species})
    if as_json:
        output.print_json({"name": name, "species": len(species), "left_out": left_out})
    output.tell(f"Saved {len(species):,} species as {name}.")


def read_species_list(client: "Client", file: Path, options: "ReadOptions") -> tuple[list[str], list[str]]:
    """The scientific names of a file's rows, and the rows that are not one species. It tells of those."""
    from covey.cli.checklist import fetch_translations
    from covey_agents.extensions import subject_headings
    from covey_agents.specialists.birds.checklist.imported import translated
    from covey_toolkit.tabular import read_rows

    checklist = translated(fetch_translations(client))[0]
    species: dict[str, None] = {}
    left_out: dict[str, None] = {}
    with read_rows(file, options, subjects=subject_headings()) as rows:
        for note in rows.notes:
            output.tell(f"Note: {note}")
        for names in dict.fromkeys(tuple(row.names or [row.text]) for row in rows if row.text):
            match = checklist.read_together(names)
            if match and match.is_certain:
                species[match.species[0].scientific_name] = None
                if match.kind == "typo":
                    output.tell(f"Took {match.text} as the {match.species[0].common_name}.")
                continue
            candidates = [each.common_name for each in match.species[:4]] if match else []
            why = f"{match.kind}: {', '.join(candidates)}" if match else "unknown"
            left_out[f"{' / '.join(names)[:100]} ({why})"] = None
    if left_out:
        output.tell(f"Left out {len(left_out):,} names that are not one species. Name each more exactly to add it:")
        output.tell("\n".join(f"  {each}" for each in list(left_out)[:_NAMES_SHOWN]))
    if len(left_out) > _NAMES_SHOWN:
        output.tell("  and more, which --json lists.")
    if not species:
        raise BadRequest(f"{file} names no species of the checklist.")
    return list(species), list(left_out)


def species_named(client: "Client", given: str, *, exact: bool = False) -> list[str]:
    """The scientific names of a file of species, of a saved place, or of names with commas between them.

    With `exact`, a name such as "robin", which may mean any of several, is refused.
    """
    from covey_agents.specialists.birds.checklist import get_checklist
    from covey_agents.specialists.birds.places import local_species, names_in
    from covey_toolkit.tabular import ReadOptions

    if os.path.isfile(given):
        return read_species_list(client, Path(given), ReadOptions())[0]
    saved = client.request("GET", "/v1/lists").json()["data"]
    is_place = any(each["name"].casefold() == given.casefold() for each in saved)
    try:
        species, warnings = local_species(client.request("GET", _path(given)).json()["items"] if is_place else given)
    except BadRequest:
        species, warnings = frozenset(), []
    if not species:
        raise BadRequest(f"{given} is no file, no saved place, and no list of birds' names.")
    for name in () if is_place else names_in(given):
        match = get_checklist().read(name)
        if match and len(match.species) > 1:
            some = ", ".join(each.common_name for each in match.species[:3])
            meaning = f"“{name}” stands for {len(match.species):,} species, such as {some}."
            if exact and not get_checklist().members(name):
                raise BadRequest(f"{meaning} Name those that you mean, or their genus or family.")
            warnings.append(meaning)
    for warning in warnings:
        output.tell(warning)
    return [each.scientific_name for each in sorted(species, key=lambda each: each.sequence)]


def list_places(as_json: output.Json = False) -> None:
    """Your saved places."""
    output.print_records(remote.fetch("GET", "/v1/lists")["data"], ["name", "size"], as_json)


def show(name: str) -> None:
    """A place's species, a name a line."""
    output.show("\n".join(remote.fetch("GET", _path(name))["items"]))


def remove(name: str) -> None:
    """Remove a saved place."""
    remote.fetch("DELETE", _path(name))
    output.tell(f"Removed {name}.")


def require_place(client: "Client", name: str) -> None:
    """Raise `NotFound` now, and not for every row, if there is no such place."""
    client.request("GET", _path(name))


def _path(name: str) -> str:
    return f"/v1/lists/{quote(name, safe='')}"
