"""`covey checklist`: the bird checklist's extra data."""

from pathlib import Path
from typing import Annotated

import typer

from covey import output


def register(app: typer.Typer) -> None:
    checklist = typer.Typer(help="Add to the bird checklist.", no_args_is_help=True)
    checklist.command("import")(import_ranges)
    app.add_typer(checklist, name="checklist")


def import_ranges(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="AviList, as XLSX or CSV.")],
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet, by name or number.")] = None,
    as_json: output.Json = False,
) -> None:
    """Add each species' range from an AviList file, for the whole fleet."""
    from covey.connection import connect
    from covey_agents.specialists.birds.checklist import get_checklist
    from covey_agents.specialists.birds.checklist.ranges import DATASET, read_ranges
    from covey_core.storable import to_json

    ranges = read_ranges(file, sheet)
    known = sum(each.scientific_name in ranges for each in get_checklist().species)
    with connect(workers=False) as client:
        client.request("PUT", f"/v1/datasets/{DATASET}", content=to_json(ranges))
    if as_json:
        output.print_json({"ranges": known, "not_in_checklist": len(ranges) - known})
    unknown = f" {len(ranges) - known:,} names are not in AviList 2025." if known < len(ranges) else ""
    output.tell(f"Imported the ranges of {known:,} species.{unknown}")
