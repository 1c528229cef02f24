"""Model replies that the whole fleet may reuse for a while."""

import hashlib
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.messages import ModelReply, ModelRequest
from covey_core.storable import to_json
from covey_store.tables.columns import now, upsert
from covey_store.tables.tasks import cached_replies

c = cached_replies.c


def key_of(owner: str, agent: str, request: ModelRequest) -> str:
    """The cache key of a call. The request holds the model, its settings, the messages and the tools."""
    return hashlib.sha256(to_json([owner, agent, request.model_dump(exclude={"is_answer"})]).encode()).hexdigest()


def get(connection: Connection, key: str) -> ModelReply | None:
    stored = connection.scalar(sa.select(c.reply).where(c.key == key, c.expires_at > now()))
    return ModelReply.model_validate(stored) if stored else None


def put(connection: Connection, key: str, owner: str, reply: ModelReply, seconds: float) -> None:
    values: dict[str, Any] = {"reply": reply, "owner": owner, "expires_at": now() + seconds}
    putting = upsert(connection, cached_replies).values(key=key, **values)
    connection.execute(putting.on_conflict_do_update(index_elements=[c.key], set_=values))


def drop_expired(connection: Connection) -> None:
    connection.execute(cached_replies.delete().where(c.expires_at < sa.select(now()).scalar_subquery()))
