"""A task in the forms of Chat Completions."""

from typing import Any

from covey_core.errors import CoveyError
from covey_core.tasks import Result, Task, Usage

_CALLERS_FAULT = ("no_model", "no_photo", "no_route", "no_provider", "context_overflow", "budget_exceeded")


def envelope(kind: str, task: Task, model: str) -> dict[str, Any]:
    return {"id": task.id, "object": kind, "created": int(task.created_at.timestamp()), "model": model}


def completion(task: Task) -> dict[str, Any]:
    assert task.result is not None
    message = {"role": "assistant", "content": task.result.text, "annotations": annotations(task.result)}
    choice = {"index": 0, "message": message, "finish_reason": "stop", "logprobs": None}
    body = {"choices": [choice], "usage": usage(task.usage), "covey": extras(task)}
    return envelope("chat.completion", task, task.specialist) | body


def extras(task: Task) -> dict[str, Any]:
    """What OpenAI's form has no place for."""
    result = task.result.model_dump(exclude={"text"}) if task.result else {}
    return {"task_id": task.id, "route": task.route.model_dump(), **result}


def usage(used: Usage) -> dict[str, int]:
    read, written = used.input_tokens, used.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def annotations(result: Result) -> list[dict[str, Any]]:
    found = []
    for each in result.citations:
        mark = f"[{each.n}]"
        start = max(0, result.text.find(mark))
        cited = {"url": each.url, "title": each.title, "start_index": start, "end_index": start + len(mark)}
        found.append({"type": "url_citation", "url_citation": cited})
    return found


def failure(task: Task) -> CoveyError:
    """The error to answer with, for a task that has no result."""
    if task.error:
        is_callers = task.error.code in _CALLERS_FAULT or task.started_at is None
        return CoveyError(task.error.message, code=task.error.code, status=400 if is_callers else 502)
    if task.state.ended:
        return CoveyError("The task was cancelled.", code="cancelled", status=400)
    return CoveyError(f"The router is stopping. The task goes on as {task.id}.", code="unavailable", status=503)
