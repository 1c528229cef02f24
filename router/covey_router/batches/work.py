"""The router's work on batches: checking a file, making its rows into tasks, retrying and cancelling them.

Every step commits together with the batch's cursor, so whichever router comes next goes on from there.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import sqlalchemy as sa

from covey_core.api.batches import BatchOptions, LineError, Photo
from covey_core.errors import CoveyError, Unavailable
from covey_core.messages import Message
from covey_core.storable import clean_text
from covey_core.tasks import Error, Request, Route, new_id
from covey_router.batches import reading, repeats
from covey_router.batches.survey import survey
from covey_router.caller import Caller
from covey_router.errors import as_failure
from covey_router.service import Service
from covey_router.tasks import intake
from covey_router.tasks import service as tasks
from covey_router.tasks.intake import Admitted, TaskSubmission
from covey_store.batches import batches
from covey_store.batches.batches import StoredBatch
from covey_store.tasks import private
from covey_store.tasks.lifecycle import NewTask
from covey_toolkit.tabular import BadFile, Row
from covey_toolkit.tabular.row import ROW_TOO_LARGE

log = logging.getLogger(__name__)

CHUNK_ROWS = 100
_CHUNK_BYTES = 4 * 2**20
_AT_ONCE = 3


class BatchDispatcher:
    """Starts a thread for each batch that needs a router, a few at a time."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._holder = new_id("router")
        self._running: dict[str, asyncio.Task[None]] = {}

    async def start_due(self) -> None:
        self._running = {batch_id: job for batch_id, job in self._running.items() if not job.done()}
        for batch in await self._service.store.aread(batches.needing_router, self._holder):
            has_room = len(self._running) < _AT_ONCE or batch.status == "cancelling"
            if has_room and batch.id not in self._running:
                job = _Job(self._service, batch, self._holder)
                self._running[batch.id] = asyncio.create_task(asyncio.to_thread(job.run))


class _LeaseLost(Exception):
    """Another router has the batch, or this one is stopping."""


