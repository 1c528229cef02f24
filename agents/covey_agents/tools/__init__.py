"""Tools: users' functions, the built-in ones, the workspace's and those of MCP servers."""
