"""Reading tasks and their traces."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, bindparam

from covey_core.errors import NotFound
from covey_core.events import EventType
from covey_core.tasks import Event, Priority, Request, State, Task, TaskPage, Usage
from covey_store.bulk import SetStatement
from covey_store.tables.columns import now
from covey_store.tables.tasks import events, task_inputs, tasks
from covey_store.tasks import search
from covey_store.tasks.lifecycle import IS_SUSPECT, OUTSIDE_BATCHES, Fence, fence_is_current

EVENTS_A_PAGE = 50
CHARACTERS_A_PAGE = 2**18

t = tasks.c

_PUBLISHED = sa.and_(t.state == "queued", t.published_at.is_not(None))

_SHOWN = ("id", "state", "specialist", "queue", "waiting_for", "result", "error", "priority")
_PLACED = ("thread_id", "parent_id", "batch_id", "line", "custom_id", "created_at", "started_at", "finished_at")
_USED = ("model_calls", "unpriced_calls", "input_tokens", "output_tokens", "cost")

TASKS = sa.select(
    *(t[name] for name in _SHOWN + _PLACED + _USED), task_inputs.c.route, task_inputs.c.metadata, task_inputs.c.summary
).join_from(tasks, task_inputs)
"""Selects the columns that `task_from` needs."""

_ONE_TASK = TASKS.where(t.id == bindparam("task"), t.owner == bindparam("asker"))


def task_from(columns: Mapping[Any, Any]) -> Task:
    """The task that these columns of `TASKS` describe."""
    fields = dict(columns)
    cost = None if fields["unpriced_calls"] else fields["cost"]
    fields["usage"] = Usage.model_validate(fields | {"cost": cost})
    return Task.model_validate(fields)


def get_task(connection: Connection, owner: str, task_id: str) -> Task:
    row = connection.execute(_ONE_TASK, {"task": task_id, "asker": owner}).mappings().first()
    if row is None:
        raise NotFound(f"There is no task {task_id}.")
    return task_from(row)


def list_tasks(
    connection: Connection,
    /,
    owner: str,
    *,
    limit: int,
    before: str | None = None,
    text: str | None = None,
    metadata: Mapping[str, str] | None = None,
    **equal: Any,
) -> TaskPage:
    """The owner's tasks, newest first, whose columns have the values in `equal` and that the search finds."""
    which = [t.owner == owner, *(t[name] == value for name, value in equal.items() if value is not None)]
    if before:
        which.append(t.id < before)
    if equal.get("state") not in (None, "succeeded"):
        which.append(t.result.is_(None))  # Lets the query use the index `tasks_unanswered`.
    last_searched = None
    if text or metadata:
        ids, last_searched = search.find(connection, text or "", metadata or {}, which, limit + 1)
        which = [t.id.in_(ids)]

    query = TASKS.where(*which).order_by(t.id.desc()).limit(limit + 1)
    found = [task_from(row) for row in connection.execute(query).mappings()]
    next_cursor = found[limit - 1].id if len(found) > limit else last_searched
    return TaskPage(tasks=found[:limit], next_cursor=next_cursor)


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
    state, _ = state_and_seq(connection, owner, task_id)
    rows = connection.execute(_LATER_EVENTS, {"task": task_id, "after": after})
    return [_as_event(row) for row in rows], state


def get_event_page(connection: Connection, owner: str, task_id: str, after: int) -> EventPage:
    """The events after `after`: `EVENTS_A_PAGE` at most, ending with any that passes `CHARACTERS_A_PAGE`."""
    state, last_seq = state_and_seq(connection, owner, task_id)
    found = [_as_event(row) for row in connection.execute(_EVENT_PAGE, {"task": task_id, "after": after})]
    has_more = bool(found) and found[-1].seq < last_seq
    return EventPage(found, has_more, is_last=state.ended and not has_more)


def state_and_seq(connection: Connection, owner: str, task_id: str) -> tuple[State, int]:
    """The task's state, and the number of its last event."""
    row = connection.execute(sa.select(t.state, t.seq).where(t.id == task_id, t.owner == owner)).first()
    if row is None:
        raise NotFound(f"There is no task {task_id}.")
    return State(row.state), row.seq


def _as_event(row: sa.Row[*tuple[Any, ...]]) -> Event:
    return Event(**{**row.data, "seq": row.seq, "type": row.type, "at": datetime.fromtimestamp(row.at, UTC)})


@dataclass(frozen=True, slots=True)
class TaskProgress:
    id: str
    seq: int
    """The number of its last event."""
    ended: bool


def get_progress(connection: Connection, task_ids: Collection[str]) -> list[TaskProgress]:
    query = sa.select(t.id, t.seq, t.finished_at.is_not(None)).where(t.id.in_(task_ids))
    return [TaskProgress(*row) for row in connection.execute(query)]


@dataclass(frozen=True, slots=True)
class KeyedTask:
    """The task that was submitted under an idempotency key, and the fingerprint of that submission."""

    id: str
    fingerprint: str | None


def find_by_idempotency_key(connection: Connection, owner: str, key: str) -> KeyedTask | None:
    query = sa.select(t.id, task_inputs.c.fingerprint).join_from(tasks, task_inputs)
    row = connection.execute(query.where(t.idempotency_key == key, t.owner == owner)).first()
    return KeyedTask(*row) if row else None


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


@dataclass(frozen=True, slots=True)
class StoredStep:
    """An entry of a task's journal."""

    step: str
    """Its key."""
    seq: int
    type: str
    input_hash: str | None
    outcome: Any
    has_input: bool