@dataclass
class _Job:
    """Works on one batch, under a lease, until it needs no more of a router."""

    service: Service
    batch: StoredBatch
    holder: str

    def run(self) -> None:
        store = self.service.store
        try:
            while True:
                self._renew_lease()
                batch = self.batch = store.read(batches.get, self.batch.owner, self.batch.id)
                if batch.status == "validating":
                    self._check()
                elif batch.status == "cancelling":
                    store.write(batches.cancel_rows, batch.id, 5 * CHUNK_ROWS)
                elif batch.status == "in_progress" and batch.cursor < (batch.total or 0):
                    self._take_in()
                elif batch.status == "in_progress" and batch.retry_cursor is not None:
                    store.write(batches.retry_rows, batch.id, batch.retry_cursor, CHUNK_ROWS)
                else:
                    break
        except (_LeaseLost, Unavailable):
            pass
        except Exception:
            log.exception("Work on %s failed, and will be tried again.", self.batch.id)
        with suppress(Unavailable):
            store.write(batches.take_lease, self.batch.id, self.holder, 0)

    def _renew_lease(self) -> None:
        seconds = self.service.settings.lease_seconds
        if self.service.stopping:
            raise _LeaseLost
        renewed = self.service.store.write(batches.take_lease, self.batch.id, self.holder, seconds)
        if not renewed:
            raise _LeaseLost

    def _check(self) -> None:
        """Read the file through, and accept or fail the batch.

        OpenAI's format fails whole on a bad line, as OpenAI's API does. In Covey's own, a bad row fails alone.

        So does, in either, a well-formed row that is past a limit.
        """
        store, batch, options = self.service.store, self.batch, BatchOptions(**self.batch.options)
        try:
            reading.read_photos(store, batch.photos_file_id)
            with reading.stored_rows(store, batch) as rows:
                found = survey(rows, self.service.batch_limits, options, self._renew_lease)
            errors = [each for each in found.errors if rows.format == "openai" and each.code != ROW_TOO_LARGE]
        except BadFile as error:
            errors = [LineError(code=error.code, message=error.message, line=error.line)]
        except (_LeaseLost, Unavailable, OSError):
            raise  # No fault of the file's, so it is worth another try.
        except Exception as error:
            log.exception("The file of %s cannot be read.", batch.id)
            message = f"The file cannot be read ({type(error).__name__}). The router's log has more."
            errors = [LineError(code="invalid_file", message=message, line=None)]
        if errors:
            store.write(batches.end, batch.id, "failed", errors)
        else:
            sample = found.sample(options.sample) if options.sample else None
            total = len(sample["places"]) if sample else found.total
            store.write(batches.accept, batch.id, total, list(found.headings), rows.notes, sample)

    def _take_in(self) -> None:
        service, batch, options = self.service, self.batch, BatchOptions(**self.batch.options)
        caller = Caller(batch.owner, "user", batch.allowed, tuple(batch.budget_ids or ()))
        photos, cursor = reading.read_photos(service.store, batch.photos_file_id), batch.cursor
        with reading.rows_to_run(service.store, batch) as rows:
            for chunk in _chunks(islice(rows, cursor, None)):
                outcomes = self._admit(caller, chunk, options, photos)
                self._renew_lease()
                stored = self._store(cursor, list(zip(chunk, outcomes, strict=True)))
                if not stored:
                    return
                cursor += len(chunk)

    def _admit(
        self, caller: Caller, rows: list[Row], options: BatchOptions, photos: dict[str, Photo]
    ) -> list[Admitted | CoveyError]:
        """Each row's task, or why it has none."""
        shared = self.service.store.read(private.of_batch, self.batch.id)
        parsed = [reading.as_submission(row, options, photos, self.service.snapshot.roster, shared) for row in rows]
        places = [at for at, each in enumerate(parsed) if isinstance(each, TaskSubmission)]
        submissions = [each for each in parsed if isinstance(each, TaskSubmission)]
        began = time.time()
        admitted = dict(zip(places, intake.admit_many(self.service, caller, submissions), strict=True))
        for at, each in admitted.items():
            if isinstance(each, Admitted):  # Each row is a trace of its own.
                admitted[at], end_span = intake.traced(self.service, each, None, began)
                end_span()
        return [each if isinstance(each, CoveyError) else admitted[at] for at, each in enumerate(parsed)]

    def _store(self, cursor: int, rows: list[tuple[Row, Admitted | CoveyError]]) -> bool:
        """Store the rows after `cursor` as tasks. False if the batch has moved on without this router.

        If they cannot be stored together they are stored one by one, and a row that cannot be is stored as failed.
        """
        try:
            placed = [self._placed(row, outcome, place) for place, (row, outcome) in enumerate(rows, cursor + 1)]
            return self._add(cursor, placed)
        except Unavailable:
            raise
        except Exception as error:
            if len(rows) > 1:
                return self._store_singly(cursor, rows)
            # Nothing of the row but its line is kept, since any of it may be the cause.
            failed = self._placed(Row(rows[0][0].line), as_failure(error), cursor + 1)
            return self._add(cursor, [failed])

    def _add(self, cursor: int, rows: list[Admitted]) -> bool:
        service, batch, options = self.service, self.batch, BatchOptions(**self.batch.options)
        keys = repeats.keys_of(rows, service.snapshot.roster, service.settings) if options.adds_columns else {}

        def add(connection: sa.Connection) -> bool:
            moved = batches.advance(connection, batch.id, cursor, len(rows))
            if moved:
                needed = repeats.without_repeats(connection, batch.id, rows, keys, options) if keys else rows
                tasks.store(connection, needed)
            return moved

        return service.store.write(add)

    def _store_singly(self, cursor: int, rows: list[tuple[Row, Admitted | CoveyError]]) -> bool:
        for before, row in enumerate(rows, cursor):
            stored = self._store(before, [row])
            if not stored:
                return False
        return True

    def _placed(self, row: Row, outcome: Admitted | CoveyError, place: int) -> Admitted:
        """The row's task at its place in the batch. A row with an error becomes a task that has already failed."""
        if isinstance(outcome, CoveyError):
            route = Route(specialist="", method="none", confidence=0, reason="The row could not be run.")
            request = Request(messages=[Message(role="user", content=clean_text(row.text[:1000]))])
            error = Error(code=outcome.code, message=clean_text(f"Line {row.line}: {outcome.message}"))
            roster = self.service.snapshot.roster.hash
            outcome = Admitted(
                NewTask(request, route, "", roster, owner=self.batch.owner, priority="batch", error=error)
            )
        task = replace(outcome.task, batch_id=self.batch.id, line=place, custom_id=reading.custom_id(row, place))
        return replace(outcome, task=task)


def _chunks(rows: Iterator[Row]) -> Iterator[list[Row]]:
    chunk: list[Row] = []
    size = 0
    for row in rows:
        chunk.append(row)
        size += len(row.text) + sum(map(len, row.images)) + len(str(row.body or row.context))
        if len(chunk) >= CHUNK_ROWS or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
