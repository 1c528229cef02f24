"""Submitting tasks, and following them."""

import json
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Query, Response
from fastapi import Request as HttpRequest
from pydantic import BaseModel
from sse_starlette import EventSourceResponse

from covey_core.api.inputs import Answer
from covey_core.api.submissions import Submission
from covey_core.tasks import Event, Priority, Request, RetryOptions, Route, State, StepDetail, Task, TaskPage, Wait
from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.tasks import answers
from covey_router.tasks import service as tasks
from covey_router.tasks.following import Reset, Text
from covey_router.tasks.intake import TaskSubmission
from covey_store.tasks import steps

router = APIRouter(prefix="/v1", tags=["tasks"])

LONGEST_WAIT = 600
_LAST_SEQ = 2**31 - 1

Seconds = Annotated[
    float, Query(ge=0, allow_inf_nan=False, description=f"Seconds to wait for the task's end; {LONGEST_WAIT} at most.")
]


class Trace(BaseModel):
    events: list[Event]


class Questions(BaseModel):
    questions: list[Wait]


@router.post("/tasks", status_code=202, response_model=Task, responses={200: {"model": Task}})
async def submit_task(
    submission: Submission,
    service: ServiceDep,
    caller: CallerDep,
    wait: Seconds = 0,
    idempotency_key: Annotated[str | None, Header(description="A repeat gets the first request's task.")] = None,
) -> Response:
    """Route a request and queue it. 202, or 200 if the task has ended."""
    task = await tasks.submit(
        service,
        caller,
        TaskSubmission(submission.as_request(), submission),
        idempotency_key=idempotency_key,
        wait_seconds=min(wait, LONGEST_WAIT),
    )
    status = 200 if task.state.ended else 202
    return Response(task.model_dump_json(), status, {"Location": f"/v1/tasks/{task.id}"}, "application/json")


@router.post("/route")
async def route_request(submission: Submission, service: ServiceDep, caller: CallerDep) -> Route:
    """Where a request would go. Nothing is queued."""
    return await tasks.route(service, caller, TaskSubmission(submission.as_request(), submission))


@router.get("/tasks")
async def list_tasks(
    request: HttpRequest,
    service: ServiceDep,
    caller: CallerDep,
    state: State | None = None,
    specialist: str | None = None,
    queue: str | None = None,
    priority: Priority | None = None,
    thread_id: str | None = None,
    batch_id: str | None = None,
    parent_id: str | None = None,
    q: Annotated[str | None, Query(max_length=200, description="Words of the request, or a task's id.")] = None,
    cursor: Annotated[str | None, Query(description="`next_cursor` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> TaskPage:
    """Your tasks, newest first. `metadata.KEY=VALUE`, for any key, keeps those whose metadata has that value."""
    given = request.query_params.items()
    metadata = {name.removeprefix("metadata."): value for name, value in given if name.startswith("metadata.")}
    return await tasks.list_tasks(
        service,
        caller.owner,
        limit=limit,
        cursor=cursor,
        text=q,
        metadata=metadata,
        state=state,
        specialist=specialist,
        queue=queue,
        priority=priority,
        thread_id=thread_id,
        batch_id=batch_id,
        parent_id=parent_id,
    )


@router.get("/tasks/{task_id}")
async def get_task(
    task_id: str,
    service: ServiceDep,
    caller: CallerDep,
    wait: Seconds = 0,
    until_asked: Annotated[bool, Query(description="Also stop waiting when the task has a question.")] = False,
) -> Task:
    return await tasks.wait(service, caller.owner, task_id, min(wait, LONGEST_WAIT), until_asked=until_asked)


@router.get("/tasks/{task_id}/request")
async def get_request(task_id: str, service: ServiceDep, caller: CallerDep) -> Request:
    """What the task was asked, in full."""
    return await tasks.get_request(service, caller.owner, task_id)


@router.get("/tasks/{task_id}/trace")
async def get_trace(task_id: str, service: ServiceDep, caller: CallerDep) -> Trace:
    return Trace(events=await tasks.get_trace(service, caller.owner, task_id))


@router.get("/tasks/{task_id}/steps/{seq}")
async def get_step(
    task_id: str, seq: Annotated[int, Path(ge=1, le=_LAST_SEQ)], service: ServiceDep, caller: CallerDep
) -> StepDetail:
    """The input and output of the step with this event: a model call's messages and reply, in full."""
    return await service.store.aread(steps.get, caller.owner, task_id, seq)


@router.get("/tasks/{task_id}/events", response_class=EventSourceResponse)
async def stream_events(
    task_id: str, service: ServiceDep, caller: CallerDep, last_event_id: Annotated[int, Header(ge=0, le=_LAST_SEQ)] = 0
) -> Response:
    """The trace, live, until the task ends. A task submitted with `stream` also sends `text` and `reset` events."""
    await tasks.get(service, caller.owner, task_id)  # An unknown task is a 404, which cannot be sent in a stream.

    async def messages() -> AsyncIterator[dict[str, Any]]:
        async for item in tasks.follow(service, caller.owner, task_id, last_event_id):
            if isinstance(item, Text | Reset):
                kind = "text" if isinstance(item, Text) else "reset"
                fields = {"type": kind, "at": datetime.now(UTC).isoformat(), **vars(item)}
                yield {"event": kind, "data": json.dumps(fields)}
            else:
                yield {"id": str(item.seq), "event": " ".join(item.type.split()), "data": item.model_dump_json()}

    return EventSourceResponse(messages(), sep="\n")


@router.get("/tasks/{task_id}/input")
async def list_questions(task_id: str, service: ServiceDep, caller: CallerDep) -> Questions:
    """All the open questions of the task and its children, oldest first. `waiting_for` shows only the first."""
    return Questions(questions=await answers.list_questions(service, caller.owner, task_id))


@router.post("/tasks/{task_id}/input")
async def answer_task(task_id: str, answer: Answer, service: ServiceDep, caller: CallerDep) -> Task:
    """Answer the task's question. 422 if the value breaks the schema, and the task waits on; 409 if none is open."""
    return await answers.answer(service, caller.owner, task_id, answer)


@router.post("/tasks/{task_id}/cancel")
async def cancel_task(task_id: str, service: ServiceDep, caller: CallerDep) -> Task:
    """Stop the task and its children. A task that has already ended stays as it is."""
    return await tasks.cancel(service, caller.owner, task_id)


@router.post("/tasks/{task_id}/retry")
async def retry_task(task_id: str, service: ServiceDep, caller: CallerDep, options: RetryOptions | None = None) -> Task:
    """Open a failed task again, from the step that failed it. 409 if that could repeat a finished unsafe step."""
    return await tasks.retry(service, caller.owner, task_id, force=bool(options and options.force))
