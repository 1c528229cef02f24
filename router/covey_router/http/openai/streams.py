"""A running task as a stream of Chat Completions chunks, with progress and citations as Open WebUI shows them."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

from covey_core.errors import CoveyError, Unavailable
from covey_core.events import EventType, describe
from covey_core.tasks import Event, Task
from covey_router.completions import replies
from covey_router.completions.options import AnswerOptions
from covey_router.completions.turns import Turn
from covey_router.errors import error_body
from covey_router.service import Service
from covey_router.tasks import service as tasks
from covey_router.tasks.following import Reset, Text

_SHOWN_AS_STATUS = {
    EventType.ROUTED,
    EventType.HANDOFF,
    EventType.TOOL_CALL,
    EventType.PROGRESS,
    EventType.WAITING,
    EventType.REVIEW,
}
_MAY_ASK = {EventType.WAITING, EventType.INPUT_ASKED}
_OUTAGE_PAUSE = 1
_CUT = CoveyError("The answer broke off after it had begun. Ask again.", code="stream_cut", status=502)


async def chunks(
    service: Service, owner: str, turn: Turn, asked: AnswerOptions, *, with_usage: bool
) -> AsyncIterator[dict[str, Any]]:
    """Status lines and text as the task runs, then the rest of its answer, or its question.

    A failure is a last chunk with `error`.
    """
    task = turn.task

    def chunk(delta: dict[str, Any], finish: str | None = None, **more: Any) -> dict[str, Any]:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return replies.envelope("chat.completion.chunk", task, task.specialist) | {"choices": choices, **more}

    def status(description: str, done: bool = False) -> dict[str, Any]:
        return {"type": "status", "data": {"description": description, "done": done}}

    def last_chunks(ended: Task, description: str) -> Iterator[dict[str, Any]]:
        finish = replies.finish_reason(ended, asked)
        yield chunk({}, finish, event=status(description, done=True), covey=replies.extras(ended))
        if with_usage:
            yield chunk({}, choices=[], usage=replies.usage(ended.usage))

    def question_chunks(asking: Task) -> Iterator[dict[str, Any]]:
        text = ("\n\n" if sent else "") + replies.question(asking, turn.refusal)
        yield chunk({"content": text} if asked.schema is None else replies.typed_message(asking, asked, text))
        yield from last_chunks(asking, f"{asking.specialist} waits for your answer")

    yield chunk({"role": "assistant", "content": ""})
    sent = ""
    if task.needs_input:
        for each in question_chunks(task):
            yield each
        return
    async with aclosing(tasks.follow(service, owner, task.id, turn.after, earlier_text=not turn.after)) as items:
        async for item in items:
            if isinstance(item, Event) and item.type in _MAY_ASK and (asking := await _if_asking(service, owner, task)):
                for each in question_chunks(asking):
                    yield each
                return
            match item:
                case Text(text):
                    sent += text
                    yield chunk({"content": text})
                case Reset(cut=True):  # This protocol cannot take text back.
                    ended = await tasks.get(service, owner, task.id)
                    yield error_body(replies.failure(ended) if ended.error else _CUT)
                    return
                case Reset():  # What the model said before it called a tool stays, as a paragraph of its own.
                    sent = ""
                    yield chunk({"content": "\n\n"})
                case Event() if item.type in _SHOWN_AS_STATUS:
                    yield chunk({}, event=status(describe(item.type, item.model_extra or {})))

    task = await tasks.get(service, owner, task.id)
    if task.result is None:
        yield error_body(replies.failure(task))
        return
    answer, sent = task.result.text, sent.strip()
    rest = answer.removeprefix(sent) if answer.startswith(sent) else f"\n\n{answer}"
    if asked.schema is not None:
        yield chunk(replies.typed_message(task, asked, answer))
    elif rest:
        yield chunk({"content": rest})
    if task.result.citations and asked.schema is None:
        yield chunk({"annotations": replies.annotations(task.result)})
    for each in last_chunks(task, f"Answered by {task.specialist}"):
        yield each


async def _if_asking(service: Service, owner: str, task: Task) -> Task | None:
    """The task as it is now, if it has a question. An outage of the store is waited out, as `follow` does."""
    while not service.stopping:
        try:
            task = await tasks.get(service, owner, task.id)
        except Unavailable:
            await asyncio.sleep(_OUTAGE_PAUSE)
        else:
            return task if task.needs_input else None
    return None
