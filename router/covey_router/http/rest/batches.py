"""OpenAI's Batches, and Covey's additions: a dry run, results in the file's order, and retrying."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from sqlalchemy import Connection

from covey_agents.engines import no_model_advice
from covey_agents.output import schemas
from covey_agents.roster import SINGLE
from covey_core.api.batches import ENDPOINT, Batch, BatchRows, BatchSummary, BatchWait, NewBatch, Preview, ResultFormat
from covey_core.errors import BadRequest, Forbidden
from covey_core.tasks import RetryOptions
from covey_router.batches import results, rows
from covey_router.batches.preview import preview
from covey_router.batches.sheet import as_sheet
from covey_router.batches.summary import summarise
from covey_router.caller import Caller
from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.http.paging import Listing
from covey_router.routing import choosing
from covey_router.service import Service
from covey_router.tasks import service as tasks
from covey_router.tasks.intake import check_webhook
from covey_store.batches import batches, waits
from covey_toolkit.tabular.fields import columns_schema
from covey_toolkit.tabular.objects import is_served
from covey_toolkit.tabular.sheets import MEDIA_TYPES

router = APIRouter(prefix="/v1", tags=["batches"])


@router.post("/batches")
async def create_batch(new: NewBatch, service: ServiceDep, caller: CallerDep) -> Batch:
    """The file may be in OpenAI's form or any of Covey's own."""
    await _check(service, caller, new)
    await tasks.check_rate(service, caller)

    def create(connection: Connection) -> Batch:
        batch_id = batches.create(connection, caller.owner, new, caller.allowed, caller.budget_ids)
        return batches.describe(connection, caller.owner, batch_id)

    return await _change(service, create)


@router.post("/batches/preview")
async def preview_batch(new: NewBatch, service: ServiceDep, caller: CallerDep) -> Preview:
    """How the rows would route, on which engine, and roughly at what cost. Nothing is queued."""
    await _check(service, caller, new)
    return await service.preview_threads.run(preview, service, caller, new)


@router.get("/batches")
async def list_batches(
    service: ServiceDep, caller: CallerDep, after: str | None = None, limit: Annotated[int, Query(ge=1, le=100)] = 20
) -> Listing[Batch]:
    return Listing.of(await service.store.aread(batches.page, caller.owner, limit=limit + 1, after=after), limit)


@router.get("/batches/{batch_id}")
async def get_batch(batch_id: str, service: ServiceDep, caller: CallerDep) -> Batch:
    return await service.store.aread(batches.describe, caller.owner, batch_id)


@router.get("/batches/{batch_id}/results", response_class=StreamingResponse)
async def get_results(
    batch_id: str, service: ServiceDep, caller: CallerDep, format: ResultFormat = "jsonl"
) -> StreamingResponse:
    """A line for every row, as it stands now. It can be read while the batch runs."""
    batch = await service.store.aread(batches.get, caller.owner, batch_id)
    headers = {"Content-Disposition": f'attachment; filename="{batch.id}.{format}"'}
    if format == "jsonl":
        return StreamingResponse(results.as_jsonl(service.store, batch), 200, headers, "application/x-ndjson")
    sheet = await service.export_threads.run(as_sheet, service.store, batch, format)
    return StreamingResponse(sheet, 200, headers, MEDIA_TYPES[format])


@router.get("/batches/{batch_id}/summary")
async def get_summary(batch_id: str, service: ServiceDep, caller: CallerDep) -> BatchSummary:
    """How many rows have an answer, and why the others have none. A sample's has what the whole file would take."""
    batch = await service.store.aread(batches.get, caller.owner, batch_id)
    return await service.export_threads.run(summarise, service, batch)


@router.get("/batches/{batch_id}/rows")
async def get_rows(
    batch_id: str,
    service: ServiceDep,
    caller: CallerDep,
    only: rows.Wanted = "all",
    after: Annotated[int, Query(ge=0, le=2**30, description="`next_after` of the page before.")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> BatchRows:
    """A page of rows in brief, each with its line in the file."""
    batch = await service.store.aread(batches.get, caller.owner, batch_id)
    return await service.preview_threads.run(rows.page, service.store, batch, only, after, limit)


@router.get("/batches/{batch_id}/waits")
async def get_waits(batch_id: str, service: ServiceDep, caller: CallerDep) -> list[BatchWait]:
    """What its unfinished rows wait for, the commonest cause first."""
    batch = await service.store.aread(batches.get, caller.owner, batch_id)
    return await service.store.aread(waits.of_batch, batch.id)


@router.post("/batches/{batch_id}/cancel")
async def cancel_batch(batch_id: str, service: ServiceDep, caller: CallerDep) -> Batch:
    """The answers so far are kept."""
    await service.store.awrite(batches.start_cancelling, caller.owner, batch_id)
    service.batches_changed.set()
    return await get_batch(batch_id, service, caller)


@router.post("/batches/{batch_id}/retry")
async def retry_batch(
    batch_id: str, service: ServiceDep, caller: CallerDep, options: RetryOptions | None = None
) -> Batch:
    """Run the failed rows again, each from the step that failed it. A row that could repeat an effect needs `force`."""

    def retry(connection: Connection) -> Batch:
        batches.start_retrying(connection, caller.owner, batch_id, force=bool(options and options.force))
        return batches.describe(connection, caller.owner, batch_id)

    return await _change(service, retry)


async def _change(service: Service, write: Callable[[Connection], Batch]) -> Batch:
    """The batch is read in the same transaction: if a later read failed, the caller would send the change again."""
    batch = await service.store.awrite(write)
    service.batches_changed.set()
    return batch


async def _check(service: Service, caller: Caller, new: NewBatch) -> None:
    if not is_served(new.endpoint):
        raise BadRequest(f"`endpoint` must be {ENDPOINT}.", status=400)
    if new.specialist:
        choosing.check_specialist(service.snapshot.rosters[service.settings.mode], caller, new.specialist)
    if schema := columns_schema(new.fields, new.output_schema):
        await asyncio.to_thread(schemas.checked, schema)
        if not (new.specialist or new.specialist_column):
            _require_plain_model(service, caller, new)
    if new.webhook:
        await asyncio.to_thread(check_webhook, service.settings, new.webhook)


def _require_plain_model(service: Service, caller: Caller, new: NewBatch) -> None:
    if SINGLE not in service.snapshot.roster.agents or new.engine == "direct":
        raise BadRequest(f"New columns need a language model. {no_model_advice(service.settings)}", code="no_model")
    if not caller.may_use(SINGLE):
        raise Forbidden(f"New columns are filled in by {SINGLE}, which this key may not use. Name a specialist.")
