"""The table of graphs' saved states."""

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Table

from covey_store.tables.columns import Text, flag, metadata

# A row's owner and thread are those of its task.
checkpoints = Table(
    "checkpoints",
    metadata,
    Column("task_id", Text, ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True),
    Column("specialist", Text, primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("id", Text, primary_key=True, index=True),
    Column("part", Text, primary_key=True),  # Empty for the checkpoint itself, or the key of a write that follows it.
    Column("step", sa.Integer),
    flag("needs_earlier"),
    Column("data", sa.LargeBinary, nullable=False),
)
