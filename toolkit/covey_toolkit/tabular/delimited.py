"""CSV and its relatives."""

import csv
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from covey_toolkit.tabular.layout import ReaderOptions
from covey_toolkit.tabular.row import ROW_TOO_LARGE, Problem, Record, Rows
from covey_toolkit.tabular.table import (
    HEAD,
    MAX_COLUMNS,
    filled_records,
    find_header,
    known_headings,
    read_table,
)
from covey_toolkit.tabular.text import LONGEST_ROW, lines

DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))


def read_delimited(file: TextIO, options: ReaderOptions) -> Rows:
    delimiter, header = find_delimiter(file, options)
    records = (record._replace(place=place) for place, record in enumerate(read_records(file, delimiter), 1))
    rows = read_table(records if header is None else _within(records, header, delimiter), options)
    if rows.frame and delimiter != NO_DELIMITER:
        rows.frame.delimiter = delimiter
    return rows


def find_delimiter(file: TextIO, options: ReaderOptions) -> tuple[str, Record | None]:
    """The delimiter under which a header appears, or else the one that splits every row alike.

    `csv.Sniffer` is no use here: it splits a single column of questions at its commas, and is misled by titles.
    """
    heads = {
        delimiter: list(islice(filled_records(read_records(file, delimiter)), HEAD))
        for delimiter in NO_DELIMITER + DELIMITERS
    }
    headers = {}
    for delimiter, head in heads.items():
        position = find_header(head, options)
        if position is not None:
            headers[delimiter] = head[position]
    if headers:
        best = max(headers, key=lambda one: (known_headings(headers[one], options), len(headers[one].cells)))
        return best, headers[best]
    for delimiter in sorted(DELIMITERS, key=lambda one: -_even_rows(heads[one])):
        if _even_rows(heads[delimiter]) > 0.6 * len(heads[delimiter]):
            return delimiter, None
    return NO_DELIMITER, None


def _even_rows(head: list[Record]) -> int:
    return max(Counter(len(record.cells) for record in head if len(record.cells) > 1).values(), default=0)


def _within(records: Iterator[Record], header: Record, delimiter: str) -> Iterator[Record]:
    """Marks the rows that overflow the header: their cells have shifted, and would ask half a question."""
    width = len(header.cells)
    for record in records:
        overflows = any(cell.strip() for cell in islice(record.cells.values(), width, None))
        if record.line > header.line and not record.problem and overflows:
            message = (
                f"It has {len(record.cells)} cells under {width} headings. Quote any cell that holds {delimiter!r}."
            )
            record = record._replace(problem=Problem("invalid_row", message))
        yield record


def _record(line: int, cells: list[str], problem: Problem | None = None) -> Record:
    if any(islice(cells, MAX_COLUMNS, None)):
        problem = Problem(ROW_TOO_LARGE, f"It has more than {MAX_COLUMNS:,} columns.")
    return Record(line, dict(enumerate(cells[:MAX_COLUMNS])), problem)


def read_records(file: TextIO, delimiter: str) -> Iterator[Record]:
    """Every record from the top of the file. A stray quote spoils its own line and swallows no other."""
    file.seek(0)
    unread = lines(file)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while True:
            line = again.popleft() if again else next(unread, "")
            if not line:
                return
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
                yield _record(number, cells)
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            first = taken[0].rstrip("\r\n")
            again.extendleft(reversed(taken[1:]))
            taken.clear()
            if first.count('"') % 2:
                problem = Problem("invalid_row", 'It opens a quote (") that is not closed.')
                yield _record(number, first.split(delimiter), problem)
            elif delimiter == NO_DELIMITER:
                yield _record(number, [first])
            else:
                yield _record(number, next(csv.reader([first], delimiter=delimiter, skipinitialspace=True)))
            number += 1
