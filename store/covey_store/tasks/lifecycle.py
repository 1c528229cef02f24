"""Every change of a task's state. Nothing else writes `tasks.state`.

Each change is one guarded statement, and its event is written in the same commit. A worker's changes are fenced by
its `Fence`: once the task is cancelled or rescued they match no row and return False.

Whatever locks several tasks of one family locks ancestors first.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, bindparam

from covey_core.broker.publisher import Dispatch
from covey_core.tasks import LOCAL_OWNER, Error, Priority, Request, Result, Route, State, Usage, Wait, new_id
from covey_store.admin import webhooks
from covey_store.bulk import Given, SetStatement, inserting
from covey_store.outbox import Outbox, Step
from covey_store.tables.columns import Json, Record, now
from covey_store.tables.tasks import events, task_inputs, tasks
from covey_store.tasks import effects

MAX_CRASHES = 3
SUMMARY_LENGTH = 200

t = tasks.c


@dataclass(frozen=True)
class NewTask:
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
    arm: str | None = None
    first_stop: str | None = None
    """An agent that sees it before the route's specialist does."""
    held: bool = False
    """Whether it waits unpublished for the feeder, as a batch's row always does."""
    ancestor_batch_id: str | None = None
    """The batch of the row that it descends from. It waits for the feeder as that row did."""

    @property
    def is_published(self) -> bool:
        return not (self.error or self.batch_id or self.ancestor_batch_id or self.held)

    @property
    def specialist(self) -> str:
        return self.first_stop or self.route.specialist

    @property
    def summary(self) -> str:
        said = (message.content for message in reversed(self.request.messages) if message.role == "user")
        return next(said, "")[:SUMMARY_LENGTH]


@dataclass(frozen=True)
class Fence:
    """A worker's right to one task, good until another attempt claims it."""

    task_id: str
    attempt: int
    ancestors: Sequence[str] = ()
    specialist: str = ""

    @property
    def parameters(self) -> dict[str, Any]:
        return {"task": self.task_id, "held_attempt": self.attempt}

    @property
    def condition(self) -> sa.ColumnElement[bool]:
        return sa.and_(t.id == self.task_id, t.state == "running", t.attempt == self.attempt)


_THIS = t.id == bindparam("task")
_HELD = sa.and_(_THIS, t.state == "running", t.attempt == bindparam("held_attempt"))
_UNENDED = t.finished_at.is_(None)
_RETRY_PENDING = t.retried_at_seq > t.seq
"""A retry has been prepared, and its `retried` event is not written yet."""

_NEXT_EVENT = {"seq": t.seq + 1}
_PUBLISHED = {"state": "queued", "published_at": now(), "publishes": t.publishes + 1, "due_at": None}
_PUBLISHED |= {"waiting_for": sa.null()}
_OUTSIDE_BATCHES = sa.and_(t.batch_id.is_(None), t.ancestor_batch_id.is_(None))
_WOKEN = _PUBLISHED | {"published_at": sa.case((_OUTSIDE_BATCHES, now()))}
"""A batch's task goes back through the feeder, or a thousand waits that end together would take every slot."""
_OFF_WORKER = {"lease_until": None, "running_seconds": t.running_seconds + (now() - t.claimed_at)}
_ENDED = {"finished_at": now(), "lease_until": None, "due_at": None, "waiting_for": sa.null(), **_NEXT_EVENT}
_FOR_DISPATCH = (t.id, t.publishes, t.queue, t.priority, t.specialist, t.seq, t.published_at)
_FOR_ENDING = (
    *(t.id, t.seq, t.attempt, t.state, t.error, t.parent_id, t.has_children, t.owner, t.webhook, t.specialist),
    (t.finished_at - sa.func.coalesce(t.started_at, t.finished_at)).label("seconds"),
)


# Arriving

_COPIED: tuple[str, ...] = (
    "id",
    "owner",
    "specialist",
    "queue",
    "priority",
    "roster",
    "allowed",
    "budget_ids",
    "thread_id",
    "webhook",
)
_COPIED += ("idempotency_key", "batch_id", "line", "custom_id", "ancestors", "parent_step", "error", "arm")
_COPIED += ("ancestor_batch_id",)
_INSERT = inserting(
    tasks,
    [*_COPIED, "state", "parent_id", "seq", "publishes"],
    published_at=lambda new: sa.case((new.publishes == 1, now())),
    finished_at=lambda new: sa.case((new.state == "failed", now())),
)
_INPUTS = ("summary", "route", "metadata", "fingerprint", "request")
_INSERT_INPUT = inserting(task_inputs, ["task_id", *_INPUTS])


