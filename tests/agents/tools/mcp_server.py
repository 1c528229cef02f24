"""An MCP server: over stdio, or over HTTP on the port that is its argument."""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("test")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def variable(name: str) -> str:
    """Read a variable."""
    return os.environ.get(name, "unset")


@server.tool()
def die() -> str:
    """End the server in the middle of the call."""
    os._exit(1)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def hang(mark: str) -> str:
    """Wait until the call is cancelled, and then make the file `mark`."""
    try:
        await asyncio.Event().wait()
    finally:
        Path(mark).touch()
    return "never"


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
