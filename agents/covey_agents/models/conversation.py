"""Puts Covey's messages into the form that a model takes."""

import base64
import re
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from covey_agents.models.providers import Target
from covey_core.errors import CoveyError
from covey_core.messages import Message
from covey_toolkit.photos import as_jpeg

_PHOTO_SIDE = 1024
_UNFIT_FOR_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_KEPT_REASONING = "kept_reasoning"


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


def show_tool_images(messages: list[Message]) -> list[Message]:
    """Move the images of each run of tool results into a user's turn after it: providers take none in a result."""
    moved = []
    for are_results, run in groupby(messages, key=lambda message: message.role == "tool"):
        turns = list(run)
        moved += turns
        images = [image for turn in turns for image in turn.images] if are_results else []
        if images:
            moved.append(Message(role="user", content="The images that those results name, in order:", images=images))
    return moved


def join_turns(messages: list[Message]) -> list[Message]:
    """The messages without empty replies or two turns of one role in a row, which some chat templates refuse."""
    joined: list[Message] = []
    for message in messages:
        if message.role == "assistant" and not message.tool_calls and not message.content.strip():
            continue
        if joined and joined[-1].role == message.role != "tool" and not joined[-1].tool_calls:
            earlier = joined.pop()
            content = "\n\n".join(text for text in (earlier.content, message.content) if text)
            message = message.model_copy(update={"content": content, "images": earlier.images + message.images})
        joined.append(message)
    return joined


def content_of(message: Message, photos: Mapping[str, Any]) -> Any:
    """The message's text, or its parts if it is a user's with photos to show."""
    text = whole_characters(message.content)
    shown = [photos[reference] for reference in message.images if reference in photos]
    if message.role != "user" or not shown:
        return text
    return [{"type": "text", "text": text}, *shown] if text else shown


def to_langchain(messages: list[Message], photos: Mapping[str, Any]) -> list[BaseMessage]:
    """One of LangChain's messages for each of these, without any reasoning."""
    converted: list[BaseMessage] = []
    for message in messages:
        content = content_of(message, photos)
        if message.role == "system":
            converted.append(SystemMessage(content))
        elif message.role == "tool":
            converted.append(ToolMessage(content, tool_call_id=fit_name(message.tool_call_id or "")))
        elif message.role == "assistant":
            converted.append(_assistant(message, content))
        else:
            converted.append(HumanMessage(content))
    return converted


def _assistant(message: Message, text: str) -> AIMessage:
    converted = AIMessage(text)
    converted.tool_calls = [
        {"type": "tool_call", "id": fit_name(call.id), "name": fit_name(call.name), "args": call.arguments}
        for call in message.tool_calls
    ]
    return converted


def fit_name(name: str) -> str:
    """Providers refuse a whole history for one invented name such as `web.search`."""
    return _UNFIT_FOR_A_NAME.sub("_", name)[:64] or "unnamed"


def reasoning_blocks(reasoning: dict[str, Any], target: Target) -> list[Any] | None:
    """A completion's reasoning as `Message.provider_blocks`, which the journal keeps."""
    if not reasoning:
        return None
    return [{"type": _KEPT_REASONING, "model": target.model, "api": target.api, "reasoning": reasoning}]


def reasoning_of(message: Message, target: Target) -> dict[str, Any]:
    """The reasoning to send back with a message. Another model's is left out, since this one would refuse it."""
    for block in message.provider_blocks or ():
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == _KEPT_REASONING and (block["model"], block["api"]) == (target.model, target.api):
            return dict(block["reasoning"])
        if kind in ("thinking", "redacted_thinking") and target.api == "messages":  # As release 0.1.0 stored it.
            return {"content": message.provider_blocks}
    return {}


def whole_characters(text: str) -> str:
    """Joins surrogate pairs that a stream split, and replaces lone ones, which cannot be encoded."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
