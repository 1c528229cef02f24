"""A task in the forms of Chat Completions."""

from typing import Any

from covey_core.errors import CoveyError
from covey_core.questions import prompt
from covey_core.storable import to_json
from covey_core.tasks import Result, Task, Usage
from covey_router.completions.options import AnswerOptions

_CALLERS_FAULT = ("no_model", "no_photo", "no_route", "no_provider", "context_overflow", "budget_exceeded")


def envelope(kind: str, task: Task, model: str) -> dict[str, Any]:
    return {"id": task.id, "object": kind, "created": int(task.created_at.timestamp()), "model": model}


def completion(task: Task, asked: AnswerOptions, refusal: str | None = None) -> dict[str, Any]:
    """The reply of a task that has a result or a question. `refusal` is that of `question`."""
    result = task.result or Result(text=question(task, refusal))
    message = {"role": "assistant", "content": result.text, "annotations": annotations(result)}
    if asked.schema is not None:
        message |= {"annotations": []} | typed_message(task, asked, result.text)
    choice = {"index": 0, "message": message, "finish_reason": finish_reason(task, asked), "logprobs": None}
    body = {"choices": [choice], "usage": usage(task.usage), "covey": extras(task)}
    return envelope("chat.completion", task, task.specialist) | body


def typed_message(task: Task, asked: AnswerOptions, text: str) -> dict[str, Any]:
    """The message's fields for a request with a schema. A question is a `refusal`, since it is no JSON."""
    if task.result is None:
        return {"content": None, "refusal": text}
    value = to_json(task.result.output)
    if asked.function is None:
        return {"content": value}
    call = {"index": 0, "id": task.id, "type": "function", "function": {"name": asked.function, "arguments": value}}
    return {"content": None, "tool_calls": [call]}


def finish_reason(task: Task, asked: AnswerOptions) -> str:
    if task.result and asked.function:
        return "tool_calls"
    return "length" if task.result and task.result.truncated else "stop"


def question(task: Task, refusal: str | None = None) -> str:
    """The task's question as a reply, after why the user's last answer to it was refused."""
    assert task.waiting_for is not None
    return f"{refusal}\n\n{prompt(task.waiting_for)}" if refusal else prompt(task.waiting_for)


def extras(task: Task) -> dict[str, Any]:
    """What OpenAI's form has no place for."""
    result = task.result.model_dump(exclude={"text"}) if task.result else {}
    if task.waiting_for:
        result["waiting_for"] = task.waiting_for.model_dump(mode="json")
    return {"task_id": task.id, "route": task.route.model_dump(), **result}


def usage(used: Usage) -> dict[str, int]:
    read, written = used.input_tokens, used.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def annotations(result: Result) -> list[dict[str, Any]]:
    found = []
    for each in result.citations:
        mark = f"[{each.n}]"
        start = max(0, result.text.find(mark))
        cited = {"url": each.url, "title": each.source, "start_index": start, "end_index": start + len(mark)}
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
