"""Submitting tasks, and following them."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response
from pydantic import BaseModel
from sse_starlette import EventSourceResponse

from covey_core.api.submissions import Submission
from covey_core.errors import Conflict, Unavailable
from covey_core.tasks import Event, Priority, Request, RetryOptions, Route, State, Task, TaskPage, new_id
from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.service import Service
from covey_router.tasks import following, intake
from covey_router.tasks.following import Reset, Text
from covey_router.tasks.intake import TaskSubmission
from covey_router.tasks.service import accept
from covey_store.tasks import lifecycle, queries

router = APIRouter(prefix="/v1", tags=["tasks"])

LONGEST_WAIT = 600
_LAST_SEQ = 2**31 - 1

Seconds = Annotated[
    float, Query(ge=0, allow_inf_nan=False, description=f"Seconds to wait for the task's end; {LONGEST_WAIT} at most.")
]


class Trace(BaseModel):
    events: list[Event]


@router.post("/tasks", status_code=202, response_model=Task, responses={200: {"model": Task}})
async def submit_task(
    submission: Submission,
    service: ServiceDep,
    caller: CallerDep,
    wait: Seconds = 0,
    idempotency_key: Annotated[str | None, Header(description="A repeat gets the first request's task.")] = None,
) -> Response:
    """Route a request and queue it. 202, or 200 if the task has ended."""
    new = new_id("task")
    with service.listener.watching(new) as watch:
        task = await accept(service, caller, TaskSubmission(submission.as_request(), submission), new, idempotency_key)
        with suppress(Unavailable):  # The task is stored, and its caller must hear that.
            if wait and task.id == new:
                task = await following.until_ended(service, caller.owner, new, watch, min(wait, LONGEST_WAIT))
            elif wait:
                task = await _waited_for(service, caller.owner, task.id, wait)
    status = 200 if task.state.ended else 202
    return Response(task.model_dump_json(), status, {"Location": f"/v1/tasks/{task.id}"}, "application/json")


@router.post("/route")
async def route_request(submission: Submission, service: ServiceDep, caller: CallerDep) -> Route:
    """Where a request would go. Nothing is queued."""
    return (await intake.admit(service, caller, TaskSubmission(submission.as_request(), submission))).task.route


@router.get("/tasks")
async def list_tasks(
    service: ServiceDep,
    caller: CallerDep,
    state: State | None = None,
    specialist: str | None = None,
    queue: str | None = None,
    priority: Priority | None = None,
    thread_id: str | None = None,
    batch_id: str | None = None,
    parent_id: str | None = None,
    q: Annotated[str | None, Query(max_length=200, description="Text in the start of the request.")] = None,
    cursor: Annotated[str | None, Query(description="`next_cursor` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> TaskPage:
    """Your tasks, newest first."""
    equal: dict[str, Any] = {"state": state, "specialist": specialist, "queue": queue, "priority": priority}
    equal |= {"thread_id": thread_id, "batch_id": batch_id, "parent_id": parent_id}
    page = await service.store.aread(queries.list_tasks, caller.owner, limit=limit, before=cursor, text=q, **equal)
    await following.explained(service, page.tasks)
    return page


@router.get("/tasks/{task_id}")
async def get_task(task_id: str, service: ServiceDep, caller: CallerDep, wait: Seconds = 0) -> Task:
    return await _waited_for(service, caller.owner, task_id, wait)


@router.get("/tasks/{task_id}/request")
async def get_request(task_id: str, service: ServiceDep, caller: CallerDep) -> Request:
    """What the task was asked, in full."""
    await service.store.aread(queries.get_task, caller.owner, task_id)
    return await service.store.aread(queries.get_request, task_id)


@router.get("/tasks/{task_id}/trace")
async def get_trace(task_id: str, service: ServiceDep, caller: CallerDep) -> Trace:
    return Trace(events=(await service.store.aread(queries.get_events, caller.owner, task_id))[0])


@router.get("/tasks/{task_id}/events", response_class=EventSourceResponse)
async def stream_events(
    task_id: str, service: ServiceDep, caller: CallerDep, last_event_id: Annotated[int, Header(ge=0, le=_LAST_SEQ)] = 0
) -> Response:
    """The trace, live, until the task ends. A task submitted with `stream` also sends `text` and `reset` events."""
    await service.store.aread(queries.get_task, caller.owner, task_id)

    async def messages() -> AsyncIterator[dict[str, Any]]:
        async for item in following.follow(service, caller.owner, task_id, last_event_id):
            if isinstance(item, Text | Reset):
                kind = "text" if isinstance(item, Text) else "reset"
                told = {"type": kind, "at": datetime.now(UTC).isoformat(), **vars(item)}
                yield {"event": kind, "data": json.dumps(told)}
            else:
                yield {"id": str(item.seq), "event": " ".join(item.type.split()), "data": item.model_dump_json()}

    return EventSourceResponse(messages(), sep="\n")


@router.post("/tasks/{task_id}/cancel")
async def cancel_task(task_id: str, service: ServiceDep, caller: CallerDep) -> Task:
    """Stop the task and its children. A task that has already ended stays as it is."""
    await service.store.aread(queries.get_task, caller.owner, task_id)
    await service.store.awrite(lifecycle.cancel, [task_id])
    return await following.look(service, caller.owner, task_id)


@router.post("/tasks/{task_id}/retry")
async def retry_task(task_id: str, service: ServiceDep, caller: CallerDep, options: RetryOptions | None = None) -> Task:
    """Open a failed task again, from the step that failed it. 409 if that could repeat a finished unsafe step."""
    task = await service.store.aread(queries.get_task, caller.owner, task_id)
    if task.parent_id:
        raise Conflict(f"This task was started by {task.parent_id}. Retry that one.")
    if task.batch_id and task.state == "failed":
        raise Conflict(f"This is a row of a batch. Retry its failed rows: covey batch retry {task.batch_id}")
    if task.state != "failed":
        raise Conflict(f"Only a failed task can be retried, and this one's state is {task.state}.")
    await service.store.awrite(lifecycle.retry, task_id, force=bool(options and options.force))
    try:
        return await following.look(service, caller.owner, task_id)
    except Unavailable:  # The task is open again, and its caller must hear that.
        return task.model_copy(update={"state": State.QUEUED, "error": None, "finished_at": None})


async def _waited_for(service: Service, owner: str, task_id: str, seconds: float) -> Task:
    with service.listener.watching(task_id) as watch:
        task = await following.look(service, owner, task_id)
        if seconds and not task.state.ended:
            with suppress(Unavailable):
                return await following.until_ended(service, owner, task_id, watch, min(seconds, LONGEST_WAIT))
        return task
