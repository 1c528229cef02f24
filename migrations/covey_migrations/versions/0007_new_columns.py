"""Keep which rows of a batch ask the same, and which rows a sample runs."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("batches", sa.Column("sample", sa.JSON(none_as_null=True), nullable=True))
    op.create_table(
        "row_requests",
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("line", sa.Integer(), nullable=False),
        sa.Column("first_line", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name="row_requests_batch_id_fkey", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("batch_id", "line", name="row_requests_pkey"),
    )
    op.create_index("row_requests_by_key", "row_requests", ["key", "batch_id"])