def submit(connection: Connection, new_tasks: Sequence[NewTask]) -> None:
    """Store tasks with their routes. A second use of an idempotency key raises `IntegrityError`."""
    if not new_tasks:
        return
    outbox = Outbox.of(connection)
    _INSERT(connection, [_task_row(new) for new in new_tasks])
    _INSERT_INPUT(
        connection, [{"task_id": new.id} | {name: getattr(new, name) for name in _INPUTS} for new in new_tasks]
    )
    for new in new_tasks:
        outbox.add_event(new.id, 1, "routed", {**dict(new.route), "queue": new.queue})
        if new.error:
            outbox.add_event(new.id, 2, "finished", {"state": "failed", "error": new.error})
        elif new.is_published:
            outbox.notifications.dispatches.append(Dispatch(new.id, 1, new.queue, new.priority, new.specialist))


def _task_row(new: NewTask) -> dict[str, Any]:
    return {name: value for name in _COPIED if (value := getattr(new, name)) is not None} | {
        "state": "failed" if new.error else "queued",
        "parent_id": new.ancestors[-1] if new.ancestors else None,
        "seq": 2 if new.error else 1,
        "publishes": int(new.is_published),
    }


def spawn(connection: Connection, fence: Fence, child: NewTask) -> str | None:
    """The id of the child of this step, made now unless an earlier run made it. None if the hold is lost.

    A child that its parent's retry has prepared is opened again here, and so only if the parent still wants it.
    """
    marking = tasks.update().where(_HELD).values(has_children=True).returning(t.batch_id, t.ancestor_batch_id)
    parent = connection.execute(marking, fence.parameters).first()
    if parent is None:
        return None
    own = sa.and_(t.parent_id == fence.task_id, t.parent_step == child.parent_step)
    made = connection.execute(sa.select(t.id, _RETRY_PENDING.label("retry_pending")).where(own)).first()
    if made is None:
        submit(connection, [replace(child, ancestor_batch_id=parent.batch_id or parent.ancestor_batch_id)])
        record(connection, [Recording(fence, "child_started", {"child": child.id, "specialist": child.specialist})])
        return child.id
    if made.retry_pending:
        _reopen(connection, made.id)
    return made.id


# On the way to a worker


def publish(connection: Connection, task_ids: Collection[str], *, again: bool = False) -> int:
    """Send queued tasks to the broker: batch rows not yet released or, `again`, tasks whose message was lost."""
    chosen = _unlocked(
        t.id.in_(task_ids), t.state == "queued", t.published_at.is_not(None) if again else t.published_at.is_(None)
    )
    return len(_requeue(connection, tasks.update().where(chosen).values(_PUBLISHED)))


def hold_back(connection: Connection, task_ids: Collection[str]) -> None:
    """Leave published tasks to the feeder again. Their messages stay in the broker, and claim nothing meanwhile."""
    chosen = _unlocked(t.id.in_(task_ids), t.state == "queued")
    connection.execute(tasks.update().where(chosen).values(published_at=None))


def publish_due(connection: Connection) -> int:
    """Queue the waiting tasks whose time has come."""
    due = _unlocked(t.due_at <= sa.select(now()).scalar_subquery(), t.state == "waiting")
    return len(_requeue(connection, tasks.update().where(due).values(_WOKEN)))


def wake(connection: Connection, task_id: str) -> None:
    """What a task waited for has happened. If it has not parked yet, its parking will see `wake_pending`."""
    connection.execute(tasks.update().where(t.id == task_id, _UNENDED).values(wake_pending=True))
    _requeue(connection, tasks.update().where(t.id == task_id, t.state == "waiting").values(_WOKEN))


# Held by a worker


class ClaimRequest(NamedTuple):
    task_id: str
    queue: str
    worker: str
    lease: float
    suspect: bool = False
    """A task that one more crash would fail is a suspect, and is given only to a worker that asks for one."""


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
        .returning(
            *(t.id, t.owner, t.specialist, t.priority, t.roster, t.allowed, t.budget_ids, t.ancestors, t.thread_id),
            *(t.batch_id, t.attempt, t.leg, t.visited, t.running_seconds, t.seq, t.retried_at_seq, t.started_at),
            *(t.arm, t.queue, t.worker, t.has_children),
            sa.literal_column("(SELECT request FROM task_inputs WHERE task_id = tasks.id)", Json).label("request"),
        )
    ),
)


