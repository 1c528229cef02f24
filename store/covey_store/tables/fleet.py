"""The tables that a fleet's processes coordinate through: rosters, workers and leases."""

import sqlalchemy as sa
from sqlalchemy import Column, Table

from covey_store.tables.columns import Json, Text, Time, flag, metadata, timestamp

rosters = Table(
    "rosters",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("roster", Json, nullable=False),
    timestamp("adopted_at"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("queues", Json, nullable=False),
    Column("slots", sa.Integer, nullable=False),
    flag("ready"),
    Column("warnings", Json, nullable=False),
    Column("alive_until", Time, nullable=False),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("held_until", Time, nullable=False),
)
