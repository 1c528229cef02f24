"""Let the table of approvals hold questions and edited calls too, and a webhook say what its task waits for."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("deliveries", sa.Column("details", sa.JSON(), nullable=True))

    op.add_column("approvals", sa.Column("root_id", sa.Text(), nullable=True))
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    root_id = "json_extract(tasks.ancestors, '$[0]')" if is_sqlite else "tasks.ancestors ->> 0"
    op.execute(
        f"UPDATE approvals SET root_id = (SELECT coalesce({root_id}, tasks.id) FROM tasks"
        " WHERE tasks.id = approvals.task_id)"
    )
    with op.batch_alter_table("approvals") as table:
        table.alter_column("root_id", existing_type=sa.Text(), nullable=False)
        table.alter_column("tool", existing_type=sa.Text(), nullable=True)
        table.alter_column("expires_at", existing_type=sa.Double(), nullable=True)
    op.add_column("approvals", sa.Column("schema", sa.JSON(), nullable=True))
    op.add_column("approvals", sa.Column("answer", sa.JSON(), nullable=True))
    op.add_column("approvals", sa.Column("idempotency_key", sa.Text(), nullable=True))
    op.add_column("approvals", sa.Column("announced", sa.Boolean(), server_default=sa.false(), nullable=False))

    op.create_index("approvals_by_root", "approvals", ["root_id", "state"])
    has_key = sa.text("idempotency_key IS NOT NULL")
    op.create_index(
        "approvals_by_idempotency_key", "approvals", ["idempotency_key"], sqlite_where=has_key, postgresql_where=has_key
    )