def get_steps(connection: Connection, task_id: str) -> list[StoredStep]:
    """The task's journal, in the order in which it was written."""
    e = events.c
    query = sa.select(e.step, e.seq, e.type, e.input_hash, e.outcome, e.input.is_not(None))
    query = query.where(e.task_id == task_id, e.step.is_not(None)).order_by(e.seq)
    return [StoredStep(*row) for row in connection.execute(query)]


def warnings_noted(connection: Connection, task_id: str, prefix: str) -> list[str]:
    """The messages of a task's `warning` events whose keys start so, oldest first."""
    e = events.c
    query = sa.select(e.data).where(e.task_id == task_id, e.type == EventType.WARNING.value, e.step.startswith(prefix))
    return [data["message"] for data in connection.scalars(query.order_by(e.seq))]


def last_run_by(connection: Connection, worker: str, task_ids: Collection[str]) -> set[str]:
    """Those of the tasks that have not ended, and that this worker was the last to claim."""
    query = sa.select(t.id).where(t.id.in_(task_ids), t.finished_at.is_(None), t.worker == worker)
    return set(connection.scalars(query))


def has_step(connection: Connection, task_id: str, key: str) -> bool:
    return bool(connection.scalar(sa.select(events.c.seq).where(events.c.task_id == task_id, events.c.step == key)))


_CURRENT_FENCES = SetStatement(
    {"task_id": sa.Text, "attempt": sa.Integer},
    lambda given: sa.select(t.id, t.attempt).where(fence_is_current(given)),
)


def still_held(connection: Connection, fences: Collection[Fence]) -> set[tuple[str, int]]:
    """The task id and attempt of each of these fences that is still current."""
    rows = _CURRENT_FENCES(connection, [{"task_id": fence.task_id, "attempt": fence.attempt} for fence in fences])
    return {(task_id, attempt) for task_id, attempt in rows}


def lock_if_there(connection: Connection, task_id: str) -> bool:
    """Whether the task exists. If so, it cannot be deleted until the commit."""
    return connection.scalar(sa.select(t.id).where(t.id == task_id).with_for_update(key_share=True)) is not None


def is_cancelled(connection: Connection, task_id: str) -> bool:
    """True also of one that has been erased."""
    return connection.scalar(sa.select(t.state).where(t.id == task_id)) in ("cancelled", None)


def is_queued_suspect(connection: Connection, task_id: str) -> bool:
    query = sa.select(t.id).where(t.id == task_id, _PUBLISHED, IS_SUSPECT)
    return connection.scalar(query) is not None


_SWEEP_WORK = sa.select(
    sa.exists().where(t.due_at <= sa.select(now()).scalar_subquery()).label("due"),
    sa.exists().where(t.state == "running", t.lease_until < now()).label("expired"),
    sa.exists().where(_PUBLISHED).label("published"),
)


@dataclass(frozen=True, slots=True)
class SweepWork:
    """Whether any task is due to wake, has an expired lease, or is published."""

    due: bool
    expired: bool
    published: bool


def find_sweep_work(connection: Connection) -> SweepWork:
    """What the sweeper has to look at. An idle sweep costs only this one read."""
    return SweepWork(*connection.execute(_SWEEP_WORK).one())


def count_published(connection: Connection) -> dict[tuple[str, Priority], int]:
    """How many messages the broker should hold for each queue and priority."""
    query = sa.select(t.queue, t.priority, sa.func.count()).where(_PUBLISHED).group_by(t.queue, t.priority)
    return {(queue, priority): count for queue, priority, count in connection.execute(query)}


def oldest_published(connection: Connection, queue: str, priority: Priority, limit: int) -> set[tuple[str, int]]:
    """The id and publish count of the tasks that have stood longest in this queue."""
    query = sa.select(t.id, t.publishes).where(_PUBLISHED, t.queue == queue, t.priority == priority)
    return {(row.id, row.publishes) for row in connection.execute(query.order_by(t.published_at, t.id).limit(limit))}


# What operators ask


@dataclass(frozen=True, slots=True)
class QueueDepth:
    queue: str
    state: str
    tasks: int
    oldest: float
    """How many seconds ago the oldest of them was queued."""


def queue_depths(connection: Connection) -> list[QueueDepth]:
    """How many unfinished tasks each queue has in each state.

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
        sa.func.coalesce(now() - sa.func.min(since), 0).label("oldest"),
    )
    query = query.where(t.state.in_(["queued", "running", "waiting"])).group_by(sa.text("1, 2"))
    return [QueueDepth(*row) for row in connection.execute(query)]


@dataclass(frozen=True, slots=True)
class Ownership:
    """A task's owner, and the limits that it was accepted under."""

    owner: str
    allowed: list[str] | None
    budget_ids: list[str] | None


def owner_of(connection: Connection, task_id: str) -> Ownership:
    row = connection.execute(sa.select(t.owner, t.allowed, t.budget_ids).where(t.id == task_id)).first()
    if row is None:
        raise NotFound(f"There is no task {task_id}.")
    return Ownership(*row)


@dataclass(frozen=True, slots=True)
class ArmTask:
    """How one task of an experiment went."""

    state: str
    seconds: float
    cost: float
    unpriced_calls: int
    data: Any
    """Its result's `data`."""


def arm_tasks(connection: Connection, arm: str, limit: int) -> list[ArmTask]:
    """The latest tasks of an experiment's arm that succeeded or failed."""
    seconds = (t.finished_at - t.created_at).label("seconds")
    query = sa.select(t.state, seconds, t.cost, t.unpriced_calls, t.result["data"].label("data"))
    ended = t.state.in_(["succeeded", "failed"])
    query = query.where(t.arm == arm, ended).order_by(t.id.desc()).limit(limit)
    return [ArmTask(*row) for row in connection.execute(query)]
