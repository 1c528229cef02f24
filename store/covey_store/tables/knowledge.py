"""The tables of what agents read: attachments, datasets, saved lists, learned photos, documents and memories."""

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Table

from covey_store.tables.columns import Json, Text, flag, metadata, timestamp

attachments = Table(
    "attachments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("media_type", Text, nullable=False),
    Column("data", sa.LargeBinary, nullable=False),
)

attachment_owners = Table(
    "attachment_owners",
    metadata,
    Column("attachment_id", Text, ForeignKey("attachments.id", ondelete="CASCADE"), primary_key=True),
    Column("owner", Text, primary_key=True),
    timestamp("used_at"),
)

datasets = Table(
    "datasets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("attachment_id", Text, ForeignKey("attachments.id"), nullable=False),
)

saved_lists = Table(
    "saved_lists",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("items", Json, nullable=False),
    Column("size", sa.Integer, nullable=False),
)

learned_photos = Table(
    "learned_photos",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("photo", Text, primary_key=True),
    Column("encoder", Text, primary_key=True),
    Column("label", Text, nullable=False),
    flag("shared"),
    flag("is_correction"),
    Column("credit", Json),
    Column("embedding", sa.LargeBinary, nullable=False),
    timestamp("updated_at"),
    sa.Index("learned_photos_by_encoder", "encoder", "owner", "shared", "updated_at"),
)

documents = Table(
    "documents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    flag("shared"),
    Column("name", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("content_hash", Text, nullable=False),
    Column("encoder", Text),
    timestamp("updated_at"),
    sa.UniqueConstraint("owner", "name"),
)

passages = Table(
    "passages",
    metadata,
    Column("document_id", Text, ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True),
    Column("position", sa.Integer, primary_key=True),
    Column("text", Text, nullable=False),
    Column("embedding", sa.LargeBinary),
    Column("page", sa.Integer),
)

memories = Table(
    "memories",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("task_id", Text, nullable=False),
    Column("query", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("citations", Json, nullable=False),
    Column("encoder", Text),
    Column("embedding", sa.LargeBinary),
    timestamp("created_at"),
    sa.Index("memories_by_owner", "owner", "id"),
)
