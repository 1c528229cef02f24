"""Every change of a task's state. Nothing else writes `tasks.state`.

    queued -> running -> succeeded, failed or cancelled       (a retry queues a failed task again)
       ^         |-> waiting -.
       `---------'------------'    handed back, handed off, rescued or woken

A task starts as waiting, not queued, if an earlier one of its thread has not ended, or its time has not come.

Each change is one guarded statement, and its event is written in the same commit. A worker's changes are guarded by
its `Fence`: once the task is cancelled or rescued they match no row and return False.

SQLite has one writer at a time. On PostgreSQL, of two transactions that change one task, the second waits for the
first one's row lock and then tests its guard against the new row. That settles most races, and a comment at each says
how. Whatever locks several tasks of one family locks ancestors first, which avoids deadlocks.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, bindparam

from covey_core.broker.publisher import Dispatch, TracedEnding
from covey_core.events import ChildStarted, Claimed, EventType, Finished, Handoff, NoFields, Routed, Waiting
from covey_core.tasks import LOCAL_OWNER, Error, Priority, Request, Result, Route, State, Usage, Wait, new_id
from covey_store.admin import webhooks
from covey_store.bulk import Given, SetStatement, inserting
from covey_store.metrics import add_usage
from covey_store.outbox import Outbox, Step
from covey_store.tables.columns import Json, now
from covey_store.tables.tasks import events, task_inputs, tasks
from covey_store.tasks import effects, private, thread_order
from covey_store.tasks.thread_order import Thread

MAX_CRASHES = 3
SUMMARY_LENGTH = 200
_FEW_CHILDREN = 8
_SHORTEST_PARENT_WAIT = 3.0
_LONGEST_PARENT_WAIT = 300.0

t = tasks.c
_Row = sa.Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class NewTask:
    """A task to be stored by `submit`. `covey_store.tables.tasks` explains the fields."""

    request: Request
    route: Route
    queue: str
    roster: str
    id: str = field(default_factory=lambda: new_id("task"))
    owner: str = LOCAL_OWNER
    priority: Priority = "interactive"
    allowed: list[str] | None = None
    budget_ids: list[str] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    private: dict[str, Any] | None = field(default=None, repr=False)
    inherits_private: bool = False
    """Whether it is a child that reads the private values of its family's root."""
    thread_id: str | None = None
    webhook: str | None = None
    idempotency_key: str | None = None
    fingerprint: str | None = None
    batch_id: str | None = None
    """A batch's row waits unpublished for the feeder."""
    line: int | None = None
    custom_id: str | None = None
    ancestors: list[str] | None = None
    parent_step: str | None = None
    error: Error | None = None
    """Makes it failed from the start, as a bad row of a batch is."""
    result: Result | None = None
    """Makes it succeeded from the start, as a batch's row is whose answer an earlier batch has."""
    arm: str | None = None
    first_stop: str | None = None
    """An agent that sees it before the route's specialist does."""
    held: bool = False
    """Whether it waits unpublished for the feeder, as a batch's row always does."""
    ancestor_batch_id: str | None = None
    """The batch of the row that it descends from. It waits for the feeder as that row did."""
    waiting_for: Wait | None = None
    """Set by `submit` on one that must wait for an earlier task of its thread, or for `run_at`."""
    run_at: float | None = None
    traceparent: str | None = None
    created_at: float | None = None
    """Set by `submit` on one that takes a turn in a thread, whose order it gives."""

    @property
    def thread(self) -> Thread | None:
        """The thread in which it takes a turn."""
        return Thread(self.owner, self.thread_id) if self.thread_id and not self.error else None

    @property
    def is_published(self) -> bool:
        return not (self.error or self.batch_id or self.ancestor_batch_id or self.held or self.waiting_for)

    @property
    def specialist(self) -> str:
        return self.first_stop or self.route.specialist

    @property
    def summary(self) -> str:
        from_user = (message.content for message in reversed(self.request.messages) if message.role == "user")
        return next(from_user, "")[:SUMMARY_LENGTH]


@dataclass(frozen=True)
class Fence:
    """A worker's right to change one task, from its claim until the task stops running under that attempt."""

    task_id: str
    attempt: int
    ancestors: Sequence[str] = ()
    specialist: str = ""


def fence_is_current(fence: Fence | Given) -> sa.ColumnElement[bool]:
    """The condition on every change that a worker makes: the task is still running under this attempt.

    `fence` is one `Fence`, or the `task_id` and `attempt` columns of many. A cancellation, a rescue or any other way
    out of `running` clears the lease, and the next claim raises the attempt, so a fence never becomes current again.

    A CHECK constraint gives a task a lease exactly while it runs. Testing the lease in place of the state keeps the
    planner on the primary key, and off the index of states.
    """
    return sa.and_(t.id == fence.task_id, t.attempt == fence.attempt, t.lease_until.is_not(None))


