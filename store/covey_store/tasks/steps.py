"""One step of a task in full: what it was given, and what it gave."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.errors import NotFound
from covey_core.events import EventType
from covey_core.tasks import StepDetail
from covey_store.tables.tasks import events, task_inputs, tasks

e = events.c
_NOT_KEPT = "Its prompt was not kept: COVEY_STORE_PROMPTS was off, it quoted an erased task, or 0.1.0 ran it."
_ERASED = "What it read has been erased."
_WITHHELD = "The task had private values, which an agent's own steps may hold. So those steps are not shown."


def get(connection: Connection, owner: str, task_id: str, seq: int) -> StepDetail:
    query = sa.select(e.type, e.data, e.input, e.outcome, tasks.c.has_private).join_from(events, tasks)
    row = connection.execute(query.where(e.task_id == task_id, e.seq == seq, tasks.c.owner == owner)).first()
    if row is None:
        raise NotFound(f"There is no task {task_id} with an event {seq}.")
    if row.outcome is None and row.type == EventType.STEP and "seconds" in row.data:
        return StepDetail(note=_ERASED)
    if row.outcome is None:
        raise NotFound(f"Event {seq} is no step. The trace has all of it.")
    if row.type == EventType.STEP and row.has_private:
        return StepDetail(note=_WITHHELD)

    detail = StepDetail(output=row.outcome.get("value"), error=row.data.get("error"))
    if row.type == EventType.MODEL_CALL and row.input:
        detail.input = row.input | {"messages": _messages(connection, task_id, seq)}
    elif row.type == EventType.MODEL_CALL:
        detail.note = _NOT_KEPT
    elif row.type == EventType.CHILD_FINISHED:
        asked = sa.select(task_inputs.c.request).where(task_inputs.c.task_id == row.data.get("child"))
        detail.input = connection.scalar(asked)
    elif row.input and "proposed_arguments" not in row.data:
        detail.input = row.input["value"]
    else:
        detail.input = row.data.get("arguments")
    return detail


def _messages(connection: Connection, task_id: str, seq: int) -> list[dict[str, Any]]:
    """A model call's messages. Those that it shares with an earlier call are stored as `[digest, start, stop]`."""
    calls = sa.select(e.input_hash, e.input).where(e.task_id == task_id, e.seq <= seq, e.input.is_not(None))
    by_digest: dict[str, list[dict[str, Any]]] = {}
    messages: list[dict[str, Any]] = []
    for digest, stored in connection.execute(calls.where(e.type == EventType.MODEL_CALL.value).order_by(e.seq)):
        messages = []
        for piece in stored["messages"]:
            messages += by_digest[piece[0]][piece[1] : piece[2]] if isinstance(piece, list) else [piece]
        by_digest[digest] = messages
    return messages
