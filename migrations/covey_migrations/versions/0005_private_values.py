"""Keep the private values of tasks and batches in tables of their own."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("has_private", sa.Boolean(), nullable=False, server_default=sa.false()))
    for table, column, parent in [("task_secrets", "task_id", "tasks"), ("batch_secrets", "batch_id", "batches")]:
        op.create_table(
            table,
            sa.Column(column, sa.Text(), nullable=False),
            sa.Column("private", sa.JSON(none_as_null=True), nullable=False),
            sa.ForeignKeyConstraint([column], [f"{parent}.id"], name=f"{table}_{column}_fkey", ondelete="CASCADE"),
            sa.PrimaryKeyConstraint(column, name=f"{table}_pkey"),
        )
