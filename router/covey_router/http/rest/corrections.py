"""Teaching the router."""

from fastapi import APIRouter
from pydantic import BaseModel

from covey_core.api.submissions import Body, Label, TaskOptions
from covey_core.errors import BadRequest
from covey_core.tasks import Request, Task
from covey_router.background.reloading import refresh_snapshot
from covey_router.caller import Caller
from covey_router.http.auth import Operator, ServiceDep
from covey_router.http.paging import Listing
from covey_router.http.rest.documents import Deleted
from covey_router.routing import choosing
from covey_router.service import Service
from covey_router.tasks import service as tasks
from covey_router.tasks.intake import TaskSubmission
from covey_store.admin import corrections
from covey_store.admin.corrections import Correction
from covey_store.tasks import queries, threads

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
    origin = await service.store.aread(queries.owner_of, task_id)
    choosing.check_specialist(service.snapshot.roster, caller, new.specialist)
    task = await tasks.get(service, origin.owner, task_id)
    request = await tasks.get_request(service, origin.owner, task_id)
    if not request.text.strip() or task.parent_id:
        raise BadRequest("The router learns from a request's text, and this task has none that it routed.")
    is_follow_up = await _is_follow_up(service, origin.owner, task, request)
    rerun = None
    if new.rerun:
        owner = Caller(owner=origin.owner, allowed=origin.allowed, budget_ids=tuple(origin.budget_ids or ()))
        metadata = task.metadata | {"corrects": task_id}
        options = TaskOptions(specialist=new.specialist, thread_id=task.thread_id, metadata=metadata)
        unsplit = request.model_copy(update={"parts": []})
        rerun = await tasks.submit(service, owner, TaskSubmission(unsplit, options))
    correction = await service.store.awrite(
        corrections.record, task_id, request.text, task.specialist, new.specialist, caller.owner, is_follow_up
    )
    await refresh_snapshot(service)
    return Corrected(correction=correction, task=rerun if origin.owner == caller.owner else None)


async def _is_follow_up(service: Service, owner: str, task: Task, request: Request) -> bool:
    """Whether the request came after another, and means little without it."""
    from covey_router.routing.reading import leans_on_thread  # Its package is slow to import.

    if not leans_on_thread(request.text):
        return False
    if sum(message.role == "user" for message in request.messages) > 1:
        return True
    if not task.thread_id:
        return False
    return await service.store.aread(threads.has_turn_before, owner, task.thread_id, task.id)


@router.get("/corrections")
async def list_corrections(service: ServiceDep, caller: Operator) -> Listing[Correction]:
    return Listing.of(await service.store.aread(corrections.list_corrections))


@router.delete("/corrections/{correction_id}")
async def undo_correction(correction_id: str, service: ServiceDep, caller: Operator) -> Deleted:
    await service.store.awrite(corrections.undo, correction_id)
    await refresh_snapshot(service)
    return Deleted(deleted=1)
