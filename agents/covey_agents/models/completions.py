"""Chat Completions as servers really send it, put into the form that LangChain can read."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from covey_agents.models.failures import Refusal


def mend(body: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Make a completion safe for LangChain, and take out its tool calls: each one's id, name and written arguments.

    LangChain raises on arguments sent as an object, on JSON that is no object, and on a missing name or role.
    """
    if not body.get("choices"):
        raise Refusal(200, body)
    choice = body["choices"][0]
    choice["message"] = {**(choice.get("message") or {}), "role": "assistant"}
    calls = []
    for call in choice["message"].pop("tool_calls", None) or []:
        function = call.get("function") or {}
        calls.append((str(call.get("id") or ""), str(function.get("name") or ""), _as_text(function.get("arguments"))))
    return calls


def _as_text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)


def read_events(blocks: Iterable[bytes]) -> Iterator[dict[str, Any] | None]:
    """The data of each server-sent event; None for the closing `[DONE]`."""
    rest = b""
    for block in blocks:
        *lines, rest = (rest + block).split(b"\n")
        yield from _events_in(lines)
    if rest.strip().endswith(b"[DONE]"):
        yield None


def _events_in(lines: list[bytes]) -> Iterator[dict[str, Any] | None]:
    for line in lines:
        if line.startswith(b"data:") and (data := line[5:].strip()):
            yield None if data == b"[DONE]" else json.loads(data.decode(errors="replace"), strict=False)


class Assembly:
    """Joins a stream's chunks into the completion that would have come without streaming."""

    def __init__(self) -> None:
        self._text: list[str] = []
        self._refusal = ""
        self._calls: list[dict[str, Any]] = []
        self._open_calls: dict[int | None, dict[str, Any]] = {}
        self._finish: str | None = None
        self._usage: dict[str, Any] | None = None

    def add(self, chunk: dict[str, Any] | None) -> str:
        """Take a chunk, and return the text that it adds."""
        if chunk is None:
            self._finish = self._finish or "stop"
            return ""
        if chunk.get("error"):
            raise Refusal(200, chunk)
        self._usage = chunk.get("usage") or self._usage
        choice = (chunk.get("choices") or [{}])[0]
        self._finish = choice.get("finish_reason") or self._finish
        delta = choice.get("delta") or {}
        self._refusal += delta.get("refusal") or ""
        for part in delta.get("tool_calls") or []:
            self._add_to_call(part)
        text = delta.get("content") or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        self._text.append(text)
        return text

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

    def completion(self) -> dict[str, Any]:
        if self._finish is None:
            raise ConnectionError("the answer broke off")
        message = {"content": "".join(self._text), "refusal": self._refusal, "tool_calls": self._calls}
        return {"choices": [{"message": message, "finish_reason": self._finish}], "usage": self._usage}


def _is_another(call: dict[str, Any], part: dict[str, Any]) -> bool:
    return bool(part["id"] != call["id"] if part.get("id") else call["function"]["arguments"].endswith("}"))
