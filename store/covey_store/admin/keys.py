"""API keys. Only a key's hash is stored; a key is 32 random bytes, so the hash needs no salt or stretching."""

import hashlib
import secrets
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from covey_core.errors import NotFound
from covey_core.tasks import Budget
from covey_store.tables.admin import api_keys
from covey_store.tables.columns import now
from covey_store.tables.tasks import budgets as budget_table
from covey_store.tasks import budgets

PREFIX = "covey_"
Role = Literal["user", "operator"]

k = api_keys.c
b = budget_table.c
_KEYS = sa.select(api_keys, b.max_tokens, b.max_cost, b.tokens, b.cost).outerjoin(budget_table, b.id == k.budget_id)
_BY_HASH = _KEYS.where(k.hash == sa.bindparam("digest"))


class Key(BaseModel):
    id: str
    owner: str
    role: Role
    specialists: list[str] | None
    requests_per_minute: int | None
    budget_id: str | None
    max_tokens: int | None
    max_cost: float | None
    tokens: int | None
    cost: float | None
    created_at: datetime
    revoked_at: datetime | None


def new_secret() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def create(
    connection: Connection,
    secret: str,
    owner: str,
    role: Role = "user",
    *,
    specialists: list[str] | None = None,
    requests_per_minute: int | None = None,
    budget: Budget | None = None,
) -> Key:
    limits = {"specialists": specialists, "requests_per_minute": requests_per_minute}
    row = {"id": f"key_{secrets.token_hex(6)}", "hash": _hash(secret), "owner": owner, "role": role, **limits}
    budget_id = budgets.create(connection, budget) if budget else None
    connection.execute(api_keys.insert().values(budget_id=budget_id, **row))
    key = find(connection, secret)
    assert key is not None
    return key


def find(connection: Connection, secret: str) -> Key | None:
    row = connection.execute(_BY_HASH, {"digest": _hash(secret)}).mappings().first()
    return Key(**row) if row else None


def list_keys(connection: Connection) -> list[Key]:
    return [Key(**row) for row in connection.execute(_KEYS.order_by(k.created_at)).mappings()]


def any_made(connection: Connection) -> bool:
    """Whether any key was ever made. Revoked ones count, so that revoking the last does not open the fleet."""
    return connection.scalar(sa.select(k.id).limit(1)) is not None


def revoke(connection: Connection, id: str) -> None:
    revoking = api_keys.update().where(k.id == id).values(revoked_at=sa.func.coalesce(k.revoked_at, now()))
    if not connection.execute(revoking).rowcount:
        raise NotFound(f"There is no key with the id {id[:16]}. `covey keys list` shows the ids.")


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
