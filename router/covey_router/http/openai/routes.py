"""OpenAI's models and Chat Completions."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import JSONResponse
from sse_starlette import EventSourceResponse

from covey_agents.roster import SINGLE
from covey_core.errors import CoveyError, NotFound, Unavailable
from covey_core.tasks import Task, Usage, new_id
from covey_router.completions import replies
from covey_router.completions.requests import AUTO, ChatRequest
from covey_router.http.auth import Caller, CallerDep, ServiceDep
from covey_router.http.errors import error_body, error_response
from covey_router.http.openai import open_webui, streams
from covey_router.service import Service
from covey_router.tasks import following
from covey_router.tasks.service import accept
from covey_store.tasks import lifecycle

router = APIRouter(prefix="/v1", tags=["OpenAI"])

# The SDK would otherwise send the request again, and so run a second task.
_NO_RETRY = {"x-should-retry": "false"}


@router.get("/models")
async def list_models(service: ServiceDep, caller: CallerDep) -> dict[str, Any]:
    """`auto`, and each specialist."""
    return {"object": "list", "data": list(_models(service, caller).values())}


@router.get("/models/{name}")
async def get_model(name: str, service: ServiceDep, caller: CallerDep) -> dict[str, Any]:
    if name not in (models := _models(service, caller)):
        raise NotFound(f"There is no model {name[:80]}.", code="model_not_found")
    return models[name]


@router.post("/chat/completions")
async def complete_chat(
    body: ChatRequest,
    request: Request,
    service: ServiceDep,
    caller: CallerDep,
    idempotency_key: Annotated[str | None, Header()] = None,
    x_openwebui_task: Annotated[str | None, Header()] = None,
) -> Response:
    """Answered by a queued task, which is cancelled if the client hangs up."""
    if chore := open_webui.chore_of(body, x_openwebui_task):
        if SINGLE not in service.snapshot.roster.agents or not caller.may_use(SINGLE):
            return _without_a_task(open_webui.plain_reply(chore, body))
        body = body.model_copy(update={"model": AUTO, "mode": SINGLE})
    task = await accept(service, caller, body.as_order(service.snapshot.roster), new_id("task"), idempotency_key)
    headers = {**_NO_RETRY, "x-covey-task-id": task.id}
    try:
        if body.stream:
            with_usage = bool((body.stream_options or {}).get("include_usage"))
            return EventSourceResponse(_stream(service, caller, task, with_usage), headers=headers, sep="\n")
        task = await _until_ended_or_gone(service, caller, task.id, request)
    except CoveyError as error:
        return error_response(error, headers)
    return (
        JSONResponse(replies.completion(task), headers=headers)
        if task.result
        else error_response(replies.failure(task), headers)
    )


async def _stream(service: Service, caller: Caller, task: Task, with_usage: bool) -> AsyncIterator[str]:
    finished = False
    try:
        async for chunk in streams.chunks(service, caller.owner, task, with_usage=with_usage):
            finished = "error" not in chunk and ("covey" in chunk or finished)
            yield json.dumps(chunk)
    except Unavailable as error:
        yield json.dumps(error_body(error))
    finally:
        if not finished and not service.stopping:
            service.store.write_unawaited(lifecycle.cancel, [task.id])
    yield "[DONE]"


async def _until_ended_or_gone(service: Service, caller: Caller, task_id: str, request: Request) -> Task:
    async def cancel_on_hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        with suppress(Unavailable):
            await service.store.awrite(lifecycle.cancel, [task_id])

    watcher = asyncio.create_task(cancel_on_hang_up())
    try:
        with service.listener.watching(task_id) as watch:
            watch.wake()
            return await following.until_ended(service, caller.owner, task_id, watch, 10**9)
    finally:
        watcher.cancel()


def _without_a_task(text: str) -> Response:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    head = {"id": new_id("chatcmpl"), "object": "chat.completion", "created": int(time.time()), "model": AUTO}
    return JSONResponse(head | {"choices": [choice], "usage": replies.usage(Usage())})


def _models(service: Service, caller: Caller) -> dict[str, dict[str, Any]]:
    described = {AUTO: "Routes each request to the specialist that fits it."}
    described |= {
        name: each.description for name, each in service.snapshot.roster.specialists.items() if caller.may_use(name)
    }
    return {
        name: {"id": name, "object": "model", "created": 0, "owned_by": "covey", "description": description}
        for name, description in described.items()
    }
