"""Index the unended tasks of each thread, so that a message finds those that it must wait for."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    unended = sa.text("thread_id IS NOT NULL AND finished_at IS NULL")
    op.create_index(
        "tasks_unended_by_thread",
        "tasks",
        ["thread_id", "owner", "created_at", "id"],
        sqlite_where=unended,
        postgresql_where=unended,
    )
