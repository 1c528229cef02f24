"""What processes tell each other through SQL: who is alive, who has a lease, and which rosters exist."""

from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from covey_core.broker.queues import GENERAL
from covey_store.tables.columns import now, upsert
from covey_store.tables.fleet import leases, rosters, workers
from covey_store.tables.tasks import tasks

NOT_LOADED = "It could not be loaded"
"""Starts a worker's warning about such an agent."""
_FORGET_WORKERS_AFTER = 3600


class Worker(BaseModel):
    id: str
    """New for each process; `name` stays the same across restarts."""
    name: str
    queues: list[str]
    """All that it serves. Those listed after `general` it only covers, for want of a worker of their own."""
    slots: int
    ready: bool
    warnings: dict[str, list[str]] = {}
    """By specialist: what it said when it loaded."""

    @property
    def named_queues(self) -> list[str]:
        """The queues that it was started with."""
        if GENERAL not in self.queues:
            return self.queues
        return self.queues[: self.queues.index(GENERAL) + 1]


_UNTIL = now() + sa.bindparam("seconds", type_=sa.Double)
_REPORT = workers.update().where(workers.c.id == sa.bindparam("worker")).values(alive_until=_UNTIL)


def report_worker(connection: Connection, worker: Worker, alive_for: float) -> None:
    """Record that a worker is alive. Its first report replaces any earlier process of the same name."""
    if connection.execute(_REPORT, dict(worker) | {"worker": worker.id, "seconds": alive_for}).rowcount == 0:
        gone = sa.or_(workers.c.name == worker.name, workers.c.alive_until < now() - _FORGET_WORKERS_AFTER)
        connection.execute(workers.delete().where(gone))
        connection.execute(workers.insert().values(**dict(worker), alive_until=now() + alive_for))


def retire_worker(connection: Connection, worker_id: str) -> None:
    connection.execute(workers.delete().where(workers.c.id == worker_id))
    connection.execute(leases.delete().where(leases.c.holder == worker_id))


_LIVE_WORKERS = sa.select(workers).where(workers.c.alive_until > now()).order_by(workers.c.name)


def live_workers(connection: Connection) -> list[Worker]:
    return [Worker.model_validate(row._asdict()) for row in connection.execute(_LIVE_WORKERS)]


_TAKE_LEASE = (
    leases.update()
    .where(leases.c.name == sa.bindparam("lease"))
    .where(sa.or_(leases.c.holder == sa.bindparam("taker"), leases.c.held_until < now()))
    .values(holder=sa.bindparam("taker"), held_until=_UNTIL)
)
_HAS_LEASE = sa.select(leases.c.name).where(leases.c.name == sa.bindparam("lease"))


def take_lease(connection: Connection, name: str, holder: str, seconds: float) -> bool:
    """Take or renew the sole right to run a periodic job. False while someone else has it."""
    if connection.execute(_TAKE_LEASE, {"lease": name, "taker": holder, "seconds": seconds}).rowcount:
        return True
    if connection.scalar(_HAS_LEASE, {"lease": name}):
        return False
    first = upsert(connection, leases).values(name=name, holder=holder, held_until=now() + seconds)
    return connection.scalar(first.on_conflict_do_nothing().returning(leases.c.name)) is not None


def adopt_roster(connection: Connection, hash: str, roster: Any) -> None:
    statement = upsert(connection, rosters).values(hash=hash, roster=roster)
    connection.execute(statement.on_conflict_do_update(index_elements=[rosters.c.hash], set_={"adopted_at": now()}))


def get_roster(connection: Connection, hash: str) -> Any:
    return connection.execute(sa.select(rosters.c.roster).where(rosters.c.hash == hash)).scalar_one()


_NEWEST_ROSTER = sa.select(rosters.c.hash).order_by(rosters.c.adopted_at.desc()).limit(1)


def newest_roster_hash(connection: Connection) -> str | None:
    return connection.scalar(_NEWEST_ROSTER)


class Placement(NamedTuple):
    """A task's queue and agent, and the hash of the roster that accepted it."""

    queue: str
    specialist: str
    roster: str


_PLACEMENTS = sa.select(tasks.c.queue, tasks.c.specialist, tasks.c.roster)


def placement_of(connection: Connection, task_id: str) -> Placement | None:
    row = connection.execute(_PLACEMENTS.where(tasks.c.id == task_id)).first()
    return Placement(*row) if row else None


def unfinished_placements(connection: Connection) -> list[Placement]:
    query = _PLACEMENTS.where(tasks.c.state.in_(["queued", "running", "waiting"])).distinct()
    return [Placement(*row) for row in connection.execute(query)]
