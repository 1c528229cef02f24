"""A batch's results, one for each row of its file and in that order. They are written as they are read."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from covey_core.api.batches import BatchOptions
from covey_core.errors import Unavailable
from covey_core.storable import to_json
from covey_core.tasks import Error, Task
from covey_router.batches import reading
from covey_router.completions import replies
from covey_router.errors import error_body
from covey_store.admin import fleet
from covey_store.batches import batches
from covey_store.batches.batches import StoredBatch
from covey_store.database import Store
from covey_toolkit.tabular import Row
from covey_toolkit.tabular.sheets import SheetFormat, write_sheet

log = logging.getLogger(__name__)

T = TypeVar("T")

_UNWRITABLE = Error(code="internal", message="The row's result cannot be written out. The router's log has more.")
_PAGE = 500
_BLOCK = 2**16


@dataclass(frozen=True)
class _Line:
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
    def write(line: _Line) -> str:
        fields = {"custom_id": line.custom_id, "task": line.task, "columns": line.row.columns}
        return to_json(fields | {"error": line.error} if line.error else fields)

    return _in_blocks(_write_each(_lines(store, batch), write))


def as_openai_file(store: Store, batch: StoredBatch, *, answered: bool) -> Iterator[bytes]:
    """OpenAI's output file if `answered`, and otherwise its error file."""
    # A batch with no failed row has no error file, so a result that cannot be read is reported in both.
    lines = (line for line in _lines(store, batch) if line.error or line.is_answered == answered)
    return _in_blocks(_write_each(lines, lambda line: to_json(_openai_line(batch, line))))


def as_sheet(store: Store, batch: StoredBatch, form: SheetFormat) -> Iterator[bytes]:
    """The file's own columns, followed by Covey's and by those that the specialists declare."""
    own = list(batch.headings or ())
    declared: dict[str, dict[str, str]] = {}
    for specialist, roster in store.read(batches.specialists, batch.id):
        declared[specialist] = store.read(fleet.get_roster, roster)["agents"][specialist]["columns"]
    flat = list(dict.fromkeys(heading for columns in declared.values() for heading in columns))
    added = [
        *([] if own else ["custom_id", "input"]),
        "specialist",
        "state",
        *flat,
        "answer",
        "sources",
        "notes",
        "error",
    ]

    def cells(line: _Line) -> list[object]:
        task = line.task
        values: dict[str, object] = {"custom_id": line.custom_id, "input": line.row.text, "state": "not run"}
        if line.error:
            values |= {"state": "unreadable", "error": line.error.message}
        if task:
            values |= {"specialist": task.specialist, "state": task.state}
            values["error"] = task.error.message if task.error else None
            values["input"] = line.row.text or task.summary
        if task and (result := task.result):
            values |= {
                "answer": result.text,
                "sources": [each.url for each in result.citations],
                "notes": result.warnings,
            }
            values |= {heading: _at(result.data, path) for heading, path in declared.get(task.specialist, {}).items()}
        return [*(line.row.columns.get(heading) for heading in own), *(values.get(heading) for heading in added)]

    taken = {heading.lower() for heading in own}
    headings = own + [f"{heading} (Covey)" if heading.lower() in taken else heading for heading in added]
    return write_sheet(form, headings, _write_each(_lines(store, batch), cells))


def _write_each(lines: Iterator[_Line], write: Callable[[_Line], T]) -> Iterator[T]:
    """A line that cannot be written is replaced by one that says so."""
    for line in lines:
        try:
            written = write(line)
        except Exception:
            log.exception("The result of line %d cannot be written.", line.row.line)
            written = write(replace(line, row=Row(line.row.line), task=None, error=_UNWRITABLE))
        yield written


def _lines(store: Store, batch: StoredBatch) -> Iterator[_Line]:
    if batch.total is None:  # The file has not been checked, or failed the check.
        return
    tasks: dict[int, Task | Error] = {}
    with reading.stored_rows(store, batch.input_file_id, batch.filename, BatchOptions(**batch.options)) as rows:
        for at, row in enumerate(rows):
            if at % _PAGE == 0:
                tasks = _tasks_after(store, batch.id, at, _PAGE)
            found, custom_id = tasks.get(at + 1), reading.custom_id(row, at + 1)
            yield _Line(custom_id, row, None, found) if isinstance(found, Error) else _Line(custom_id, row, found)


def _tasks_after(store: Store, batch_id: str, place: int, count: int) -> dict[int, Task | Error]:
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
        tasks |= _tasks_after(store, batch_id, before, 1)
    return tasks


def _openai_line(batch: StoredBatch, line: _Line) -> dict[str, Any]:
    task = line.task
    head = {"id": task.id if task else f"{batch.id}_{line.row.line}", "custom_id": line.custom_id}
    if line.error:
        return head | {"response": None, "error": line.error}
    if task is None or task.state == "cancelled":
        return head | {"response": None, "error": {"code": "batch_cancelled", "message": "The row was cancelled."}}
    failure = None if task.result else replies.failure(task)
    body = error_body(failure) if failure else replies.completion(task)
    response = {"status_code": failure.status if failure else 200, "request_id": task.id, "body": body}
    return head | {"response": response, "error": None}


def _at(data: Any, path: str) -> Any:
    """The value at a dotted path such as `items.0.name`, or None."""
    for key in path.split("."):
        if isinstance(data, list):
            data = data[int(key)] if key.isdecimal() and int(key) < len(data) else None
        else:
            data = data.get(key) if isinstance(data, dict) else None
    return data


def _in_blocks(lines: Iterator[str]) -> Iterator[bytes]:
    block = bytearray()
    for line in lines:
        block += line.encode() + b"\n"
        if len(block) >= _BLOCK:
            yield bytes(block)
            block.clear()
    yield bytes(block)
