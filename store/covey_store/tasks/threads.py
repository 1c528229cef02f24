"""Conversations: the tasks of one owner that share a `thread_id`."""

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.messages import Message
from covey_core.tasks import Request, Result
from covey_store.tables.tasks import task_inputs, tasks

t = tasks.c

MAX_TURNS = 50


def history(connection: Connection, owner: str, thread_id: str, as_of: float) -> list[Message]:
    """The latest turns that had succeeded by `as_of`, oldest first."""
    query = (
        sa.select(task_inputs.c.request, t.result).join_from(tasks, task_inputs).where(*_turns(owner, thread_id, as_of))
    )
    turns = connection.execute(query.order_by(t.id.desc()).limit(MAX_TURNS)).all()
    return [
        message
        for request, result in reversed(turns)
        for message in (
            Request.model_validate(request).question,
            Message(role="assistant", content=result["text"], subject=result.get("subject")),
        )
    ]


def last_specialist(connection: Connection, owner: str, thread_id: str) -> str | None:
    query = sa.select(t.specialist).where(t.thread_id == thread_id, t.owner == owner)
    return connection.scalar(query.order_by(t.id.desc()).limit(1))


def answers(connection: Connection, owner: str, thread_id: str, as_of: float) -> list[tuple[str, Result]]:
    """Who answered each of the latest turns, and what, newest first."""
    query = sa.select(t.specialist, t.result).where(*_turns(owner, thread_id, as_of))
    rows = connection.execute(query.order_by(t.id.desc()).limit(MAX_TURNS))
    return [(specialist, Result.model_validate(result)) for specialist, result in rows]


def forget(connection: Connection, owner: str, thread_id: str) -> int:
    """Take the tasks out of the conversation without deleting them, and return how many there were."""
    return connection.execute(
        tasks.update().where(t.thread_id == thread_id, t.owner == owner).values(thread_id=None)
    ).rowcount


def _turns(owner: str, thread_id: str, as_of: float) -> list[sa.ColumnElement[bool]]:
    return [t.thread_id == thread_id, t.owner == owner, t.state == "succeeded", t.finished_at <= as_of]
