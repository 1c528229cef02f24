"""The copies of a task's text outside its own rows.

A later turn of its thread has read it, a later task may have recalled its finding, and a correction of it shows among
other routes' nearest examples. What those tasks were asked and what they answered is their own, and stays.
"""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.events import EventType
from covey_core.storable import to_json
from covey_store.tables.checkpoints import checkpoints
from covey_store.tables.tasks import events, task_inputs, tasks
from covey_store.tasks import thread_order

t = tasks.c
e = events.c
_NEAREST_START = 40
"""A nearest example may be only the start of a corrected request."""


def with_descendants(connection: Connection, task_ids: Collection[str]) -> list[str]:
    found, generation = list(task_ids), list(task_ids)
    while generation:
        generation = list(connection.scalars(sa.select(t.id).where(t.parent_id.in_(generation))))
        found += generation
    return found


def later_turns(connection: Connection, task_ids: Collection[str]) -> list[str]:
    """The tasks that started after one of these had answered in their thread."""
    answered = sa.select(t.owner, t.thread_id, sa.func.min(t.finished_at))
    answered = answered.where(t.id.in_(task_ids), t.thread_id.is_not(None), t.state == "succeeded")
    found: list[str] = []
    for owner, thread_id, since in connection.execute(answered.group_by(t.owner, t.thread_id)).all():
        later = sa.select(t.id).where(t.thread_id == thread_id, t.owner == owner, t.started_at >= since)
        found += connection.scalars(later)
    return found


def forget_waits_behind(connection: Connection, task_ids: Collection[str]) -> None:
    """Reword the waits of the turns behind these tasks. They quote what the task ahead waited for."""
    threads = sa.select(t.owner, t.thread_id).where(t.id.in_(task_ids), t.thread_id.is_not(None)).distinct()
    for owner, thread_id in connection.execute(threads).all():
        turns = sa.select(t.id).where(t.owner == owner, t.thread_id == thread_id)
        waits = sa.select(e.task_id, e.seq, e.data).where(e.task_id.in_(turns), e.type == EventType.WAITING.value)
        for task_id, seq, data in connection.execute(waits).all():
            if data.get("reason") == thread_order.REASON and any(id in data["message"] for id in task_ids):
                reworded = data | {"message": thread_order.PLAIN_WAIT.message}
                connection.execute(events.update().where(e.task_id == task_id, e.seq == seq).values(data=reworded))
        awaiting = tasks.update().where(t.owner == owner, t.thread_id == thread_id, thread_order.AWAITS_TURN)
        connection.execute(awaiting.values(waiting_for=thread_order.PLAIN_WAIT))


def recallers(connection: Connection, owner: str, memory_ids: Collection[str]) -> list[str]:
    """The submitted tasks in whose families one of these findings was recalled."""
    if not memory_ids:
        return []
    recalls = sa.and_(e.type == EventType.STEP.value, e.data["name"].as_string() == "recall")
    query = sa.select(t.id, t.ancestors, e.outcome).join_from(events, tasks).where(t.owner == owner, recalls)
    found = set()
    for task_id, ancestors, outcome in connection.execute(query):
        if any(finding["id"] in memory_ids for finding in (outcome or {}).get("value") or ()):
            found.add(ancestors[0] if ancestors else task_id)
    return sorted(found)


def forget_what_was_read(connection: Connection, root_ids: Collection[str]) -> None:
    """Take out of these ended tasks all that may quote another: their steps' contents, and their saved states.

    A failed one loses only the keys of its reads. Its retry then reads anew, and any step that is not safe to repeat
    is still known to have run.
    """
    family = with_descendants(connection, root_ids)
    own = e.task_id.in_(family)
    connection.execute(events.update().where(own, e.input.is_not(None)).values(input=sa.null()))
    reads = sa.and_(e.type == EventType.STEP.value, e.data["name"].as_string().in_(["history", "answers", "recall"]))
    connection.execute(events.update().where(own, reads).values(step=None, outcome=sa.null()))
    connection.execute(checkpoints.delete().where(checkpoints.c.task_id.in_(family)))

    # A child may have been sent the conversation with its question.
    sent = sa.select(task_inputs.c.task_id, task_inputs.c.request)
    sent = sent.where(task_inputs.c.task_id.in_(set(family) - set(root_ids)))
    for task_id, request in connection.execute(sent).all():
        if len(request["messages"]) > 1:
            alone = request | {"messages": request["messages"][-1:]}
            connection.execute(task_inputs.update().where(task_inputs.c.task_id == task_id).values(request=alone))


def routed_near(connection: Connection, text: str) -> list[str]:
    """The tasks whose route may name this corrected request as a near example. It reads every route."""
    start = to_json(text[:_NEAREST_START])[:-1]
    holds = sa.cast(task_inputs.c.route, sa.Text).contains(start, autoescape=True)
    return list(connection.scalars(sa.select(task_inputs.c.task_id).where(holds)))


def forget_example(connection: Connection, task_ids: Collection[str], text: str) -> None:
    def without(holder: dict[str, list[dict[str, str]]]) -> dict[str, object]:
        return {**holder, "nearest": [each for each in holder.get("nearest", ()) if not text.startswith(each["text"])]}

    for task_id in task_ids:
        own, routed = task_inputs.c.task_id == task_id, sa.and_(e.task_id == task_id, e.seq == 1)
        if route := connection.scalar(sa.select(task_inputs.c.route).where(own)):
            connection.execute(task_inputs.update().where(own).values(route=without(route)))
            data = connection.execute(sa.select(e.data).where(routed)).scalar_one()
            connection.execute(events.update().where(routed).values(data=without(data)))