IS_SUSPECT = t.crashes >= MAX_CRASHES - 1
"""One more crash would fail the task."""
OUTSIDE_BATCHES = sa.and_(t.batch_id.is_(None), t.ancestor_batch_id.is_(None))
_UNENDED = t.finished_at.is_(None)
_RETRY_PENDING = t.retried_at_seq > t.seq
"""A retry has been prepared, and its `retried` event is not written yet."""


# The columns that several changes set alike.
_NEXT_EVENT = {"seq": t.seq + 1}
_PUBLISHED = {
    "state": "queued",
    "published_at": now(),
    "publishes": t.publishes + 1,
    "due_at": None,
    "waiting_for": sa.null(),
}
_WOKEN = _PUBLISHED | {"published_at": sa.case((OUTSIDE_BATCHES, now()))}
"""A batch's task goes back through the feeder, or a thousand waits that end together would take every slot."""
_OFF_WORKER = {"lease_until": None, "running_seconds": t.running_seconds + (now() - t.claimed_at)}
_ENDED = {"finished_at": now(), "lease_until": None, "due_at": None, "waiting_for": sa.null(), **_NEXT_EVENT}

# The columns that `_requeue` and `_after_ending` need of each changed task.
_FOR_DISPATCH = (t.id, t.publishes, t.queue, t.priority, t.specialist, t.seq, t.published_at)
_FOR_ENDING = (
    *(t.id, t.seq, t.attempt, t.state, t.error, t.parent_id, t.has_children, t.owner, t.webhook, t.specialist),
    *(t.thread_id, t.has_private, t.traceparent, t.retried_at_seq, t.created_at, t.finished_at),
    (t.finished_at - sa.func.coalesce(t.started_at, t.finished_at)).label("seconds"),
)


# Submitting

# The fields of a `NewTask` that are columns of `tasks` as they are.
_COPIED = (
    *("id", "owner", "specialist", "queue", "priority", "roster", "allowed", "budget_ids", "error", "result", "arm"),
    *("thread_id", "webhook", "idempotency_key", "batch_id", "line", "custom_id"),
    *("ancestors", "parent_step", "ancestor_batch_id", "created_at", "traceparent"),
)
_INSERT = inserting(
    tasks,
    [*_COPIED, "state", "parent_id", "seq", "publishes", "has_private"],
    created_at=lambda new: sa.func.coalesce(new.created_at, now()),
    published_at=lambda new: sa.case((new.publishes == 1, now())),
    finished_at=lambda new: sa.case((new.state.in_(["failed", "succeeded"]), now())),
)
_INPUTS = ("summary", "route", "metadata", "fingerprint", "request")
_INSERT_INPUT = inserting(task_inputs, ["task_id", *_INPUTS])


def submit(connection: Connection, new_tasks: Sequence[NewTask]) -> list[NewTask]:
    """Store tasks with their routes, and return them as stored. A reused idempotency key raises `IntegrityError`."""
    if not new_tasks:
        return []
    outbox = Outbox.of(connection)
    new_tasks = _line_up(connection, new_tasks)
    _INSERT(connection, [_task_row(new) for new in new_tasks])
    _INSERT_INPUT(connection, [_input_row(new) for new in new_tasks])
    private.add(connection, {new.id: new.private for new in new_tasks if new.private})
    for new in new_tasks:
        outbox.add_event(new.id, 1, EventType.ROUTED, _routed(new.route, new.queue))
        if new.error:
            outbox.add_event(new.id, 2, EventType.FINISHED, Finished(state="failed", error=new.error))
        elif new.result:
            outbox.add_event(new.id, 2, EventType.FINISHED, Finished(state="succeeded", error=None))
        elif new.is_published:
            outbox.notifications.dispatches.append(Dispatch(new.id, 1, new.queue, new.priority, new.specialist))
        elif new.waiting_for:
            changes = {"state": "waiting", "waiting_for": new.waiting_for, "due_at": new.run_at, **_NEXT_EVENT}
            connection.execute(tasks.update().where(t.id == new.id).values(changes))
            outbox.add_event(new.id, 2, EventType.WAITING, _waiting(new.waiting_for))
    return new_tasks


def _line_up(connection: Connection, new_tasks: Sequence[NewTask]) -> list[NewTask]:
    """The tasks, each placed last in its thread, and with `waiting_for` set if an unended one is before it."""
    threads = {thread for new in new_tasks if (thread := new.thread)}
    # Submit against an ending, or another submit: each locks the thread before it looks, so the second sees the first.
    thread_order.lock(connection, threads)
    ahead = {thread: thread_order.count_unended(connection, thread) for thread in threads}
    times = {thread: thread_order.creation_times(connection, thread) for thread in threads}
    lined_up = []
    for new in new_tasks:
        if new.run_at:
            new = replace(new, waiting_for=_until(new.run_at))
        if thread := new.thread:
            wait = new.waiting_for
            if ahead[thread]:
                wait = thread_order.wait_behind(connection, thread).model_copy(update={"position": ahead[thread]})
            ahead[thread] += 1
            lined_up.append(replace(new, waiting_for=wait, created_at=next(times[thread])))
        else:
            lined_up.append(new)
    return lined_up


