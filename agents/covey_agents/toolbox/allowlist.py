"""From the names in an agent's file to its tools."""

import importlib
from dataclasses import replace
from functools import cache
from pathlib import Path

from covey_agents.definition import Definition
from covey_agents.roster import Roster
from covey_agents.teams.delegation import team_tools
from covey_agents.toolbox.workspace import workspace_tools
from covey_agents.tools import Tool, tool
from covey_core.settings import Settings

MCP_PREFIX = "mcp:"
WORKSPACE_TOOLS = ("code_search", "git_status", "command_execute")


@tool
def think(thought: str) -> str:
    """Think a step through before acting. It changes nothing and finds nothing out."""
    return "Noted."


@cache
def builtin_tools() -> dict[str, Tool]:
    found = {think.name: think}
    for path in sorted(Path(__file__).parents[1].glob("specialists/*/tools.py")):
        module = importlib.import_module(f"covey_agents.specialists.{path.parent.name}.tools")
        found |= {each.name: each for each in vars(module).values() if isinstance(each, Tool)}
    return found


class Allowlist:
    """One agent's tools. An MCP server's are asked for at each use, since it may have restarted with others."""

    def __init__(self, definition: Definition, roster: Roster, settings: Settings) -> None:
        from covey_agents.files import python

        self._definition = definition
        self._settings = settings
        known = builtin_tools() | (workspace_tools(settings.workspace, definition) if settings.workspace else {})
        for reference in roster.modules if definition.tools else ():
            known |= python.tools_in(reference)
        self._local = {name: self._gated(known[name], name) for name in definition.tools if name in known}
        self._local |= team_tools(definition, roster)
        self._remote = [name for name in definition.tools if name.startswith(MCP_PREFIX)]

    def tools(self) -> dict[str, Tool]:
        if not self._remote:
            return self._local
        from covey_agents.toolbox.mcp_servers import tools_of

        found = dict(self._local)
        for entry in self._remote:
            server, _, only = entry.removeprefix(MCP_PREFIX).partition("/")
            for name, each in tools_of(server, self._settings, only).items():
                found[each.name] = self._gated(each, f"{MCP_PREFIX}{server}/{name}", MCP_PREFIX + server)
        return found

    def _gated(self, tool: Tool, *names: str) -> Tool:
        """An approved call runs at most once, so it is never safe to repeat."""
        approvals = self._definition.approvals
        needed = next((approvals[name] for name in names if name in approvals), tool.needs_approval)
        return replace(tool, needs_approval=needed, safe_to_repeat=tool.safe_to_repeat and not needed)
