"""The tables of what operators set up and watch: keys, corrections, overlays, webhooks and metrics."""

import sqlalchemy as sa
from sqlalchemy import Column, Table

from covey_store.tables.columns import Json, Text, Time, flag, metadata, timestamp

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("hash", Text, nullable=False, unique=True),
    Column("owner", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("specialists", Json),
    Column("requests_per_minute", sa.Integer),
    Column("budget_id", Text),
    timestamp("created_at"),
    Column("revoked_at", Time),
)

corrections = Table(
    "corrections",
    metadata,
    Column("id", Text, primary_key=True),
    Column("task_id", Text, nullable=False, unique=True),
    Column("text", Text, nullable=False),
    Column("was", Text, nullable=False),
    Column("specialist", Text, nullable=False),
    Column("author", Text, nullable=False),
    timestamp("created_at"),
    flag("is_follow_up"),
)

overlays = Table(
    "overlays",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("version", sa.Integer, primary_key=True),
    Column("text", Text, nullable=False),
    Column("change", Text, nullable=False),
    Column("author", Text, nullable=False),
    timestamp("created_at"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("subject_id", Text, nullable=False),
    Column("details", Json),
    Column("state", Text, nullable=False),
    Column("tries", sa.Integer, nullable=False, default=0),
    Column("problem", Text),
    timestamp("created_at"),
    Column("due_at", Time, index=True),
)

# The counters. Each commit writes its own in one new row, so that no two commits wait for the same row.
tallies = Table(
    "tallies",
    metadata,
    Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    timestamp("at"),
    Column("counts", Json, nullable=False),
)

# The rollups: the counters, added up by the minute, by the hour and, with a span of 0, for all time.
figures = Table(
    "figures",
    metadata,
    Column("span", sa.Integer, primary_key=True),
    Column("start", sa.BigInteger, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", sa.Double, nullable=False),
)

# `covey_store.admin.schedules.Progress` explains the columns.
schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("done_until", Time, nullable=False),
    Column("last_tick", Time),
    Column("task_id", Text),
    Column("problem", Text),
)
