"""Teaching the router."""

import asyncio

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
from covey_router.routing.no_route import NoRoute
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
    is_learned: bool
    """Whether the router would now send such a request to that specialist."""
    message: str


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
        as_of = request.thread_as_of or (task.started_at or task.created_at).timestamp()
        as_it_was = request.model_copy(update={"parts": [], "thread_as_of": as_of})
        rerun = await tasks.submit(service, owner, TaskSubmission(as_it_was, options))
    correction = await service.store.awrite(
        corrections.record, task_id, request.text, task.specialist, new.specialist, caller.owner, is_follow_up
    )
    await refresh_snapshot(service)
    is_learned, message = await asyncio.to_thread(_effect_of, service, correction, request)
    own_rerun = rerun if origin.owner == caller.owner else None
    return Corrected(correction=correction, task=own_rerun, is_learned=is_learned, message=message)


def _effect_of(service: Service, correction: Correction, request: Request) -> tuple[bool, str]:
    """Route the request again, and say whether the correction decides where it goes."""
    if correction.is_follow_up:
        return False, "The request is a follow-up, so the correction holds for its own conversation alone."
    try:
        route = service.snapshot.routing.route(request)
    except NoRoute as refusal:
        return False, f"The correction is kept, but such a request still has no route. {refusal.message}"
    if route.specialist == correction.specialist:
        return True, f"The router has learned it: such a request now goes to {route.specialist}."
    return False, f"The correction is kept, but such a request still goes to {route.specialist}. {route.reason}"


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
