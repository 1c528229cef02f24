"""Whose turn it is in a thread. A message waits until every earlier one has ended, and `lifecycle` then queues it."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, bindparam

from covey_core.tasks import Wait
from covey_store.tables.columns import now
from covey_store.tables.tasks import UNENDED_IN_THREADS, tasks

t = tasks.c

REASON = "thread"
_LOCK_CLASS = 0x74687264
_LOCKS = 1024
"""Threads share this many, so that a commit with any number of them fits in PostgreSQL's table of locks."""
_TICK = 1e-5
"""The least seconds between two tasks of a thread. It survives rounding to microseconds."""

PLAIN_WAIT = Wait(reason=REASON, message="It waits for the earlier messages of its thread.")
AWAITS_TURN = sa.func.coalesce(t.waiting_for["reason"].as_string(), "") == REASON
_IN_THREAD = sa.and_(t.thread_id == bindparam("thread"), t.owner == bindparam("asker"))
_UNENDED = sa.and_(UNENDED_IN_THREADS, _IN_THREAD)
_NOW_AND_LATEST = sa.select(now(), sa.func.coalesce(sa.func.max(t.created_at), 0)).where(_IN_THREAD)
# By `creation_times`, since routers make ids before the commit that orders them, and by clocks that may disagree.
_IN_ORDER = sa.select(t.id, t.state, t.waiting_for).where(_UNENDED).order_by(t.created_at, t.id).limit(1)
_UNDER_WAY = _IN_ORDER.where(~AWAITS_TURN)
_COUNT = sa.select(sa.func.count()).where(_UNENDED)


class Thread(NamedTuple):
    owner: str
    id: str

    @property
    def parameters(self) -> dict[str, str]:
        return {"asker": self.owner, "thread": self.id}


def lock(connection: Connection, threads: Iterable[Thread]) -> None:
    """Keep other submissions and endings out of these threads until the commit. SQLite has one writer."""
    if connection.dialect.name == "postgresql":
        for key in sorted({zlib.crc32(ascii(thread).encode()) % _LOCKS for thread in threads}):
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK_CLASS, key)))


def creation_times(connection: Connection, thread: Thread) -> Iterator[float]:
    """The `created_at` of the locked thread's next tasks, each later than all before, even if the clock is not."""
    clock, latest = connection.execute(_NOW_AND_LATEST, thread.parameters).one()
    return count(max(clock, latest + _TICK), _TICK)


def count_unended(connection: Connection, thread: Thread) -> int:
    return connection.execute(_COUNT, thread.parameters).scalar_one()


def next_to_start(connection: Connection, thread: Thread) -> str | None:
    """The first task that awaits its turn, unless another is still under way."""
    if connection.execute(_UNDER_WAY, thread.parameters).first():
        return None
    return connection.scalar(_IN_ORDER, thread.parameters)


def wait_of(connection: Connection, thread: Thread, task_id: str) -> Wait:
    """What a task that awaits its turn is held up by. Its `position` is 1 if it is the next to start."""
    own = sa.select(t.created_at).where(t.id == task_id).correlate(None).scalar_subquery()
    up_to_it = _COUNT.where(AWAITS_TURN, sa.tuple_(t.created_at, t.id) <= sa.tuple_(own, task_id))
    position = connection.execute(up_to_it, thread.parameters).scalar_one()
    return wait_behind(connection, thread).model_copy(update={"position": position or None})


def wait_behind(connection: Connection, thread: Thread) -> Wait:
    """The wait for the thread's task that is under way, with whatever that one waits for itself."""
    ahead = connection.execute(_UNDER_WAY, thread.parameters).first()
    if ahead is None:
        return PLAIN_WAIT
    message = f"It waits for {ahead.id}, an earlier message of its thread, which is {ahead.state}."
    if ahead.waiting_for:
        message += f" {ahead.waiting_for['message']}"
    return Wait(reason=REASON, message=message)
