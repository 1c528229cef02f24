"""The tables of tasks and of what they use as they run: events, budgets, approvals and cached replies."""

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Table

from covey_store.tables.columns import Json, Text, Time, counter, flag, metadata, partial_index, timestamp

_UNANSWERED = sa.text("result IS NULL")

# A query uses a partial index only if it repeats the index's condition, with no parameters.
QUEUED_OUTSIDE_BATCHES = sa.text("state || '' = 'queued' AND batch_id IS NULL AND ancestor_batch_id IS NULL")
"""With `|| ''`, no planner is tempted to find one owner's tasks by walking all the queued ones in `tasks_by_state`."""
IN_A_THREAD = sa.text("thread_id IS NOT NULL")
UNENDED_IN_THREADS = sa.text("thread_id IS NOT NULL AND finished_at IS NULL")
THROTTLED = {
    dialect: sa.text(f"priority = 'batch' AND {reason} IN ('budget', 'cool_down', 'rate_limit', 'retry')")
    for dialect, reason in [
        ("sqlite", "json_extract(waiting_for, '$.reason')"),
        ("postgresql", "(waiting_for ->> 'reason')"),
    ]
}
"""By dialect: the tasks of batch priority that are parked until a provider or a budget has room for them."""


def _task_id(*, primary_key: bool = False) -> Column[str]:
    return Column("task_id", Text, ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=primary_key, nullable=False)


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
    flag("has_private"),  # Whether its family's root was given private values.
    # Where it belongs.
    Column("parent_id", Text, ForeignKey("tasks.id", ondelete="CASCADE")),
    Column("parent_step", Text),
    Column("ancestors", Json),  # Root first, which is the order to lock them in.
    flag("has_children"),
    Column("thread_id", Text),
    Column("batch_id", Text),
    Column("ancestor_batch_id", Text),  # Set on the descendants of a batch's row.
    Column("line", sa.Integer),
    Column("custom_id", Text),
    Column("idempotency_key", Text),
    Column("webhook", Text),
    Column("arm", Text),  # Its place in an experiment.
    Column("traceparent", Text),  # The span that its own belongs under, if it is traced.
    # Its way to a worker. A queued task has no `published_at` while it is held for the feeder.
    Column("published_at", Time),
    counter("publishes"),
    Column("due_at", Time),
    Column("waiting_for", Json),
    flag("wake_pending"),
    # Its runs. `attempt` only fences; `crashes` is what counts against it.
    counter("attempt"),
    counter("crashes"),
    counter("leg"),
    Column("visited", Json),  # The specialists of its earlier legs.
    Column("worker", Text),
    Column("claimed_at", Time),
    Column("lease_until", Time),
    counter("running_seconds", sa.Double),
    counter("seq"),
    counter("retried_at_seq"),
    Column("failed_steps", Json),
    # What it and its descendants have used.
    counter("model_calls"),
    counter("unpriced_calls"),
    counter("input_tokens", sa.BigInteger),
    counter("output_tokens", sa.BigInteger),
    counter("cost", sa.Double),
    Column("result", Json),
    Column("error", Json),
    timestamp("created_at"),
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
    sa.Index(
        "tasks_unended_by_thread",
        *("thread_id", "owner", "created_at", "id"),
        sqlite_where=UNENDED_IN_THREADS,
        postgresql_where=UNENDED_IN_THREADS,
    ),
    sa.Index("tasks_in_threads", "owner", "id", "thread_id", sqlite_where=IN_A_THREAD, postgresql_where=IN_A_THREAD),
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

task_secrets = Table("task_secrets", metadata, _task_id(primary_key=True), Column("private", Json, nullable=False))

# The trace and the journal in one: an event with a `step` is a finished step, and `outcome` is what a replay gets.
events = Table(
    "events",
    metadata,
    _task_id(primary_key=True),
    Column("seq", sa.Integer, primary_key=True),
    Column("type", Text, nullable=False),
    timestamp("at"),
    Column("data", Json, nullable=False),
    Column("step", Text),
    Column("input_hash", Text),
    Column("outcome", Json),
    Column("input", Json),  # For people to read, as `covey_store.tasks.steps` gives it.
    sa.UniqueConstraint("task_id", "step"),
)

budgets = Table(
    "budgets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("max_tokens", sa.BigInteger),
    Column("max_cost", sa.Double),
    counter("tokens", sa.BigInteger),
    counter("cost", sa.Double),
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

# What tasks ask of people: the approval of a `tool`'s call, or with no tool, the answer to a question.
approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    _task_id(),
    Column("step", Text),  # Cleared once the call has started or been turned down: a decision is good for one call.
    Column("root_id", Text, nullable=False),  # The task that was submitted: this one, or its first ancestor.
    Column("tool", Text),
    # Bare values are kept inside objects, since SQLite would turn 1.0 into 1, and null means an empty column.
    Column("arguments", Json, nullable=False),  # The call's, or {"question": ...}.
    Column("schema", Json),
    Column("answer", Json),  # {"value": ...}: the answer, or the call's arguments as edited.
    Column("idempotency_key", Text),  # Of the chat message that answered.
    flag("announced"),
    Column("state", Text, nullable=False),
    Column("decided_by", Text),
    Column("note", Text),
    timestamp("created_at"),
    Column("expires_at", Time),
    sa.UniqueConstraint("task_id", "step"),
    sa.Index("approvals_by_state", "state"),
    sa.Index("approvals_by_root", "root_id", "state"),
    partial_index("approvals_by_idempotency_key", "idempotency_key"),
)

cached_replies = Table(
    "cached_replies",
    metadata,
    Column("key", Text, primary_key=True),
    Column("reply", Json, nullable=False),
    Column("owner", Text),
    Column("expires_at", Time, nullable=False, index=True),
)
