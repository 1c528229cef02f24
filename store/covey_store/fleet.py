"""What processes tell each other through SQL: who is alive, who holds a chore, and which rosters exist."""

from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from covey_store.columns import now, upsert
from covey_store.tables import leases, rosters, workers

_FORGET_WORKERS_AFTER = 3600


class Worker(BaseModel):
    id: str
    """New for each process; `name` stays the same across restarts."""
    name: str
    queues: list[str]
    slots: int
    ready: bool
    warnings: dict[str, list[str]] = {}
    """By specialist: what it said when it loaded."""


def report_worker(connection: Connection, worker: Worker, alive_for: float) -> None:
    """A process that has taken over a name replaces the row of its predecessor, which may have died without a word."""
    values = dict(worker) | {"alive_until": now() + alive_for}
    if connection.execute(workers.update().where(workers.c.id == worker.id).values(values)).rowcount == 0:
        gone = sa.or_(workers.c.name == worker.name, workers.c.alive_until < now() - _FORGET_WORKERS_AFTER)
        connection.execute(workers.delete().where(gone))
        connection.execute(workers.insert().values(values))


def retire_worker(connection: Connection, worker_id: str) -> None:
    connection.execute(workers.delete().where(workers.c.id == worker_id))
    connection.execute(leases.delete().where(leases.c.holder == worker_id))


_LIVE_WORKERS = sa.select(workers).where(workers.c.alive_until > now()).order_by(workers.c.name)


def live_workers(connection: Connection) -> list[Worker]:
    return [Worker.model_validate(row._asdict()) for row in connection.execute(_LIVE_WORKERS)]


def take_lease(connection: Connection, name: str, holder: str, seconds: float) -> bool:
    """Take or renew the sole right to a chore. False while someone else has it."""
    values = {"holder": holder, "held_until": now() + seconds}
    free = sa.or_(leases.c.holder == holder, leases.c.held_until < now())
    statement = upsert(connection, leases).values(name=name, **values)
    taking = statement.on_conflict_do_update(index_elements=[leases.c.name], set_=values, where=free)
    return connection.scalar(taking.returning(leases.c.name)) is not None


def adopt_roster(connection: Connection, hash: str, roster: Any) -> None:
    statement = upsert(connection, rosters).values(hash=hash, roster=roster)
    connection.execute(statement.on_conflict_do_update(index_elements=[rosters.c.hash], set_={"adopted_at": now()}))


def get_roster(connection: Connection, hash: str) -> Any:
    return connection.execute(sa.select(rosters.c.roster).where(rosters.c.hash == hash)).scalar_one()


_NEWEST_ROSTER = sa.select(rosters.c.hash).order_by(rosters.c.adopted_at.desc()).limit(1)


def newest_roster_hash(connection: Connection) -> str | None:
    return connection.scalar(_NEWEST_ROSTER)
