"""Webhook deliveries. Each is written in the commit that ends its task or batch, so none can be lost."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.tasks import new_id
from covey_store.columns import Record, now
from covey_store.operator_tables import deliveries

d = deliveries.c
_DUE = sa.select(d.id).where(d.due_at <= sa.select(now()).scalar_subquery())


def enqueue(connection: Connection, owner: str, url: str, type: str, subject_id: str) -> None:
    told = {"owner": owner, "url": url, "type": type, "subject_id": subject_id}
    connection.execute(deliveries.insert().values(id=new_id("msg"), state="pending", due_at=now(), **told))


def any_due(connection: Connection) -> bool:
    return connection.scalar(_DUE.limit(1)) is not None


def take_due(connection: Connection, limit: int, seconds: float) -> Sequence[Record]:
    """They fall due again after `seconds`, in case this process dies while it sends them."""
    chosen = d.id.in_(_DUE.order_by(d.due_at).limit(limit).with_for_update(skip_locked=True))
    taking = deliveries.update().where(chosen).values(due_at=now() + seconds, tries=d.tries + 1)
    return connection.execute(taking.returning(deliveries)).all()


def settle(connection: Connection, id: str, problem: str | None, again_in: float | None) -> None:
    state = "delivered" if problem is None else "failed" if again_in is None else "pending"
    due_at = None if again_in is None else now() + again_in
    connection.execute(deliveries.update().where(d.id == id).values(state=state, problem=problem, due_at=due_at))


def latest(connection: Connection, owner: str, limit: int) -> Sequence[Record]:
    return connection.execute(sa.select(deliveries).where(d.owner == owner).order_by(d.id.desc()).limit(limit)).all()
