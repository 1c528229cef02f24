"""Conversations: the tasks of one owner that share a `thread_id`."""

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.messages import Message
from covey_core.tasks import Request
from covey_store.tables import task_inputs, tasks

t = tasks.c

MAX_TURNS = 50


def history(connection: Connection, owner: str, thread_id: str, as_of: float) -> list[Message]:
    """The latest turns that had succeeded by `as_of`, oldest first."""
    query = (
        sa.select(task_inputs.c.request, t.result)
        .join_from(tasks, task_inputs)
        .where(t.thread_id == thread_id, t.owner == owner, t.state == "succeeded", t.finished_at <= as_of)
    )
    turns = connection.execute(query.order_by(t.id.desc()).limit(MAX_TURNS)).all()
    return [
        message
        for request, result in reversed(turns)
        for message in (Request.model_validate(request).question, Message(role="assistant", content=result["text"]))
    ]


def last_specialist(connection: Connection, owner: str, thread_id: str) -> str | None:
    query = sa.select(t.specialist).where(t.thread_id == thread_id, t.owner == owner)
    return connection.scalar(query.order_by(t.id.desc()).limit(1))
