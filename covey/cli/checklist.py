"""`covey checklist`: the bird checklist's extra data."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covey import output
from covey_core.errors import Forbidden, NotFound

if TYPE_CHECKING:
    from covey.client import Client


def register(app: typer.Typer) -> None:
    checklist = typer.Typer(help="Add to the bird checklist.", no_args_is_help=True)
    checklist.command("import")(import_file)
    app.add_typer(checklist, name="checklist")


def import_file(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A table with scientific names.")],
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet, by name or number.")] = None,
    as_json: output.Json = False,
    language: Annotated[
        list[str] | None, typer.Option(help="The heading of a column of names to take. May be repeated.")
    ] = None,
) -> None:
    """Add AviList's ranges, or names in other languages, for the whole fleet."""
    from covey.connection import connect
    from covey_agents.specialists.birds.checklist import get_checklist
    from covey_agents.specialists.birds.checklist.imported import RANGES, TRANSLATIONS, read_import
    from covey_core.storable import to_json

    found, checklist = read_import(file, sheet, language or ()), get_checklist()
    with connect(workers=False) as client:
        if found.ranges:
            client.request("PUT", f"/v1/datasets/{RANGES}", content=to_json(found.ranges))
        if found.translations:
            merged = json.loads(fetch_translations(client))
            for heading, names in found.translations.items():
                merged[heading] = merged.get(heading, {}) | names
            client.request("PUT", f"/v1/datasets/{TRANSLATIONS}", content=to_json(merged))
    ranges = sum(each.scientific_name in found.ranges for each in checklist.species)
    named = {name for names in found.translations.values() for name in names}
    unknown = {name for name in named if not checklist.resolve(name)}
    counts = {heading: len(names.keys() - unknown) for heading, names in found.translations.items()}
    unknown |= {name for name in found.ranges if not checklist.members(name)}
    if as_json:
        output.print_json({"ranges": ranges, "names": counts, "not_in_checklist": len(unknown)})
    if found.ranges:
        output.tell(f"Imported the ranges of {ranges:,} species.")
    for heading, count in counts.items():
        output.tell(f"Imported {count:,} names: {heading}.")
    if unknown:
        output.tell(f"{len(unknown):,} names are not in AviList 2025, such as {', '.join(sorted(unknown)[:5])}.")


def fetch_translations(client: "Client") -> bytes:
    """The names that the fleet has imported so far, as JSON. Only an operator may read them, or add to them."""
    from covey_agents.specialists.birds.checklist.imported import TRANSLATIONS

    try:
        return client.request("GET", f"/v1/datasets/{TRANSLATIONS}").content
    except (NotFound, Forbidden):
        return b"{}"
