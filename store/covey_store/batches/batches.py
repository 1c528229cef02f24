"""Every change of a batch's status, and the reading of batches and their rows.

    validating -> in_progress -> completed        (a retry opens it again)
         |             `-> cancelling -> cancelled
         `-> failed, or cancelling

A batch is `in_progress` once its file has been checked. Its first rows run while later ones are still becoming tasks.
A task's `line` is its row's place in the batch, from 1, and `cursor` is the last place that has a task.
"""

from collections.abc import Sequence
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.api.batches import Batch, BatchOptions, BatchUsage, LineError, NewBatch, RequestCounts
from covey_core.errors import Conflict, NotFound
from covey_core.tasks import new_id
from covey_store.admin import webhooks
from covey_store.batches import files
from covey_store.tables.batches import batches
from covey_store.tables.batches import files as file_table
from covey_store.tables.columns import Record, now
from covey_store.tables.tasks import tasks
from covey_store.tasks import budgets, effects, lifecycle, queries

b = batches.c
t = tasks.c

_UNENDED = ("queued", "running", "waiting")
_ROWS_TO_REFUSE_ON = 500
"""With more failed rows than this, a retry is not refused at once. Its note tells of the rows that it left."""
_LEFT_FAILED = "The retry left rows failed"
_FORCE = 'To run them again all the same, retry with --force, or with {"force": true}.'
_NEEDS_ROUTER = sa.or_(
    b.status.in_(["validating", "cancelling"]),
    sa.and_(b.status == "in_progress", sa.or_(b.cursor < b.total, b.retry_cursor.is_not(None))),
)


# What callers ask for


def create(
    connection: Connection, owner: str, new: NewBatch, allowed: list[str] | None = None, budget_ids: Sequence[str] = ()
) -> str:
    """`allowed` and `budget_ids` are the caller's own terms, which every row inherits."""
    filename = files.get(connection, owner, new.input_file_id, lock=True).filename
    if new.photos_file_id:
        files.get(connection, owner, new.photos_file_id, lock=True)
    own_budget = [budgets.create(connection, new.budget)] if new.budget else []
    batch_id = new_id("batch")
    connection.execute(
        batches.insert().values(
            id=batch_id,
            owner=owner,
            status="validating",
            filename=filename,
            options=new.model_dump(include=set(BatchOptions.model_fields)),
            allowed=allowed,
            budget_ids=[*budget_ids, *own_budget] or None,
            **new.model_dump(include={"input_file_id", "photos_file_id", "metadata", "webhook"}),
        )
    )
    return batch_id


def start_cancelling(connection: Connection, owner: str, batch_id: str) -> None:
    """The feeder stops at once. The router cancels the rows, a chunk at a time."""
    batch = get(connection, owner, batch_id, lock=True)
    if batch.status in ("completed", "failed"):
        raise Conflict(f"The batch has already {batch.status}, so there is nothing to cancel.")
    if batch.status in ("validating", "in_progress"):
        _change(connection, batch_id, status="cancelling", cancelling_at=now(), retry_cursor=None)


def start_retrying(connection: Connection, owner: str, batch_id: str, *, force: bool = False) -> None:
    """The router reopens the failed rows, a chunk at a time."""
    batch = get(connection, owner, batch_id, lock=True)
    if batch.status not in ("in_progress", "completed"):
        raise Conflict(f"The batch is {batch.status}. Only the rows of a running or completed batch can be retried.")
    if not _retriable(connection, batch_id, after=0, limit=1):
        bad = "no row has failed in running. A row that was bad in the file must be mended there and sent again"
        raise Conflict(f"There is nothing to retry: {bad}.", code="nothing_to_retry")
    rows = [] if force else _retriable(connection, batch_id, after=0, limit=_ROWS_TO_REFUSE_ON + 1)
    if 0 < len(rows) <= _ROWS_TO_REFUSE_ON and all(_needs_force(connection, row.id) for row in rows):
        steps = effects.names([effect for row in rows for effect in _needs_force(connection, row.id)])
        message = f"Every failed row has run, or may have run, a step that is not safe to repeat: {steps}. {_FORCE}"
        raise Conflict(message, code="retry_would_repeat")
    notes = [note for note in batch.notes or () if not note.startswith(_LEFT_FAILED)]
    connection.execute(file_table.delete().where(file_table.c.id.in_([batch.output_file_id, batch.error_file_id])))
    reopened = dict.fromkeys(("ended_at", "tally", "output_file_id", "error_file_id"))
    _change(connection, batch_id, status="in_progress", retry_cursor=0, retry_forced=force, notes=notes, **reopened)


