"""Each owner's queued tasks outside batches, and how many of them the broker may hold.

The broker is first in, first out. So it is given only a short window of each queue, which the owners who have tasks
queued share equally. The rest of an owner's backlog is held in SQL, and the feeder publishes it in order.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, bindparam

from covey_core.tasks import Priority
from covey_store.admin import fleet
from covey_store.tables.columns import now
from covey_store.tables.tasks import QUEUED_OUTSIDE_BATCHES, tasks
from covey_store.tasks import queries
from covey_store.tasks.lifecycle import OUTSIDE_BATCHES, NewTask

t = tasks.c

RECENT_SECONDS = 1.0


class Backlog(NamedTuple):
    """Names one owner's queued tasks of one priority on one queue."""

    queue: str
    priority: Priority
    owner: str


class Standing(NamedTuple):
    published: int
    has_held: bool


_KEY = (t.queue, t.priority, t.owner)
_IN_BACKLOG = sa.and_(QUEUED_OUTSIDE_BATCHES, *(column == bindparam(column.name) for column in _KEY))
_IS_PUBLISHED = t.published_at.is_not(None)
_IS_HELD = t.published_at.is_(None)

_FIRST = sa.select(*_KEY).where(QUEUED_OUTSIDE_BATCHES).order_by(*_KEY).limit(1)
_QUEUE, _PRIORITY, _OWNER = (bindparam(column.name, type_=column.type) for column in _KEY)
# Not one comparison of tuples, for which SQLite walks through the whole of the backlog before.
_NEXT = sa.union_all(
    sa.select(_FIRST.where(t.queue == _QUEUE, t.priority == _PRIORITY, t.owner > _OWNER).subquery()),
    sa.select(_FIRST.where(t.queue == _QUEUE, t.priority > _PRIORITY).subquery()),
    sa.select(_FIRST.where(t.queue > _QUEUE).subquery()),
)
_NEXT_BACKLOG = _NEXT.order_by(*_NEXT.selected_columns).limit(1)
# Held tasks are ordered by `published_at` too, though it is always NULL, or PostgreSQL would sort them all.
_IN_ORDER = sa.select(t.id).where(_IN_BACKLOG).order_by(t.published_at, t.id).limit(bindparam("most"))
_FIRST_HELD = _IN_ORDER.where(_IS_HELD)
_PUBLISHED_AFTER = _IN_ORDER.where(_IS_PUBLISHED).offset(bindparam("skipped"))
_STANDING = sa.select(
    sa.select(sa.func.count()).where(_IN_BACKLOG, _IS_PUBLISHED).scalar_subquery(),
    _FIRST_HELD.limit(1).scalar_subquery().is_not(None),
)
_SIZES = sa.select(*_KEY, sa.func.count()).where(QUEUED_OUTSIDE_BATCHES).group_by(*_KEY)
_JUST_SERVED = (
    sa.select(t.queue, sa.func.count())
    .where(t.state.in_(["succeeded", "failed", "waiting"]))
    .where(t.published_at > sa.select(now() - bindparam("seconds", type_=sa.Double)).scalar_subquery())
    .group_by(t.queue)
)


def windows(connection: Connection) -> dict[str, int]:
    """How many messages of each priority the broker should hold, for each queue that has a worker.

    That is one for each slot, and one more for each task that was published and served within the last second. Slow
    tasks thus get a window of one task length. Quick ones get about half a second's work, which outlasts the pause
    between two passes of the feeder.
    """
    sizes: Counter[str] = Counter()
    for worker in fleet.live_workers(connection):
        sizes.update(dict.fromkeys(worker.queues, worker.slots))
    for queue, served in connection.execute(_JUST_SERVED, {"seconds": RECENT_SECONDS}):
        if queue in sizes:
            sizes[queue] += served
    return dict(sizes)


def share(window: int, owners: int) -> int:
    """How many messages each of the owners may have in the broker."""
    return math.ceil(window / owners)


# What the feeder reads. No query here looks at the held tasks beyond those that it returns.


