"""Writes CSV, TSV and XLSX files in which no cell can run as a formula. Every export goes through it."""

import csv
import io
import json
import math
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

SheetFormat = Literal["csv", "tsv", "xlsx"]
MEDIA_TYPES: dict[SheetFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

BLOCK = 2**16
MAX_XLSX_ROWS = 2**20
LONGEST_XLSX_CELL = 32_767
CUT = " [cut: the JSONL results have it all]"
# Spreadsheets skip leading blanks, and East Asian ones take the full-width signs too.
FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff\u200b]*[=+\-@＝＋－＠]")
NUMBER = re.compile(r"[+-]?[$€£]?[0-9]+([.,][0-9]+)*( ?[%€])?")
PLAIN_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,10}|-?(0|[1-9][0-9]{0,6})\.[0-9]{0,7}[1-9]")
_SHEET_NAME = re.compile(r"(?!')[^][:*?/\\]{1,31}(?<!')")
_PICTURE_MARGIN = 4
_MOVES_WITH_CELLS = 1
_FIRST_YEAR = 1900
"""A workbook has no earlier dates."""
_DATE_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


class Typed(NamedTuple):
    """A value that keeps its type in a workbook, where other text that reads as a number becomes one."""

    value: object
    number_format: str | None = None
    text: str | None = None
    """How a text file shows it, if not as the value would be."""


class Picture(NamedTuple):
    """A JPEG in a workbook's cell, and the pixels of its longer side."""

    data: bytes
    side: int


class SeparatorHint(str):
    """Excel's `sep=;` line, which it reads only if that is not quoted."""


def write_sheet(
    form: SheetFormat,
    headings: Sequence[object],
    rows: Iterable[Sequence[object]],
    *,
    titles: Sequence[Sequence[object]] = (),
    delimiter: str | None = None,
    name: str | None = None,
) -> Iterator[bytes]:
    """The bytes of a sheet, in blocks. Rows are taken one at a time. Empty `headings` write no header.

    `titles` are rows above the header, `delimiter` is a CSV's, and `name` is that of a workbook's sheet.
    """
    lines = chain(titles, [headings] if headings else [], rows)
    if form == "xlsx":
        return _workbook(lines, headings, len(titles), name)
    return _delimited(lines, "\t" if form == "tsv" else delimiter or ",")


def defuse(text: str) -> str:
    """Text that a spreadsheet will show and not run. A plain number, such as a longitude, stays a number."""
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        return "; ".join(map(_text, value))
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | bool) else str(value)
    return text.encode(errors="replace").decode()


def _delimited(rows: Iterable[Sequence[object]], delimiter: str) -> Iterator[bytes]:
    buffer = io.StringIO()
    buffer.write("\ufeff")  # Without the mark, Excel reads UTF-8 as its local code page.
    # All quoted: where the list separator is a semicolon, Excel would start a new cell at the one in `a;=1+1`.
    writer = csv.writer(buffer, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        if row and isinstance(row[0], SeparatorHint):
            buffer.write(f"sep={delimiter}\r\n")
        else:
            values = map(_for_text_file, row)
            writer.writerow([value if _is_number(value) else defuse(_text(value)) for value in values])
        if buffer.tell() >= BLOCK:
            yield buffer.getvalue().encode()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue().encode()


def _for_text_file(value: object) -> object:
    if not isinstance(value, Typed):
        return value
    return value.value if value.text is None else value.text


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e15 and math.isfinite(value)


def _workbook(
    rows: Iterable[Sequence[object]], headings: Sequence[object], header_line: int, name: str | None
) -> Iterator[bytes]:
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as file:
        with Workbook(file, {"constant_memory": True, "tmpdir": scratch}) as book:
            sheet = book.add_worksheet(name if name and _SHEET_NAME.fullmatch(name) else None)
            style = cache(lambda **properties: book.add_format(properties))
            for column, heading in enumerate(headings):
                sheet.set_column(column, column, min(max(len(_text(_for_text_file(heading))) + 2, 16), 50))
            sheet.freeze_panes(header_line + 1 if headings else 0, 0)
            for line, row in enumerate(rows):
                is_header = bool(headings) and line == header_line
                for column, value in enumerate(row):
                    if is_header and not isinstance(value, Typed):
                        value = Typed(value)
                    if isinstance(value, Picture):
                        _place(sheet, line, column, value, scratch)
                    else:
                        _write_cell(sheet, line, column, value, partial(style, bold=is_header))
        file.seek(0)
        while block := file.read(BLOCK):
            yield block


def _place(sheet: Any, line: int, column: int, picture: Picture, scratch: str) -> None:
    """It waits in a file, since a workbook keeps whatever it is given until it is closed."""
    file = Path(scratch, f"{line}-{column}.jpg")
    file.write_bytes(picture.data)
    sheet.set_row_pixels(line, picture.side + _PICTURE_MARGIN)
    sheet.set_column_pixels(column, column, picture.side + _PICTURE_MARGIN)
    sheet.insert_image(line, column, str(file), {"object_position": _MOVES_WITH_CELLS})


def _write_cell(sheet: Any, line: int, column: int, cell: object, style: Callable[..., Any]) -> None:
    value, number_format = (cell.value, cell.number_format) if isinstance(cell, Typed) else (cell, None)
    text = _text(value)
    is_any_number = isinstance(cell, Typed) and isinstance(value, int | float) and number_format is not None
    if isinstance(value, bool):
        sheet.write_boolean(line, column, value, style())
    elif isinstance(value, time | timedelta) or (isinstance(value, date) and value.year >= _FIRST_YEAR):
        sheet.write_datetime(line, column, value, style(num_format=number_format or _DATE_FORMATS[type(value)]))
    elif _is_number(value) or (is_any_number and math.isfinite(float(text))):
        sheet.write_number(line, column, float(text), style(num_format=number_format or "General"))
    elif PLAIN_NUMBER.fullmatch(text) and not isinstance(cell, Typed):
        # Only text that reads back the same becomes a number: 007 and long ids stay as they are.
        sheet.write_number(line, column, float(text), style())
    elif text:
        if len(text) > LONGEST_XLSX_CELL:
            text = text[: LONGEST_XLSX_CELL - len(CUT)] + CUT
        # Marked as typed with an apostrophe, so that it stays text even after someone edits the cell.
        sheet.write_string(line, column, text, style(quote_prefix=bool(FORMULA.match(text))))
