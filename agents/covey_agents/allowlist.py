"""From the names in an agent's file to its tools."""

import importlib
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from covey_agents import builtin
from covey_agents.definition import Definition
from covey_agents.roster import Roster
from covey_agents.teams.delegation import team_tools
from covey_agents.tools.tool import Tool, tool
from covey_agents.tools.workspace import workspace_tools
from covey_core.errors import SetupError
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
    for name in builtin.TOOL_MODULES:
        module = importlib.import_module(name)
        found |= {each.name: each for each in vars(module).values() if isinstance(each, Tool)}
    return found


def _users_tools(definition: Definition, roster: Roster, built_in: Collection[str]) -> dict[str, Tool]:
    """Loads only the modules that have this agent's tools, so that a broken file fails no other agent."""
    from covey_agents.loading import python

    modules = definition.tool_modules
    found: dict[str, Tool] = {}
    if modules is None:  # Release 0.1.0 did not record where a tool is.
        problems = []
        for reference in roster.modules if definition.tools else ():
            try:
                found |= python.tools_in(reference)
            except SetupError as error:
                problems.append(f"Cannot load {reference}: {error}")
        local = {name for name in definition.tools if not name.startswith(MCP_PREFIX)} - set(WORKSPACE_TOOLS)
        if problems and local - {*found, *built_in}:
            raise SetupError(" ".join(problems))
        return found
    for name, reference in modules.items():
        try:
            found[name] = python.tools_in(reference)[name]
        except SetupError as error:
            raise SetupError(f"Cannot load {reference}: {error}") from None
        except KeyError:
            raise SetupError(f"{reference} no longer has the tool {name}, which this task may use.") from None
    return found


class Allowlist:
    """One agent's tools. An MCP server's are asked for at each use, since it may have restarted with others."""

    def __init__(self, definition: Definition, roster: Roster, settings: Settings) -> None:
        self._definition = definition
        self._settings = settings
        known = builtin_tools() | (workspace_tools(settings.workspace, definition) if settings.workspace else {})
        known |= _users_tools(definition, roster, known)
        self._local = {name: self._gated(known[name], name) for name in definition.tools if name in known}
        self._local |= team_tools(definition, roster)
        self._remote = [name for name in definition.tools if name.startswith(MCP_PREFIX)]

    def tools(self) -> dict[str, Tool]:
        if not self._remote:
            return self._local
        from covey_agents.tools.mcp_servers import tools_of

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