def _until(run_at: float) -> Wait:
    moment = datetime.fromtimestamp(run_at, UTC)
    return Wait(reason="timer", message=f"It is to run at {moment:%Y-%m-%d %H:%M:%S} UTC.", until=moment)


def _routed(route: Route, queue: str) -> Routed:
    return Routed(
        specialist=route.specialist,
        method=route.method,
        confidence=route.confidence,
        candidates=route.candidates,
        reason=route.reason,
        nearest=route.nearest,
        queue=queue,
    )


def _input_row(new: NewTask) -> dict[str, Any]:
    return {"task_id": new.id} | {name: getattr(new, name) for name in _INPUTS}


def _task_row(new: NewTask) -> dict[str, Any]:
    copied = {name: getattr(new, name) for name in _COPIED if getattr(new, name) is not None}
    return copied | {
        "state": "failed" if new.error else "succeeded" if new.result else "queued",
        "parent_id": new.ancestors[-1] if new.ancestors else None,
        "seq": 2 if new.error or new.result else 1,
        "publishes": int(new.is_published),
        "has_private": bool(new.private) or new.inherits_private,
    }


def spawn(connection: Connection, fence: Fence, child: NewTask) -> str | None:
    """Make this step's child, unless an earlier run made it, and return its id. None if the fence is stale.

    A child that its parent's retry has prepared is opened again here, and so only if the parent still wants it.
    """
    # Spawn against cancel: both change the parent's row. If the cancellation is first, the fence is stale and no child
    # is made. If it is second, it waits for this commit, reads `has_children`, and cancels the child too.
    marking = (
        tasks.update()
        .where(fence_is_current(fence))
        .values(has_children=True)
        .returning(t.batch_id, t.ancestor_batch_id)
    )
    parent = connection.execute(marking).first()
    if parent is None:
        return None
    own = sa.and_(t.parent_id == fence.task_id, t.parent_step == child.parent_step)
    made = connection.execute(sa.select(t.id, _RETRY_PENDING.label("retry_pending")).where(own)).first()
    if made is None:
        submit(connection, [replace(child, ancestor_batch_id=parent.batch_id or parent.ancestor_batch_id)])
        started = ChildStarted(child=child.id, specialist=child.specialist)
        record(connection, [Recording(fence, EventType.CHILD_STARTED, started)])
        return child.id
    if made.retry_pending:
        _reopen(connection, made.id)
    return made.id


# Publishing to the broker


def publish(connection: Connection, task_ids: Collection[str], *, again: bool = False) -> int:
    """Send queued tasks to the broker: batch rows not yet released or, `again`, tasks whose message was lost."""
    was_published = t.published_at.is_not(None) if again else t.published_at.is_(None)
    chosen = _unlocked(t.id.in_(task_ids), t.state == "queued", was_published)
    return len(_requeue(connection, tasks.update().where(chosen).values(_PUBLISHED)))


def hold_back(connection: Connection, task_ids: Collection[str]) -> None:
    """Leave published tasks to the feeder again. Their messages stay in the broker, and claim nothing meanwhile."""
    chosen = _unlocked(t.id.in_(task_ids), t.state == "queued")
    connection.execute(tasks.update().where(chosen).values(published_at=None))


def publish_due(connection: Connection) -> int:
    """Queue the waiting tasks whose time has come."""
    due = _unlocked(t.due_at <= sa.select(now()).scalar_subquery(), t.state == "waiting", ~thread_order.AWAITS_TURN)
    return len(_requeue(connection, tasks.update().where(due).values(_WOKEN)))


def wake(connection: Connection, task_id: str) -> None:
    """Queue a waiting task, because what it waits for has happened."""
    # Wake against park: the task may have decided to wait, but not be parked yet. The first statement locks its row in
    # any unfinished state. So either `park` has committed and the second statement finds the task waiting, or `park`
    # comes later and finds `wake_pending`. The next claim clears the flag.
    connection.execute(tasks.update().where(t.id == task_id, _UNENDED).values(wake_pending=True))
    _requeue(connection, tasks.update().where(t.id == task_id, t.state == "waiting").values(_WOKEN))


def advance_threads(connection: Connection, threads: Collection[Thread]) -> None:
    """Queue the next task of each of these threads in which none is under way any more."""
    thread_order.lock(connection, threads)
    for thread in threads:
        if task_id := thread_order.next_to_start(connection, thread):
            stop_awaiting_turn(connection, [task_id])


