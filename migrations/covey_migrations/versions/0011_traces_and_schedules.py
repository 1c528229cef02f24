"""Keep each task's place in a distributed trace, each cached reply's owner, and the schedules' last ticks."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("traceparent", sa.Text(), nullable=True))
    op.add_column("cached_replies", sa.Column("owner", sa.Text(), nullable=True))
    op.create_table(
        "schedules",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("done_until", sa.Double(), nullable=False),
        sa.Column("last_tick", sa.Double(), nullable=True),
        sa.Column("task_id", sa.Text(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("name", name="schedules_pkey"),
    )
