"""The Chat Completions transport. urllib3 carries it, and a test holds its requests to LangChain's."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from covey_agents.models.completions import Assembly, read_completion, read_events
from covey_agents.models.connections import open_pool, read_blocks
from covey_agents.models.conversation import content_of, fit_name, reasoning_of
from covey_agents.models.failures import Refusal, time_left
from covey_agents.models.providers import Target
from covey_agents.models.transport import Completion, Outgoing
from covey_core.messages import Message, ToolCall

_CONNECT_SECONDS = 10
_STAND_INS: dict[str | None, dict[str, Any]] = {
    "api.deepseek.com": {"message": {"reasoning_content": ""}},
    "generativelanguage.googleapis.com": {
        "calls": [{"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}]
    },
}
"""These hosts refuse a tool call that has no reasoning, such as one that another model made. They take this for it."""


class ChatCompletions:
    """Speaks to any server with OpenAI's `/chat/completions`."""

    def __init__(self, target: Target, proxy: str | None, headers: Mapping[str, str]) -> None:
        parts = urlsplit(target.url)
        query = f"?{parts.query}" if parts.query else ""
        url = f"{target.address.rstrip('/')}/chat/completions{query}"
        self._target = target
        self._pool = open_pool(url, proxy)
        self._path = url if proxy and parts.scheme == "http" else urlsplit(url).path + query
        self._stand_in = _STAND_INS.get(parts.hostname, {})
        merged = urllib3.HTTPHeaderDict({"Content-Type": "application/json", "User-Agent": "covey"})
        merged["Authorization"] = f"Bearer {target.key or 'none'}"
        merged.update(headers)
        if parts.username:
            merged.update(urllib3.make_headers(basic_auth=unquote(f"{parts.username}:{parts.password or ''}")))
        self._headers = dict(merged)

    def exchange(self, outgoing: Outgoing) -> Iterator[str | Completion]:
        left = time_left(outgoing.deadline)
        response = self._pool.urlopen(
            "POST",
            self._path,
            body=json.dumps(self.body(outgoing), separators=(",", ":")).encode(),
            headers=self._headers,
            timeout=urllib3.Timeout(total=left, connect=min(left, _CONNECT_SECONDS)),
            retries=False,
            redirect=False,
            assert_same_host=False,
            preload_content=False,
        )
        try:
            blocks = read_blocks(response, outgoing.deadline)
            if response.status == 200 and "event-stream" in response.headers.get("content-type", ""):
                assembly = Assembly()
                for event in read_events(blocks):
                    if text := assembly.add(event):
                        yield text
                body = assembly.body()
            else:
                body = _parse_body(response, b"".join(blocks))
        except BaseException:
            # What is left unread would be taken for the next call's answer.
            response.close()
            raise
        finally:
            response.release_conn()
        yield read_completion(body)

    def body(self, outgoing: Outgoing) -> dict[str, Any]:
        """The request as it is sent."""
        parameters = dict(outgoing.parameters)
        sends_reasoning = parameters.pop("earlier_reasoning", False)
        messages = [_written(message, outgoing.photos) for message in outgoing.messages]
        for message, written in zip(outgoing.messages, messages, strict=True):
            if message.tool_calls and sends_reasoning:
                self._add_reasoning(message, written)
        body = {"model": self._target.name, "messages": messages, "stream": outgoing.stream, **parameters}
        if outgoing.tools:
            body["tools"] = outgoing.tools
        return body

    def _add_reasoning(self, message: Message, written: dict[str, Any]) -> None:
        reasoning = reasoning_of(message, self._target) or self._stand_in
        written.update(reasoning.get("message", {}))
        for call, fields in zip(written["tool_calls"], reasoning.get("calls", ()), strict=False):
            call.update(fields)


def _written(message: Message, photos: Mapping[str, Any]) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": content_of(message, photos)}
    if message.role == "tool":
        written["tool_call_id"] = fit_name(message.tool_call_id or "")
    elif message.role == "assistant" and message.tool_calls:
        written["content"] = written["content"] or None
        written["tool_calls"] = [_written_call(call) for call in message.tool_calls]
    return written


def _written_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": fit_name(call.name), "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"type": "function", "id": fit_name(call.id), "function": function}


def _parse_body(response: urllib3.BaseHTTPResponse, content: bytes) -> dict[str, Any]:
    text = content.decode("utf-8-sig", "replace")
    try:
        body = json.loads(text, strict=False)
    except ValueError:
        if response.status == 200 and text.lstrip()[:1] in ("{", ""):
            raise ConnectionError("the answer broke off") from None
        body = text
    if response.status != 200 or not isinstance(body, dict) or body.get("error"):
        raise Refusal(response.status, body, response.headers)
    return body
