"""The schema. A change here needs a revision in `covey_migrations`; a test holds the two together."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Table

from covey_store.tables.columns import Json, Text, Time, metadata, now, partial_index

_UNANSWERED = sa.text("result IS NULL")

# A query uses a partial index only if it repeats the index's condition, with no parameters.
QUEUED_OUTSIDE_BATCHES = sa.text("state || '' = 'queued' AND batch_id IS NULL AND ancestor_batch_id IS NULL")
"""With `|| ''`, no planner is tempted to find one owner's tasks by walking all the queued ones in `tasks_by_state`."""
THROTTLED = {
    dialect: sa.text(f"priority = 'batch' AND {reason} IN ('budget', 'cool_down', 'rate_limit', 'retry')")
    for dialect, reason in [
        ("sqlite", "json_extract(waiting_for, '$.reason')"),
        ("postgresql", "(waiting_for ->> 'reason')"),
    ]
}
"""By dialect: the tasks of batch priority that are parked until a provider or a budget has room for them."""


def _counter(name: str, kind: Any = sa.Integer) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=sa.text("0"))


def _flag(name: str) -> Column[bool]:
    return Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def _task_id(*, primary_key: bool = False) -> Column[str]:
    return Column("task_id", Text, ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=primary_key, nullable=False)


def _stamp(name: str) -> Column[float]:
    return Column(name, Time, nullable=False, default=now())


tasks = Table(
    "tasks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("specialist", Text, nullable=False),
    Column("queue", Text, nullable=False),
    Column("priority", Text, nullable=False),
    # The terms that it was accepted under. Children inherit them.
    Column("roster", Text, nullable=False),
    Column("allowed", Json),
    Column("budget_ids", Json),
    # Where it belongs.
    Column("parent_id", Text, ForeignKey("tasks.id", ondelete="CASCADE")),
    Column("parent_step", Text),
    Column("ancestors", Json),  # Root first, which is the order to lock them in.
    _flag("has_children"),
    Column("thread_id", Text),
    Column("batch_id", Text),
    Column("ancestor_batch_id", Text),  # Set on the descendants of a batch's row.
    Column("line", sa.Integer),
    Column("custom_id", Text),
    Column("idempotency_key", Text),
    Column("webhook", Text),
    Column("arm", Text),  # Its place in an experiment.
    # Its way to a worker. A queued task has no `published_at` while it is held for the feeder.
    Column("published_at", Time),
    _counter("publishes"),
    Column("due_at", Time),
    Column("waiting_for", Json),
    _flag("wake_pending"),
    # Its runs. `attempt` only fences; `crashes` is what counts against it.
    _counter("attempt"),
    _counter("crashes"),
    _counter("leg"),
    Column("visited", Json),  # The specialists of its earlier legs.
    Column("worker", Text),
    Column("claimed_at", Time),
    Column("lease_until", Time),
    _counter("running_seconds", sa.Double),
    _counter("seq"),
    _counter("retried_at_seq"),
    Column("failed_steps", Json),
    # What it and its descendants have used.
    _counter("model_calls"),
    _counter("unpriced_calls"),
    _counter("input_tokens", sa.BigInteger),
    _counter("output_tokens", sa.BigInteger),
    _counter("cost", sa.Double),
    Column("result", Json),
    Column("error", Json),
    _stamp("created_at"),
    Column("started_at", Time),
    Column("finished_at", Time),
    sa.CheckConstraint(
        "(state IN ('queued', 'running', 'waiting') AND finished_at IS NULL)"
        " OR (state IN ('succeeded', 'failed', 'cancelled') AND finished_at IS NOT NULL)",
        name="tasks_end_once",
    ),
    sa.CheckConstraint("(state = 'running') = (lease_until IS NOT NULL)", name="tasks_run_under_a_lease"),
    sa.CheckConstraint("(state = 'succeeded') = (result IS NOT NULL)", name="tasks_succeed_with_a_result"),
    sa.Index("tasks_by_state", "state", "published_at"),
    sa.Index("tasks_by_owner", "owner", "id"),
    sa.Index("tasks_by_specialist", "specialist", "owner", "id"),
    # Nearly all tasks succeed, and are left out. Only the others are hard to find by walking an owner's.
    sa.Index("tasks_unanswered", "owner", "state", "id", sqlite_where=_UNANSWERED, postgresql_where=_UNANSWERED),
    partial_index("tasks_by_arm", "arm", "id"),
    partial_index("tasks_by_due_time", "due_at"),
    partial_index("tasks_by_parent", "parent_id", "parent_step", unique=True),
    partial_index("tasks_by_thread", "thread_id", "owner", "id"),
    partial_index("tasks_by_batch_line", "batch_id", "line", unique=True),
    partial_index("tasks_by_batch_state", "batch_id", "state", "queue", "published_at", "line"),
    partial_index("tasks_by_ancestor_batch", "ancestor_batch_id", "state", "queue", "published_at", "id"),
    sa.Index(
        "tasks_by_backlog",
        *("queue", "priority", "owner", "published_at", "id"),
        sqlite_where=QUEUED_OUTSIDE_BATCHES,
        postgresql_where=QUEUED_OUTSIDE_BATCHES,
    ),
    sa.Index("tasks_throttled", "queue", sqlite_where=THROTTLED["sqlite"], postgresql_where=THROTTLED["postgresql"]),
    partial_index("tasks_by_idempotency_key", "idempotency_key", "owner", unique=True),
)

