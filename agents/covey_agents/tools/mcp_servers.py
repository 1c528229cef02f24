"""Connections to MCP servers: one for each server in a worker, shared by its tasks, and made again when it breaks."""

import asyncio
import re
import threading
from concurrent.futures import Future
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from covey_agents.tools import mcp_config
from covey_agents.tools.mcp_config import Server
from covey_agents.tools.tool import Tool
from covey_core.errors import SetupError, TaskFailure, ToolError
from covey_core.settings import Settings
from covey_core.threads import TimedOut, event_loop, run_coroutine

_CONNECT_SECONDS = 60

_connections: dict[str, "_Connection"] = {}
_connecting = threading.Lock()


def tools_of(name: str, settings: Settings, only: str = "") -> dict[str, Tool]:
    """A server's tools, or `only` one, by the server's own names. To a model they are `SERVER__TOOL`."""
    connection = _connect(name, settings)
    listed = {each.name: each for each in connection.opened.result().tools}
    if only:
        if only not in listed:
            message = f"The MCP server {name} has no tool {only}. It has: {', '.join(listed)}."
            raise TaskFailure(message, code="mcp_error")
        listed = {only: listed[only]}
    tools = {}
    for own_name, declared in listed.items():
        hints = declared.annotations
        tools[own_name] = Tool(
            re.sub(r"[^\w-]", "_", f"{name}__{own_name}", flags=re.ASCII)[:64],
            partial(_call, name, settings, own_name),
            safe_to_repeat=bool(hints and (hints.read_only_hint or hints.idempotent_hint)),
            timeout=connection.server.timeout,
            description=declared.description or own_name,
            parameters=declared.input_schema or {"type": "object"},
        )
    return tools


def _call(name: str, settings: Settings, tool: str, arguments: dict[str, Any]) -> Any:
    """Call a server's tool. After the server's `timeout` the request is cancelled, and this raises `TimedOut`."""
    from mcp import MCPError
    from mcp.types import CONNECTION_CLOSED, REQUEST_TIMEOUT

    connection = _connect(name, settings)
    client = connection.opened.result().client
    try:
        result = run_coroutine(client.call_tool(tool, arguments), connection.server.timeout)
    except TimedOut:
        raise
    except (Exception, asyncio.CancelledError) as error:
        code = error.code if isinstance(error, MCPError) else CONNECTION_CLOSED
        if code not in (CONNECTION_CLOSED, REQUEST_TIMEOUT):
            raise ToolError(f"The MCP server {name} refused the call: {error}", code="mcp_error") from None
        if code == CONNECTION_CLOSED:
            connection.close()
        raise ToolError(f"The MCP server {name} went away during the call.", code="outcome_unknown") from None
    text = "\n".join(getattr(block, "text", f"[{block.type} content]") for block in result.content)
    if result.is_error:
        raise ToolError(text or f"{tool} failed.", code="mcp_error")
    return text or result.structured_content


def _connect(name: str, settings: Settings) -> "_Connection":
    """The open connection to a server. It is replaced if it has broken, or the server's entry has changed."""
    try:
        server = mcp_config.servers(settings)[name].filled()
        with _connecting:
            connection = _connections.get(name)
            if connection is None or connection.closed or connection.server != server:
                if connection:
                    connection.close()
                connection = _connections[name] = _Connection(server)
        connection.opened.result(_CONNECT_SECONDS)
    except ImportError:
        message = "MCP servers need the mcp extra: pip install '.[mcp]' in Covey's folder."
        raise TaskFailure(message, code="mcp_unavailable") from None
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        # Another error's text may hold the server's address, and a key in it.
        cause = str(error) if isinstance(error, SetupError | OSError) else type(error).__name__
        raise TaskFailure(f"The MCP server {name} cannot be used: {cause}.", code="mcp_unavailable") from None
    return connection


@dataclass(frozen=True)
class _Session:
    client: Any
    tools: list[Any]


class _Connection:
    """A task on the process's event loop that keeps one session open until `close`."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.closed = False
        self.opened: Future[_Session] = Future()
        self._closing = asyncio.Event()
        asyncio.run_coroutine_threadsafe(self._stay_open(), event_loop())

    def close(self) -> None:
        self.closed = True
        event_loop().call_soon_threadsafe(self._closing.set)

    async def _stay_open(self) -> None:
        """Open the session and later close it. One task does both, as the client's contexts require."""
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    client = await self._open(stack)
                    pages = [await client.list_tools()]
                    while cursor := pages[-1].next_cursor:
                        pages.append(await client.list_tools(cursor=cursor))
                tools = [tool for page in pages for tool in page.tools]
                self.opened.set_result(_Session(client, tools))
                await self._closing.wait()
        except Exception as error:
            self.closed = True
            if not self.opened.done():
                self.opened.set_exception(error)

    async def _open(self, stack: AsyncExitStack) -> Any:
        import httpx2
        from mcp import Client
        from mcp.client.sse import sse_client
        from mcp.client.stdio import StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        server = self.server
        transport: Any
        if server.command:  # The library adds PATH, HOME and the like to `env`, and none of the fleet's variables.
            transport = StdioServerParameters(command=server.command, args=server.args, env=server.env, cwd=server.cwd)
        elif server.type == "sse":
            transport = sse_client(server.url or "", server.headers)
        else:
            http = httpx2.AsyncClient(headers=server.headers, timeout=httpx2.Timeout(30, read=None))
            transport = streamable_http_client(server.url or "", http_client=await stack.enter_async_context(http))
        return await stack.enter_async_context(Client(transport))
