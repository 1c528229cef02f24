"""Link the descendants of a batch's row to the batch, index what the feeder reads, and note a forced retry."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("batches", sa.Column("retry_forced", sa.Boolean(), nullable=True))
    op.add_column("tasks", sa.Column("ancestor_batch_id", sa.Text(), nullable=True))
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    root_id = "json_extract(tasks.ancestors, '$[0]')" if is_sqlite else "tasks.ancestors ->> 0"
    # Failed and cancelled children are linked too, since a retry may open them again.
    op.execute(
        f"UPDATE tasks SET ancestor_batch_id = (SELECT root.batch_id FROM tasks AS root WHERE root.id = {root_id})"
        " WHERE parent_id IS NOT NULL AND priority = 'batch' AND state <> 'succeeded'"
    )

    descends_from_a_row = sa.text("ancestor_batch_id IS NOT NULL")
    op.create_index(
        "tasks_by_ancestor_batch",
        "tasks",
        ["ancestor_batch_id", "state", "queue", "published_at", "id"],
        sqlite_where=descends_from_a_row,
        postgresql_where=descends_from_a_row,
    )
    queued_outside_batches = sa.text("state || '' = 'queued' AND batch_id IS NULL AND ancestor_batch_id IS NULL")
    op.create_index(
        "tasks_by_backlog",
        "tasks",
        ["queue", "priority", "owner", "published_at", "id"],
        sqlite_where=queued_outside_batches,
        postgresql_where=queued_outside_batches,
    )
    reasons = "('budget', 'cool_down', 'rate_limit', 'retry')"
    op.create_index(
        "tasks_throttled",
        "tasks",
        ["queue"],
        sqlite_where=sa.text(f"priority = 'batch' AND json_extract(waiting_for, '$.reason') IN {reasons}"),
        postgresql_where=sa.text(f"priority = 'batch' AND (waiting_for ->> 'reason') IN {reasons}"),
    )
