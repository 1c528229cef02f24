"""Tells a file's format, by its content before its name, and opens it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import TextIO

from covey_core.api.batches import ReadOptions
from covey_toolkit.tabular.delimited import NO_DELIMITER, find_delimiter, read_delimited
from covey_toolkit.tabular.header import position_of
from covey_toolkit.tabular.json_values import json_values
from covey_toolkit.tabular.layout import ASKING, Layout, ReaderOptions, fold, matching, named_columns
from covey_toolkit.tabular.objects import read_objects
from covey_toolkit.tabular.row import BadFile, Record, Rows
from covey_toolkit.tabular.table import read_table
from covey_toolkit.tabular.text import BLOCK, detect_encoding, lines, open_text
from covey_toolkit.tabular.workbook import SIGNATURES, read_workbook

LOOKS_LIKE_JSON = re.compile(r'\s*(\{\s*"|\[\s*[{"\]])')
OTHER_KINDS = {
    b"%PDF": "a PDF",
    b"\x1f\x8b": "a gzip archive",
    b"\xff\xd8\xff": "a photo",
    b"\x89PNG": "a photo",
    b"{\\rtf": "rich text",
    b"PAR1": "a Parquet file",
}


@contextmanager
def read_rows(
    path: Path,
    options: ReadOptions | None = None,
    *,
    name: str | None = None,
    subjects: Sequence[str] = (),
    as_released: bool = False,
) -> Iterator[Rows]:
    """Opens a file of requests. `name` is what its owner calls it, where `path` is only a copy.

    `subjects` are the headings of a column of names, which is read as the requests if there are no questions.

    A fault in one row is that row's `problem`. A fault of the whole file raises `BadFile`, here or while iterating.
    """
    chosen = options.model_dump(include=set(ReadOptions.model_fields)) if options else {}
    options = ReaderOptions(**chosen, subjects=tuple(fold(heading) for heading in subjects), as_released=as_released)
    with path.open("rb") as raw:
        start = raw.read(8)
        if start.startswith(SIGNATURES):
            yield read_workbook(raw, options)
            return
    for signature, kind in OTHER_KINDS.items():
        if start.startswith(signature):
            raise BadFile(f"This is {kind}. A batch is JSONL, JSON, CSV, TSV, XLSX, plain text or a folder of photos.")
    if options.sheet:
        raise BadFile("--sheet picks a sheet of a workbook, and this is a text file.")
    encoding = options.encoding or detect_encoding(path)
    with open_text(path, encoding) as file:
        try:
            rows = _read_text(file, PurePath(name or path.name).suffix.lower(), options)
        except UnicodeError as error:
            raise BadFile(f"The file is not {encoding}: {error}.") from None
        if not options.encoding and not encoding.startswith("utf"):
            rows.notes.append(f"Read as {encoding}. If letters look wrong, name the right one with --encoding.")
        yield rows


def _read_text(file: TextIO, suffix: str, options: ReaderOptions) -> Rows:
    start = file.read(BLOCK)
    file.seek(0)
    if LOOKS_LIKE_JSON.match(start) or suffix in (".json", ".jsonl", ".ndjson"):
        return read_objects(json_values(file), options)
    if suffix in (".csv", ".tsv", ".tab", ".xls", ".xlsx"):
        return read_delimited(file, options)

    # Excel's "Unicode Text" is a table in a .txt. A sentence that says "a question, a photo" between commas is none.
    delimiter, header = find_delimiter(file, options)
    if header and delimiter != NO_DELIMITER:
        asks = matching(header.filled, ASKING) and header.line == 1
        if delimiter == "\t" or asks or named_columns(options):
            return read_delimited(file, options)
    file.seek(0)
    records = (Record(number, {0: line.strip()}, place=number) for number, line in enumerate(lines(file), 1))
    if header and delimiter == NO_DELIMITER and (header.line == 1 or named_columns(options)):
        return read_table(records, options)
    if options.header or position_of(options.column) is not None:
        return read_delimited(file, options) if delimiter == "\t" else read_table(records, options)
    layout = Layout.of(["input"], options)
    return Rows("text", (layout.row(each.line, {"input": each.cells[0]}) for each in records if each.cells[0]))
