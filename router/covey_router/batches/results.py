"""A batch's results, one for each row of its file and in that order. They are written as they are read."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

from covey_core.errors import Unavailable
from covey_core.storable import to_json
from covey_core.tasks import Error, Task
from covey_router.batches import reading
from covey_router.completions import replies
from covey_router.completions.options import read_options
from covey_router.errors import error_body
from covey_store.batches import batches
from covey_store.batches.batches import StoredBatch
from covey_store.database import Store
from covey_toolkit.tabular import Row, Rows

log = logging.getLogger(__name__)

T = TypeVar("T")

_UNWRITABLE = Error(code="internal", message="The row's result cannot be written out. The router's log has more.")
PAGE = 500
_BLOCK = 2**16


@dataclass(frozen=True)
class Line:
    custom_id: str
    row: Row
    task: Task | None
    """None if the row has not become a task: intake has not reached it, or was cancelled."""
    error: Error | None = None
    """Why the task is left out, though there is one."""

    @property
    def is_answered(self) -> bool:
        return self.task is not None and self.task.result is not None


def as_jsonl(store: Store, batch: StoredBatch) -> Iterator[bytes]:
    def write(line: Line) -> str:
        fields = {"custom_id": line.custom_id, "task": line.task, "columns": line.row.columns}
        return to_json(fields | {"error": line.error} if line.error else fields)

    return _in_blocks(write_each(_lines(store, batch), write))


def as_openai_file(store: Store, batch: StoredBatch, *, answered: bool) -> Iterator[bytes]:
    """OpenAI's output file if `answered`, and otherwise its error file."""
    # A batch with no failed row has no error file, so a result that cannot be read is reported in both.
    lines = (line for line in _lines(store, batch) if line.error or line.is_answered == answered)
    return _in_blocks(write_each(lines, lambda line: to_json(_openai_line(batch, line))))


def write_each(lines: Iterator[Line], write: Callable[[Line], T]) -> Iterator[T]:
    """A line that cannot be written is replaced by one that says so."""
    for line in lines:
        try:
            written = write(line)
        except Exception:
            log.exception("The result of line %d cannot be written.", line.row.line)
            written = write(replace(line, row=Row(line.row.line), task=None, error=_UNWRITABLE))
        yield written


def _lines(store: Store, batch: StoredBatch) -> Iterator[Line]:
    if batch.total is not None:  # Otherwise the file has not been checked, or failed the check.
        with reading.rows_to_run(store, batch) as rows:
            yield from lines_of(store, batch, rows)


def lines_of(store: Store, batch: StoredBatch, rows: Rows, skipped: int = 0) -> Iterator[Line]:
    tasks: dict[int, Task | Error] = {}
    for at, row in enumerate(islice(rows, skipped, None), skipped):
        if (at - skipped) % PAGE == 0:
            tasks = tasks_after(store, batch.id, at, PAGE)
        found, custom_id = tasks.get(at + 1), reading.custom_id(row, at + 1)
        yield Line(custom_id, row, None, found) if isinstance(found, Error) else Line(custom_id, row, found)


def tasks_after(store: Store, batch_id: str, place: int, count: int) -> dict[int, Task | Error]:
    """By their place in the batch. If they cannot be read together they are read one by one."""
    try:
        return dict(store.read(batches.tasks_after, batch_id, place, count))
    except Unavailable:
        raise
    except Exception:
        if count == 1:
            log.exception("Row %d of %s cannot be read from the store.", place + 1, batch_id)
            return {place + 1: _UNWRITABLE}
    tasks: dict[int, Task | Error] = {}
    for before in range(place, place + count):
        tasks |= tasks_after(store, batch_id, before, 1)
    return tasks


def _openai_line(batch: StoredBatch, line: Line) -> dict[str, Any]:
    task = line.task
    head = {"id": task.id if task else f"{batch.id}_{line.row.line}", "custom_id": line.custom_id}
    if line.error:
        return head | {"response": None, "error": line.error}
    if task is None or task.state == "cancelled":
        return head | {"response": None, "error": {"code": "batch_cancelled", "message": "The row was cancelled."}}
    failure = None if task.result else replies.failure(task)
    body = error_body(failure) if failure else replies.completion(task, read_options(line.row.body or {}))
    response = {"status_code": failure.status if failure else 200, "request_id": task.id, "body": body}
    return head | {"response": response, "error": None}


def _in_blocks(lines: Iterator[str]) -> Iterator[bytes]:
    block = bytearray()
    for line in lines:
        block += line.encode() + b"\n"
        if len(block) >= _BLOCK:
            yield bytes(block)
            block.clear()
    yield bytes(block)
