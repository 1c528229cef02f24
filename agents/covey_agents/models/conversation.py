"""Covey's messages as LangChain's, and a model's answer back again, whatever state it came in."""

import base64
import json
import re
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, Literal

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from covey_agents.models.providers import Target
from covey_core.errors import CoveyError
from covey_core.messages import Message, ToolCall
from covey_toolkit.photos import as_jpeg

WRITTEN_CALLS = "written_calls"
"""Where in a message's metadata the fast path leaves each tool call's id, name and unparsed arguments."""

_PHOTO_SIDE = 1024
_REASONING_BLOCKS = {"chat": (), "responses": ("reasoning",), "messages": ("thinking", "redacted_thinking")}
_UNFIT_FOR_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)


def photo_parts(messages: list[Message], photo: Callable[[str], bytes], warnings: list[str]) -> dict[str, Any]:
    """Each photo as a part of a message, by its reference. One that cannot be had costs a warning, not the call."""
    parts = {}
    for reference in dict.fromkeys(each for message in messages if message.role == "user" for each in message.images):
        try:
            encoded = base64.b64encode(as_jpeg(photo(reference), _PHOTO_SIDE)).decode()
        except CoveyError as error:
            warnings.append(f"A photo was not shown to the model: {error.message}")
        else:
            parts[reference] = {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{encoded}"}}
    return parts


def to_langchain(messages: list[Message], target: Target, photos: Mapping[str, Any]) -> list[BaseMessage]:
    converted: list[BaseMessage] = []
    for message in messages:
        text = whole_characters(message.content)
        if message.role == "system":
            converted.append(SystemMessage(text))
        elif message.role == "tool":
            converted.append(ToolMessage(text, tool_call_id=_fit(message.tool_call_id or "")))
        elif message.role == "assistant":
            converted.append(_assistant(message, text, target))
        elif shown := [photos[reference] for reference in message.images if reference in photos]:
            converted.append(HumanMessage([*([{"type": "text", "text": text}] if text else []), *shown]))
        else:
            converted.append(HumanMessage(text))
    return converted


def _assistant(message: Message, text: str, target: Target) -> AIMessage:
    # After a fallback the blocks may be another provider's, which this one would refuse.
    converted = AIMessage((message.provider_blocks or []) if _reasons(message.provider_blocks, target) else text)
    converted.tool_calls = [
        {"type": "tool_call", "id": _fit(call.id), "name": _fit(call.name), "args": call.arguments}
        for call in message.tool_calls
    ]
    return converted


def _fit(name: str) -> str:
    """Providers refuse a whole history for one invented name such as `web.search`."""
    return _UNFIT_FOR_A_NAME.sub("_", name)[:64] or "unnamed"


def _reasons(content: object, target: Target) -> bool:
    kinds = _REASONING_BLOCKS[target.api]
    return isinstance(content, list) and any(isinstance(each, dict) and each.get("type") in kinds for each in content)


def from_langchain(answer: AIMessage, target: Target, history: list[Message]) -> Message:
    taken = {call.id for message in history for call in message.tool_calls}
    calls = []
    for id, name, written in _written_calls(answer):
        if not id or id in taken:
            # Nine letters and digits is the one form that every server accepts.
            id = next(made for number in count(1) if (made := f"call{number:05d}") not in taken)
        taken.add(id)
        calls.append(_tool_call(id, whole_characters(name or ""), written or ""))
    text = _THOUGHTS.sub("", str(answer.text)) or answer.additional_kwargs.get("refusal") or ""
    # The blocks repeat the calls as they were written, so they would bring a broken one back.
    keep = calls and _reasons(answer.content, target) and all(call.malformed is None for call in calls)
    blocks = list(answer.content) if keep else None
    return Message(role="assistant", content=whole_characters(text), tool_calls=calls, provider_blocks=blocks)


def _written_calls(answer: AIMessage) -> list[tuple[str | None, str | None, str | None]]:
    if WRITTEN_CALLS in answer.response_metadata:
        return list(answer.response_metadata[WRITTEN_CALLS])
    if isinstance(answer, AIMessageChunk):
        # Its `tool_calls` are parsed leniently: arguments that were cut off would pass for whole.
        return [(part["id"], part["name"], part["args"]) for part in answer.tool_call_chunks]
    return [
        *((call["id"], call["name"], json.dumps(call["args"])) for call in answer.tool_calls),
        *((call["id"], call["name"], call["args"]) for call in answer.invalid_tool_calls),
    ]


def _tool_call(id: str, name: str, written: str) -> ToolCall:
    try:
        arguments = _parse(written) if written.strip() else None
        if isinstance(arguments, str):
            arguments = _parse(arguments)
        if arguments is None or isinstance(arguments, dict):
            return ToolCall(id=id, name=name, arguments=arguments or {})
    except (ValueError, RecursionError):
        pass
    return ToolCall(id=id, name=name, malformed=whole_characters(written))


def _parse(written: str) -> object:
    parsed = json.loads(written, strict=False)
    # Written out and read again, so that NaN and half characters, which no server would take back, show up.
    return json.loads(whole_characters(json.dumps(parsed, ensure_ascii=False, allow_nan=False)))


def finish_of(answer: AIMessage, message: Message) -> Literal["stop", "tool_calls", "length", "filtered"]:
    facts = answer.response_metadata
    incomplete = facts.get("incomplete_details") or {}
    reason = facts.get("finish_reason") or facts.get("stop_reason") or incomplete.get("reason")
    if reason in ("error", "abort", "insufficient_system_resource"):
        raise ConnectionError("the server gave up on the answer")
    if reason in ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"):
        return "length"
    refused = any(isinstance(block, dict) and block.get("type") == "refusal" for block in answer.content[:8])
    if refused or reason in ("content_filter", "refusal") or answer.additional_kwargs.get("refusal"):
        return "filtered"
    return "tool_calls" if message.tool_calls else "stop"


def whole_characters(text: str) -> str:
    """Joins surrogate pairs that a stream split, and replaces lone ones, which cannot be encoded."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
