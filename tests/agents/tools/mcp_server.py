"""An MCP server: over stdio, or over HTTP on the port that is its argument."""

import os
import sys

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


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
