"""What the feeder reads about batches. No query here looks at more than a window of tasks, however large the batch."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, bindparam

from covey_store.tables.batches import batches
from covey_store.tables.tasks import THROTTLED, tasks

b = batches.c
t = tasks.c

_FEEDING_LOCK = 0x636F7665_66656564


class Lane(NamedTuple):
    """One batch's tasks on one queue: its rows, and their descendants."""

    owner: str
    batch_id: str
    queue: str


@dataclass(frozen=True, slots=True)
class HeldTask:
    """A queued task that the feeder has not published."""

    id: str
    attempt: int
    """0 if it has never run."""


@dataclass(frozen=True, slots=True)
class RunningBatch:
    id: str
    owner: str
    all_in: bool
    """Whether the router has made every row into a task, and has no retry under way."""


class _Members:
    """The queued tasks that one column ties to a batch: either its rows, or their descendants."""

    def __init__(self, link: sa.ColumnElement[str], order: sa.ColumnElement[str]) -> None:
        queued = sa.select(t.id, t.attempt).where(link == bindparam("batch"), t.state == "queued")
        later = queued.with_only_columns(t.queue).where(t.queue > bindparam("lane"))
        held = queued.where(t.queue == bindparam("lane"), t.published_at.is_(None))
        self._next_queue = later.order_by(t.queue).limit(1)
        # Ordered by `published_at` too, though it is always NULL, or PostgreSQL would sort the whole batch.
        self._first_held = held.order_by(t.published_at, order).limit(bindparam("most"))

    def queues(self, connection: Connection, batch_id: str) -> list[str]:
        found = [""]
        while queue := connection.scalar(self._next_queue, {"batch": batch_id, "lane": found[-1]}):
            found.append(queue)
        return found[1:]

    def first_held(self, connection: Connection, lane: Lane, most: int) -> list[HeldTask]:
        """The lane's next tasks to publish."""
        rows = connection.execute(self._first_held, {"batch": lane.batch_id, "lane": lane.queue, "most": most})
        return [HeldTask(*row) for row in rows]


ROWS = _Members(t.batch_id, t.line)
DESCENDANTS = _Members(t.ancestor_batch_id, t.id)

_RUNNING_BATCHES = sa.select(
    b.id, b.owner, sa.and_(b.cursor == b.total, b.retry_cursor.is_(None)).label("all_in")
).where(b.status == "in_progress")
_BATCH = sa.func.coalesce(t.batch_id, t.ancestor_batch_id)
_BY_LANE = sa.select(t.owner, _BATCH, t.queue, sa.func.count()).where(_BATCH.is_not(None))
_BY_LANE = _BY_LANE.group_by(t.owner, _BATCH, t.queue)
# One statement, so that a task which is claimed meanwhile is counted once.
_ACTIVE = sa.union_all(
    _BY_LANE.where(t.state == "queued", t.published_at.is_not(None)), _BY_LANE.where(t.state == "running")
)
_THROTTLED = {dialect: _BY_LANE.where(condition) for dialect, condition in THROTTLED.items()}


def running_batches(connection: Connection) -> list[RunningBatch]:
    return [RunningBatch(id, owner, bool(all_in)) for id, owner, all_in in connection.execute(_RUNNING_BATCHES)]


def take_turn(connection: Connection) -> None:
    """Keep other feeders out until this transaction ends, or two would fill the same room. SQLite has one writer."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_FEEDING_LOCK)))


def count_active(connection: Connection) -> Counter[Lane]:
    """The tasks that are in the broker or running."""
    return _count(connection, _ACTIVE)


def count_throttled(connection: Connection) -> Counter[Lane]:
    """The tasks that are parked until a provider or a budget has room for them."""
    return _count(connection, _THROTTLED[connection.dialect.name])


def _count(connection: Connection, query: sa.Executable) -> Counter[Lane]:
    counts: Counter[Lane] = Counter()
    for owner, batch_id, queue, count in connection.execute(query):
        counts[Lane(owner, batch_id, queue)] += count
    return counts
