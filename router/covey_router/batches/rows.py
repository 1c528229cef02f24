"""A page of a batch's rows, each with its line in the file and what became of it."""

from itertools import islice
from typing import Literal

from covey_core.api.batches import BatchRow, BatchRows, RowPhoto
from covey_core.storable import clean_text
from covey_core.tasks import Result
from covey_router.batches import reading, results
from covey_router.batches.results import Line
from covey_router.batches.sheet import Column, columns_by_specialist
from covey_store.batches.batches import StoredBatch
from covey_store.database import Store
from covey_store.knowledge import learned

Wanted = Literal["all", "failed"]
_SHOWN_CHARACTERS = 300


def page(store: Store, batch: StoredBatch, wanted: Wanted, after: int, limit: int) -> BatchRows:
    """Up to `limit` of the rows that come after the first `after`."""
    if batch.total is None:
        return BatchRows(rows=[])
    columns = columns_by_specialist(store, batch)
    with reading.rows_to_run(store, batch) as rows:
        placed = enumerate(results.lines_of(store, batch, rows, after), after + 1)
        found = list(islice((each for each in placed if wanted == "all" or _has_failed(each[1])), limit + 1))
    shown = [_as_row(line, columns) for _, line in found[:limit]]

    photos = [row.photo for row in shown if row.photo]
    corrected = store.read(learned.corrected_labels, batch.owner, [photo.id for photo in photos])
    for photo in photos:
        photo.corrected_to = corrected.get(photo.id)
    return BatchRows(rows=shown, next_after=found[limit - 1][0] if len(found) > limit else None)


def _has_failed(line: Line) -> bool:
    return line.error is not None or (line.task is not None and line.task.state == "failed")


def _as_row(line: Line, columns: dict[str, dict[str, Column]]) -> BatchRow:
    text = clean_text(line.row.text[:_SHOWN_CHARACTERS])
    row = BatchRow(line=line.row.line, custom_id=clean_text(line.custom_id), input=text, error=line.error)
    task = line.task
    if task is None:
        return row
    row.task_id, row.state, row.error, row.input = task.id, task.state, task.error, text or task.summary
    if task.result:
        own = columns.get(task.specialist, {})
        answer = task.result.text
        row.answer = answer if len(answer) <= _SHOWN_CHARACTERS else answer[:_SHOWN_CHARACTERS] + "…"
        row.unanswered, row.warnings = task.result.unanswered, task.result.warnings
        row.fields = {name: column.value_in(task.result) for name, column in own.items() if column.schema is not None}
        row.photo = _photo(task.result, own)
    return row


def _photo(result: Result, columns: dict[str, Column]) -> RowPhoto | None:
    """The row's photo and its label, by the columns that its specialist marks as a thumbnail and a tally."""
    by_kind = {column.kind: column.value_in(result) for column in columns.values() if column.kind}
    photo, label = by_kind.get("thumbnail"), by_kind.get("tally")
    if not isinstance(photo, str):
        return None
    return RowPhoto(id=photo, label=None if label is None else str(label))
