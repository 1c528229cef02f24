"""Reading tasks and their traces."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, bindparam

from covey_core.errors import NotFound
from covey_core.tasks import Event, Priority, Request, State, Task, TaskPage, Usage
from covey_store.bulk import SetStatement
from covey_store.tables.columns import Record, now
from covey_store.tables.tasks import events, task_inputs, tasks
from covey_store.tasks.lifecycle import MAX_CRASHES, Fence

SEARCHED_A_PAGE = 50_000
EVENTS_A_PAGE = 50
CHARACTERS_A_PAGE = 2**18

t = tasks.c

OUTSIDE_BATCHES = sa.and_(t.batch_id.is_(None), t.ancestor_batch_id.is_(None))
_PUBLISHED = sa.and_(t.state == "queued", t.published_at.is_not(None))

_SHOWN = ("id", "state", "specialist", "queue", "waiting_for", "result", "error", "priority")
_PLACED = ("thread_id", "parent_id", "batch_id", "line", "custom_id", "created_at", "started_at", "finished_at")
_USED = ("model_calls", "unpriced_calls", "input_tokens", "output_tokens", "cost")

TASKS = sa.select(
    *(t[name] for name in _SHOWN + _PLACED + _USED), task_inputs.c.route, task_inputs.c.metadata, task_inputs.c.summary
).join_from(tasks, task_inputs)
"""Rows for `as_task`."""

_ONE_TASK = TASKS.where(t.id == bindparam("task"), t.owner == bindparam("asker"))


def as_task(row: Record) -> Task:
    fields = row._asdict()
    fields["usage"] = Usage.model_validate(fields | {"cost": None if row.unpriced_calls else row.cost})
    return Task.model_validate(fields)


def get_task(connection: Connection, owner: str, task_id: str) -> Task:
    row = connection.execute(_ONE_TASK, {"task": task_id, "asker": owner}).first()
    if row is None:
        raise NotFound(f"There is no task {task_id}.")
    return as_task(row)


def list_tasks(
    connection: Connection,
    /,
    owner: str,
    *,
    limit: int,
    before: str | None = None,
    text: str | None = None,
    **equal: Any,
) -> TaskPage:
    """The owner's tasks, newest first, whose columns have the values in `equal` and whose summary holds `text`.

    No index helps with `text`, so one page looks through `SEARCHED_A_PAGE` tasks, and its cursor leads on from there.
    """
    which = [t.owner == owner, *(t[name] == value for name, value in equal.items() if value is not None)]
    which += [t.id < before] if before else []
    which += [t.result.is_(None)] if equal.get("state") not in (None, "succeeded") else []  # For tasks_unanswered.
    last = None
    if text:
        last = connection.scalar(sa.select(t.id).where(*which).order_by(t.id.desc()).offset(SEARCHED_A_PAGE).limit(1))
        which += [task_inputs.c.summary.icontains(text, autoescape=True)]
        which += [t.id >= last, task_inputs.c.task_id >= last] if last else []
        which += [task_inputs.c.task_id < before] if before else []
    found = [as_task(row) for row in connection.execute(TASKS.where(*which).order_by(t.id.desc()).limit(limit + 1))]
    return TaskPage(tasks=found[:limit], next_cursor=found[limit - 1].id if len(found) > limit else last)


def get_request(connection: Connection, task_id: str) -> Request:
    stored = connection.scalar(sa.select(task_inputs.c.request).where(task_inputs.c.task_id == task_id))
    return Request.model_validate(stored)


_LATER_EVENTS = (
    sa.select(events.c.seq, events.c.type, events.c.at, events.c.data)
    .where(events.c.task_id == bindparam("task"), events.c.seq > bindparam("after"))
    .order_by(events.c.seq)
)
_NEXT_EVENTS = _LATER_EVENTS.limit(EVENTS_A_PAGE).subquery()
_EVENT_SIZE = sa.func.length(sa.cast(_NEXT_EVENTS.c.data, sa.Text))
_SIZE_BEFORE = sa.func.sum(_EVENT_SIZE).over(order_by=_NEXT_EVENTS.c.seq) - _EVENT_SIZE
_SIZED_EVENTS = sa.select(_NEXT_EVENTS, _SIZE_BEFORE.label("size_before")).subquery()
_EVENT_PAGE = (
    sa.select(_SIZED_EVENTS).where(_SIZED_EVENTS.c.size_before < CHARACTERS_A_PAGE).order_by(_SIZED_EVENTS.c.seq)
)


class EventPage(NamedTuple):
    events: list[Event]
    has_more: bool
    """Whether later events were already stored when the page was read."""
    is_last: bool
    """Whether the task has ended, and no event is still to come."""


def get_events(connection: Connection, owner: str, task_id: str, after: int = 0) -> tuple[list[Event], State]:
    """The events after `after`, and the state read before them: if that has ended, no event is still to come."""
    state = _state_and_seq(connection, owner, task_id).state
    rows = connection.execute(_LATER_EVENTS, {"task": task_id, "after": after})
    return [_as_event(row) for row in rows], State(state)


def get_event_page(connection: Connection, owner: str, task_id: str, after: int) -> EventPage:
    """The events after `after`: `EVENTS_A_PAGE` at most, ending with any that passes `CHARACTERS_A_PAGE`."""
    task = _state_and_seq(connection, owner, task_id)
    found = [_as_event(row) for row in connection.execute(_EVENT_PAGE, {"task": task_id, "after": after})]
    has_more = bool(found) and found[-1].seq < task.seq
    return EventPage(found, has_more, is_last=State(task.state).ended and not has_more)


def _state_and_seq(connection: Connection, owner: str, task_id: str) -> Record:
    row = connection.execute(sa.select(t.state, t.seq).where(t.id == task_id, t.owner == owner)).first()
    if row is None:
        raise NotFound(f"There is no task {task_id}.")
    return row


def _as_event(row: Record) -> Event:
    return Event(**{**row.data, "seq": row.seq, "type": row.type, "at": _moment(row.at)})


def get_progress(connection: Connection, task_ids: Collection[str]) -> Sequence[Record]:
    """Each task's `id`, the `seq` of its last event, and whether it has `ended`."""
    query = sa.select(t.id, t.seq, t.finished_at.is_not(None).label("ended"))
    return connection.execute(query.where(t.id.in_(task_ids))).all()


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def find_by_idempotency_key(connection: Connection, owner: str, key: str) -> Record | None:
    """The `id` and `fingerprint` of the task that was submitted under this key."""
    query = sa.select(t.id, task_inputs.c.fingerprint).join_from(tasks, task_inputs)
    return connection.execute(query.where(t.idempotency_key == key, t.owner == owner)).first()


