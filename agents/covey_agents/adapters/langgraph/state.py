"""From a task's request to a graph's input, and from the graph's output to the task's result."""

import dataclasses
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, get_args

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from covey_agents.adapters.langgraph.loading import Graph
from covey_agents.adapters.langgraph.model_calls import is_cut_off
from covey_agents.adapters.langgraph.shape import MESSAGES, Shape, fields_of
from covey_agents.models.conversation import photo_parts, to_langchain
from covey_agents.prompt import question_of, revision_of
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.storable import to_json
from covey_core.tasks import Request, Result

_QUESTION_KEYS = ("input", "question", "query", "request", "prompt", "text", "task", "topic")
ANSWER_KEYS = ("answer", "final_answer", "output", "response", "result", "generation", "final_report", "report")
_STRUCTURED = "structured_response"
_LARGEST_PHOTO = 25 * 2**20


def first_input(ctx: RunContext, shape: Shape, *, has_memory: bool) -> Any:
    """The input that starts the task's turn. A graph that `has_memory` of the thread is told only what is new."""
    request, fields = ctx.request, shape.input_fields
    if not fields and not shape.takes_messages:
        return request.context if _takes_whole_context(request, shape) else request.text
    values = {key: value for key, value in request.context.items() if key in fields and key != MESSAGES}
    text_key = _text_key(request, shape)
    if text_key:
        values[text_key] = request.text
    if not shape.takes_messages:
        return values
    shown = {key: value for key, value in request.context.items() if key not in values}
    messages = _new_messages(ctx, request.model_copy(update={"context": shown}), has_memory)
    return {**values, MESSAGES: messages} if fields else messages


def runtime_context(graph: Graph, given: dict[str, Any]) -> Any:
    """What the graph's nodes and tools get as `runtime.context`: as much of `given` as its `context_schema` takes."""
    schema: Any = graph.context_schema
    if not (dataclasses.is_dataclass(schema) or (isinstance(schema, type) and issubclass(schema, BaseModel))):
        return given
    names = fields_of(schema)
    build: Any = schema
    try:
        return build(**{key: value for key, value in given.items() if key in names})
    except ValidationError as error:  # Its own text would repeat the values.
        problem = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    except TypeError as error:
        problem = str(error)
    fix = "Send its fields in the request's `private`, or set them under `options` in the agent's file."
    raise TaskFailure(f"The graph's context cannot be made ({problem}). {fix}", code="invalid_request")


def result_of(ctx: RunContext, shape: Shape, output: Any, stale: Collection[str] = ()) -> Result:
    """The graph's answer or its last message is the text, and the rest of its output the data.

    The keys in `stale` still hold an earlier turn's answer, and are left out.
    """
    warnings = _left_out(ctx.request, shape)
    if isinstance(output, dict) and (earlier := [key for key in stale if output.get(key)]):
        output = {key: value for key, value in output.items() if key not in earlier}
        warnings.append(f"This turn did not write `{earlier[0]}`. What an earlier turn had put there was left out.")
    if shape.takes_messages and isinstance(output, list):
        output = {MESSAGES: output}
    elif isinstance(output, BaseMessage):
        output = {MESSAGES: [output]}
    text = ""
    if isinstance(output, dict) and isinstance(output.get(MESSAGES), list):
        output = dict(output)
        text = _last_reply(output.pop(MESSAGES))
    data = to_jsonable_python(output, fallback=str, bytes_mode="base64")
    if isinstance(data, dict) and data.get(_STRUCTURED) is not None:
        data = data[_STRUCTURED]
        text = to_json(data)
    if isinstance(data, str):
        text, data = data, None
    if data == {}:
        data = None
    if not text and data is None:
        raise TaskFailure("The graph ended without an answer.", code="empty_answer")
    is_structured = isinstance(output, dict) and output.get(_STRUCTURED) is not None
    answer = None if is_structured else _answer_in(data, ANSWER_KEYS[:2] if text else ANSWER_KEYS)
    return Result(text=answer or text or to_json(data), data=data, engine="model", warnings=warnings)


def _new_messages(ctx: RunContext, request: Request, has_memory: bool) -> list[BaseMessage]:
    if has_memory:
        messages = revision_of(request)[-1:] or question_of(request)
    else:
        with ctx.keyed("history"):  # It is not read again once there is a checkpoint.
            earlier = ctx.history()
        question, *after = question_of(request)
        messages = [*earlier[: len(earlier) - len(after)], question, *after]
    problems: list[str] = []
    photos = photo_parts(messages, partial(_photo, ctx), problems)
    if any(reference not in photos for reference in request.images):
        raise TaskFailure(" ".join(problems), code="no_photo")
    return to_langchain(messages, photos)


def _photo(ctx: RunContext, reference: str) -> bytes:
    if reference.startswith(("http://", "https://")):
        return ctx.fetch(reference, max_bytes=_LARGEST_PHOTO).body
    return ctx.attachment(reference).data


def _takes_whole_context(request: Request, shape: Shape) -> bool:
    return bool(request.context) and not shape.input_fields and shape.input_type is not str


def _text_key(request: Request, shape: Shape) -> str | None:
    """The key of the input that takes the request's text: one named like a question, or else the first text."""
    texts = [key for key, kind in shape.input_fields.items() if kind is str or set(get_args(kind)) == {str, type(None)}]
    fitting = [key for key in _QUESTION_KEYS if key in texts]
    if not shape.takes_messages:
        fitting += [key for key in texts if key not in ANSWER_KEYS]
    return fitting[0] if fitting and fitting[0] not in request.context else None


def _left_out(request: Request, shape: Shape) -> list[str]:
    """A warning of the parts of the request that the graph's input has no place for."""
    if shape.takes_messages:
        return []
    is_whole = _takes_whole_context(request, shape)
    parts = [] if is_whole else [f"context.{key}" for key in request.context if key not in shape.input_fields]
    has_text = _text_key(request, shape) if shape.input_fields else not is_whole
    if request.text.strip() and not has_text:
        parts.append("the request's text")
    if request.images:
        parts.append("photos")
    return [f"The graph was not given {', '.join(parts)}: its input has no place for that."] if parts else []


def _last_reply(messages: list[Any]) -> str:
    """The text of the last message, if that is a model's, or a tool's that returned directly."""
    last = convert_to_messages(messages[-1:])
    if last and is_cut_off(last[0]):
        message = "The graph's answer was cut off at its model's token limit. Raise that, or ask for a shorter one."
        raise TaskFailure(message, code="truncated_answer")
    return str(last[0].text) if last and isinstance(last[0], AIMessage | ToolMessage) else ""


def _answer_in(data: Any, keys: Sequence[str]) -> str | None:
    answers = [data.get(key) for key in keys] if isinstance(data, dict) else []
    return next((answer for answer in answers if answer and isinstance(answer, str)), None)