# What is large and written once stays out of the busy row.
task_inputs = Table(
    "task_inputs",
    metadata,
    _task_id(primary_key=True),
    Column("summary", Text, nullable=False),
    Column("route", Json, nullable=False),
    Column("metadata", Json, nullable=False),
    Column("fingerprint", Text),
    Column("request", Json, nullable=False),
)

# The trace and the journal in one: an event with a `step` is a finished step, and `outcome` is what a replay gets.
events = Table(
    "events",
    metadata,
    _task_id(primary_key=True),
    Column("seq", sa.Integer, primary_key=True),
    Column("type", Text, nullable=False),
    _stamp("at"),
    Column("data", Json, nullable=False),
    Column("step", Text),
    Column("input_hash", Text),
    Column("outcome", Json),
    sa.UniqueConstraint("task_id", "step"),
)

rosters = Table(
    "rosters",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("roster", Json, nullable=False),
    _stamp("adopted_at"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("queues", Json, nullable=False),
    Column("slots", sa.Integer, nullable=False),
    _flag("ready"),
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

budgets = Table(
    "budgets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("max_tokens", sa.BigInteger),
    Column("max_cost", sa.Double),
    _counter("tokens", sa.BigInteger),
    _counter("cost", sa.Double),
)

reservations = Table(
    "reservations",
    metadata,
    Column("budget_id", Text, ForeignKey("budgets.id", ondelete="CASCADE"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("task_id", Text, nullable=False),
    Column("attempt", sa.Integer, nullable=False),
    Column("tokens", sa.BigInteger, nullable=False),
    Column("cost", sa.Double, nullable=False),
)

attachments = Table(
    "attachments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("media_type", Text, nullable=False),
    Column("data", sa.LargeBinary, nullable=False),
)

attachment_owners = Table(
    "attachment_owners",
    metadata,
    Column("attachment_id", Text, ForeignKey("attachments.id", ondelete="CASCADE"), primary_key=True),
    Column("owner", Text, primary_key=True),
    _stamp("used_at"),
)

datasets = Table(
    "datasets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("attachment_id", Text, ForeignKey("attachments.id"), nullable=False),
)

documents = Table(
    "documents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    _flag("shared"),
    Column("name", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("content_hash", Text, nullable=False),
    Column("encoder", Text),
    _stamp("updated_at"),
    sa.UniqueConstraint("owner", "name"),
)

passages = Table(
    "passages",
    metadata,
    Column("document_id", Text, ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True),
    Column("position", sa.Integer, primary_key=True),
    Column("text", Text, nullable=False),
    Column("embedding", sa.LargeBinary),
)

memories = Table(
    "memories",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("task_id", Text, nullable=False),
    Column("query", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("citations", Json, nullable=False),
    Column("encoder", Text),
    Column("embedding", sa.LargeBinary),
    _stamp("created_at"),
    sa.Index("memories_by_owner", "owner", "id"),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    _task_id(),
    Column("step", Text),  # Cleared once the call has started or been turned down: a decision is good for one call.
    Column("tool", Text, nullable=False),
    Column("arguments", Json, nullable=False),
    Column("state", Text, nullable=False),
    Column("decided_by", Text),
    Column("note", Text),
    _stamp("created_at"),
    Column("expires_at", Time, nullable=False),
    sa.UniqueConstraint("task_id", "step"),
    sa.Index("approvals_by_state", "state"),
)

cached_replies = Table(
    "cached_replies",
    metadata,
    Column("key", Text, primary_key=True),
    Column("reply", Json, nullable=False),
    Column("expires_at", Time, nullable=False, index=True),
)