# The router's work. Each step is guarded by the status and the cursor that it started from, so the lease only spares
# two routers the same work: a router that has lost it can do no harm.


def needing_router(connection: Connection, holder: str) -> Sequence[Record]:
    return connection.execute(sa.select(batches).where(_NEEDS_ROUTER, _free_for(holder)).order_by(b.id)).all()


def hold(connection: Connection, batch_id: str, holder: str, seconds: float) -> bool:
    """Take or renew the batch's lease."""
    return _change(connection, batch_id, _free_for(holder), holder=holder, held_until=now() + seconds)


def _free_for(holder: str) -> sa.ColumnElement[bool]:
    return sa.or_(b.holder.is_(None), b.holder == holder, b.held_until < now())


def accept(connection: Connection, batch_id: str, total: int, headings: list[str], notes: list[str]) -> None:
    found = {"total": total, "headings": headings, "notes": notes}
    _change(connection, batch_id, b.status == "validating", status="in_progress", in_progress_at=now(), **found)


def advance(connection: Connection, batch_id: str, cursor: int, rows: int) -> bool:
    """Move the cursor past the rows that this commit makes into tasks. If False, they must not be made."""
    return _change(connection, batch_id, b.status == "in_progress", b.cursor == cursor, cursor=cursor + rows)


def retry_rows(connection: Connection, batch_id: str, cursor: int, limit: int) -> None:
    """Reopen the next failed rows. Unless forced, one that could repeat an effect stays failed, and a note says so."""
    rows = _retriable(connection, batch_id, after=cursor, limit=limit)
    guards = (b.status == "in_progress", b.retry_cursor == cursor)
    if not _change(connection, batch_id, *guards, retry_cursor=rows[-1].line if len(rows) == limit else None):
        return
    batch = connection.execute(sa.select(b.retry_forced, b.notes).where(b.id == batch_id)).one()
    notes = batch.notes or []
    for row in rows:
        at_risk = [] if batch.retry_forced else _needs_force(connection, row.id)
        if not at_risk:
            lifecycle.retry(connection, row.id, force=True)
        elif not any(note.startswith(_LEFT_FAILED) for note in notes):
            notes.append(f"{_LEFT_FAILED} that could repeat a step such as {effects.names(at_risk)}. {_FORCE}")
            _change(connection, batch_id, notes=notes)


def _needs_force(connection: Connection, task_id: str) -> list[effects.Effect]:
    """Whoever retries a whole batch has not checked each unknown outcome, so those count as well."""
    started = effects.of_family(connection, task_id)
    if not started:
        return []
    return effects.plan_retry(connection, task_id).repeated + [each for each in started if each.outcome == "unknown"]


def _retriable(connection: Connection, batch_id: str, *, after: int, limit: int) -> Sequence[Record]:
    failed = sa.select(t.id, t.line).where(t.batch_id == batch_id, t.state == "failed", t.attempt > 0, t.line > after)
    return connection.execute(failed.order_by(t.line).limit(limit)).all()


def cancel_rows(connection: Connection, batch_id: str, limit: int) -> None:
    """Cancel some of a cancelling batch's rows, first those that are using a worker; with none left, end it."""
    rows = sa.select(t.id).where(t.batch_id == batch_id).limit(limit)
    released = rows.where(t.state.in_(_UNENDED), t.published_at.is_not(None))
    if ids := connection.scalars(released).all() or connection.scalars(rows.where(t.state.in_(_UNENDED))).all():
        lifecycle.cancel(connection, ids)
    else:
        end(connection, batch_id, "cancelled")


