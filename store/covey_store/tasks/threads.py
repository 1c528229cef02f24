"""Conversations: the tasks of one owner that share a `thread_id`."""

from datetime import datetime
from typing import TypeVarTuple

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from covey_core.messages import Message
from covey_core.tasks import Request, Result
from covey_store.tables.admin import corrections
from covey_store.tables.tasks import IN_A_THREAD, task_inputs, tasks
from covey_store.tasks import checkpoints, lifecycle
from covey_store.tasks.thread_order import Thread

Columns = TypeVarTuple("Columns")

t = tasks.c

MAX_TURNS = 50
_NEWEST_FIRST = (t.created_at.desc(), t.id.desc())


class ThreadSummary(BaseModel):
    id: str
    title: str
    """The start of its first request."""
    last_task_id: str
    state: str
    """That of its last task."""
    updated_at: datetime


def page(connection: Connection, owner: str, limit: int, before: str | None) -> list[ThreadSummary]:
    """The owner's threads whose last task is older than `before`, the latest first."""
    other = tasks.alias("other").c
    same_thread = sa.and_(other.thread_id == t.thread_id, other.owner == t.owner)
    first = sa.select(sa.func.min(other.id)).where(same_thread).correlate(tasks).scalar_subquery()
    title = sa.select(task_inputs.c.summary).where(task_inputs.c.task_id == first).scalar_subquery()
    query = sa.select(t.thread_id, title, t.id, t.state, t.created_at)
    query = query.where(t.owner == owner, IN_A_THREAD, ~sa.exists().where(same_thread, other.id > t.id))
    if before:
        query = query.where(t.id < before)
    rows = connection.execute(query.order_by(t.id.desc()).limit(limit))
    return [ThreadSummary(**dict(zip(ThreadSummary.model_fields, row, strict=True))) for row in rows]


def history(connection: Connection, owner: str, thread_id: str, as_of: float) -> list[Message]:
    """The latest turns that had succeeded by `as_of`, oldest first."""
    query = sa.select(task_inputs.c.request, t.result).join_from(tasks, task_inputs)
    turns = connection.execute(_latest_turns(query, owner, thread_id, as_of)).all()
    return [
        message
        for request, result in reversed(turns)
        for message in (
            Request.model_validate(request).question,
            Message(role="assistant", content=result["text"], subject=result.get("subject")),
        )
    ]


def last_specialist(connection: Connection, owner: str, thread_id: str) -> str | None:
    """Who had the thread's latest turn, or should have had it by a correction."""
    query = sa.select(sa.func.coalesce(corrections.c.specialist, t.specialist))
    query = query.outerjoin_from(tasks, corrections, corrections.c.task_id == t.id)
    query = query.where(t.thread_id == thread_id, t.owner == owner)
    return connection.scalar(query.order_by(*_NEWEST_FIRST).limit(1))


def has_turn_before(connection: Connection, owner: str, thread_id: str, task_id: str) -> bool:
    query = sa.select(t.id).where(t.thread_id == thread_id, t.owner == owner, t.id < task_id)
    return connection.scalar(query.limit(1)) is not None


def answers(connection: Connection, owner: str, thread_id: str, as_of: float) -> list[tuple[str, Result]]:
    """Who answered each of the latest turns, and what, newest first."""
    rows = connection.execute(_latest_turns(sa.select(t.specialist, t.result), owner, thread_id, as_of))
    return [(specialist, Result.model_validate(result)) for specialist, result in rows]


def forget(connection: Connection, owner: str, thread_id: str) -> int:
    """Take the tasks out of the conversation without deleting them, and return how many there were."""
    forgetting = tasks.update().where(t.thread_id == thread_id, t.owner == owner).values(thread_id=None)
    forgotten = connection.execute(forgetting.returning(t.id, t.state)).all()
    checkpoints.forget(connection, [task.id for task in forgotten])
    lifecycle.stop_awaiting_turn(connection, [task.id for task in forgotten if task.state == "waiting"])
    lifecycle.advance_threads(connection, [Thread(owner, thread_id)])  # One may have come in behind them meanwhile.
    return len(forgotten)


def _latest_turns(query: sa.Select[*Columns], owner: str, thread_id: str, as_of: float) -> sa.Select[*Columns]:
    """Narrow a query to the latest turns, newest first by the order in which they were stored."""
    turns = sa.select(t.id).where(t.thread_id == thread_id, t.owner == owner)
    turns = turns.where(t.state == "succeeded", t.finished_at <= as_of)
    latest = turns.order_by(*_NEWEST_FIRST).limit(MAX_TURNS).correlate(None)
    return query.where(t.id.in_(latest)).order_by(*_NEWEST_FIRST)
