"""An OpenAI-compatible server on loopback that answers from a script."""

import asyncio
import json
import math
import socket
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.client import responses
from typing import Any, Self

from covey.testing.completions import completion, events
from covey.testing.replies import Reply, raw, refuse, say

Script = Callable[[dict[str, Any]], Reply | str]

_GATE_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Received:
    """One request. Header names are lower-case."""

    path: str
    headers: Mapping[str, str]
    body: dict[str, Any]


class ScriptedModel:
    """A language model that says what it is told to.

        with ScriptedModel() as model:
            model.script(call("count_words", text="a b"), "There are two.")
            ...  # run Covey with the variables in model.env

    One thread serves every connection, so a delayed call costs no more than its socket.
    """

    def __init__(self, *, port: int = 0, record: bool = True) -> None:
        """`record=False` keeps no requests, for long runs; `count` still counts them."""
        self.received: list[Received] = []
        self.requests: list[dict[str, Any]] = []
        """The bodies of `received`."""
        self.count = 0
        self._port = port
        self._record = record
        self._script: Script | deque[Reply | str] = deque()
        self._script_error: Exception | None = None
        self._arrival = threading.Condition()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._port}/v1"

    @property
    def env(self) -> dict[str, str]:
        """The variables that make Covey use this model."""
        return {"COVEY_MODEL": "openai:scripted", "OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "sk-scripted-model"}

    def script(self, *replies: Reply | str | Script) -> Self:
        """Replace the script: with replies to give in turn, or with one function from a request's body to a reply.

        The function runs on the server's thread and must not block; `Reply.after` is the way to wait. If it raises,
        that request is refused, and the error is raised again when the server is closed.
        """
        if len(replies) == 1 and callable(replies[0]):
            self._script = replies[0]
            return self
        fixed = deque(reply for reply in replies if isinstance(reply, Reply | str))
        if len(fixed) != len(replies):
            raise TypeError("A script is either one function, or any number of replies and strings.")
        self._script = fixed
        return self

    def wait_for(self, count: int, timeout: float = 30) -> None:
        """Block until `count` requests in all have arrived."""
        with self._arrival:
            if not self._arrival.wait_for(lambda: self.count >= count, timeout):
                raise TimeoutError(f"The model got {self.count} of {count} requests in {timeout:g} s.")

    def __enter__(self) -> Self:
        listener = socket.create_server(("127.0.0.1", self._port), backlog=4096)
        self._port = listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), name="scripted-model", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        if self._script_error is not None:
            raise self._script_error

    def _run(self, listener: socket.socket) -> None:
        # Closing the runner cancels the calls that still hang, which closes their connections.
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._listen(listener))

    async def _listen(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._serve, sock=listener, backlog=4096)
        await self._closing.wait()
        server.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
                writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while await self._answer(reader, writer):
                    pass
        finally:
            writer.close()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """Serve one request, and say whether the connection stays open."""
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
        method, path, _ = first.split(" ")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        content = await reader.readexactly(int(headers.get("content-length", 0)))
        body, reply = self._take(path, headers, content) if method == "POST" else ({}, _answer_get(path))
        number = self.count

        if reply.delay == math.inf:
            await reader.read()
            return False
        if reply.delay:
            await asyncio.sleep(reply.delay)
        while reply.gate is not None and not reply.gate.is_set():
            await asyncio.sleep(_GATE_POLL_SECONDS)
        if reply.disconnects:
            return False
        await _send(writer, reply, body, number)
        return headers.get("connection", "").lower() != "close"

    def _take(self, path: str, headers: dict[str, str], content: bytes) -> tuple[dict[str, Any], Reply]:
        try:
            body = dict(json.loads(content))
        except (ValueError, TypeError):
            return {}, refuse(400, message="The request's body is not a JSON object.")
        # The reply is chosen before `wait_for` returns, so that its caller may safely change the script.
        with self._arrival:
            self.count += 1
            if self._record:
                self.received.append(Received(path, headers, body))
                self.requests.append(body)
            reply = self._next_reply(body)
            self._arrival.notify_all()
        return body, reply

    def _next_reply(self, body: dict[str, Any]) -> Reply:
        script = self._script
        if isinstance(script, deque) and not script:
            return refuse(400, code="script_ended", message="The scripted model has no reply left.")
        try:
            reply = script.popleft() if isinstance(script, deque) else script(body)
            if not isinstance(reply, Reply | str):
                raise TypeError(f"A script must return a reply or a string, not {reply!r}.")
        except Exception as error:
            self._script_error = self._script_error or error
            return refuse(400, code="script_failed", message=f"The script raised {error!r}.")
        return say(reply) if isinstance(reply, str) else reply


def _answer_get(path: str) -> Reply:
    if path != "/v1/models":
        return refuse(404)
    return raw({"object": "list", "data": [{"id": "scripted", "object": "model", "created": 0, "owned_by": "covey"}]})


async def _send(writer: asyncio.StreamWriter, reply: Reply, request: dict[str, Any], number: int) -> None:
    if reply.body is None and request.get("stream"):
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        pieces = [b"%x\r\n%b\r\n" % (len(event), event) for event in [*events(reply, request, number), b""]]
    else:
        body = completion(reply, request, number) if reply.body is None else reply.body
        headers = {"content-type": "application/json", "content-length": str(len(body))}
        pieces = [body] if reply.drip_interval is None else [bytes([byte]) for byte in body]
    fields = "".join(f"{name}: {value}\r\n" for name, value in {**headers, **reply.headers}.items())
    head = f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Status')}\r\n{fields}\r\n".encode("latin-1")
    if reply.drip_interval is None:
        writer.write(b"".join([head, *pieces]))
        return
    writer.write(head)
    for piece in pieces:
        await asyncio.sleep(reply.drip_interval)
        writer.write(piece)
        await writer.drain()
