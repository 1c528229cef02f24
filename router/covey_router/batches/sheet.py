"""A batch's results as a sheet: the user's own table as it was, with new columns to its right."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Self

from covey_core.api.batches import BatchOptions
from covey_core.errors import BadRequest
from covey_core.tasks import Result
from covey_router.batches import reading
from covey_router.batches.results import Line, lines_of, write_each
from covey_store.admin import fleet
from covey_store.batches import batches
from covey_store.batches.batches import StoredBatch
from covey_store.database import Store
from covey_store.knowledge import attachments
from covey_toolkit.photos import as_jpeg
from covey_toolkit.tabular import Row, Rows
from covey_toolkit.tabular.fields import columns_schema, is_date
from covey_toolkit.tabular.row import Frame, Record
from covey_toolkit.tabular.sheets import MAX_XLSX_ROWS, Picture, SeparatorHint, SheetFormat, Typed, write_sheet
from covey_toolkit.tabular.table import HEAD

_KINDS = ("datetime", "tally", "thumbnail")
_THUMBNAIL_SIDE = 120
_UNNAMED = re.compile(r"column (\d+)")


@dataclass(frozen=True)
class Column:
    """Where a result has the value of one of its columns."""

    path: Sequence[str]
    schema: Any = None
    """For a field of a typed answer: its JSON Schema."""
    kind: str | None = None

    @classmethod
    def declared(cls, written: str) -> Self:
        """From an agent file's `named.label`, which may end in a colon and a kind."""
        path, _, kind = written.rpartition(":")
        return cls(path.split("."), kind=kind) if path and kind in _KINDS else cls(written.split("."))

    def value_in(self, result: Result) -> Any:
        own = None if self.schema is not None else _at(result.data, self.path)
        return _at(result.output, self.path) if own is None else own

    def cell_in(self, result: Result) -> object:
        value = self.value_in(result)
        if isinstance(value, str) and self.kind == "datetime":
            with suppress(ValueError):  # A workbook has no offsets, so it gets the time on the clock.
                return Typed(datetime.fromisoformat(value).replace(tzinfo=None), text=value)
        if isinstance(value, str) and is_date(self.schema):
            with suppress(ValueError):
                value = date.fromisoformat(value)
        return value if self.schema is None else Typed(value)


def columns_by_specialist(store: Store, batch: StoredBatch) -> dict[str, dict[str, Column]]:
    """For each specialist that has answered a row: the batch's new columns, or else those that the specialist has."""
    asked = _asked_columns(batch)
    found = {}
    for specialist, roster in store.read(batches.specialists, batch.id):
        agent = store.read(fleet.get_roster, roster)["agents"][specialist]
        declared = {heading: Column.declared(path) for heading, path in agent["columns"].items()}
        found[specialist] = asked or declared or _fields_of(agent.get("output_schema"))
    return found


def as_sheet(store: Store, batch: StoredBatch, form: SheetFormat) -> Iterator[bytes]:
    """The sheet's bytes. The store and the file's head are read before this returns, so their errors are raised."""
    columns = columns_by_specialist(store, batch)
    if form != "xlsx":
        columns = {
            specialist: {name: column for name, column in own.items() if column.kind != "thumbnail"}
            for specialist, own in columns.items()
        }
    with ExitStack() as stack:
        is_checked = batch.total is not None
        rows = stack.enter_context(reading.rows_to_run(store, batch)) if is_checked else Rows("text", iter(()))
        blocks = _Sheet(store, batch, rows.frame, columns).write(form, lines_of(store, batch, rows))
        return _closing(stack.pop_all(), blocks)


def _closing(stack: ExitStack, blocks: Iterator[bytes]) -> Iterator[bytes]:
    with stack:
        yield from blocks


