"""Photos and other bytes, stored once by content hash. Workers share no disk, so they live in SQL."""

import hashlib
import re
from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.context import Attachment
from covey_store.tables.columns import now, upsert
from covey_store.tables.knowledge import attachment_owners, attachments, datasets

PREFIX = "att_"


def attachment_of(data: bytes, media_type: str) -> Attachment:
    return Attachment(PREFIX + hashlib.sha256(data).hexdigest(), media_type, data)


def named_in(text: str) -> list[str]:
    return re.findall(PREFIX + "[0-9a-f]{64}", text)


def add(connection: Connection, owner: str, attachment: Attachment) -> None:
    if connection.scalar(sa.select(attachments.c.id).where(attachments.c.id == attachment.id)) is None:
        connection.execute(upsert(connection, attachments).values(vars(attachment)).on_conflict_do_nothing())
    owning = upsert(connection, attachment_owners).values(attachment_id=attachment.id, owner=owner)
    connection.execute(owning.on_conflict_do_update(index_elements=["attachment_id", "owner"], set_={"used_at": now()}))


def owned(connection: Connection, owner: str, ids: Collection[str]) -> set[str]:
    """Those of `ids` that this owner has uploaded. Knowing a hash gives no right to another owner's file."""
    o = attachment_owners.c
    return set(connection.scalars(sa.select(o.attachment_id).where(o.owner == owner, o.attachment_id.in_(ids))))


def get(connection: Connection, owner: str, id: str) -> Attachment | None:
    return get_unchecked(connection, id) if owned(connection, owner, [id]) else None


def get_unchecked(connection: Connection, id: str) -> Attachment:
    return Attachment(*connection.execute(sa.select(attachments).where(attachments.c.id == id)).one())


def release(connection: Connection, owner: str, ids: Collection[str]) -> None:
    """Take attachments from an owner, and delete those that nobody else has. A dataset stays."""
    o, a = attachment_owners.c, attachments.c
    connection.execute(attachment_owners.delete().where(o.owner == owner, o.attachment_id.in_(ids)))
    is_needed = sa.exists().where(o.attachment_id == a.id) | sa.exists().where(datasets.c.attachment_id == a.id)
    connection.execute(attachments.delete().where(a.id.in_(ids), ~is_needed))


def set_dataset(connection: Connection, owner: str, name: str, attachment: Attachment) -> None:
    """Make these bytes readable by every task, as `dataset:NAME`."""
    add(connection, owner, attachment)
    naming = upsert(connection, datasets).values(name=name, attachment_id=attachment.id)
    connection.execute(naming.on_conflict_do_update(index_elements=["name"], set_={"attachment_id": attachment.id}))


def dataset_id(connection: Connection, name: str) -> str | None:
    return connection.scalar(sa.select(datasets.c.attachment_id).where(datasets.c.name == name))
