"""The tables of files and batches. A batch's rows are tasks."""

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Table

from covey_store.tables.columns import Json, Text, Time, metadata, timestamp

files = Table(
    "files",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("filename", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    # `uploading`, `ready`, or `deleted` while a batch still needs its bytes.
    Column("state", Text, nullable=False),
    # A batch's output has no chunks. It is written from the batch's tasks when it is read, and measured on first use.
    Column("batch_id", Text),
    Column("bytes", sa.BigInteger),
    timestamp("created_at"),
    sa.Index("files_by_owner", "owner", "id"),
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
    # What was asked, and under which terms.
    Column("input_file_id", Text, nullable=False),
    Column("filename", Text, nullable=False),
    Column("photos_file_id", Text),
    Column("options", Json, nullable=False),
    Column("allowed", Json),
    Column("budget_ids", Json),
    Column("metadata", Json),
    Column("webhook", Text),
    # What checking the file found.
    Column("total", sa.Integer),
    Column("headings", Json),
    Column("notes", Json),
    Column("errors", Json),
    Column("sample", Json),  # The lines that a sample runs, and the size of the whole file.
    # The router's work on it: how many rows have become tasks, and how far a retry has come.
    Column("cursor", sa.Integer, nullable=False, default=0),
    Column("retry_cursor", sa.Integer),
    Column("retry_forced", sa.Boolean),  # Whether that retry may repeat unsafe steps. NULL is false.
    Column("holder", Text),
    Column("held_until", Time),
    # Its end.
    Column("tally", Json),
    Column("output_file_id", Text),
    Column("error_file_id", Text),
    timestamp("created_at"),
    Column("in_progress_at", Time),
    Column("cancelling_at", Time),
    Column("ended_at", Time),
    sa.Index("batches_by_owner", "owner", "id"),
    sa.Index("batches_by_status", "status"),
)

# The rows of a batch that adds columns. One that repeats an earlier row's request has no task of its own.
row_requests = Table(
    "row_requests",
    metadata,
    Column("batch_id", Text, ForeignKey("batches.id", ondelete="CASCADE"), primary_key=True),
    Column("line", sa.Integer, primary_key=True),
    Column("first_line", sa.Integer, nullable=False),
    Column("key", Text),  # A hash of all that the answer depends on. Only the first row has it.
    sa.Index("row_requests_by_key", "key", "batch_id"),
)

batch_secrets = Table(
    "batch_secrets",
    metadata,
    Column("batch_id", Text, ForeignKey("batches.id", ondelete="CASCADE"), primary_key=True),
    Column("private", Json, nullable=False),
)