class _Sheet:
    def __init__(
        self, store: Store, batch: StoredBatch, frame: Frame | None, columns: dict[str, dict[str, Column]]
    ) -> None:
        options = BatchOptions(**batch.options)
        self._store = store
        self._batch = batch
        self._frame = frame
        self._columns = columns
        self._own = _own_headings(batch, frame)
        self._width = max(self._own, default=-1) + 1
        self._fields = list(dict.fromkeys(name for each in (_asked_columns(batch), *columns.values()) for name in each))
        self._before = [] if self._own else ["custom_id", "input"]
        if options.adds_columns:
            has_prose = options.specialist or options.specialist_column
            self._after = [*(["specialist", "answer", "sources"] if has_prose else []), "state", "notes", "error"]
        else:
            self._before += ["specialist", "state"]
            self._after = ["answer", "sources", "notes", "error"]

    def write(self, form: SheetFormat, lines: Iterator[Line]) -> Iterator[bytes]:
        frame = self._frame or Frame({})
        titles = [(record.place, self._title(record)) for record in frame.titles]
        above = list(self._in_place([*titles, (frame.header.place, [])], 0))[:-1] if frame.header else []
        rows = write_each(lines, lambda line: (line.row.record.place if line.row.record else 0, self._cells(line)))
        placed = self._in_place(rows, len(above) + 1 if frame.header else 0)
        return write_sheet(form, self._headings(), placed, titles=above, delimiter=frame.delimiter, name=frame.sheet)

    def _in_place(self, rows: Iterable[tuple[int, list[object]]], written: int) -> Iterator[list[object]]:
        """The rows, with empty ones between them to keep each at its place. A sample's rows stand together."""
        last_gap = 0 if self._batch.sample else MAX_XLSX_ROWS - HEAD - (self._batch.total or 0)
        for place, cells in rows:
            gap = max(0, min(place, last_gap) - written - 1)
            yield from ([] for _ in range(gap))
            yield cells
            written += gap + 1

    def _headings(self) -> list[object]:
        header = self._frame.header if self._frame else None
        written = _cells_of(header, self._width) if header else []
        own: list[object] = [self._own.get(index) for index in range(self._width)]
        for index, cell in enumerate(written):
            if header and header.cells.get(index, "").strip():
                own[index] = cell
        taken = {heading.lower() for heading in self._own.values()}

        def distinct(heading: str) -> str:
            while heading.lower() in taken:
                heading += " (Covey)"
            taken.add(heading.lower())
            return heading

        fields = list(map(distinct, self._fields))  # First, since the user chose their names.
        return [*own, *map(distinct, self._before), *fields, *map(distinct, self._after)]

    def _title(self, record: Record) -> list[object]:
        if record.place == 1 and record.filled == ["sep="]:
            return [SeparatorHint("sep=")]
        return _cells_of(record, max(record.cells) + 1)

    def _cells(self, line: Line) -> list[object]:
        task = line.task
        values: dict[str, object] = {"custom_id": line.custom_id, "input": line.row.text, "state": "not run"}
        fields: dict[str, object] = {}
        if line.error:
            values |= {"state": "unreadable", "error": line.error.message}
        if task:
            values |= {"specialist": task.specialist, "state": task.state}
            values["error"] = task.error.message if task.error else None
            values["input"] = line.row.text or task.summary
        if task and (result := task.result):
            sources = [each.url for each in result.citations]
            values |= {"answer": result.text, "sources": sources, "notes": result.warnings}
            fields = {
                name: self._cell(column, result) for name, column in self._columns.get(task.specialist, {}).items()
            }
        added = [*map(values.get, self._before), *map(fields.get, self._fields), *map(values.get, self._after)]
        return [*self._own_cells(line.row), *added]

    def _cell(self, column: Column, result: Result) -> object:
        if column.kind != "thumbnail":
            return column.cell_in(result)
        photo = self._store.read(attachments.get, self._batch.owner, str(column.value_in(result)))
        with suppress(BadRequest):
            return Picture(as_jpeg(photo.data, _THUMBNAIL_SIDE), _THUMBNAIL_SIDE) if photo else None
        return None

    def _own_cells(self, row: Row) -> list[object]:
        if row.record:
            return _cells_of(row.record, self._width)
        return [row.columns.get(self._own.get(index, "")) for index in range(self._width)]


def _own_headings(batch: StoredBatch, frame: Frame | None) -> dict[int, str]:
    """By their column's index. A table's rows may also have cells under no heading, which its check has found."""
    if frame is None:
        return dict(enumerate(batch.headings or ()))
    named = set(frame.headings.values())
    unnamed = (_UNNAMED.fullmatch(heading) for heading in batch.headings or () if heading not in named)
    return frame.headings | {int(found[1]) - 1: found[0] for found in unnamed if found}


def _cells_of(record: Record, width: int) -> list[object]:
    cells: list[object] = [record.cells.get(index) for index in range(width)]
    for column, value, number_format in record.typed:
        if column < width:
            cells[column] = Typed(value, number_format, record.cells[column])
    return cells


def _asked_columns(batch: StoredBatch) -> dict[str, Column]:
    options = BatchOptions(**batch.options)
    return _fields_of(columns_schema(options.fields, options.output_schema))


def _fields_of(schema: dict[str, Any] | None) -> dict[str, Column]:
    return {name: Column([name], kind) for name, kind in (schema or {}).get("properties", {}).items()}


def _at(data: Any, path: Sequence[str]) -> Any:
    """The value at a path such as `items`, `0`, `name`, or None."""
    for key in path:
        if isinstance(data, list):
            data = data[int(key)] if key.isdecimal() and int(key) < len(data) else None
        else:
            data = data.get(key) if isinstance(data, dict) else None
    return data
