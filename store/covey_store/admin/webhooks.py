"""Webhook deliveries. Each is written in the commit that ends its task or batch, so none can be lost."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.tasks import new_id
from covey_store.bulk import SetStatement
from covey_store.tables.admin import deliveries
from covey_store.tables.columns import Record, now

d = deliveries.c
_IS_DUE = d.due_at <= sa.select(now()).scalar_subquery()


class Outcome(NamedTuple):
    """How one try of a delivery went."""

    id: str
    tries: int
    problem: str | None
    again_in: float | None


def enqueue(connection: Connection, owner: str, url: str, type: str, subject_id: str) -> None:
    told = {"owner": owner, "url": url, "type": type, "subject_id": subject_id}
    connection.execute(deliveries.insert().values(id=new_id("msg"), state="pending", due_at=now(), **told))


def find_due(connection: Connection, limit: int, skipped: Collection[str]) -> Sequence[Record]:
    """The ids and URLs of the longest due, but for URLs that start with one of `skipped` once a `?` is appended."""
    wanted = [sa.func.substr(d.url.concat("?"), 1, len(prefix)) != prefix for prefix in skipped]
    return connection.execute(sa.select(d.id, d.url).where(_IS_DUE, *wanted).order_by(d.due_at).limit(limit)).all()


def take(connection: Connection, ids: Collection[str], seconds: float) -> Sequence[Record]:
    """Those that no other router has taken. They fall due again after `seconds`, in case this process dies."""
    chosen = d.id.in_(sa.select(d.id).where(d.id.in_(ids), _IS_DUE).with_for_update(skip_locked=True))
    taking = deliveries.update().where(chosen).values(due_at=now() + seconds, tries=d.tries + 1)
    return connection.execute(taking.returning(deliveries)).all()


_SETTLE = SetStatement(
    {"id": sa.Text, "tries": sa.Integer, "problem": sa.Text, "again_in": sa.Double},
    lambda given: (
        deliveries.update()
        .where(d.id == given.id, d.tries == given.tries)
        .values(
            state=sa.case(
                (given.problem.is_(None), "delivered"), (given.again_in.is_(None), "failed"), else_="pending"
            ),
            problem=given.problem,
            due_at=now() + given.again_in,
        )
    ),
)


def settle(connection: Connection, outcomes: Sequence[Outcome]) -> list[None]:
    """Record each outcome, unless a later try has begun."""
    _SETTLE(connection, [outcome._asdict() for outcome in outcomes])
    return [None] * len(outcomes)


def latest(connection: Connection, owner: str, limit: int) -> Sequence[Record]:
    return connection.execute(sa.select(deliveries).where(d.owner == owner).order_by(d.id.desc()).limit(limit)).all()
