"""A batch's results, one for each row of its file and in that order. They are written as they are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from covey_core.batches import BatchOptions
from covey_core.rows import Row
from covey_core.sheets import SheetFormat, write_sheet
from covey_core.storable import to_json
from covey_core.tasks import Task
from covey_router.batches import reading
from covey_router.chat import replies
from covey_router.failures import error_body
from covey_store import batches, fleet, queries
from covey_store.columns import Record
from covey_store.database import Store

_PAGE = 500
_BLOCK = 2**16


@dataclass(frozen=True)
class _Line:
    custom_id: str
    row: Row
    task: Task | None
    """None if the row has not become a task: intake has not reached it, or was cancelled."""


def as_jsonl(store: Store, batch: Record) -> Iterator[bytes]:
    return _in_blocks(
        {"custom_id": each.custom_id, "task": each.task, "columns": each.row.columns} for each in _lines(store, batch)
    )


def as_openai_file(store: Store, batch: Record, *, answered: bool) -> Iterator[bytes]:
    """The output file, or the error file."""
    lines = (each for each in _lines(store, batch) if bool(each.task and each.task.result) is answered)
    return _in_blocks(_openai_line(batch, each) for each in lines)


def as_sheet(store: Store, batch: Record, form: SheetFormat) -> Iterator[bytes]:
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
        told: dict[str, object] = {"custom_id": line.custom_id, "input": line.row.text, "state": "not run"}
        if task:
            told |= {"specialist": task.specialist, "state": task.state, "error": task.error and task.error.message}
            told["input"] = line.row.text or task.summary
        if task and (result := task.result):
            told |= {
                "answer": result.text,
                "sources": [each.url for each in result.citations],
                "notes": result.warnings,
            }
            told |= {heading: _at(result.data, path) for heading, path in declared.get(task.specialist, {}).items()}
        return [*(line.row.columns.get(heading) for heading in own), *(told.get(heading) for heading in added)]

    taken = {heading.lower() for heading in own}
    headings = own + [f"{heading} (Covey)" if heading.lower() in taken else heading for heading in added]
    return write_sheet(form, headings, map(cells, _lines(store, batch)))


def _lines(store: Store, batch: Record) -> Iterator[_Line]:
    if batch.total is None:  # The file has not been checked, or failed the check.
        return
    tasks: dict[int, Record] = {}
    with reading.stored_rows(store, batch.input_file_id, batch.filename, BatchOptions(**batch.options)) as rows:
        for at, row in enumerate(rows):
            if at % _PAGE == 0:
                tasks = {each.line: each for each in store.read(batches.rows_after, batch.id, at, _PAGE)}
            stored = tasks.get(at + 1)
            yield _Line(reading.custom_id(row, at + 1), row, queries.as_task(stored) if stored else None)


def _openai_line(batch: Record, line: _Line) -> dict[str, Any]:
    task = line.task
    head = {"id": task.id if task else f"{batch.id}_{line.row.line}", "custom_id": line.custom_id}
    if task is None or task.state == "cancelled":
        return head | {"response": None, "error": {"code": "batch_cancelled", "message": "The row was cancelled."}}
    failure = None if task.result else replies.failure(task)
    body = error_body(failure) if failure else replies.completion(task)
    response = {"status_code": failure.status if failure else 200, "request_id": task.id, "body": body}
    return head | {"response": response, "error": None}


def _at(data: Any, path: str) -> Any:
    for key in path.split("."):
        if isinstance(data, list):
            data = data[int(key)] if key.isdecimal() and int(key) < len(data) else None
        else:
            data = data.get(key) if isinstance(data, dict) else None
    return data


def _in_blocks(values: Iterator[Any]) -> Iterator[bytes]:
    block = bytearray()
    for value in values:
        block += to_json(value).encode() + b"\n"
        if len(block) >= _BLOCK:
            yield bytes(block)
            block.clear()
    yield bytes(block)
