"""How far each schedule has been run."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_store.tables.admin import schedules
from covey_store.tables.columns import now, upsert
from covey_store.tables.tasks import tasks

s = schedules.c


@dataclass(frozen=True, slots=True)
class Progress:
    done_until: float
    """No tick up to this time is still to run. It starts as the time at which the schedule was first seen."""
    last_tick: float | None
    task_id: str | None
    problem: str | None
    """Why the last tick made no task."""
    state: str | None
    """That of its task, unless that has been deleted."""


def read(connection: Connection) -> dict[str, Progress]:
    query = sa.select(schedules, tasks.c.state).outerjoin_from(schedules, tasks, tasks.c.id == s.task_id)
    return {name: Progress(*rest) for name, *rest in connection.execute(query)}


def add(connection: Connection, names: Collection[str]) -> None:
    for name in sorted(names):
        connection.execute(upsert(connection, schedules).values(name=name, done_until=now()).on_conflict_do_nothing())


def keep_only(connection: Connection, names: Collection[str]) -> None:
    """Forget the other schedules, so that one which is put back later does not make up for the time between."""
    connection.execute(schedules.delete().where(s.name.not_in(names)))


def record(connection: Connection, name: str, tick: float, task_id: str | None, problem: str | None) -> None:
    ran = {"done_until": tick, "last_tick": tick, "task_id": task_id, "problem": problem}
    connection.execute(schedules.update().where(s.name == name, s.done_until < tick).values(ran))