def place_in_queue(connection: Connection, task: Task) -> int | None:
    """1 for the next to be claimed. None for a task that is held for the feeder."""
    published = connection.scalar(sa.select(t.published_at).where(t.id == task.id))
    if published is None:
        return None
    earlier = sa.and_(t.priority == task.priority, sa.tuple_(t.published_at, t.id) < (published, task.id))
    ahead = sa.or_(earlier, t.priority == "interactive") if task.priority == "batch" else earlier
    in_queue = sa.and_(t.state == "queued", t.published_at.is_not(None), t.queue == task.queue)
    return 1 + connection.execute(sa.select(sa.func.count()).where(in_queue, ahead)).scalar_one()


# What workers ask


def clock(connection: Connection) -> float:
    return connection.execute(sa.select(now())).scalar_one()


def get_steps(connection: Connection, task_id: str) -> Sequence[Record]:
    e = events.c
    query = sa.select(e.step, e.seq, e.type, e.input_hash, e.outcome)
    return connection.execute(query.where(e.task_id == task_id, e.step.is_not(None)).order_by(e.seq)).all()


def has_step(connection: Connection, task_id: str, key: str) -> bool:
    return bool(connection.scalar(sa.select(events.c.seq).where(events.c.task_id == task_id, events.c.step == key)))


