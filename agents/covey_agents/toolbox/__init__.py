"""Every tool there is, and the ones that an agent is allowed."""

from covey_agents.toolbox.allowlist import MCP_PREFIX, WORKSPACE_TOOLS, Allowlist, builtin_tools

__all__ = ["MCP_PREFIX", "WORKSPACE_TOOLS", "Allowlist", "builtin_tools"]
