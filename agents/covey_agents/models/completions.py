"""Reads Chat Completions as servers really send it, whole or as a stream."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from covey_agents.models.failures import Refusal
from covey_agents.models.transport import Completion, WrittenCall

_REASONING_FIELDS = ("reasoning_content", "reasoning_details", "extra_content")
"""What DeepSeek, OpenRouter and Gemini add to a message or to a tool call, and want back."""
_STREAMED_DETAIL_FIELDS = ("text", "summary")


def read_completion(body: dict[str, Any]) -> Completion:
    """The first choice. Arguments may be an object, and a name, an id or the usage may be missing."""
    if not body.get("choices"):
        raise Refusal(200, body)
    choice = body["choices"][0]
    if choice.get("error"):
        raise Refusal(200, choice)
    message = choice.get("message") or {}
    calls = message.get("tool_calls") or []
    usage = body.get("usage") or {}
    cache = usage.get("prompt_tokens_details") or {}
    reasoning = {"message": _reasoning_fields(message), "calls": [_reasoning_fields(call) for call in calls]}
    return Completion(
        text=_text_of(message.get("content")),
        calls=[_written_call(call) for call in calls],
        ending=str(choice.get("finish_reason") or ""),
        refusal=message.get("refusal") or "",
        reasoning=reasoning if reasoning["message"] or any(reasoning["calls"]) else {},
        input_tokens=usage.get("prompt_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or 0,
        cache_read_tokens=cache.get("cached_tokens") or 0,
    )


def _reasoning_fields(holder: dict[str, Any]) -> dict[str, Any]:
    return {name: holder[name] for name in _REASONING_FIELDS if holder.get(name) is not None}


def _text_of(content: str | list[dict[str, Any]] | None) -> str:
    """Mistral sends a list of parts, some of which are thoughts."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _written_call(call: dict[str, Any]) -> WrittenCall:
    function = call.get("function") or {}
    return WrittenCall(str(call.get("id") or ""), str(function.get("name") or ""), _as_text(function.get("arguments")))


def _as_text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)


def read_events(blocks: Iterable[bytes]) -> Iterator[dict[str, Any] | None]:
    """The data of each server-sent event; None for the closing `[DONE]`. An error event raises `Refusal`."""
    event = b""
    for line in _lines(blocks):
        field, _, value = line.partition(b":")
        value = value.strip()
        if field == b"event" or not line.strip():
            event = value
        elif field == b"error" or (field == b"data" and event == b"error"):  # Builds of llama.cpp send the first.
            raise _stream_error(value.decode(errors="replace"))
        elif field == b"data" and value:
            yield None if value == b"[DONE]" else _parse_chunk(value)


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        *lines, rest = (rest + block).split(b"\n")
        yield from lines
    yield rest


def _parse_chunk(data: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(data.decode(errors="replace"), strict=False))
    except (ValueError, TypeError):
        raise ConnectionError("a part of the answer was broken") from None


def _stream_error(data: str) -> Refusal:
    try:
        error = json.loads(data)
    except ValueError:
        error = data or "an error event"
    return Refusal(200, error if isinstance(error, dict) and error.get("error") else {"error": error})


class Assembly:
    """Joins a stream's chunks into the body that would have come without streaming."""

    def __init__(self) -> None:
        self._text: list[str] = []
        self._refusal = ""
        self._reasoning: dict[str, Any] = {}
        self._calls: list[dict[str, Any]] = []
        self._open_calls: dict[int | None, dict[str, Any]] = {}
        self._finish: str | None = None
        self._usage: dict[str, Any] | None = None

    def add(self, chunk: dict[str, Any] | None) -> str:
        """Take a chunk, and return the text that it adds."""
        if chunk is None:
            self._finish = self._finish or "stop"
            return ""
        choice = (chunk.get("choices") or [{}])[0]
        if error := chunk.get("error") or choice.get("error"):
            raise Refusal(200, {"error": error})
        if chunk.get("object") == "error":
            raise Refusal(200, {"error": chunk})
        self._usage = chunk.get("usage") or self._usage
        if self._finish in (None, "stop", "tool_calls"):  # A gateway's closing "stop" must not hide a bad ending.
            self._finish = choice.get("finish_reason") or self._finish
        delta = choice.get("delta") or {}
        self._refusal += delta.get("refusal") or ""
        for name, value in _reasoning_fields(delta).items():
            self._add_reasoning(name, value)
        for part in delta.get("tool_calls") or []:
            self._add_to_call(part)
        text = _text_of(delta.get("content"))
        self._text.append(text)
        return text

    def _add_reasoning(self, name: str, value: Any) -> None:
        if isinstance(value, str):
            self._reasoning[name] = self._reasoning.get(name, "") + value
        elif isinstance(value, list):
            for detail in value:
                _add_detail(self._reasoning.setdefault(name, []), detail)
        else:
            self._reasoning[name] = value

    def _add_to_call(self, part: dict[str, Any]) -> None:
        function = part.get("function") or {}
        call = self._open_calls.get(part.get("index"))
        # Some servers give every call the same index, or none: there, a name under a new id starts the next call.
        if call is None or (function.get("name") and call["function"]["name"] and _is_another(call, part)):
            call = {"id": part.get("id"), "function": {"name": "", "arguments": ""}}
            self._open_calls[part.get("index")] = call
            self._calls.append(call)
        call["function"]["name"] = call["function"]["name"] or function.get("name")
        call["function"]["arguments"] += _as_text(function.get("arguments"))
        call.update(_reasoning_fields(part))

    def body(self) -> dict[str, Any]:
        if self._finish is None:
            raise ConnectionError("the answer broke off")
        message = {
            "content": "".join(self._text),
            "refusal": self._refusal,
            "tool_calls": self._calls,
            **self._reasoning,
        }
        return {"choices": [{"message": message, "finish_reason": self._finish}], "usage": self._usage}


def _is_another(call: dict[str, Any], part: dict[str, Any]) -> bool:
    return bool(part["id"] != call["id"] if part.get("id") else call["function"]["arguments"].endswith("}"))


def _add_detail(details: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Join the pieces of one of OpenRouter's reasoning details, since its signature is of the whole text."""
    last = details[-1] if details else {}
    continues = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    if not details or not continues or "data" in piece:
        details.append(dict(piece))
        return
    for key, value in piece.items():
        if key in _STREAMED_DETAIL_FIELDS:
            last[key] = (last.get(key) or "") + (value or "")
        elif value:
            last[key] = value
