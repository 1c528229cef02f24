"""The specialists as the tools of an MCP server, at `/mcp`."""