def stop_awaiting_turn(connection: Connection, task_ids: Collection[str]) -> None:
    """Queue those of the tasks that wait for earlier ones of their thread. One may wait on, for its `run_at`."""
    awaiting = sa.and_(t.id.in_(task_ids), thread_order.AWAITS_TURN)
    for task_id, due_at in connection.execute(sa.select(t.id, t.due_at).where(awaiting, t.due_at > now())).all():
        connection.execute(tasks.update().where(awaiting, t.id == task_id).values(waiting_for=_until(due_at)))
    _requeue(connection, tasks.update().where(awaiting).values(_WOKEN))


# Running


class ClaimRequest(NamedTuple):
    task_id: str
    queue: str
    worker: str
    lease: float
    suspect: bool = False
    """A task that one more crash would fail is a suspect, and is given only to a worker that asks for one."""


@dataclass(frozen=True, slots=True)
class ClaimedTask:
    """What a worker needs to run a task that it has claimed. `covey_store.tables.tasks` explains the fields."""

    id: str
    owner: str
    specialist: str
    priority: Priority
    roster: str
    allowed: list[str] | None
    budget_ids: list[str] | None
    ancestors: list[str] | None
    thread_id: str | None
    batch_id: str | None
    attempt: int
    leg: int
    visited: list[str] | None
    running_seconds: float
    seq: int
    retried_at_seq: int
    started_at: float
    arm: str | None
    queue: str
    worker: str
    has_children: bool
    has_private: bool
    traceparent: str | None
    request: dict[str, Any]
    """As stored. The worker validates it, so that an unreadable request fails only its own task."""

    @property
    def root_id(self) -> str:
        """The task of its family that a caller submitted."""
        return self.ancestors[0] if self.ancestors else self.id


_STORED_REQUEST = sa.literal_column("(SELECT request FROM task_inputs WHERE task_id = tasks.id)", Json).label("request")
_CLAIMED_COLUMNS = [_STORED_REQUEST if each.name == "request" else t[each.name] for each in fields(ClaimedTask)]
_CLAIM = SetStatement(
    {"task_id": sa.Text, "queue": sa.Text, "worker": sa.Text, "lease": sa.Double, "most_crashes": sa.Integer},
    lambda asked: (
        tasks.update()
        # With `|| ''`, no planner is tempted to find these tasks by walking all the queued ones.
        .where(t.id == asked.task_id, t.state.concat("") == "queued", t.queue == asked.queue)
        .where(t.crashes <= asked.most_crashes, t.published_at.is_not(None))
        .values(
            state="running",
            attempt=t.attempt + 1,
            worker=asked.worker,
            claimed_at=now(),
            started_at=sa.func.coalesce(t.started_at, now()),
            lease_until=now() + asked.lease,
            wake_pending=False,
            **_NEXT_EVENT,
        )
        .returning(*_CLAIMED_COLUMNS)
    ),
)


def claim(connection: Connection, claims: Sequence[ClaimRequest]) -> list[ClaimedTask | None]:
    """Take queued tasks. A duplicate message, or one left on the queue of an earlier leg, gets None."""
    # Claim against claim, in one process: only the first request for a task is sent, and only it gets the task.
    requests: dict[tuple[str, str], dict[str, Any]] = {}
    for each in claims:
        most_crashes = MAX_CRASHES - 1 if each.suspect else MAX_CRASHES - 2
        requests.setdefault((each.task_id, each.queue), each._asdict() | {"most_crashes": most_crashes})

    # Between processes: the second UPDATE waits for the first one's row lock, then finds the task no longer queued.
    won: dict[tuple[str, str], ClaimedTask] = {}
    outbox = Outbox.of(connection)
    for row in _CLAIM(connection, list(requests.values())).all():
        task = ClaimedTask(*row)
        won[task.id, task.queue] = task
        outbox.add_event(task.id, task.seq, EventType.CLAIMED, Claimed(worker=task.worker, attempt=task.attempt))

    results = []
    for each in claims:
        results.append(won.pop((each.task_id, each.queue), None))
    return results


def postpone_suspect(connection: Connection, task_id: str, seconds: float) -> None:
    """Park a suspect for `seconds`, because the worker that got its message is already running another one."""
    wait = Wait(reason="isolation", message="It was in two crashes, and waits to run apart from others like it.")
    suspect = sa.and_(t.id == task_id, t.state == "queued", IS_SUSPECT)
    changes = {"state": "waiting", "waiting_for": wait, "due_at": now() + seconds, **_NEXT_EVENT}
    seq = connection.scalar(tasks.update().where(suspect).values(changes).returning(t.seq))
    if seq is not None:
        Outbox.of(connection).add_event(task_id, seq, EventType.WAITING, _waiting(wait))


