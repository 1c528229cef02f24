"""What the commands print. Data goes to standard output, and everything else to standard error.

Text from a user, a page or a model is never read as markup, and its control characters never reach the terminal.
"""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(value: object) -> str:
    """The value as text, without control characters."""
    return _CONTROLS.sub("", str(value))


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 160
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def show(text: str) -> None:
    """Print data, on standard output."""
    print(plain(text), flush=True)


def tell(message: str) -> None:
    """Print a message for the person, on standard error."""
    print(plain(message), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    from covey_core.storable import to_json

    print(to_json(value), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.table import Column, Table

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else plain(cell) for cell in row))
    console().print(table)


def print_records(records: Sequence[Mapping[str, Any]], keys: Sequence[str], as_json: bool) -> None:
    """Print the records whole as JSON, or these keys of each as a table."""
    if as_json:
        print_json(records)
        return
    headings = [key.replace("_", " ").capitalize() for key in keys]
    print_table(headings, [[_cell(record[key]) for key in keys] for record in records])


def _cell(value: object) -> object:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, dict):
        return json.dumps(value)
    return value
