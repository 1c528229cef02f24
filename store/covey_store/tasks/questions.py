"""Questions that wait for a task's owner. One shows on the task that asks, and on each of that task's ancestors."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.errors import Conflict, NotFound
from covey_core.tasks import Task, Wait
from covey_store.tables.tasks import approvals, task_inputs, tasks
from covey_store.tasks import inputs, private
from covey_store.tasks.inputs import IS_OPEN, IS_QUESTION, InputRequest
from covey_store.tasks.lifecycle import SUMMARY_LENGTH, Fence

a = approvals.c
t = tasks.c

_WAS_PUT = sa.and_(IS_QUESTION, IS_OPEN, a.announced)
"""The owner may have seen it. A message that was sent before then is no answer to it."""
_CLOSED = Wait(reason="timer", message="Its question is no longer open, and it is about to go on.")


def ask(
    connection: Connection, fence: Fence, step: str, question: Any, schema: dict[str, Any] | None, seconds: float | None
) -> InputRequest | None:
    """The request for this step's answer, made now unless it was before. None if the fence is stale."""
    arguments = {"question": question}
    return inputs.ask(connection, fence, step, tool=None, arguments=arguments, schema=schema, seconds=seconds)


def answer(
    connection: Connection,
    question: InputRequest,
    value: Any,
    idempotency_key: str | None = None,
    renewed: dict[str, Any] | None = None,
) -> InputRequest:
    """Store the owner's answer, which the caller has checked against the schema. Raises `Conflict` if it is late.

    `renewed` are private values that came with it.
    """
    columns = {"answer": {"value": value}, "idempotency_key": idempotency_key}
    if renewed:  # The root is locked before the task, as a cancellation does it.
        connection.execute(sa.select(t.id).where(t.id == question.root_id).with_for_update(key_share=True))
    answered = inputs.settle(connection, question, "answered", question.owner, **columns)
    if renewed:
        private.renew(connection, [*(question.ancestors or ()), question.task_id], renewed)
    return answered


def open_in(connection: Connection, task_id: str) -> list[InputRequest]:
    """The unanswered questions of a task and its descendants, oldest first."""
    return _in_family(connection, task_id, IS_OPEN)


def to_answer(connection: Connection, task_id: str, input_id: str | None = None) -> InputRequest:
    """The open question that an answer to this task is for: the one named, or else the oldest."""
    for question in open_in(connection, task_id):
        if input_id in (None, question.id):
            return question
    if input_id is None:
        state = connection.scalar(sa.select(t.state).where(t.id == task_id))
        raise Conflict(f"This task has no question that waits for an answer. Its state is {state}.")
    for question in _in_family(connection, task_id, a.id == input_id):
        why = "has been answered" if question.state == "answered" else "is no longer open"
        raise Conflict(f"That question {why}.")
    raise NotFound(f"This task has no question {input_id[:80]}.")


def show(connection: Connection, found: Sequence[Task]) -> None:
    """Set the `waiting_for` of each waiting task to its oldest open question, whatever else it waits for."""
    for task in found:
        if task.state != "waiting":
            continue
        questions = open_in(connection, task.id)
        if questions:
            task.waiting_for = questions[0].wait
        elif task.needs_input:
            task.waiting_for = _CLOSED


def open_in_thread(connection: Connection, owner: str, thread_id: str) -> list[InputRequest]:
    """The unanswered questions that hold up a thread, oldest first."""
    roots = sa.select(t.id).where(t.thread_id == thread_id, t.owner == owner, t.finished_at.is_(None))
    return inputs.find(connection, _WAS_PUT, a.root_id.in_(roots.correlate(None)))


def open_after(connection: Connection, owner: str, texts: Collection[str]) -> list[InputRequest]:
    """The unanswered questions of the owner's tasks whose requests start as one of these texts does, oldest first."""
    summary = sa.select(task_inputs.c.summary).where(task_inputs.c.task_id == a.root_id).scalar_subquery()
    starts = {text[:SUMMARY_LENGTH] for text in texts}
    # With `|| ''`, no planner is tempted to find these by walking all of the owner's tasks.
    return inputs.find(connection, _WAS_PUT, t.owner.concat("") == owner, summary.in_(starts))


def answered_under(connection: Connection, owner: str, key: str) -> list[InputRequest]:
    """The questions that requests with this key have answered, oldest first."""
    return inputs.find(connection, a.idempotency_key == key, t.owner == owner)


def _in_family(connection: Connection, task_id: str, condition: sa.ColumnElement[bool]) -> list[InputRequest]:
    ancestors = connection.scalar(sa.select(t.ancestors).where(t.id == task_id))
    root_id = ancestors[0] if ancestors else task_id
    under_root = inputs.find(connection, IS_QUESTION, a.root_id == root_id, condition)
    return [each for each in under_root if task_id in (each.task_id, *(each.ancestors or ()))]
