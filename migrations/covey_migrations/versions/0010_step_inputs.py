"""Keep what each step was given, and list an owner's threads by an index."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("events", sa.Column("input", sa.JSON(none_as_null=True), nullable=True))
    where = sa.text("thread_id IS NOT NULL")
    op.create_index(
        "tasks_in_threads", "tasks", ["owner", "id", "thread_id"], sqlite_where=where, postgresql_where=where
    )
