"""Webhook deliveries. Each is written in the commit of what it reports, so none can be lost."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.tasks import new_id
from covey_store.bulk import SetStatement
from covey_store.tables.admin import deliveries
from covey_store.tables.columns import now

d = deliveries.c
_IS_DUE = d.due_at <= sa.select(now()).scalar_subquery()


@dataclass(frozen=True, slots=True)
class Delivery:
    """One notification for a webhook, and how far its sending has come."""

    id: str
    owner: str
    url: str
    type: str
    subject_id: str
    """The task or batch that it is about."""
    details: dict[str, str] | None
    """Further fields of its `data`."""
    state: str
    """`pending`, `delivered` or `failed`."""
    tries: int
    problem: str | None
    created_at: float
    due_at: float | None


@dataclass(frozen=True, slots=True)
class DueDelivery:
    id: str
    url: str


class Outcome(NamedTuple):
    """How one try of a delivery went."""

    id: str
    tries: int
    problem: str | None
    again_in: float | None


def enqueue(
    connection: Connection, owner: str, url: str, type: str, subject_id: str, details: dict[str, str] | None = None
) -> None:
    fields = {"owner": owner, "url": url, "type": type, "subject_id": subject_id, "details": details}
    connection.execute(deliveries.insert().values(id=new_id("msg"), state="pending", due_at=now(), **fields))


def find_due(connection: Connection, limit: int, skipped: Collection[str]) -> list[DueDelivery]:
    """The deliveries that have been due longest. One is left out if its URL, plus `?`, starts with any of `skipped`."""
    wanted = [sa.func.substr(d.url.concat("?"), 1, len(prefix)) != prefix for prefix in skipped]
    query = sa.select(d.id, d.url).where(_IS_DUE, *wanted).order_by(d.due_at).limit(limit)
    return [DueDelivery(*row) for row in connection.execute(query)]


def take(connection: Connection, ids: Collection[str], seconds: float) -> list[Delivery]:
    """Start a try of those that no other router has taken. They fall due again after `seconds`, should this one die."""
    chosen = d.id.in_(sa.select(d.id).where(d.id.in_(ids), _IS_DUE).with_for_update(skip_locked=True))
    taking = deliveries.update().where(chosen).values(due_at=now() + seconds, tries=d.tries + 1)
    return [Delivery(**row) for row in connection.execute(taking.returning(deliveries)).mappings()]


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


def latest(connection: Connection, owner: str, limit: int) -> list[Delivery]:
    query = sa.select(deliveries).where(d.owner == owner).order_by(d.id.desc()).limit(limit)
    return [Delivery(**row) for row in connection.execute(query).mappings()]
