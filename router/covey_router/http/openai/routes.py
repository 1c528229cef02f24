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
from covey_router.caller import Caller
from covey_router.completions import replies, turns
from covey_router.completions.options import AnswerOptions
from covey_router.completions.requests import AUTO, ChatRequest
from covey_router.completions.turns import Turn
from covey_router.errors import error_body
from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.http.errors import error_response
from covey_router.http.openai import open_webui, streams
from covey_router.service import Service
from covey_router.tasks import service as tasks

router = APIRouter(prefix="/v1", tags=["OpenAI"])

# The SDK would otherwise send the request again, and so run a second task.
_NO_RETRY = {"x-should-retry": "false"}


@router.get("/models")
async def list_models(service: ServiceDep, caller: CallerDep) -> dict[str, Any]:
    """`auto`, and each specialist."""
    return {"object": "list", "data": list(_models(service, caller).values())}


@router.get("/models/{name}")
async def get_model(name: str, service: ServiceDep, caller: CallerDep) -> dict[str, Any]:
    models = _models(service, caller)
    if name not in models:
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
    """Answered by a queued task, which is cancelled if the client hangs up.

    If the task has a question, that is the reply, and the chat's next message answers it.
    """
    if reply_key := open_webui.background_task_key(body, x_openwebui_task):
        if SINGLE not in service.snapshot.roster.agents or not caller.may_use(SINGLE):
            return _without_a_task(open_webui.plain_reply(reply_key, body))
        body = body.model_copy(update={"model": AUTO, "mode": SINGLE})
        submission = body.as_submission(service.snapshot.roster)
        turn = Turn(await tasks.submit(service, caller, submission, idempotency_key=idempotency_key))
    else:
        submission = body.as_submission(service.snapshot.roster, thread_id=body.thread)
        turn = await turns.begin(service, caller, submission, idempotency_key)
    task, asked = turn.task, body.answer_options
    headers = {**_NO_RETRY, "x-covey-task-id": task.id}
    if body.stream:
        with_usage = bool((body.stream_options or {}).get("include_usage"))
        return EventSourceResponse(_stream(service, caller, turn, asked, with_usage), headers=headers, sep="\n")
    if turn.refusal:
        return JSONResponse(replies.completion(task, asked, turn.refusal), headers=headers)
    try:
        if turn.after:  # The user has said to go on. An SDK that times out sends that again, and picks the task up.
            task = await tasks.wait_for_end(service, caller.owner, task.id, until_asked=True)
        else:
            task = await _wait_unless_hung_up(service, caller, task, request)
    except CoveyError as error:
        return error_response(error, headers)
    if task.result is None and not task.needs_input:
        return error_response(replies.failure(task), headers)
    return JSONResponse(replies.completion(task, asked), headers=headers)


async def _stream(
    service: Service, caller: Caller, turn: Turn, asked: AnswerOptions, with_usage: bool
) -> AsyncIterator[str]:
    """The turn's chunks as JSON. If the stream ends before the reply does, the task is cancelled."""
    answered = bool(turn.refusal)  # A message that changed nothing cancels nothing.
    try:
        async for chunk in streams.chunks(service, caller.owner, turn, asked, with_usage=with_usage):
            if "covey" in chunk:  # Only the reply's last chunk has this.
                answered = True
            yield json.dumps(chunk)
    except Unavailable as error:
        yield json.dumps(error_body(error))
    finally:
        if not answered and not service.stopping:
            tasks.abandon(service, turn.task)
    yield "[DONE]"


async def _wait_unless_hung_up(service: Service, caller: Caller, task: Task, request: Request) -> Task:
    async def cancel_on_hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        with suppress(Unavailable):
            await tasks.cancel(service, caller.owner, task.id)

    watcher = asyncio.create_task(cancel_on_hang_up())
    try:
        return await tasks.wait_for_end(service, caller.owner, task.id, until_asked=True)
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
