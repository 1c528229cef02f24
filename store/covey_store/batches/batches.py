"""Every change of a batch's status, and the reading of batches and their rows.

    validating -> in_progress -> completed        (a retry opens it again)
         |             `-> cancelling -> cancelled
         `-> failed, or cancelling

A batch is `in_progress` once its file has been checked. Its first rows run while later ones are still becoming tasks.
A task's `line` is its row's place in the batch, from 1, and `cursor` is the last place that has a task.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.api.batches import Batch, BatchOptions, BatchStatus, BatchUsage, LineError, NewBatch, RequestCounts
from covey_core.errors import Conflict, NotFound
from covey_core.tasks import Task, Usage, new_id
from covey_store.admin import webhooks
from covey_store.batches import files, repeats
from covey_store.tables.batches import batches
from covey_store.tables.batches import files as file_table
from covey_store.tables.columns import now
from covey_store.tables.tasks import tasks
from covey_store.tasks import budgets, effects, lifecycle, private, queries

b = batches.c
t = tasks.c

_READING = "reading"
"""The key of a batch's stored options that has the version of the rules by which its file is read."""
_UNENDED = ("queued", "running", "waiting")
_ROWS_TO_REFUSE_ON = 500
"""With more failed rows than this, a retry is not refused at once. Its note tells of the rows that it left."""
_LEFT_FAILED = "The retry left rows failed"
_FORCE = 'To run them again all the same, retry with --force, or with {"force": true}.'
_NEEDS_ROUTER = sa.or_(
    b.status.in_(["validating", "cancelling"]),
    sa.and_(b.status == "in_progress", sa.or_(b.cursor < b.total, b.retry_cursor.is_not(None))),
)


@dataclass(frozen=True, slots=True)
class StoredBatch:
    """A batch as it is stored. `covey_store.tables.batches` explains the fields; `describe` gives the API's view."""

    id: str
    owner: str
    status: BatchStatus
    input_file_id: str
    filename: str
    photos_file_id: str | None
    options: dict[str, Any]
    allowed: list[str] | None
    budget_ids: list[str] | None
    metadata: dict[str, Any] | None
    webhook: str | None
    total: int | None
    headings: list[str] | None
    notes: list[str] | None
    errors: list[dict[str, Any]] | None
    sample: dict[str, Any] | None
    cursor: int
    retry_cursor: int | None
    retry_forced: bool | None
    holder: str | None
    held_until: float | None
    tally: dict[str, Any] | None
    output_file_id: str | None
    error_file_id: str | None
    created_at: float
    in_progress_at: float | None
    cancelling_at: float | None
    ended_at: float | None

    @property
    def is_read_as_released(self) -> bool:
        """Whether a release before the present rules for headers and named columns stored it."""
        return _READING not in self.options


class Answerer(NamedTuple):
    """A specialist that has answered a batch's row, and the hash of the roster that it ran under."""

    specialist: str
    roster: str


class _FailedRow(NamedTuple):
    id: str
    line: int


# What callers ask for


def create(
    connection: Connection, owner: str, new: NewBatch, allowed: list[str] | None = None, budget_ids: Sequence[str] = ()
) -> str:
    """Store a batch and return its id. Every row inherits the caller's `allowed` and `budget_ids`."""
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
            options=new.model_dump(include=set(BatchOptions.model_fields)) | {_READING: 2},
            allowed=allowed,
            budget_ids=[*budget_ids, *own_budget] or None,
            **new.model_dump(include={"input_file_id", "photos_file_id", "metadata", "webhook"}),
        )
    )
    if new.private:
        private.add_to_batch(connection, batch_id, new.private)
    return batch_id


def start_cancelling(connection: Connection, owner: str, batch_id: str) -> None:
    """Mark the batch as cancelling. The feeder stops at once, and the router cancels the rows, a chunk at a time."""
    batch = get(connection, owner, batch_id, lock=True)
    if batch.status in ("completed", "failed"):
        raise Conflict(f"The batch has already {batch.status}, so there is nothing to cancel.")
    if batch.status in ("validating", "in_progress"):
        _change(connection, batch_id, status="cancelling", cancelling_at=now(), retry_cursor=None)


