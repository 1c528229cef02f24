"""Spreadsheets: XLSX row by row, and the older and rarer kinds, which are small, whole."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, time
from functools import partial
from itertools import islice
from typing import BinaryIO

from covey_toolkit.tabular import calamine
from covey_toolkit.tabular.layout import ReaderOptions, fold, listed
from covey_toolkit.tabular.row import BadFile, Cell, Problem, Record, Rows, too_large_unpacked
from covey_toolkit.tabular.table import HEAD, MAX_COLUMNS, filled_records, find_header, read_table

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
LARGEST_IN_MEMORY = 200 * 2**20
MAX_CHARACTERS = 200_000_000
"""In one sheet. A workbook stores a string once, however many cells show it."""
_PERCENTAGE = re.compile(r"[0#]%")
ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f])_")

Sheets = dict[str, Callable[[], Iterator[Record]]]


def read_workbook(file: BinaryIO, options: ReaderOptions) -> Rows:
    """`file` must stay open while the rows are read."""
    sheets, hidden = open_sheets(file)
    name = _named(sheets, options.sheet) if options.sheet else _only_table(sheets, hidden, options)
    rows = read_table(sheets[name](), options)
    if rows.frame:
        rows.frame.sheet = name
    if len(sheets) > 1 and not options.sheet:
        rows.notes.insert(0, f"Read the sheet '{name}'. Pick another with --sheet.")
    return rows


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except BadFile:
        raise
    except Exception as error:  # The readers let through whatever their zip and XML parsers raise.
        raise BadFile(
            f"This is no workbook that can be read ({error}). If it has a password, save it without one."
        ) from None


@_damage_explained()
def open_sheets(file: BinaryIO) -> tuple[Sheets, set[str]]:
    """The sheets by name, and the names of those that are hidden."""
    parts = {part.filename: part.file_size for part in zipfile.ZipFile(file).infolist()} if _zipped(file) else {}
    streamed = "xl/workbook.xml" in parts
    not_loaded = ("xl/worksheets/", "xl/media/") if streamed else ()
    in_memory = sum(size for name, size in parts.items() if not name.startswith(not_loaded))
    if in_memory > LARGEST_IN_MEMORY:
        raise too_large_unpacked(f"it is over {LARGEST_IN_MEMORY // 2**20} MB")
    file.seek(0)
    return _open_xlsx(file) if streamed else _open_other(file)


def _open_xlsx(file: BinaryIO) -> tuple[Sheets, set[str]]:
    from covey_toolkit.tabular.xlsx import filled_cells, open_xlsx

    def records(sheet: object) -> Iterator[Record]:
        return _records(filled_cells(sheet))

    sheets = open_xlsx(file).worksheets
    hidden = {sheet.title for sheet in sheets if sheet.sheet_state != "visible"}
    return {sheet.title: partial(records, sheet) for sheet in sheets}, hidden


def _open_other(file: BinaryIO) -> tuple[Sheets, set[str]]:
    def records(rows: calamine.SheetRows) -> Iterator[Record]:
        return _records((line, [Cell(*each) for each in values.items()]) for line, values in rows)

    try:
        sheets = calamine.read_sheets(file)
    except MemoryError:
        limit = f"{calamine.MAX_MEGABYTES} MB or {calamine.MAX_SECONDS} s"
        raise too_large_unpacked(f"it cannot be read within {limit}") from None
    hidden = {name for name, is_visible, _ in sheets if not is_visible}
    return {name: partial(records, rows) for name, _, rows in sheets}, hidden


def _zipped(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(4) == SIGNATURES[0]


def _records(rows: Iterable[tuple[int, list[Cell]]]) -> Iterator[Record]:
    characters = 0
    with _damage_explained():
        for line, cells in rows:
            characters += sum(len(cell.value) for cell in cells if isinstance(cell.value, str))
            if characters > MAX_CHARACTERS:
                raise too_large_unpacked(f"its cells hold over {MAX_CHARACTERS:,} characters")
            yield _record(line, cells)


def _record(line: int, cells: list[Cell]) -> Record:
    shown: dict[int, str] = {}
    typed = []
    problem = None
    for column, value, number_format in sorted(cells, key=lambda cell: cell.column):
        if isinstance(value, Exception) or not 0 <= column < MAX_COLUMNS:
            problem = Problem("invalid_row", f"Its cell in column {column + 1} is damaged.")
            shown[min(max(column, 0), MAX_COLUMNS - 1)] = "#VALUE!"
        else:
            shown[column] = _shown(value, number_format)
            typed.append(Cell(column, shown[column] if isinstance(value, str) else value, number_format))
    return Record(line, shown, problem, line, typed)


def _shown(value: object, number_format: str | None) -> str:
    """A cell as its owner sees it: 7 under the format 000 is the id 007, and no whole number ends in .0."""
    match value:
        case bool():
            return str(value).upper()
        case int() | float() if number_format and _PERCENTAGE.search(number_format):
            return f"{value * 100:.13g}%"
        case int() | float() if value % 1 == 0:
            digits = str(int(value))
            if number_format and not number_format.strip("0"):
                return digits.zfill(len(number_format))
            return digits
        case float():
            return f"{value:.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return ESCAPED.sub(lambda found: chr(int(found[1], 16)), str(value)).replace("\r\n", "\n")


def _named(sheets: Sheets, wanted: str) -> str:
    names = list(sheets)
    if wanted in names:
        return wanted
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    by_folded_name = {fold(name): name for name in names}
    name = (by_number | by_folded_name).get(fold(wanted))
    if name is None:
        raise BadFile(f"No sheet is called '{wanted}'. The sheets are {listed(names)}.", code="unknown_sheet")
    return name


def _only_table(sheets: Sheets, hidden: set[str], options: ReaderOptions) -> str:
    heads = {name: list(islice(filled_records(read()), HEAD)) for name, read in sheets.items() if name not in hidden}
    filled = [name for name, head in heads.items() if head]
    found = [name for name in filled if find_header(heads[name], options) is not None] or filled
    if not found:
        raise BadFile("The workbook has no rows.", code="empty_file")
    if len(found) > 1:
        raise BadFile(
            f'More than one sheet could hold the requests: {listed(found)}. Pick one with --sheet "{found[0]}".',
            code="ambiguous_file",
        )
    return found[0]
