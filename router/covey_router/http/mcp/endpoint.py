"""The route `/mcp`. The MCP package takes a second to import, so that is left until the first request."""

import asyncio
import importlib
import secrets
from typing import TYPE_CHECKING

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from covey_router.http.body_limits import MAX_BODY_MEGABYTES
from covey_router.service import Service

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

SESSION_HEADER = "mcp-session-id"


class McpEndpoint:
    """It keeps no sessions, so any router can take any request, and a restart disconnects nobody."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._wanted = asyncio.Event()
        self._manager: asyncio.Future[StreamableHTTPSessionManager] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._manager is None:
            self._manager = asyncio.get_running_loop().create_future()
            self._wanted.set()
        manager = await asyncio.shield(self._manager)
        headers = Headers(scope=scope)
        is_handshake = SESSION_HEADER not in headers and "mcp-protocol-version" not in headers

        async def naming_a_session(message: Message) -> None:
            """The name only tells one client's request ids from another's, for a cancellation."""
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[SESSION_HEADER] = secrets.token_hex(16)
            await send(message)

        await manager.handle_request(scope, receive, naming_a_session if is_handshake else send)

    async def serve(self) -> None:
        """A background job, which holds the package's tasks from the first request until the router stops."""
        await self._wanted.wait()
        await asyncio.to_thread(importlib.import_module, "covey_router.http.mcp.server")
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        from covey_router.http.mcp.server import build_server

        server = build_server(self._service, SESSION_HEADER)
        manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=MAX_BODY_MEGABYTES * 2**20)
        async with manager.run():
            assert self._manager is not None
            self._manager.set_result(manager)
            await asyncio.Event().wait()