def start_retrying(connection: Connection, owner: str, batch_id: str, *, force: bool = False) -> None:
    """Mark the batch for a retry. The router then reopens the failed rows, a chunk at a time."""
    batch = get(connection, owner, batch_id, lock=True)
    if batch.status not in ("in_progress", "completed"):
        raise Conflict(f"The batch is {batch.status}. Only the rows of a running or completed batch can be retried.")
    if not _retriable(connection, batch_id, after=0, limit=1):
        bad = "no row has failed in running. A row that was bad in the file must be mended there and sent again"
        raise Conflict(f"There is nothing to retry: {bad}.", code="nothing_to_retry")
    if not force:
        _refuse_if_every_row_needs_force(connection, batch_id)
    notes = [note for note in batch.notes or () if not note.startswith(_LEFT_FAILED)]
    connection.execute(file_table.delete().where(file_table.c.id.in_([batch.output_file_id, batch.error_file_id])))
    reopened = dict.fromkeys(("ended_at", "tally", "output_file_id", "error_file_id"))
    _change(connection, batch_id, status="in_progress", retry_cursor=0, retry_forced=force, notes=notes, **reopened)


def _refuse_if_every_row_needs_force(connection: Connection, batch_id: str) -> None:
    rows = _retriable(connection, batch_id, after=0, limit=_ROWS_TO_REFUSE_ON + 1)
    if not rows or len(rows) > _ROWS_TO_REFUSE_ON:
        return
    at_risk: list[effects.Effect] = []
    for row in rows:
        of_row = _needs_force(connection, row.id)
        if not of_row:
            return
        at_risk += of_row
    steps = effects.names(at_risk)
    message = f"Every failed row has run, or may have run, a step that is not safe to repeat: {steps}. {_FORCE}"
    raise Conflict(message, code="retry_would_repeat")


# The router's work. Each step is guarded by the status and the cursor that it started from, so the lease only spares
# two routers the same work: a router that has lost it can do no harm.


def needing_router(connection: Connection, holder: str) -> list[StoredBatch]:
    """The batches that have work for a router, and that no other router has leased."""
    query = sa.select(batches).where(_NEEDS_ROUTER, _free_for(holder)).order_by(b.id)
    return [StoredBatch(**row) for row in connection.execute(query).mappings()]


def take_lease(connection: Connection, batch_id: str, holder: str, seconds: float) -> bool:
    """Take or renew the batch's lease."""
    return _change(connection, batch_id, _free_for(holder), holder=holder, held_until=now() + seconds)


def _free_for(holder: str) -> sa.ColumnElement[bool]:
    return sa.or_(b.holder.is_(None), b.holder == holder, b.held_until < now())


def accept(
    connection: Connection,
    batch_id: str,
    total: int,
    headings: list[str],
    notes: list[str],
    sample: dict[str, Any] | None = None,
) -> None:
    found = {"total": total, "headings": headings, "notes": notes, "sample": sample}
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
    """The effects that a retry of this row could repeat.

    Whoever retries a whole batch has not checked each unknown outcome, so those count as well.
    """
    started = effects.of_family(connection, task_id)
    if not started:
        return []
    return effects.plan_retry(connection, task_id).repeated + [each for each in started if each.outcome == "unknown"]


def _retriable(connection: Connection, batch_id: str, *, after: int, limit: int) -> list[_FailedRow]:
    failed = sa.select(t.id, t.line).where(t.batch_id == batch_id, t.state == "failed", t.attempt > 0, t.line > after)
    return [_FailedRow(*row) for row in connection.execute(failed.order_by(t.line).limit(limit))]


def cancel_rows(connection: Connection, batch_id: str, limit: int) -> None:
    """Cancel some of a cancelling batch's rows, first those that are using a worker; with none left, end it."""
    rows = sa.select(t.id).where(t.batch_id == batch_id).limit(limit)
    released = rows.where(t.state.in_(_UNENDED), t.published_at.is_not(None))
    ids = connection.scalars(released).all()
    if not ids:
        ids = connection.scalars(rows.where(t.state.in_(_UNENDED))).all()
    if ids:
        lifecycle.cancel(connection, ids)
    else:
        end(connection, batch_id, "cancelled")


def end(
    connection: Connection,
    batch_id: str,
    status: Literal["completed", "failed", "cancelled"],
    errors: Sequence[LineError] = (),
) -> bool:
    """End a batch, and store its final counts. False if it was not ready to end, or someone else has ended it."""
    ready = {
        "completed": sa.and_(b.status == "in_progress", b.cursor == b.total, b.retry_cursor.is_(None)),
        "failed": b.status == "validating",
        "cancelled": b.status == "cancelling",
    }[status]
    row = connection.execute(sa.select(batches).where(b.id == batch_id, ready).with_for_update()).mappings().first()
    if row is None:
        return False
    if connection.scalar(sa.select(sa.exists().where(t.batch_id == batch_id, t.state.in_(_UNENDED)))):
        return False
    batch = StoredBatch(**row)
    counts, usage = _count_rows(connection, batch)
    counts.cancelled = counts.total - counts.completed - counts.failed
    unanswered = counts.total - counts.completed
    private.erase_of_batch(connection, batch_id, with_rows=status != "completed")  # Only that can be retried.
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


