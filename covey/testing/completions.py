"""A scripted reply in the wire format of OpenAI's Chat Completions."""

import json
import re
from typing import Any

from covey.testing.replies import Reply


def completion(reply: Reply, request: dict[str, Any], number: int) -> bytes:
    message: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["tool_calls"] = _tool_calls(reply, number)
    choice = {"index": 0, "message": message, "finish_reason": reply.finish}
    body = {**_envelope("chat.completion", request, number), "choices": [choice], "usage": _usage(reply, request)}
    return json.dumps(body).encode()


def events(reply: Reply, request: dict[str, Any], number: int) -> list[bytes]:
    """The reply as server-sent events: text a word at a time, and each call's arguments in two halves."""
    deltas: list[dict[str, Any]] = [{"role": "assistant", "content": ""}]
    deltas += [{"content": word} for word in re.findall(r"\S+\s*|\s+", reply.text or "")]
    for index, call in enumerate(_tool_calls(reply, number)):
        name, written = reply.calls[index]
        half = len(written) // 2
        deltas.append({"tool_calls": [{**call, "index": index, "function": dict(name=name, arguments=written[:half])}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": written[half:]}}]})
    chunks: list[dict[str, Any]] = [{"choices": [dict(index=0, delta=delta, finish_reason=None)]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish}]})
    if (request.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": _usage(reply, request)})
    envelope = _envelope("chat.completion.chunk", request, number)
    return [f"data: {json.dumps(envelope | chunk)}\n\n".encode() for chunk in chunks] + [b"data: [DONE]\n\n"]


def _envelope(kind: str, request: dict[str, Any], number: int) -> dict[str, Any]:
    return {"id": f"chatcmpl-{number}", "object": kind, "created": 0, "model": request.get("model", "scripted")}


def _tool_calls(reply: Reply, number: int) -> list[dict[str, Any]]:
    return [
        {"id": f"call_{number}_{index}", "type": "function", "function": {"name": name, "arguments": written}}
        for index, (name, written) in enumerate(reply.calls)
    ]


def _usage(reply: Reply, request: dict[str, Any]) -> dict[str, int]:
    if reply.usage:
        read, written = reply.usage
    else:
        read = 1 + sum(len(_text_of(message)) for message in request.get("messages", [])) // 4
        written = 1 + (len(reply.text or "") + sum(len(name + arguments) for name, arguments in reply.calls)) // 4
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