_HELD = SetStatement(
    {"task_id": sa.Text},
    lambda given: sa.select(t.id, t.attempt).where(t.id == given.task_id, t.lease_until.is_not(None)),
)


def still_held(connection: Connection, fences: Collection[Fence]) -> set[tuple[str, int]]:
    """The id and attempt of those holds that are still good."""
    return {(id, attempt) for id, attempt in _HELD(connection, [{"task_id": fence.task_id} for fence in fences]).all()}


def is_queued_suspect(connection: Connection, task_id: str) -> bool:
    query = sa.select(t.id).where(t.id == task_id, _PUBLISHED, t.crashes >= MAX_CRASHES - 1)
    return connection.scalar(query) is not None


_CHORES = sa.select(
    sa.exists().where(t.due_at <= sa.select(now()).scalar_subquery()).label("due"),
    sa.exists().where(t.state == "running", t.lease_until < now()).label("expired"),
    sa.exists().where(_PUBLISHED).label("published"),
)


def find_chores(connection: Connection) -> Record:
    """Whether any task is `due`, has an `expired` lease, or is `published`: an idle sweep is this one read."""
    return connection.execute(_CHORES).one()


def count_published(connection: Connection) -> dict[tuple[str, Priority], int]:
    """How many messages the broker should hold for each queue and priority."""
    query = sa.select(t.queue, t.priority, sa.func.count()).where(_PUBLISHED).group_by(t.queue, t.priority)
    return {(queue, priority): count for queue, priority, count in connection.execute(query)}


def oldest_published(connection: Connection, queue: str, priority: Priority, limit: int) -> set[tuple[str, int]]:
    """The id and publish count of the tasks that have stood longest in this queue."""
    query = sa.select(t.id, t.publishes).where(_PUBLISHED, t.queue == queue, t.priority == priority)
    return {(row.id, row.publishes) for row in connection.execute(query.order_by(t.published_at, t.id).limit(limit))}


# What operators ask


def queue_depths(connection: Connection) -> Sequence[Record]:
    """For each `queue` and unended `state`: the `tasks` in it, and how many seconds the `oldest` has been queued.

    A batch's tasks that the feeder has not released have the state `held`. An owner's backlog is all `queued`.
    """
    held = sa.and_(t.published_at.is_(None), ~OUTSIDE_BATCHES)
    since = sa.case(
        (sa.and_(t.attempt == 0, OUTSIDE_BATCHES), t.created_at), else_=sa.func.coalesce(t.published_at, t.claimed_at)
    )
    query = sa.select(
        t.queue,
        sa.case((sa.and_(held, t.state == "queued"), "held"), else_=t.state).label("state"),
        sa.func.count().label("tasks"),
        (now() - sa.func.min(since)).label("oldest"),
    )
    return connection.execute(
        query.where(t.state.in_(["queued", "running", "waiting"])).group_by(sa.text("1, 2"))
    ).all()


def owner_of(connection: Connection, task_id: str) -> Record:
    """Any task's `owner`, and the terms that it was accepted under: `allowed` and `budget_ids`."""
    row = connection.execute(sa.select(t.owner, t.allowed, t.budget_ids).where(t.id == task_id)).first()
    if row is None:
        raise NotFound(f"There is no task {task_id}.")
    return row


def arm_tasks(connection: Connection, arm: str, limit: int) -> Sequence[Record]:
    """The latest tasks of an experiment's arm that succeeded or failed."""
    seconds = (t.finished_at - t.created_at).label("seconds")
    query = sa.select(t.state, seconds, t.cost, t.unpriced_calls, t.result["data"].label("data"))
    ended = t.state.in_(["succeeded", "failed"])
    return connection.execute(query.where(t.arm == arm, ended).order_by(t.id.desc()).limit(limit)).all()