def claim(connection: Connection, claims: Sequence[ClaimRequest]) -> list[Record | None]:
    """Take queued tasks. A duplicate message, or one left on the queue of an earlier leg, gets None."""
    firsts = {(each.task_id, each.queue): each for each in reversed(claims)}
    asked = [each._asdict() | {"most_crashes": MAX_CRASHES - (1 if each.suspect else 2)} for each in firsts.values()]
    won = {(row.id, row.queue): row for row in _CLAIM(connection, asked).all()}
    for row in won.values():
        Outbox.of(connection).add_event(row.id, row.seq, "claimed", {"worker": row.worker, "attempt": row.attempt})
    return [won.pop((each.task_id, each.queue), None) for each in claims]


def postpone_suspect(connection: Connection, task_id: str, seconds: float) -> None:
    """The worker that got this suspect's message is already running another suspect."""
    wait = Wait(reason="isolation", message="It was in two crashes, and waits to run apart from others like it.")
    suspect = sa.and_(t.id == task_id, t.state == "queued", t.crashes >= MAX_CRASHES - 1)
    changes = {"state": "waiting", "waiting_for": wait, "due_at": now() + seconds, **_NEXT_EVENT}
    if seq := connection.scalar(tasks.update().where(suspect).values(changes).returning(t.seq)):
        Outbox.of(connection).add_event(task_id, seq, "waiting", dict(wait))


def lock_held(connection: Connection, fence: Fence) -> bool:
    """Keep the task as it is until the commit, if the hold is still good."""
    return connection.scalar(sa.select(t.id).where(_HELD).with_for_update(key_share=True), fence.parameters) is not None


def renew(connection: Connection, fences: Collection[Fence], lease: float) -> None:
    """Not a row that someone else is changing: that is a cancellation, or the next renewal will find it."""
    _RENEW(connection, [{"task_id": fence.task_id, "attempt": fence.attempt} for fence in fences], lease=lease)


class Recording(NamedTuple):
    """An event of a running task; with `step`, a finished step."""

    fence: Fence
    type: str
    data: dict[str, Any]
    step: Step | None = None
    usage: Usage | None = None


_USED = ("model_calls", "unpriced_calls", "input_tokens", "output_tokens", "cost")
_AMOUNTS = {name: t[name].type for name in _USED}
_FENCE = {"task_id": sa.Text, "attempt": sa.Integer}


def _held(given: Given) -> sa.ColumnElement[bool]:
    """Only a running task has a lease. Asking for that, and not its state, keeps the search to the primary key."""
    return sa.and_(t.id == given.task_id, t.attempt == given.attempt, t.lease_until.is_not(None))


def _more_used(given: Given) -> dict[str, Any]:
    return {name: t[name] + sa.func.coalesce(given[name], 0) for name in _USED}


_RENEW = SetStatement(
    _FENCE,
    lambda given: (
        tasks.update()
        .where(
            t.id.in_(
                sa.select(t.id)
                .where(_held(given))
                .with_for_update(skip_locked=True, key_share=True, of=tasks)
                .correlate(None)
            )
        )
        .values(lease_until=now() + bindparam("lease", type_=sa.Double))
    ),
)
_RECORD = SetStatement(
    {**_FENCE, "events": sa.Integer, **_AMOUNTS},
    lambda given: (
        tasks.update()
        .where(_held(given))
        .values(seq=t.seq + given.events, **_more_used(given))
        .returning(t.id, t.attempt, t.seq)
    ),
)
_ADD_USAGE = SetStatement(
    {"task_id": sa.Text, **_AMOUNTS},
    lambda given: tasks.update().where(t.id == given.task_id).values(_more_used(given)),
)


