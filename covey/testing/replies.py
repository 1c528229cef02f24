"""What a scripted model can be told to answer."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from http.client import responses
from threading import Event
from typing import Any, Self


@dataclass(frozen=True)
class Reply:
    """One answer. Make it with the functions of this module."""

    text: str | None = None
    calls: tuple[tuple[str, str], ...] = ()
    """Each tool's name, and its arguments as the model writes them."""
    finish: str = "stop"
    usage: tuple[int, int] | None = None
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    """Sent as it is, in place of a completion."""
    delay: float = 0
    gate: Event | None = None
    drip_interval: float | None = None
    disconnects: bool = False

    def after(self, wait: float | Event) -> Self:
        """The same reply, held back for some seconds or until an event is set."""
        return replace(self, gate=wait) if isinstance(wait, Event) else replace(self, delay=wait)

    def using(self, input_tokens: int, output_tokens: int) -> Self:
        """The same reply, reporting this usage in place of a token for every four characters."""
        return replace(self, usage=(input_tokens, output_tokens))


def say(text: str, *, delay: float = 0, finish: str = "stop") -> Reply:
    """Answer with text. `finish="length"` marks it as cut off."""
    return Reply(text=text, delay=delay, finish=finish)


def call(name: str, written: str | None = None, /, **arguments: Any) -> Reply:
    """Call a tool. A string after the name is sent as the arguments unchanged, so it may be broken JSON."""
    return Reply(calls=((name, json.dumps(arguments) if written is None else written),), finish="tool_calls")


def together(*replies: Reply) -> Reply:
    """One reply that holds the tool calls, and the text, of all these."""
    calls = tuple(each for reply in replies for each in reply.calls)
    text = "".join(reply.text or "" for reply in replies)
    return Reply(text=text or None, calls=calls, finish="tool_calls" if calls else "stop")


def refuse(
    status: int,
    *,
    code: str | None = None,
    retry_after: float | None = None,
    message: str | None = None,
    param: str | None = None,
) -> Reply:
    """Answer with an error in OpenAI's form."""
    error = {"message": message or responses.get(status, "Refused"), "type": code, "code": code, "param": param}
    headers = {} if retry_after is None else {"retry-after": f"{retry_after:g}"}
    return raw({"error": error}, status=status, headers=headers)


def raw(body: Any, *, status: int = 200, headers: Mapping[str, str] | None = None) -> Reply:
    """Send this very body: bytes and text as they are, anything else as JSON."""
    if not isinstance(body, bytes):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
    return Reply(body=body, status=status, headers={name.lower(): value for name, value in (headers or {}).items()})


def hang() -> Reply:
    """Take the request and never answer."""
    return Reply(delay=math.inf)


def drip(text: str = "slowly " * 1000, *, interval: float = 0.1) -> Reply:
    """Send the headers at once, and then a byte every `interval` seconds; if streaming, a word."""
    return Reply(text=text, drip_interval=interval)


def disconnect() -> Reply:
    """Take the request and close the connection."""
    return Reply(disconnects=True)
