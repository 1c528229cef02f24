"""Finds a table's header among titles and empty rows, and reads the rows under it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from covey_toolkit.tabular.layout import (
    ASKING,
    IDS,
    IMAGES,
    KNOWN,
    Layout,
    ReaderOptions,
    fold,
    matching,
    named_columns,
)
from covey_toolkit.tabular.row import ROW_TOO_LARGE, BadFile, Problem, Row, Rows, read_alone

HEAD = 60
"""How many records are looked at to find the header."""
TITLE_LINES = 5
LONGEST_HEADING = 40
MAX_COLUMNS = 16_384
MAX_CELLS = 50_000_000
"""Rows times headings: each row gets a cell under every heading, however few the file gives it."""


class Record(NamedTuple):
    line: int
    cells: dict[int, str]
    """By the index of their column, in order. A workbook leaves out its empty cells."""
    problem: Problem | None = None

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells.values() if cell.strip()]


def filled_records(records: Iterator[Record]) -> Iterator[Record]:
    return (record for record in records if record.filled)


def find_header(head: Sequence[Record], options: ReaderOptions) -> int | None:
    """The index of the header among the first filled records, or None if no record has a recognised heading."""
    wanted = {fold(name) for name in named_columns(options)}
    if wanted:
        found = [at for at, record in enumerate(head) if wanted <= {fold(cell) for cell in record.filled}]
    else:
        found = _possible_headers(head, options)
        first_full = _first_full(head)
        if found and found[0] == first_full and len(head[first_full].filled) > 1:
            return first_full
    # A title such as "Questions" loses to a wider header under it.
    return max(found, key=lambda at: (len(head[at].filled) > 1, -at), default=None)


def _possible_headers(head: Sequence[Record], options: ReaderOptions) -> list[int]:
    """The indexes of the records whose known headings could make them the header.

    A cell of data may say "text" or "photo" too. So one such word counts only where a header can stand: no lower than
    the first full row, or after a gap.
    """
    lowest = TITLE_LINES if _usual_width(head) == 1 else _first_full(head)
    found = []
    for at, record in enumerate(head):
        known = known_headings(record, options)
        if not known:
            continue
        is_well_placed = at <= lowest or record.line > head[at - 1].line + 1
        if is_well_placed or known > 1 or matching(record.filled, ASKING):
            found.append(at)
    return found


def known_headings(record: Record, options: ReaderOptions) -> int:
    """How many of the record's cells are headings that have a meaning here."""
    ranks = (*KNOWN, options.subjects)
    return sum(1 for cell in record.filled if len(cell) < LONGEST_HEADING and matching([cell], ranks))


def _usual_width(head: Sequence[Record]) -> int:
    widths = Counter(len(record.filled) for record in head)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _first_full(head: Sequence[Record]) -> int:
    """The index of the first record that fills as many cells as most records do."""
    width = _usual_width(head)
    return next((at for at, record in enumerate(head) if len(record.filled) >= width), 0)


def read_table(records: Iterator[Record], options: ReaderOptions) -> Rows:
    """Find the header, and turn each record under it into a row."""
    records = filled_records(records)
    head = list(islice(records, HEAD))
    if not head:
        return Rows("table", iter(()))
    at = find_header(head, options)
    used = sorted({index for record in head for index, cell in record.cells.items() if cell.strip()})
    notes = []
    header: dict[int, str] = {}
    if at is None and options.column and options.column.isdecimal():
        headings = {index: f"column {index + 1}" for index in range(used[-1] + 1)}
        options = ReaderOptions(column=f"column {int(options.column)}")
    elif at is None and len(used) == 1 and not named_columns(options):
        headings = {used[0]: "input"}
        notes.append(
            f"No known heading, so '{head[0].filled[0][:60]}' is the first request. If it is a heading, use --column."
        )
    else:
        at = _first_full(head) if at is None else at
        problem = head[at].problem
        if problem and problem.code == ROW_TOO_LARGE:
            raise BadFile(f"Line {head[at].line}: {problem.message}", code=problem.code, line=head[at].line)
        header = head[at].cells
        headings = _headings(header, head[at:])
        _refuse_duplicate_headings(head[at], options)
        if at:
            notes.append(f"The header is on line {head[at].line}; what stands above it was read as a title.")
        head = head[at + 1 :]
    layout = Layout.of(list(headings.values()), options)
    # Exports that were joined end to end repeat their header.
    body = (record for record in chain(head, records) if record.cells != header)
    return Rows("table", _rows(body, headings, layout), notes)


def _rows(records: Iterator[Record], headings: dict[int, str], layout: Layout) -> Iterator[Row]:
    for count, record in enumerate(records, 1):
        if count * len(headings) > MAX_CELLS:
            message = f"The table has over {MAX_CELLS:,} cells. Split it, or leave out some columns."
            raise BadFile(message, code="file_too_large", line=record.line)
        yield read_alone(record.line, _row, record, headings, layout)


def _headings(header: dict[int, str], head: Sequence[Record]) -> dict[int, str]:
    """A distinct heading for every column, up to the header's last, that has a heading or a value."""
    used = {index for record in head for index, cell in record.cells.items() if cell.strip()}
    headings: dict[int, str] = {}
    taken: set[str] = set()
    for index in range(max(header) + 1):
        name = " ".join(header.get(index, "").replace("\ufeff", "").split())
        if name or index in used:
            name = name or f"column {index + 1}"
            headings[index] = f"{name} ({index + 1})" if name in taken else name
            taken.add(headings[index])
    return headings


def _refuse_duplicate_headings(header: Record, options: ReaderOptions) -> None:
    names = Counter(cell.strip() for cell in header.filled)
    for name in named_columns(options) or matching(names, ASKING + IMAGES + IDS):
        if names[name] > 1:
            raise BadFile(
                f"Line {header.line} has two columns called '{name}'. Rename one.",
                code="ambiguous_file",
                line=header.line,
            )


def _row(record: Record, headings: dict[int, str], layout: Layout) -> Row:
    cells = record.cells
    columns = {name: cells.get(index, "") for index, name in headings.items()}
    columns |= {f"column {at + 1}": cell for at, cell in cells.items() if at not in headings and cell.strip()}
    row = layout.row(record.line, columns)
    row.problem = record.problem or row.problem
    return row