def _waiting(wait: Wait) -> Waiting:
    return Waiting(
        reason=wait.reason, message=wait.message, position=wait.position, until=wait.until, approval_id=wait.approval_id
    )


def lock_held(connection: Connection, fence: Fence) -> bool:
    """Whether the fence is current. If so the task is locked, so that it stays current until the commit."""
    locking = sa.select(t.id).where(fence_is_current(fence)).with_for_update(key_share=True)
    return connection.scalar(locking) is not None


def forget_step(connection: Connection, fence: Fence, key: str) -> bool:
    """Take an entry out of the journal, if the fence is current. Its event stays in the trace."""
    held = lock_held(connection, fence)
    if held:
        entry = sa.and_(events.c.task_id == fence.task_id, events.c.step == key)
        connection.execute(events.update().where(entry).values(step=None))
    return held


_FENCE_COLUMNS = {"task_id": sa.Text, "attempt": sa.Integer}


def _renewing(given: Given) -> sa.Update:
    current = sa.select(t.id).where(fence_is_current(given))
    unlocked = current.with_for_update(skip_locked=True, key_share=True, of=tasks).correlate(None)
    return tasks.update().where(t.id.in_(unlocked)).values(lease_until=now() + bindparam("lease", type_=sa.Double))


_RENEW = SetStatement(_FENCE_COLUMNS, _renewing)


def renew(connection: Connection, fences: Collection[Fence], lease: float) -> None:
    """Extend the leases of the current fences to `lease` seconds from now."""
    # Renew against rescue: each skips a row that the other has locked, and so the first to lock it wins. A skipped task
    # is being rescued or cancelled, or else the next renewal finds it. Waiting for it would hold up all the others.
    _RENEW(connection, [{"task_id": fence.task_id, "attempt": fence.attempt} for fence in fences], lease=lease)


class Recording(NamedTuple):
    """An event of a running task; with `step`, a finished step."""

    fence: Fence
    type: str
    """An `EventType`, or an agent's own type."""
    data: Mapping[str, Any]
    step: Step | None = None
    usage: Usage | None = None


_USED = ("model_calls", "unpriced_calls", "input_tokens", "output_tokens", "cost")
_AMOUNTS = {name: t[name].type for name in _USED}


def _more_used(given: Given) -> dict[str, Any]:
    return {name: t[name] + sa.func.coalesce(given[name], 0) for name in _USED}


_RECORD = SetStatement(
    {**_FENCE_COLUMNS, "events": sa.Integer, **_AMOUNTS},
    lambda given: (
        tasks.update()
        .where(fence_is_current(given))
        .values(seq=t.seq + given.events, **_more_used(given))
        .returning(t.id, t.attempt, t.seq)
    ),
)
_ADD_USAGE = SetStatement(
    {"task_id": sa.Text, **_AMOUNTS},
    lambda given: tasks.update().where(t.id == given.task_id).values(_more_used(given)),
)


def record(connection: Connection, recordings: Sequence[Recording]) -> list[bool]:
    """Write events, and add their usage to their tasks and to those tasks' ancestors.

    Returns whether each was written, which it is not if its fence is stale.
    """
    _lock(connection, [ancestor for each in recordings if each.usage for ancestor in each.fence.ancestors])
    last_seqs = _make_room_for(connection, recordings)

    outbox = Outbox.of(connection)
    inherited: dict[str, dict[str, float]] = defaultdict(dict)
    written = []
    for fence, type, data, step, usage in recordings:
        key = (fence.task_id, fence.attempt)
        written.append(key in last_seqs)
        if key not in last_seqs:
            continue
        last_seqs[key] += 1
        outbox.add_event(fence.task_id, last_seqs[key], type, data, step)
        outbox.counters.add_event(fence.specialist, type, data, usage)
        if usage:
            for ancestor in fence.ancestors:
                add_usage(inherited[ancestor], usage)
    if inherited:
        _ADD_USAGE(connection, [{"task_id": task_id, **amounts} for task_id, amounts in inherited.items()])
    return written


def _make_room_for(connection: Connection, recordings: Sequence[Recording]) -> dict[tuple[str, int], int]:
    """Advance each task's `seq` past its new events, and add their usage.

    Returns the `seq` that each task had before, by the task id and attempt of the fences that are current.
    """
    additions: dict[tuple[str, int], dict[str, Any]] = {}
    for each in recordings:
        task_id, attempt = each.fence.task_id, each.fence.attempt
        addition = additions.setdefault((task_id, attempt), {"task_id": task_id, "attempt": attempt, "events": 0})
        addition["events"] += 1
        if each.usage:
            add_usage(addition, each.usage)
    rows = _RECORD(connection, list(additions.values())).all()
    return {(task_id, attempt): seq - additions[task_id, attempt]["events"] for task_id, attempt, seq in rows}