def end(
    connection: Connection,
    batch_id: str,
    status: Literal["completed", "failed", "cancelled"],
    errors: Sequence[LineError] = (),
) -> bool:
    """The one way that a batch ends. False if it was not ready to, or someone else has ended it."""
    ready = {
        "completed": sa.and_(b.status == "in_progress", b.cursor == b.total, b.retry_cursor.is_(None)),
        "failed": b.status == "validating",
        "cancelled": b.status == "cancelling",
    }[status]
    batch = connection.execute(sa.select(batches).where(b.id == batch_id, ready).with_for_update()).first()
    if batch is None or connection.scalar(sa.select(sa.exists().where(t.batch_id == batch_id, t.state.in_(_UNENDED)))):
        return False
    counts, usage = _tally(connection, batch)
    counts.cancelled = counts.total - counts.completed - counts.failed
    unanswered = counts.total - counts.completed
    if batch.webhook:
        webhooks.enqueue(connection, batch.owner, batch.webhook, f"batch.{status}", batch_id)
    return _change(
        connection,
        batch_id,
        status=status,
        ended_at=now(),
        holder=None,
        errors=[error.model_dump() for error in errors] or None,
        tally={"request_counts": counts.model_dump(), "usage": usage.model_dump()},
        output_file_id=files.add_output(connection, batch.owner, batch_id, "output") if counts.completed else None,
        error_file_id=files.add_output(connection, batch.owner, batch_id, "error") if unanswered else None,
    )


def _change(connection: Connection, batch_id: str, *guards: sa.ColumnElement[bool], **values: Any) -> bool:
    return connection.execute(batches.update().where(b.id == batch_id, *guards).values(values)).rowcount > 0


# Reading


def get(connection: Connection, owner: str, batch_id: str, *, lock: bool = False) -> Record:
    query = sa.select(batches).where(b.id == batch_id, b.owner == owner)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise NotFound(f"There is no batch {batch_id}.")
    return row


def describe(connection: Connection, owner: str, batch_id: str) -> Batch:
    return _as_batch(connection, get(connection, owner, batch_id))


def page(connection: Connection, owner: str, *, limit: int, after: str | None = None) -> list[Batch]:
    query = sa.select(batches).where(b.owner == owner, *([b.id < after] if after else []))
    return [_as_batch(connection, row) for row in connection.execute(query.order_by(b.id.desc()).limit(limit)).all()]


def _as_batch(connection: Connection, row: Record) -> Batch:
    fields = row._asdict() | {f"{row.status}_at": row.ended_at} if row.ended_at else row._asdict()
    fields |= {name: int(moment) for name, moment in fields.items() if name.endswith("_at") and moment}
    fields |= row.tally or dict(zip(("request_counts", "usage"), _tally(connection, row), strict=True))
    return Batch.model_validate(fields | {"errors": row.errors and {"data": row.errors}, "notes": row.notes or []})


def _tally(connection: Connection, batch: Record) -> tuple[RequestCounts, BatchUsage]:
    mine = t.batch_id == batch.id
    ended = sa.select(t.state, sa.func.count()).where(mine, t.state.in_(["succeeded", "failed", "cancelled"]))
    by_state = dict.fromkeys(("succeeded", "failed", "cancelled"), 0)
    by_state.update(connection.execute(ended.group_by(t.state)).all())
    counts = RequestCounts(total=batch.total or 0, completed=by_state.pop("succeeded"), **by_state)
    sums = (
        sa.func.coalesce(sa.func.sum(one), 0) for one in (t.input_tokens, t.output_tokens, t.cost, t.unpriced_calls)
    )
    read, written, cost, unpriced = connection.execute(sa.select(*sums).where(mine)).one()
    usage = BatchUsage(input_tokens=read, output_tokens=written, total_tokens=read + written)
    usage.cost = None if unpriced else cost
    return counts, usage


def rows_after(connection: Connection, batch_id: str, line: int, limit: int) -> Sequence[Record]:
    """Rows for `queries.as_task`, in the file's order, with their `attempt`."""
    query = queries.TASKS.add_columns(t.attempt).where(t.batch_id == batch_id, t.line > line)
    return connection.execute(query.order_by(t.line).limit(limit)).all()


def specialists(connection: Connection, batch_id: str) -> Sequence[Record]:
    """Each `specialist` that has answered a row, with the `roster` that it did so under, by its first row."""
    query = sa.select(t.specialist, t.roster).where(t.batch_id == batch_id, t.state == "succeeded")
    return connection.execute(query.group_by(t.specialist, t.roster).order_by(sa.func.min(t.line))).all()