def standings(connection: Connection) -> dict[Backlog, Standing]:
    """Every backlog that has a task."""
    found = {}
    row = connection.execute(_FIRST).first()
    while row:
        backlog = Backlog(*row)
        found[backlog] = _standing(connection, backlog)
        row = connection.execute(_NEXT_BACKLOG, backlog._asdict()).first()
    return found


def first_held(connection: Connection, backlog: Backlog, most: int) -> list[str]:
    return list(connection.scalars(_FIRST_HELD, backlog._asdict() | {"most": most}))


def published_after(connection: Connection, backlog: Backlog, skipped: int, most: int) -> list[str]:
    return list(connection.scalars(_PUBLISHED_AFTER, backlog._asdict() | {"skipped": skipped, "most": most}))


def _standing(connection: Connection, backlog: Backlog) -> Standing:
    return Standing(*connection.execute(_STANDING, backlog._asdict()).one())


# What the router reads


@dataclass(frozen=True)
class Survey:
    """The queues at one moment."""

    windows: dict[str, int]
    sizes: dict[Backlog, int]
    """How many tasks each backlog has, published or held."""
    messages: dict[tuple[str, Priority], int]
    """How many tasks the broker holds for each queue and priority, those of batches included."""

    def queued_by(self, owner: str, queue: str) -> int:
        return sum(self.sizes.get(Backlog(queue, priority, owner), 0) for priority in ("interactive", "batch"))

    def rivals(self, backlog: Backlog) -> list[int]:
        """The sizes of the other owners' backlogs on the same queue, at the same priority."""
        return [
            size
            for other, size in self.sizes.items()
            if other.queue == backlog.queue and other.priority == backlog.priority and other.owner != backlog.owner
        ]

    def messages_before(self, backlog: Backlog) -> int:
        """How many messages would be served before one that is published now."""
        priorities: set[Priority] = {"interactive", backlog.priority}
        return sum(self.messages.get((backlog.queue, priority), 0) for priority in priorities)

    def place(self, backlog: Backlog, rank: int) -> int:
        """About where the `rank`th task of a backlog stands in its queue, as the owners take turns."""
        place = rank + sum(min(size, rank) for size in self.rivals(backlog))
        if backlog.priority == "batch":
            urgent = (backlog.queue, "interactive")
            place += sum(size for other, size in self.sizes.items() if (other.queue, other.priority) == urgent)
        return place


def survey(connection: Connection) -> Survey:
    sizes = {Backlog(queue, priority, owner): size for queue, priority, owner, size in connection.execute(_SIZES)}
    return Survey(windows(connection), sizes, queries.count_published(connection))


def place_of_held(connection: Connection, survey: Survey, task_id: str) -> int | None:
    """About where a held task stands in its queue. None if it belongs to a batch."""
    row = connection.execute(sa.select(*_KEY).where(t.id == task_id, OUTSIDE_BATCHES)).first()
    if row is None:
        return None
    backlog = Backlog(*row)
    earlier = sa.select(sa.func.count()).where(_IN_BACKLOG, sa.or_(_IS_PUBLISHED, t.id < task_id))
    return survey.place(backlog, connection.execute(earlier, backlog._asdict()).scalar_one() + 1)


def backlog_of(task: NewTask) -> Backlog:
    return Backlog(task.queue, task.priority, task.owner)


def hold_past_share(connection: Connection, arrivals: Sequence[tuple[NewTask, int]]) -> list[NewTask]:
    """The new tasks, each given with its owner's share, with `held` set on those that must wait for the feeder.

    Call it in the transaction that stores them, so that it counts what every router has stored. A task never
    overtakes a held one of its own backlog.
    """
    known: dict[Backlog, Standing] = {}
    placed = []
    for task, most in arrivals:
        backlog = backlog_of(task)
        published, has_held = known.get(backlog) or _standing(connection, backlog)
        if has_held or published >= most:
            known[backlog] = Standing(published, has_held=True)
            placed.append(replace(task, held=True))
        else:
            known[backlog] = Standing(published + 1, has_held=False)
            placed.append(task)
    return placed