def record_stopped(connection: Connection, recording: Recording) -> None:
    """`record`, for a call that was cut off. If a cancellation did that, the event goes in before `finished`."""
    [is_written] = record(connection, [recording])
    fence, type, data, step, usage = recording
    if is_written or usage is None:
        return
    cancelled = tasks.update().where(t.id == fence.task_id, t.attempt == fence.attempt, t.state == "cancelled")
    last = connection.scalar(cancelled.where(~_RETRY_PENDING).values(_NEXT_EVENT).returning(t.seq))
    if last is None:
        return
    outbox = Outbox.of(connection)
    outbox.flush_events(connection)
    finished = sa.and_(events.c.task_id == fence.task_id, events.c.seq == last - 1)
    connection.execute(events.update().where(finished).values(seq=last))
    outbox.add_event(fence.task_id, last - 1, type, data, step)
    outbox.counters.add_event(fence.specialist, type, data, usage)
    amounts: dict[str, float] = {}
    add_usage(amounts, usage)
    _ADD_USAGE(connection, [{"task_id": task_id, **amounts} for task_id in (*fence.ancestors, fence.task_id)])


def add_event(connection: Connection, task_id: str, type: EventType, data: Mapping[str, Any]) -> None:
    """Write an event of an unfinished task from outside its own run."""
    seq = connection.scalar(tasks.update().where(t.id == task_id, _UNENDED).values(_NEXT_EVENT).returning(t.seq))
    if seq is not None:
        Outbox.of(connection).add_event(task_id, seq, type, data)


def park(connection: Connection, fence: Fence, wait: Wait, seconds: float | None = None, slept: float = 0) -> bool:
    """Make a running task wait, with no worker, until `wake` is called or `seconds` have passed.

    `slept` is how long this run has waited in its slot, which is no running time.
    """
    off_worker = _OFF_WORKER | {"running_seconds": t.running_seconds + (now() - t.claimed_at) - slept}
    due_at = t.due_at if seconds is None else _least(t.due_at, now() + seconds)  # A child's end may have set one.
    changes = {"state": "waiting", "waiting_for": wait, "due_at": due_at}
    statement = tasks.update().where(fence_is_current(fence)).values(changes | off_worker | _NEXT_EVENT)
    row = connection.execute(statement.returning(t.seq, t.wake_pending)).first()
    if row is None:
        return False
    Outbox.of(connection).add_event(fence.task_id, row.seq, EventType.WAITING, _waiting(wait))
    if row.wake_pending:  # What it waits for happened after it last looked. `wake` explains the race.
        wake(connection, fence.task_id)
    return True


def hand_back(connection: Connection, fence: Fence) -> bool:
    """Return a task to its queue because its worker is stopping. It does not count as a crash."""
    statement = tasks.update().where(fence_is_current(fence)).values(_PUBLISHED | _OFF_WORKER | _NEXT_EVENT)
    return bool(_requeue(connection, statement, EventType.HANDED_BACK))


def hand_off(connection: Connection, fence: Fence, route: Route, queue: str, visited: list[str]) -> bool:
    """Start the task's next leg with another specialist, whose limits start afresh."""
    changes: dict[str, Any] = {"specialist": route.specialist, "queue": queue, "leg": t.leg + 1, "visited": visited}
    changes |= {"lease_until": None, "running_seconds": 0}
    statement = tasks.update().where(fence_is_current(fence)).values(_PUBLISHED | changes | _NEXT_EVENT)
    handoff: Handoff = {"from": visited[-1], "to": route.specialist, "queue": queue, "reason": route.reason}
    if not _requeue(connection, statement, EventType.HANDOFF, handoff):
        return False
    own = task_inputs.c.task_id == fence.task_id
    before = connection.execute(sa.select(task_inputs.c.route).where(own)).scalar_one()
    scores = {name: before[name] for name in ("candidates", "nearest")}
    connection.execute(task_inputs.update().where(own).values(route=route.model_dump() | scores))
    return True


# Ending


class Ending(NamedTuple):
    fence: Fence
    outcome: Result | Error
    failed_steps: Sequence[str] = ()
    """Those that a retry should run again."""


_OUTCOME = ("state", "result", "error", "failed_steps")
_FINISH = SetStatement(
    _FENCE_COLUMNS | {name: t[name].type for name in _OUTCOME},
    lambda given: (
        tasks.update()
        .where(fence_is_current(given))
        .values(_ENDED | {name: given[name] for name in _OUTCOME})
        .returning(*_FOR_ENDING)
    ),
)


