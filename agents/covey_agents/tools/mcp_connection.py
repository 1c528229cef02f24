"""One session with an MCP server, kept open on the process's event loop. The `mcp` package is imported on first use."""

import asyncio
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from typing import Any

from covey_agents.tools.mcp_config import Server
from covey_agents.tools.mcp_schemas import as_parameters
from covey_core.errors import TaskFailure, ToolError
from covey_core.threads import TimedOut, event_loop, run_coroutine

_PROBE_SECONDS = 5
_IDLE_STREAM_SECONDS = 24 * 3600
_LARGEST_EVENT = 40 * 2**20
"""The library's own limit, 1 MB, is less than a screenshot."""
_SESSION_LOST = (404, 400)
"""The protocol says 404. Servers built on its TypeScript examples say 400."""
_DENIED = {401: "401 Unauthorized", 403: "403 Forbidden"}

_statuses: ContextVar[list[int]] = ContextVar("statuses")
"""Collects the HTTP statuses of the caller's requests, which the library's errors leave out."""


class Connection:
    """Starts to connect at once, and lasts until `close`. It never sends a call twice."""

    def __init__(self, name: str, server: Server) -> None:
        self.name = name
        self.server = server
        self.closed = False
        self.tools: dict[str, Any] = {}
        """The server's latest list, by its own names."""
        self._opened: Future[Any] = Future()
        self._closing = asyncio.Event()
        self._running = asyncio.run_coroutine_threadsafe(self._stay_open(), event_loop())

    def wait_until_open(self) -> None:
        """Raises `TaskFailure`, which names the cause, if the server cannot be used."""
        try:
            self._opened.result(self.server.connect_timeout)
        except TimeoutError as error:
            self.close()
            raise unavailable(self.name, self._cause_of(error, [])) from None

    def is_alive(self) -> bool:
        """List the tools again, to learn whether the server still has this session. A slow server counts as alive."""
        if not self.closed:
            with suppress(TimedOut):
                run_coroutine(self._probe(), _PROBE_SECONDS)
        return not self.closed

    def call(self, tool: str, arguments: dict[str, Any], timeout: float) -> Any:
        """The tool's `CallToolResult`. After `timeout` seconds the request is cancelled, and this raises `TimedOut`."""
        return run_coroutine(self._call(tool, arguments), timeout)

    def close(self, wait_seconds: float = 0) -> None:
        self.closed = True
        event_loop().call_soon_threadsafe(self._closing.set)
        wait([self._running], wait_seconds)

    async def _probe(self) -> None:
        from mcp.shared.exceptions import ConnectionClosedError

        statuses = _collect_statuses()
        try:
            await self._list_tools(self._opened.result())
        except Exception as error:
            # Any other error may be passing, and other tasks' calls may be under way.
            if isinstance(error, ConnectionClosedError) or set(statuses) & {*_SESSION_LOST, *_DENIED}:
                self.close()

    async def _call(self, tool: str, arguments: dict[str, Any]) -> Any:
        from mcp import MCPError
        from mcp.types import CONNECTION_CLOSED, PARSE_ERROR, REQUEST_TIMEOUT

        statuses = _collect_statuses()
        try:
            return await self._opened.result().call_tool(tool, arguments)
        except MCPError as error:
            status = statuses[-1] if statuses else 200
            if status >= 500 or status == 408:  # A gateway may give up on a call that goes on behind it.
                what_happened = f"answered the call with HTTP {status}"
            elif error.code in (CONNECTION_CLOSED, REQUEST_TIMEOUT) and status < 400:
                what_happened = "went away during the call"
            elif status == 202 or (error.code == PARSE_ERROR and status < 400):
                what_happened = "gave no answer that could be read"
            else:
                reason = _describe_status(status) if status in _DENIED else error
                raise ToolError(f"The MCP server {self.name} refused the call: {reason}", code="mcp_error") from None
        except Exception:
            what_happened = "gave no answer that could be read"
        raise ToolError(f"The MCP server {self.name} {what_happened}.", code="outcome_unknown")

    async def _stay_open(self) -> None:
        """Open the session and later close it. One task does both, as the client's contexts require."""
        statuses = _collect_statuses()
        cause = "it closed the connection"
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(self.server.connect_timeout):
                    client = await self._open(stack)
                    await self._list_tools(client)
                self._opened.set_result(client)
                await self._closing.wait()
        except Exception as error:
            cause = self._cause_of(error, statuses)
        finally:
            self.closed = True
            if not self._opened.done():
                self._opened.set_exception(unavailable(self.name, cause))

    async def _open(self, stack: AsyncExitStack) -> Any:
        import httpx2
        from mcp import Client
        from mcp.client.sse import sse_client
        from mcp.client.stdio import StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        server = self.server
        url = server.url or ""
        transport: Any
        if server.command:  # The library adds PATH, HOME and the like to `env`, and none of the fleet's variables.
            transport = StdioServerParameters(command=server.command, args=server.args, env=server.env, cwd=server.cwd)
        elif server.type == "sse":
            transport = sse_client(
                url, server.headers, server.connect_timeout, _IDLE_STREAM_SECONDS, max_sse_event_size=_LARGEST_EVENT
            )
        else:
            timeout = httpx2.Timeout(server.connect_timeout, read=None)
            http = httpx2.AsyncClient(headers=server.headers, timeout=timeout, event_hooks={"response": [_note_status]})
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                url, http_client=http, max_sse_event_size=_LARGEST_EVENT, keep_open_on_network_error=True
            )
        # Checking a result against its schema would turn a call that ran into an error.
        client = Client(transport, middleware=[_mend_schemas], cache=None, validate_tool_results=False)
        return await stack.enter_async_context(client)

    async def _list_tools(self, client: Any) -> None:
        pages = [await client.list_tools()]
        while cursor := pages[-1].next_cursor:
            pages.append(await client.list_tools(cursor=cursor))
        self.tools = {tool.name: tool for page in pages for tool in page.tools}

    def _cause_of(self, error: BaseException, statuses: list[int]) -> str:
        """Why the session did not open. Most errors' own text may hold the server's address, and a key in it."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"it did not answer within {self.server.connect_timeout:g} s. Raise its connect_timeout"
        response = getattr(error, "response", None)
        status = getattr(response, "status_code", statuses[-1] if statuses else 200)
        if status >= 400:
            return _describe_status(status)
        if self.server.command and isinstance(error, OSError):
            return f"{error.filename or self.server.command} cannot be started: {error.strerror}"
        kind = type(error.__cause__ or error).__name__
        if self.server.command:
            return f"it ended or failed while it started ({kind}). The worker's log has its own output"
        return f"it cannot be reached, or does not speak MCP ({kind})"


def unavailable(name: str, cause: str) -> TaskFailure:
    return TaskFailure(f"The MCP server {name} cannot be used: {cause}.", code="mcp_unavailable")


def _describe_status(status: int) -> str:
    if status in _DENIED:
        return f"it answered {_DENIED[status]}. Check the key or token in its headers"
    return f"it answered HTTP {status}. Check its url and type"


def _collect_statuses() -> list[int]:
    statuses: list[int] = []
    _statuses.set(statuses)
    return statuses


async def _note_status(response: Any) -> None:
    """The library sends each message in the context of its caller."""
    if response.request.method == "POST":
        _statuses.get([]).append(response.status_code)


async def _mend_schemas(message: Any, call_next: Any) -> Any:
    """Mend a list of tools before the library checks it: for one bad schema it would refuse them all."""
    result = await call_next(message)
    if message.method != "tools/list":
        return result
    tools = [tool | {"inputSchema": as_parameters(tool.get("inputSchema"))} for tool in result.get("tools", ())]
    for tool in tools:
        tool.pop("outputSchema", None)
    return result | {"tools": tools}
