"""Writes CSV, TSV and XLSX files in which no cell can run as a formula. Every export goes through it."""

import csv
import io
import json
import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal

SheetFormat = Literal["csv", "tsv", "xlsx"]
MEDIA_TYPES: dict[SheetFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

BLOCK = 2**16
LONGEST_XLSX_CELL = 32_767
CUT = " [cut: the JSONL results have it all]"
# Spreadsheets skip leading blanks, and East Asian ones take the full-width signs too.
FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff\u200b]*[=+\-@＝＋－＠]")
NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?")
PLAIN_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,10}|-?(0|[1-9][0-9]{0,6})\.[0-9]{0,7}[1-9]")


def write_sheet(form: SheetFormat, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """The bytes of a sheet, in blocks. Rows are taken one at a time. Empty `headings` write no header."""
    if form == "xlsx":
        return _workbook(headings, rows)
    return _delimited(chain([headings] if headings else [], rows), "\t" if form == "tsv" else ",")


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
        writer.writerow([value if _is_number(value) else defuse(_text(value)) for value in row])
        if buffer.tell() >= BLOCK:
            yield buffer.getvalue().encode()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue().encode()


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e15 and math.isfinite(value)


def _workbook(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as file:
        with Workbook(file, {"constant_memory": True, "tmpdir": scratch}) as book:
            sheet = book.add_worksheet()
            bold = book.add_format({"bold": True})
            # Marked as typed with an apostrophe, so that it stays text even after someone edits the cell.
            quoted = book.add_format({"quote_prefix": True})
            for column, heading in enumerate(headings):
                sheet.set_column(column, column, min(max(len(heading) + 2, 16), 50))
                sheet.write_string(0, column, _text(heading), bold)
            sheet.freeze_panes(1 if headings else 0, 0)
            for line, row in enumerate(rows, 1 if headings else 0):
                for column, value in enumerate(row):
                    text = _text(value)
                    # Only text that reads back the same becomes a number: 007 and long ids stay as they are.
                    if _is_number(value) or PLAIN_NUMBER.fullmatch(text):
                        sheet.write_number(line, column, float(text))
                    elif text:
                        if len(text) > LONGEST_XLSX_CELL:
                            text = text[: LONGEST_XLSX_CELL - len(CUT)] + CUT
                        sheet.write_string(line, column, text, quoted if FORMULA.match(text) else None)
        file.seek(0)
        while block := file.read(BLOCK):
            yield block
