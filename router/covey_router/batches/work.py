"""The router's work on batches: checking a file, making its rows into tasks, retrying and cancelling them.

Every step commits together with the batch's cursor, so whichever router comes next goes on from there.
"""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import sqlalchemy as sa

from covey_core.api.batches import BatchOptions, LineError
from covey_core.errors import CoveyError, Unavailable
from covey_core.messages import Message
from covey_core.storable import clean_text
from covey_core.tasks import Error, Request, Route, new_id
from covey_router.batches import reading
from covey_router.batches.survey import survey
from covey_router.http.auth import Caller
from covey_router.service import Service
from covey_router.tasks import intake
from covey_router.tasks.intake import Admitted, TaskSubmission
from covey_store.batches import batches
from covey_store.tables.columns import Record
from covey_store.tasks.lifecycle import NewTask
from covey_toolkit.tabular import BadFile, Row
from covey_toolkit.tabular.row import ROW_TOO_LARGE

log = logging.getLogger(__name__)

CHUNK_ROWS = 100
_CHUNK_BYTES = 4 * 2**20
_AT_ONCE = 3
_LOOK_SECONDS = 2.0
"""For the batches of other routers, and those that a crash left. This router's own start at once."""


async def keep_working(service: Service) -> None:
    holder = new_id("router")
    jobs: dict[str, asyncio.Future[None]] = {}
    while True:
        service.batches_changed.clear()
        jobs = {id: job for id, job in jobs.items() if not job.done()}
        with suppress(Unavailable):
            for batch in await service.store.aread(batches.needing_router, holder):
                if batch.id not in jobs and (len(jobs) < _AT_ONCE or batch.status == "cancelling"):
                    jobs[batch.id] = asyncio.ensure_future(asyncio.to_thread(_Job(service, batch, holder).run))
        with suppress(TimeoutError):
            await asyncio.wait_for(service.batches_changed.wait(), _LOOK_SECONDS)


class _LetGo(Exception):
    """Another router has the batch, or this one is stopping."""


@dataclass
class _Job:
    service: Service
    batch: Record
    holder: str

    def run(self) -> None:
        store = self.service.store
        try:
            while True:
                self._hold()
                batch = self.batch = store.read(batches.get, self.batch.owner, self.batch.id)
                if batch.status == "validating":
                    self._check()
                elif batch.status == "cancelling":
                    store.write(batches.cancel_rows, batch.id, 5 * CHUNK_ROWS)
                elif batch.status == "in_progress" and batch.cursor < batch.total:
                    self._take_in()
                elif batch.status == "in_progress" and batch.retry_cursor is not None:
                    store.write(batches.retry_rows, batch.id, batch.retry_cursor, CHUNK_ROWS)
                else:
                    break
        except (_LetGo, Unavailable):
            pass
        except Exception:
            log.exception("Work on %s failed, and will be tried again.", self.batch.id)
        with suppress(Unavailable):
            store.write(batches.hold, self.batch.id, self.holder, 0)

    def _hold(self) -> None:
        seconds = self.service.settings.lease_seconds
        if self.service.stopping or not self.service.store.write(batches.hold, self.batch.id, self.holder, seconds):
            raise _LetGo

    def _check(self) -> None:
        """OpenAI's format fails whole on a bad line, as OpenAI's API does. In Covey's own, a bad row fails alone.

        So does, in either, a well-formed row that is past a limit.
        """
        store, batch = self.service.store, self.batch
        try:
            reading.read_photos(store, batch.photos_file_id)
            with reading.stored_rows(store, batch.input_file_id, batch.filename, BatchOptions(**batch.options)) as rows:
                found = survey(rows, self.service.batch_limits, self._hold)
            errors = [each for each in found.errors if rows.format == "openai" and each.code != ROW_TOO_LARGE]
        except BadFile as error:
            errors = [LineError(code=error.code, message=error.message, line=error.line)]
        except (_LetGo, Unavailable, OSError):
            raise  # No fault of the file's, so it is worth another try.
        except Exception as error:
            log.exception("The file of %s cannot be read.", batch.id)
            message = f"The file cannot be read ({type(error).__name__}). The router's log has more."
            errors = [LineError(code="invalid_file", message=message, line=None)]
        if errors:
            store.write(batches.end, batch.id, "failed", errors)
        else:
            store.write(batches.accept, batch.id, found.total, list(found.headings), rows.notes)

    def _take_in(self) -> None:
        service, batch, options = self.service, self.batch, BatchOptions(**self.batch.options)
        caller = Caller(batch.owner, "user", batch.allowed, tuple(batch.budget_ids or ()))
        photos, cursor = reading.read_photos(service.store, batch.photos_file_id), batch.cursor
        with reading.stored_rows(service.store, batch.input_file_id, batch.filename, options) as rows:
            for chunk in _chunks(islice(rows, cursor, None)):
                orders = [reading.as_order(row, options, photos, service.snapshot.roster) for row in chunk]
                answers = iter(
                    intake.admit_many(service, caller, [each for each in orders if isinstance(each, TaskSubmission)])
                )
                outcomes = [next(answers) if isinstance(each, TaskSubmission) else each for each in orders]
                self._hold()
                if not self._store(cursor, list(zip(chunk, outcomes, strict=True))):
                    return
                cursor += len(chunk)

    def _store(self, cursor: int, rows: list[tuple[Row, Admitted | CoveyError]]) -> bool:
        """Store the rows after `cursor` as tasks. False if the batch has moved on without this router.

        If they cannot be stored together they are stored one by one, and a row that cannot be is stored as failed.
        """
        store = self.service.store
        try:
            placed = [self._placed(row, outcome, place) for place, (row, outcome) in enumerate(rows, cursor + 1)]
            return store.write(_add_rows, self.batch.id, cursor, placed)
        except Unavailable:
            raise
        except Exception as error:
            if len(rows) > 1:
                return all(self._store(before, [each]) for before, each in enumerate(rows, cursor))
            # Nothing of the row but its line is kept, since any of it may be the cause.
            failed = self._placed(Row(rows[0][0].line), intake.as_failure(error), cursor + 1)
            return store.write(_add_rows, self.batch.id, cursor, [failed])

    def _placed(self, row: Row, outcome: Admitted | CoveyError, place: int) -> Admitted:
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


def _add_rows(connection: sa.Connection, batch_id: str, cursor: int, rows: list[Admitted]) -> bool:
    if moved := batches.advance(connection, batch_id, cursor, len(rows)):
        intake.store(connection, rows)
    return moved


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
