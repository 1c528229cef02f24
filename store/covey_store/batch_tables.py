"""The tables of files and batches. A batch's rows are tasks."""

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Table

from covey_store.columns import Json, Text, Time, metadata, now

files = Table(
    "files",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("filename", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("bytes", sa.BigInteger, nullable=False),
    Column("created_at", Time, nullable=False, default=now()),
)

file_chunks = Table(
    "file_chunks",
    metadata,
    Column("file_id", Text, ForeignKey("files.id", ondelete="CASCADE"), primary_key=True),
    Column("position", sa.Integer, primary_key=True),
    Column("data", sa.LargeBinary, nullable=False),
)

batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("input_file_id", Text, nullable=False),
    Column("cursor", sa.Integer, nullable=False, default=0),
    Column("metadata", Json),
    Column("webhook", Text),
    Column("created_at", Time, nullable=False, default=now()),
)