def finish(connection: Connection, endings: Sequence[Ending]) -> list[bool]:
    """End tasks with their results or errors. Returns whether each ended, which it does not if its fence is stale."""
    # Each ending wakes its parent, so the parents are locked first, in the same order as a cancellation from above.
    _lock(connection, [each.fence.ancestors[-1] for each in endings if each.fence.ancestors])
    # Finish against cancel: the first to commit ends the task, and the other's guard then fails. So a task has one
    # outcome, one `finished` event and one webhook.
    rows = _FINISH(connection, [_ending_row(each) for each in endings]).all()
    _after_ending(connection, rows)
    ended = {(row.id, row.attempt) for row in rows}
    return [(each.fence.task_id, each.fence.attempt) in ended for each in endings]


def _ending_row(ending: Ending) -> dict[str, Any]:
    fence, outcome, failed_steps = ending
    row = {"task_id": fence.task_id, "attempt": fence.attempt, "failed_steps": list(failed_steps) or None}
    if isinstance(outcome, Error):
        return {**row, "state": "failed", "error": outcome}
    return {**row, "state": "succeeded", "result": outcome}


def cancel(connection: Connection, task_ids: Collection[str]) -> bool:
    """End these tasks and their descendants now, and say whether any was unfinished.

    A worker that is running one learns of it at its next step.
    """
    named = sa.select(t.parent_id, t.owner, t.thread_id, thread_order.AWAITS_TURN.label("awaits_turn"))
    rows = connection.execute(named.where(t.id.in_(task_ids))).all()
    _lock(connection, [row.parent_id for row in rows if row.parent_id])
    # Cancel against the ending before it in its thread: that locks the thread and then this task, so this does too.
    thread_order.lock(connection, [Thread(row.owner, row.thread_id) for row in rows if row.awaits_turn])
    return _cancel_where(connection, t.id.in_(task_ids))


_EXPIRED = sa.and_(t.state == "running", t.lease_until < now())
_CRASHED = {"crashes": t.crashes + 1}
_WORKER_LOST = Error(
    code="worker_lost",
    message=f"The worker died {MAX_CRASHES} times while running this task. Look for memory running out, "
    "or a tool that ends its process.",
)


def rescue_expired(connection: Connection) -> int:
    """Requeue the tasks of workers that have gone silent, and fail those that have now crashed too often.

    Returns how many tasks that was. A worker that was only slow may go on running the step that it is in, but its
    fence is stale, so it can store nothing more.
    """
    failed = _fail_expired_suspects(connection)
    changes = _PUBLISHED | _CRASHED | _NEXT_EVENT | {"lease_until": None}
    rescuing = tasks.update().where(_unlocked(_EXPIRED, ~IS_SUSPECT)).values(changes)
    return failed + len(_requeue(connection, rescuing, EventType.LEASE_EXPIRED))


def _fail_expired_suspects(connection: Connection) -> int:
    failed = 0
    for task_id, parent_id in connection.execute(sa.select(t.id, t.parent_id).where(_EXPIRED, IS_SUSPECT)).all():
        if parent_id:
            _lock(connection, [parent_id])
        # The lease is tested again, since a renewal or another sweeper may have come after the read above.
        failing = tasks.update().where(t.id == task_id, _EXPIRED)
        failing = failing.values(state="failed", error=_WORKER_LOST, **_CRASHED, **_ENDED)
        ended = connection.execute(failing.returning(*_FOR_ENDING)).all()
        _after_ending(connection, ended)
        failed += len(ended)
    return failed


def retry(connection: Connection, task_id: str, *, force: bool = False) -> bool:
    """Open a failed task again, forgetting the steps that failed it.

    Raises `Conflict` if a finished unsafe step could run again, unless that is forced. A row that was bad from the
    start has never been claimed, has nothing to run, and stays failed.
    """
    # Retry against retry: the second waits for this lock, then finds the task queued and returns False.
    failed = sa.and_(t.id == task_id, t.state == "failed", t.attempt > 0)
    if connection.scalar(sa.select(t.id).where(failed).with_for_update()) is None:
        return False
    Outbox.of(connection).flush_events(connection)
    plan = effects.plan_retry(connection, task_id)
    if plan.repeated and not force:
        raise plan.refusal()
    for id, keys in plan.forgotten.items():
        connection.execute(events.update().where(events.c.task_id == id, events.c.step.in_(keys)).values(step=None))
    connection.execute(tasks.update().where(t.id.in_(plan.released)).values(parent_step=None))
    prepared = {"failed_steps": sa.null(), "retried_at_seq": t.seq + 1}
    connection.execute(tasks.update().where(t.id.in_(plan.reopened)).values(prepared))
    _reopen(connection, task_id)
    return True


def _reopen(connection: Connection, task_id: str) -> None:
    """Queue a task that has ended, with its crashes and its running time forgotten."""
    fresh = {"finished_at": None, "error": sa.null(), "crashes": 0, "running_seconds": 0}
    _requeue(connection, tasks.update().where(t.id == task_id).values(_WOKEN | fresh | _NEXT_EVENT), EventType.RETRIED)


# Shared by the changes above


