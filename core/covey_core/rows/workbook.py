"""Spreadsheets: XLSX row by row, and the older and rarer kinds, which are small, whole."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

from covey_core.rows.layout import fold, listed
from covey_core.rows.row import BadFile, ReadOptions, Rows
from covey_core.rows.table import HEAD, Record, filled_records, find_header, read_table

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
LARGEST_IN_MEMORY = 200 * 2**20
ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f])_")

Sheets = dict[str, Callable[[], Iterator[Record]]]

# It warns of every style and extension that it would lose on saving, and nothing is saved here.
warnings.filterwarnings("ignore", module="openpyxl")


@contextmanager
def read_workbook(file: BinaryIO, options: ReadOptions) -> Iterator[Rows]:
    with _damage_explained():
        book, sheets, hidden = _open(file)
    with closing(book):
        name = _named(sheets, options.sheet) if options.sheet else _only_table(sheets, hidden, options)
        rows = read_table(sheets[name](), options)
        if len(sheets) > 1 and not options.sheet:
            rows.notes.insert(0, f"Read the sheet '{name}'. Pick another with --sheet.")
        yield rows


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


def _open(file: BinaryIO) -> tuple[Any, Sheets, set[str]]:
    parts = {part.filename: part.file_size for part in zipfile.ZipFile(file).infolist()} if _zipped(file) else {}
    streamed = "xl/workbook.xml" in parts
    held = (size for name, size in parts.items() if not (streamed and name.startswith(("xl/worksheets/", "xl/media/"))))
    if sum(held) > LARGEST_IN_MEMORY:
        raise BadFile("The workbook is too large once unpacked. Save the sheet as CSV.", code="file_too_large")
    file.seek(0)
    if streamed:
        from openpyxl import load_workbook

        book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        hidden = {sheet.title for sheet in book.worksheets if sheet.sheet_state != "visible"}
        return book, {sheet.title: partial(_streamed, sheet) for sheet in book.worksheets}, hidden

    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    whole = CalamineWorkbook.from_filelike(file)
    hidden = {sheet.name for sheet in whole.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible}
    return whole, {name: partial(_whole, whole, name) for name in whole.sheet_names}, hidden


def _zipped(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(4) == SIGNATURES[0]


def _streamed(sheet: Any) -> Iterator[Record]:
    with _damage_explained():
        sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
        for line, cells in enumerate(sheet.iter_rows(), 1):
            yield Record(line, [_shown(cell.value, cell.number_format) for cell in cells])


def _whole(book: Any, name: str) -> Iterator[Record]:
    with _damage_explained():
        for line, values in enumerate(book.get_sheet_by_name(name).to_python(skip_empty_area=False), 1):
            yield Record(line, [_shown(value) for value in values])


def _shown(value: object, number_format: str | None = None) -> str:
    """A cell as its owner sees it: 7 under the format 000 is the id 007, and no whole number ends in .0."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if float(value).is_integer():
            padded = number_format and not number_format.strip("0")
            return str(int(value)).zfill(len(number_format or "") if padded else 0)
        case float():
            return f"{value:.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return ESCAPED.sub(lambda found: chr(int(found[1], 16)), str(value)).replace("\r\n", "\n")


def _named(sheets: Sheets, wanted: str) -> str:
    names = list(sheets)
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    name = wanted if wanted in names else (numbered | {fold(name): name for name in names}).get(fold(wanted))
    if name is None:
        raise BadFile(f"No sheet is called '{wanted}'. The sheets are {listed(names)}.", code="unknown_sheet")
    return name


def _only_table(sheets: Sheets, hidden: set[str], options: ReadOptions) -> str:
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