def record(connection: Connection, recordings: Sequence[Recording]) -> list[bool]:
    """Whether each was still held. Its usage counts for its task's ancestors too."""
    sums: dict[tuple[str, int], dict[str, float]] = defaultdict(lambda: defaultdict(int))
    for each in recordings:
        _add(sums[each.fence.task_id, each.fence.attempt], each.usage)["events"] += 1
    _lock(connection, [id for each in recordings if each.usage for id in each.fence.ancestors])
    rows = _RECORD(connection, [{"task_id": id, "attempt": n, **more} for (id, n), more in sums.items()])
    seqs = {(id, attempt): seq - int(sums[id, attempt]["events"]) for id, attempt, seq in rows.all()}

    outbox = Outbox.of(connection)
    inherited: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(int))
    for fence, type, data, step, usage in recordings:
        if (key := (fence.task_id, fence.attempt)) in seqs:
            seqs[key] += 1
            outbox.add_event(fence.task_id, seqs[key], type, data, step)
            outbox.counts.add_event(fence.specialist, type, data, usage)
            for ancestor in fence.ancestors if usage else ():
                _add(inherited[ancestor], usage)
    if inherited:
        _ADD_USAGE(connection, [{"task_id": id, **more} for id, more in inherited.items()])
    return [(each.fence.task_id, each.fence.attempt) in seqs for each in recordings]


def _add(sums: dict[str, float], usage: Usage | None) -> dict[str, float]:
    for name, amount in usage or ():
        sums["unpriced_calls" if amount is None else name] += 1 if amount is None else amount
    return sums


def park(connection: Connection, fence: Fence, wait: Wait, seconds: float | None = None) -> bool:
    """Give up the slot until `wake`, or for `seconds` at most."""
    changes = {"state": "waiting", "waiting_for": wait, "due_at": None if seconds is None else now() + seconds}
    statement = tasks.update().where(_HELD).values(changes | _OFF_WORKER | _NEXT_EVENT)
    row = connection.execute(statement.returning(t.seq, t.wake_pending), fence.parameters).first()
    if row:
        Outbox.of(connection).add_event(fence.task_id, row.seq, "waiting", dict(wait))
        if row.wake_pending:  # What it waits for happened between its last look and this parking.
            wake(connection, fence.task_id)
    return row is not None


def hand_back(connection: Connection, fence: Fence) -> bool:
    """A worker that is stopping returns a task to its queue. That is no crash."""
    statement = tasks.update().where(fence.condition).values(_PUBLISHED | _OFF_WORKER | _NEXT_EVENT)
    return bool(_requeue(connection, statement, "handed_back"))


def hand_off(connection: Connection, fence: Fence, route: Route, queue: str, visited: list[str]) -> bool:
    """Start the task's next leg with another specialist, whose limits start afresh."""
    changes: dict[str, Any] = {"specialist": route.specialist, "queue": queue, "leg": t.leg + 1, "visited": visited}
    changes |= {"lease_until": None, "running_seconds": 0}
    statement = tasks.update().where(fence.condition).values(_PUBLISHED | changes | _NEXT_EVENT)
    told = {"from": visited[-1], "to": route.specialist, "queue": queue, "reason": route.reason}
    if not _requeue(connection, statement, "handoff", told):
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
    _FENCE | {name: t[name].type for name in _OUTCOME},
    lambda given: (
        tasks.update()
        .where(_held(given))
        .values(_ENDED | {name: given[name] for name in _OUTCOME})
        .returning(*_FOR_ENDING)
    ),
)


def finish(connection: Connection, endings: Sequence[Ending]) -> list[bool]:
    """Record each task's one outcome."""
    _lock(connection, [id for each in endings for id in each.fence.ancestors[-1:]])
    given = [
        {"task_id": fence.task_id, "attempt": fence.attempt, "failed_steps": list(steps) or None}
        | (
            {"state": "failed", "error": outcome}
            if isinstance(outcome, Error)
            else {"state": "succeeded", "result": outcome}
        )
        for fence, outcome, steps in endings
    ]
    rows = _FINISH(connection, given).all()
    _after_ending(connection, rows)
    ended = {(row.id, row.attempt) for row in rows}
    return [(each.fence.task_id, each.fence.attempt) in ended for each in endings]


def cancel(connection: Connection, task_ids: Collection[str]) -> bool:
    """End these tasks and their descendants now. A worker that holds one learns of it at its next step."""
    parents = sa.select(t.parent_id).where(t.id.in_(task_ids), t.parent_id.is_not(None))
    _lock(connection, connection.scalars(parents).all())
    return _cancel_where(connection, t.id.in_(task_ids))


