"""An owner's conversations."""

from typing import Annotated

from fastapi import APIRouter, Query

from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.http.paging import Listing
from covey_store.tasks import threads
from covey_store.tasks.threads import ThreadSummary

router = APIRouter(prefix="/v1", tags=["tasks"])


@router.get("/threads")
async def list_threads(
    service: ServiceDep,
    caller: CallerDep,
    before: Annotated[str | None, Query(description="`last_task_id` of the last one on the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 30,
) -> Listing[ThreadSummary]:
    """Yours, the one with the latest message first. `GET /v1/tasks?thread_id=` has the turns of one."""
    return Listing.of(await service.store.aread(threads.page, caller.owner, limit + 1, before), limit)
