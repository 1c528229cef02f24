"""Teaching the router."""

from dataclasses import replace

from fastapi import APIRouter
from pydantic import BaseModel

from covey_core.api.submissions import Body, Label, TaskOptions
from covey_core.errors import BadRequest
from covey_core.tasks import Task, new_id
from covey_router.background.reloading import refresh_snapshot
from covey_router.http.auth import Caller, Operator, ServiceDep
from covey_router.http.paging import Listing
from covey_router.http.rest.documents import Deleted
from covey_router.routing import choosing
from covey_router.tasks.intake import TaskSubmission
from covey_router.tasks.service import accept
from covey_store.admin import corrections
from covey_store.admin.corrections import Correction
from covey_store.tasks import queries

router = APIRouter(prefix="/v1", tags=["routing"])


class NewCorrection(Body):
    specialist: Label
    rerun: bool = False


class Corrected(BaseModel):
    correction: Correction
    task: Task | None = None
    """The new task, if it was run again and is your own."""


@router.post("/tasks/{task_id}/correction")
async def correct(task_id: str, new: NewCorrection, service: ServiceDep, caller: Operator) -> Corrected:
    """Record where any owner's task should have gone. With `rerun`, run it there, for that owner."""
    terms = await service.store.aread(queries.owner_of, task_id)
    choosing.check_specialist(service.snapshot.roster, caller, new.specialist)
    task = await service.store.aread(queries.get_task, terms.owner, task_id)
    request = await service.store.aread(queries.get_request, task_id)
    if not request.text.strip() or task.parent_id:
        raise BadRequest("The router learns from a request's text, and this task has none that it routed.")
    rerun = None
    if new.rerun:
        owner = replace(Caller(), owner=terms.owner, allowed=terms.allowed, budget_ids=tuple(terms.budget_ids or ()))
        again = TaskOptions(
            specialist=new.specialist, thread_id=task.thread_id, metadata=task.metadata | {"corrects": task_id}
        )
        rerun = await accept(
            service, owner, TaskSubmission(request.model_copy(update={"parts": []}), again), new_id("task")
        )
    told = (request.text, task.specialist, new.specialist, caller.owner)
    correction = await service.store.awrite(corrections.record, task_id, *told)
    await refresh_snapshot(service)
    return Corrected(correction=correction, task=rerun if terms.owner == caller.owner else None)


@router.get("/corrections")
async def list_corrections(service: ServiceDep, caller: Operator) -> Listing[Correction]:
    return Listing.of(await service.store.aread(corrections.list_corrections))


@router.delete("/corrections/{correction_id}")
async def undo_correction(correction_id: str, service: ServiceDep, caller: Operator) -> Deleted:
    await service.store.awrite(corrections.undo, correction_id)
    await refresh_snapshot(service)
    return Deleted(deleted=1)
