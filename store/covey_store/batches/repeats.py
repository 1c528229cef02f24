"""Rows that ask what another row has asked, in their own batch or in an earlier one."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.tasks import Result
from covey_store.tables.batches import row_requests
from covey_store.tables.tasks import tasks

r = row_requests.c
t = tasks.c

_WITH_TASKS = row_requests.join(tasks, sa.and_(t.batch_id == r.batch_id, t.line == r.first_line))


def add(connection: Connection, batch_id: str, keys: Mapping[int, str]) -> set[int]:
    """Record these rows' keys, by line. Returns the lines that repeat an earlier one, and so need no task."""
    known = sa.select(r.key, r.batch_id, r.line).where(r.key.in_(set(keys.values())), r.batch_id.concat("") == batch_id)
    firsts = {row.key: row.line for row in connection.execute(known)}
    rows = []
    for line, key in keys.items():
        first = firsts.setdefault(key, line)
        rows.append({"batch_id": batch_id, "line": line, "first_line": first, "key": key if first == line else None})
    if rows:
        connection.execute(row_requests.insert(), rows)
    return {line for line, key in keys.items() if firsts[key] != line}


def earlier_results(connection: Connection, keys: Collection[str]) -> dict[str, Result]:
    """The latest result for each key that has one. A key holds its owner, so it finds no other's."""
    query = sa.select(r.key, t.result).select_from(_WITH_TASKS).where(r.key.in_(keys), t.result.is_not(None))
    latest = dict(connection.execute(query.order_by(r.batch_id)).all())
    return {key: Result.model_validate(result) for key, result in latest.items()}


def between(connection: Connection, batch_id: str, after: int, last: int) -> dict[int, int]:
    """The first line that each repeating row among these lines repeats."""
    query = sa.select(r.line, r.first_line).where(r.batch_id == batch_id, r.key.is_(None), r.line > after)
    return dict(connection.execute(query.where(r.line <= last)).all())


def count_by_state(connection: Connection, batch_id: str) -> dict[str, int]:
    """How many repeating rows have an original in each state."""
    query = sa.select(t.state, sa.func.count()).select_from(_WITH_TASKS).where(r.batch_id == batch_id, r.key.is_(None))
    return dict(connection.execute(query.group_by(t.state)).all())
