"""What the feeder reads. No query here looks at more than a window of rows, however large the batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection, bindparam

from covey_store.batch_tables import batches
from covey_store.columns import Record
from covey_store.tables import tasks

b = batches.c
t = tasks.c

_FEEDING_LOCK = 0x636F7665_66656564

_MINE = t.batch_id == bindparam("batch")
_QUEUED = sa.and_(_MINE, t.state == "queued")
_IN_LANE = sa.and_(_QUEUED, t.queue == bindparam("lane"))

_RUNNING_BATCHES = sa.select(b.id, sa.and_(b.cursor == b.total, b.retry_cursor.is_(None)).label("all_in")).where(
    b.status == "in_progress"
)
_CLAIMED = sa.select(t.queue, sa.func.count()).where(_MINE, t.state.in_(["running", "waiting"])).group_by(t.queue)
_NEXT_QUEUE = sa.select(t.queue).where(_QUEUED, t.queue > bindparam("lane")).order_by(t.queue).limit(1)
_PUBLISHED = sa.select(sa.func.count()).where(_IN_LANE, t.published_at.is_not(None))
# Ordered by `published_at` too, though it is always NULL, or PostgreSQL would sort the whole batch.
_NEXT_ROWS = (
    sa.select(t.id).where(_IN_LANE, t.published_at.is_(None)).order_by(t.published_at, t.line).limit(bindparam("most"))
)


@dataclass
class Lane:
    """One batch's rows on one queue."""

    batch_id: str
    queue: str
    released: int
    """How many have been released and have not ended."""


def running_batches(connection: Connection) -> Sequence[Record]:
    """Each one's `id`, and whether the router has put `all_in` its rows."""
    return connection.execute(_RUNNING_BATCHES).all()


def take_turn(connection: Connection) -> None:
    """Keep other feeders out until this transaction ends, or two would fill the same room. SQLite has one writer."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_FEEDING_LOCK)))


def lanes(connection: Connection, batch_id: str) -> Iterator[Lane]:
    """The batch's lanes that have unended rows."""
    # Queued rows are counted first. One that is claimed meanwhile is then counted twice, and never missed.
    released: dict[str, int] = {}
    queue = ""
    while queue := connection.scalar(_NEXT_QUEUE, {"batch": batch_id, "lane": queue}) or "":
        released[queue] = connection.execute(_PUBLISHED, {"batch": batch_id, "lane": queue}).scalar_one()
    for queue, count in connection.execute(_CLAIMED, {"batch": batch_id}):
        released[queue] = released.get(queue, 0) + count
    return (Lane(batch_id, queue, count) for queue, count in released.items())


def next_rows(connection: Connection, lane: Lane, most: int) -> list[str]:
    return list(connection.scalars(_NEXT_ROWS, {"batch": lane.batch_id, "lane": lane.queue, "most": most}))
