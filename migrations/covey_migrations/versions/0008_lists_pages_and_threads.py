"""Keep owners' saved lists, the page of each passage, and the thread that a corrected follow-up belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "saved_lists",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("items", sa.JSON(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("owner", "name", name="saved_lists_pkey"),
    )
    op.add_column("passages", sa.Column("page", sa.Integer(), nullable=True))

    op.add_column("corrections", sa.Column("is_follow_up", sa.Boolean(), server_default=sa.false(), nullable=False))
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    method = "json_extract(route, '$.method')" if is_sqlite else "route ->> 'method'"
    op.execute(
        "UPDATE corrections SET is_follow_up = true WHERE EXISTS"
        f" (SELECT 1 FROM task_inputs WHERE task_inputs.task_id = corrections.task_id AND {method} = 'thread')"
    )
