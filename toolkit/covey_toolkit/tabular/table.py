"""Finds a table's header among titles and empty rows, and reads the rows under it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from covey_toolkit.tabular.header import first_text_column, is_header, position_of
from covey_toolkit.tabular.layout import (
    ASKING,
    IDS,
    IMAGES,
    KNOWN,
    Layout,
    ReaderOptions,
    fold,
    listed,
    matching,
    named_columns,
)
from covey_toolkit.tabular.row import ROW_TOO_LARGE, BadFile, Frame, Record, Row, Rows, read_alone

HEAD = 60
"""How many records are looked at to find the header."""
TITLE_LINES = 5
LONGEST_HEADING = 40
MAX_COLUMNS = 16_384
MAX_CELLS = 50_000_000
"""Rows times headings: each row gets a cell under every heading, however few the file gives it."""


def filled_records(records: Iterator[Record]) -> Iterator[Record]:
    return (record for record in records if record.filled)


def find_header(head: Sequence[Record], options: ReaderOptions) -> int | None:
    """The index of the header among the first filled records, or None if no record has a recognised heading."""
    if options.header is False:
        return None
    if named_columns(options) and _position(head, options) is None:
        found = _with_named_columns(head, options)
    else:
        found = _possible_headers(head, options)
        if not options.as_released:
            found = [at for at in found if not _is_data(head[at:], options)]
        first_full = _first_full(head)
        if found and found[0] == first_full and len(head[first_full].filled) > 1:
            return first_full
    # A title such as "Questions" loses to a wider header under it.
    return max(found, key=lambda at: (len(head[at].filled) > 1, -at), default=None)


def _with_named_columns(head: Sequence[Record], options: ReaderOptions) -> list[int]:
    wanted = {fold(name) for name in named_columns(options)}
    return [at for at, record in enumerate(head) if wanted <= {fold(cell) for cell in record.filled}]


def _position(head: Sequence[Record], options: ReaderOptions) -> int | None:
    """The index that `column` gives, unless it is a heading such as 2024 or Q. A cell of data that says 1 is none."""
    index = position_of(options.column)
    if index is None or not head or options.as_released:
        return None
    found = _with_named_columns(head, options) if options.header is not False else []
    is_beyond = index > max(max(record.cells) for record in head)
    first = _first_full(head)
    is_heading = first in found and (options.header or is_header(head[first:]) is not False)
    return None if is_heading or (is_beyond and found) else index


def _is_data(records: Sequence[Record], options: ReaderOptions) -> bool:
    """Whether a record with one cell such as "photo" is a row like those under it, and no header."""
    first = records[0]
    is_sure = (
        options.header or known_headings(first, options) > 1 or matching(first.filled, (*ASKING, options.subjects))
    )
    return not is_sure and is_header(records) is False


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
    notes: list[str] = []
    frame, options = _frame(head, options, notes)
    header = frame.header
    try:
        layout = Layout.of(list(frame.headings.values()), options)
    except BadFile as error:
        advised = _with_advice(error, head, frame, options)
        advised.frame = frame
        raise advised from None
    # Exports that were joined end to end repeat their header.
    below = head[len(frame.titles) + 1 :] if header else head
    body = (record for record in chain(below, records) if not header or record.cells != header.cells)
    return Rows("table", _rows(body, frame.headings, layout), [*notes, *layout.notes], frame)


def _frame(head: list[Record], options: ReaderOptions, notes: list[str]) -> tuple[Frame, ReaderOptions]:
    """The table's frame, and the options with a heading in place of a position. It adds its choices to `notes`."""
    at, position = find_header(head, options), _position(head, options)
    used = sorted({index for record in head for index, cell in record.cells.items() if cell.strip()})
    if options.as_released and at is None and options.column and options.column.isdecimal():
        position = int(options.column) - 1
    elif at is None and options.header is not False:
        if options.header or (position is not None and is_header(head[_first_full(head) :])):
            at = _first_full(head)
        elif position is not None:
            notes.append(f"Line {head[0].line} was read as a row. If it holds headings, add --header.")
        elif len(used) > 1 or named_columns(options):
            first_full = _first_full(head)
            is_row = not (named_columns(options) or options.as_released) and _is_data(head[first_full:], options)
            at = None if is_row else first_full
        else:
            first = head[0].filled[0][:60]
            notes.append(f"No known heading, so '{first}' is the first request. If it is a heading, use --column.")

    if at is not None:
        frame = _under_header(head, at, options, notes)
        if position is not None and options.header is None:
            notes.append(f"Line {head[at].line} was read as the header. If it is a row, add --no-header.")
    elif len(used) == 1 and not named_columns(options):
        frame = Frame({used[0]: "input"})
    else:
        frame = Frame({index: f"column {index + 1}" for index in range(used[-1] + 1)})
    if position is None:
        return frame, options
    if position not in frame.headings:
        last = max(frame.headings) + 1
        message = f"No column is called '{options.column}', or is at that position. The last is column {last}."
        raise BadFile(f"{message} The columns are {listed(list(frame.headings.values()))}.", code="unknown_column")
    return frame, options.model_copy(update={"column": frame.headings[position]})


def _under_header(head: list[Record], at: int, options: ReaderOptions, notes: list[str]) -> Frame:
    header = head[at]
    if header.problem and header.problem.code == ROW_TOO_LARGE:
        raise BadFile(f"Line {header.line}: {header.problem.message}", code=header.problem.code, line=header.line)
    _refuse_duplicate_headings(header, options)
    if at:
        notes.append(f"The header is on line {header.line}; what stands above it was read as a title.")
    if named_columns(options) and _is_data(head[at:], options):
        notes.append(
            f"Line {header.line} was read as the header, and was not run. If it is a row, name the column by its "
            "position, as in --column 1."
        )
    return Frame(_headings(header.cells, head[at:]), header, head[:at])


def _with_advice(error: BadFile, head: list[Record], frame: Frame, options: ReaderOptions) -> BadFile:
    """A file may have no header. Advice to name a heading would then lose its first row."""
    if error.code != "ambiguous_file" or options.header or find_header(head, options) is not None:
        return error
    records = head[len(frame.titles) :]
    verdict = is_header(records) if frame.header else False
    by_position = f"--column {first_text_column(records) + 1}"
    if verdict is False:
        message = f"The file has no header. Name the requests' column by its position, as in {by_position}."
        return BadFile(message, code=error.code)
    if verdict is None:
        return BadFile(f"{error.message} If line {records[0].line} is a row, use {by_position}.", code=error.code)
    return error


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
    row.record = record
    return row