def get(connection: Connection, owner: str, batch_id: str, *, lock: bool = False) -> StoredBatch:
    query = sa.select(batches).where(b.id == batch_id, b.owner == owner)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise NotFound(f"There is no batch {batch_id}.")
    return StoredBatch(**row._mapping)


def describe(connection: Connection, owner: str, batch_id: str) -> Batch:
    return _as_batch(connection, get(connection, owner, batch_id))


def page(connection: Connection, owner: str, *, limit: int, after: str | None = None) -> list[Batch]:
    """The owner's batches, newest first."""
    query = sa.select(batches).where(b.owner == owner).order_by(b.id.desc()).limit(limit)
    if after:
        query = query.where(b.id < after)
    rows = connection.execute(query).mappings().all()
    return [_as_batch(connection, StoredBatch(**row)) for row in rows]


def _as_batch(connection: Connection, batch: StoredBatch) -> Batch:
    fields = asdict(batch)
    if batch.ended_at:
        fields[f"{batch.status}_at"] = batch.ended_at
    for name, value in fields.items():
        if name.endswith("_at") and value:
            fields[name] = int(value)  # OpenAI's format has whole seconds.
    if batch.tally:
        fields |= batch.tally
    else:
        fields["request_counts"], fields["usage"] = _count_rows(connection, batch)
    fields["errors"] = {"data": batch.errors} if batch.errors else None
    fields["notes"] = batch.notes or []
    shown = Batch.model_validate(fields)
    if shown.status == "completed" and shown.request_counts.failed:
        shown.can_retry = bool(_retriable(connection, batch.id, after=0, limit=1))
    return shown


def _count_rows(connection: Connection, batch: StoredBatch) -> tuple[RequestCounts, BatchUsage]:
    """How the batch's rows have ended so far, and what they have used."""
    mine = t.batch_id == batch.id
    ended = sa.select(t.state, sa.func.count()).where(mine, t.state.in_(["succeeded", "failed", "cancelled"]))
    by_state = dict.fromkeys(("succeeded", "failed", "cancelled"), 0)
    by_state.update(connection.execute(ended.group_by(t.state)).all())
    for state, count in repeats.count_by_state(connection, batch.id).items():
        if state in by_state:
            by_state[state] += count
    counts = RequestCounts(total=batch.total or 0, completed=by_state.pop("succeeded"), **by_state)
    sums = (
        sa.func.coalesce(sa.func.sum(one), 0) for one in (t.input_tokens, t.output_tokens, t.cost, t.unpriced_calls)
    )
    read, written, cost, unpriced = connection.execute(sa.select(*sums).where(mine)).one()
    usage = BatchUsage(input_tokens=read, output_tokens=written, total_tokens=read + written)
    usage.cost = None if unpriced else cost
    return counts, usage


def tasks_after(connection: Connection, batch_id: str, line: int, limit: int) -> dict[int, Task]:
    """The tasks of the rows after `line`, by their line. A row that repeats another has its task, with no usage."""

    def read(*where: sa.ColumnElement[bool]) -> dict[int, Task]:
        query = queries.TASKS.where(t.batch_id == batch_id, *where).order_by(t.line)
        return {row["line"]: queries.task_from(row) for row in connection.execute(query).mappings()}

    found = read(t.line > line, t.line <= line + limit)
    if repeated := repeats.between(connection, batch_id, line, line + limit):
        firsts = read(t.line.in_(set(repeated.values())))
        found |= {
            at: firsts[first].model_copy(update={"usage": Usage()}) for at, first in repeated.items() if first in firsts
        }
    return found


def specialists(connection: Connection, batch_id: str) -> list[Answerer]:
    """The specialists that have answered a row, in the order of the first row of each."""
    query = sa.select(t.specialist, t.roster).where(t.batch_id == batch_id, t.state == "succeeded")
    query = query.group_by(t.specialist, t.roster).order_by(sa.func.min(t.line))
    return [Answerer(*row) for row in connection.execute(query)]