def _unlocked(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """The matching tasks that nobody else is changing. A sweep never waits for a row: the next one will find it."""
    return t.id.in_(sa.select(t.id).where(*conditions).with_for_update(skip_locked=True, key_share=True))


def _lock(connection: Connection, task_ids: Sequence[str]) -> None:
    """Lock tasks until the commit. Every caller locks in the same order, so no two wait for each other."""
    for task_id in sorted(set(task_ids)):  # Ids sort by age, so ancestors come first.
        connection.execute(sa.select(t.id).where(t.id == task_id).with_for_update(key_share=True))


def _requeue(
    connection: Connection,
    statement: sa.Update,
    event: EventType | None = None,
    data: Mapping[str, Any] | None = None,
) -> Sequence[_Row]:
    """Run an update that queues tasks. Each gets the event, and a message after the commit unless it is held."""
    outbox = Outbox.of(connection)
    rows = connection.execute(statement.returning(*_FOR_DISPATCH)).all()
    for row in rows:
        if row.published_at is not None:
            outbox.notifications.dispatches.append(
                Dispatch(row.id, row.publishes, row.queue, row.priority, row.specialist)
            )
        if event:
            outbox.add_event(row.id, row.seq, event, data or NoFields())
    return rows


def _cancel_where(connection: Connection, chosen: sa.ColumnElement[bool]) -> bool:
    statement = tasks.update().where(chosen, _UNENDED).values(state=State.CANCELLED.value, **_ENDED)
    ended = connection.execute(statement.returning(*_FOR_ENDING)).all()
    _after_ending(connection, ended)
    return bool(ended)


def _after_ending(connection: Connection, ended: Sequence[_Row]) -> None:
    """What follows any ending: cancel the children, write the event, queue the webhook, wake whoever waits."""
    outbox = Outbox.of(connection)
    for row in ended:
        if row.has_children:
            _cancel_where(connection, t.parent_id == row.id)
        error = Error.model_validate(row.error) if row.error else None
        if row.state != "succeeded" and row.attempt > 0:
            error = _disclose_unknown_outcomes(connection, row.id, error)
        outbox.add_event(row.id, row.seq, EventType.FINISHED, Finished(state=row.state, error=error))
        outbox.notifications.ended.append(row.id)
        outbox.counters.add_ending(row.specialist, row.state, row.seconds)
        if row.webhook:
            webhooks.enqueue(connection, row.owner, row.webhook, f"task.{row.state}", row.id)
        if row.traceparent:
            outbox.notifications.traced.append(_traced(row, error))
    for parent_id in sorted({row.parent_id for row in ended if row.parent_id}):
        _wake_parent(connection, parent_id)
    private.erase(connection, [row.id for row in ended if row.has_private and row.state != "failed"])
    advance_threads(connection, {Thread(row.owner, row.thread_id) for row in ended if row.thread_id})


def _traced(row: _Row, error: Error | None) -> TracedEnding:
    names = (row.id, row.retried_at_seq, row.specialist, row.thread_id, row.traceparent)
    return TracedEnding(*names, row.state, error.code if error else None, row.created_at, row.finished_at)


def _wake_parent(connection: Connection, parent_id: str) -> None:
    """Wake a locked parent whose child has ended. One with many children waits for the rest, but not for ever.

    Each wake replays the parent. It is put off by half of the parent's age, so the replays grow ever rarer.
    """
    counts = sa.select(sa.func.count(), sa.func.count(t.finished_at)).where(t.parent_id == parent_id)
    children, ended = connection.execute(counts).one()
    if children <= _FEW_CHILDREN or ended == children:
        wake(connection, parent_id)
        return
    half_its_age = (now() - t.started_at) / 2
    pause = sa.case((half_its_age > _SHORTEST_PARENT_WAIT, half_its_age), else_=_SHORTEST_PARENT_WAIT)
    due = now() + _least(_LONGEST_PARENT_WAIT, pause)
    is_at_work = t.state.in_(["running", "waiting"])
    connection.execute(tasks.update().where(t.id == parent_id, is_at_work).values(due_at=_least(t.due_at, due)))


def _least(maybe: Any, other: Any) -> sa.ColumnElement[Any]:
    """The smaller of two values, of which the first may be NULL."""
    return sa.case((other > maybe, maybe), else_=other)


def _disclose_unknown_outcomes(connection: Connection, task_id: str, error: Error | None) -> Error | None:
    """Rewrite the task's error if its ending cut off an unsafe step, its own or a descendant's, and return it.

    The task and its descendants have ended in this transaction, so none of them can start another step.
    """
    Outbox.of(connection).flush_events(connection)  # A step may have started in this very commit.
    disclosed = effects.disclose(effects.of_family(connection, task_id), error)
    if disclosed != error:
        connection.execute(tasks.update().where(t.id == task_id).values(error=disclosed))
    return disclosed