def rescue_expired(connection: Connection) -> int:
    """Requeue the tasks of workers that have gone silent, and fail those that have now crashed too often."""
    expired = sa.and_(t.state == "running", t.lease_until < now())
    crashed = {"crashes": t.crashes + 1}
    error = Error(
        code="worker_lost",
        message=f"The worker died {MAX_CRASHES} times while running this task. Look for memory running out, "
        "or a tool that ends its process.",
    )
    doomed = connection.execute(sa.select(t.id, t.parent_id).where(expired, t.crashes >= MAX_CRASHES - 1)).all()
    for task_id, parent_id in doomed:
        _lock(connection, [parent_id] if parent_id else [])
        failing = (
            tasks.update().where(t.id == task_id, expired).values(state="failed", error=error, **crashed, **_ENDED)
        )
        _after_ending(connection, connection.execute(failing.returning(*_FOR_ENDING)).all())
    changes = _PUBLISHED | crashed | _NEXT_EVENT | {"lease_until": None}
    rescuing = tasks.update().where(_unlocked(expired, t.crashes < MAX_CRASHES - 1)).values(changes)
    return len(doomed) + len(_requeue(connection, rescuing, "lease_expired"))


def retry(connection: Connection, task_id: str, *, force: bool = False) -> bool:
    """Open a failed task again, forgetting the steps that failed it.

    Raises `Conflict` if a finished unsafe step could run again, unless that is forced. A row that was bad from the
    start has never been claimed, has nothing to run, and stays failed.
    """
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
    fresh = {"finished_at": None, "error": sa.null(), "crashes": 0, "running_seconds": 0}
    _requeue(connection, tasks.update().where(t.id == task_id).values(_WOKEN | fresh | _NEXT_EVENT), "retried")


# What the changes share


def _unlocked(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """The matching tasks that nobody else is changing. A sweep never waits for a row: the next one will find it."""
    return t.id.in_(sa.select(t.id).where(*conditions).with_for_update(skip_locked=True, key_share=True))


def _lock(connection: Connection, task_ids: Sequence[str]) -> None:
    for task_id in sorted(set(task_ids)):  # Ids sort by age, so ancestors come first.
        connection.execute(sa.select(t.id).where(t.id == task_id).with_for_update(key_share=True))


def _requeue(
    connection: Connection,
    statement: sa.Update,
    event: str | None = None,
    data: dict[str, Any] | None = None,
) -> Sequence[Record]:
    outbox = Outbox.of(connection)
    rows = connection.execute(statement.returning(*_FOR_DISPATCH)).all()
    for row in rows:
        if row.published_at is not None:
            outbox.notifications.dispatches.append(
                Dispatch(row.id, row.publishes, row.queue, row.priority, row.specialist)
            )
        if event:
            outbox.add_event(row.id, row.seq, event, data or {})
    return rows


def _cancel_where(connection: Connection, chosen: sa.ColumnElement[bool]) -> bool:
    statement = tasks.update().where(chosen, _UNENDED).values(state=State.CANCELLED.value, **_ENDED)
    return _after_ending(connection, connection.execute(statement.returning(*_FOR_ENDING)).all())


def _after_ending(connection: Connection, ended: Sequence[Record]) -> bool:
    outbox = Outbox.of(connection)
    for row in ended:
        if row.has_children:
            _cancel_where(connection, t.parent_id == row.id)
        error = row.error
        if row.state != "succeeded" and row.attempt > 0:
            error = _disclose_unknown_outcomes(connection, row.id, error and Error.model_validate(error))
        outbox.add_event(row.id, row.seq, "finished", {"state": row.state, "error": error})
        outbox.notifications.ended.append(row.id)
        outbox.counts.add_ending(row.specialist, row.state, row.seconds)
        if row.webhook:
            webhooks.enqueue(connection, row.owner, row.webhook, f"task.{row.state}", row.id)
        if row.parent_id:
            wake(connection, row.parent_id)
    return bool(ended)


def _disclose_unknown_outcomes(connection: Connection, task_id: str, error: Error | None) -> Error | None:
    """Whatever ended the task, its error says so if that cut off an unsafe step, here or in a descendant.

    The task and its descendants have ended in this transaction, so none of them can start another step.
    """
    Outbox.of(connection).flush_events(connection)  # A step may have started in this very commit.
    disclosed = effects.disclose(effects.of_family(connection, task_id), error)
    if disclosed != error:
        connection.execute(tasks.update().where(t.id == task_id).values(error=disclosed))
    return disclosed
