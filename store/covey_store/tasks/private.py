"""The `private` values of tasks and batches, which are kept apart from all that is ever shown.

A family has one copy, under its root. It is erased when the root succeeds or is cancelled; a failed root keeps it for a
retry, until the task is deleted. A batch gives each row a copy, and loses its own when it ends.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_store.bulk import inserting
from covey_store.tables.batches import batch_secrets
from covey_store.tables.tasks import task_secrets, tasks

_INSERT = inserting(task_secrets, ["task_id", "private"])


def add(connection: Connection, by_task: Mapping[str, dict[str, Any]]) -> None:
    if by_task:
        _INSERT(connection, [{"task_id": task_id, "private": values} for task_id, values in by_task.items()])


def of_task(connection: Connection, root_id: str) -> dict[str, Any] | None:
    """A family's values. None once they are erased."""
    return connection.scalar(sa.select(task_secrets.c.private).where(task_secrets.c.task_id == root_id))


def renew(connection: Connection, family: Sequence[str], values: dict[str, Any]) -> None:
    """Put values over those of a family, which is given from its root down to the task that will read them."""
    renewed = (of_task(connection, family[0]) or {}) | values
    erase(connection, family[:1])
    add(connection, {family[0]: renewed})
    connection.execute(tasks.update().where(tasks.c.id.in_(family), ~tasks.c.has_private).values(has_private=True))


def erase(connection: Connection, task_ids: Collection[str]) -> None:
    if task_ids:
        connection.execute(task_secrets.delete().where(task_secrets.c.task_id.in_(task_ids)))


def add_to_batch(connection: Connection, batch_id: str, values: dict[str, Any]) -> None:
    connection.execute(batch_secrets.insert().values(batch_id=batch_id, private=values))


def of_batch(connection: Connection, batch_id: str) -> dict[str, Any] | None:
    return connection.scalar(sa.select(batch_secrets.c.private).where(batch_secrets.c.batch_id == batch_id))


def erase_of_batch(connection: Connection, batch_id: str, *, with_rows: bool) -> None:
    """Erase a batch's own copy and, `with_rows`, those that its failed rows have kept."""
    connection.execute(batch_secrets.delete().where(batch_secrets.c.batch_id == batch_id))
    if with_rows:
        rows = sa.select(tasks.c.id).where(tasks.c.batch_id == batch_id, tasks.c.state == "failed")
        connection.execute(task_secrets.delete().where(task_secrets.c.task_id.in_(rows)))
