"""Resolves the tool names in an agent's file to the tools that it may call."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

from covey_agents.definition import Definition
from covey_agents.loading import python
from covey_agents.roster import Roster
from covey_agents.teams.delegation import team_tools
from covey_agents.tools.catalog import builtin_tools
from covey_agents.tools.host import ToolHost
from covey_agents.tools.mcp_config import MCP_PREFIX
from covey_agents.tools.mcp_tools import McpTools
from covey_agents.tools.terminal import terminal_tool
from covey_agents.tools.tool import Tool
from covey_agents.tools.workspace import TERMINAL, WORKSPACE_TOOLS, workspace_tools
from covey_core.errors import SetupError
from covey_core.settings import Settings


class Allowlist:
    """One agent's tools. An MCP server's are asked for at each use, since it may have restarted with others."""

    def __init__(self, definition: Definition, roster: Roster, settings: Settings) -> None:
        self._definition = definition
        self._settings = settings
        known = dict(builtin_tools())
        if settings.workspace:
            known |= workspace_tools(settings.workspace, definition)
        if definition.tool_modules is None:
            known |= _search_all_modules(definition, roster, known)
        else:
            known |= _load_recorded_tools(definition.tool_modules)
        known |= python.given_tools(definition.code)  # A module may have another tool of the same name.
        self._local = {name: self._with_approval(known[name], name) for name in definition.tools if name in known}
        self._local |= team_tools(definition, roster)
        self._mcp = McpTools(definition, self._local)

    def tools(self, host: ToolHost) -> dict[str, Tool]:
        """The tools for one run, by the names that a model calls them."""
        found = dict(self._local)
        workspace = self._settings.workspace
        if workspace and TERMINAL in self._definition.tools and TERMINAL not in found:
            found[TERMINAL] = self._with_approval(terminal_tool(workspace, self._definition, host), TERMINAL)
        return found | self._mcp.open(self._settings, host)

    def _with_approval(self, tool: Tool, name: str) -> Tool:
        """Apply the agent's `approvals` entry for `name`, if it has one.

        An approved call runs at most once, so it is never safe to repeat.
        """
        needed = self._definition.approvals.get(name, tool.needs_approval)
        is_safe = tool.safe_to_repeat and not needed
        # An extra argument in a Python agent's own call is a bug, and one of an unsafe call may be a `dry_run`.
        is_lenient = is_safe and not self._definition.has_own_code
        return replace(tool, needs_approval=needed, safe_to_repeat=is_safe, drops_extra_arguments=is_lenient)


def _load_recorded_tools(modules: Mapping[str, str]) -> dict[str, Tool]:
    """Load only the modules that have this agent's tools, so that a broken file fails no other agent."""
    found = {}
    tools_in = cache(python.tools_in)
    for name, reference in modules.items():
        try:
            found[name] = tools_in(reference)[name]
        except SetupError as error:
            raise SetupError(f"Cannot load {reference}: {error}") from None
        except KeyError:
            raise SetupError(f"{reference} no longer has the tool {name}, which this task may use.") from None
    return found


def _search_all_modules(definition: Definition, roster: Roster, built_in: Collection[str]) -> dict[str, Tool]:
    """Load every module's tools, for a roster of release 0.1.0, which did not record where a tool is.

    A broken module is an error only if one of the agent's tools is then missing.
    """
    if not definition.tools:
        return {}
    found: dict[str, Tool] = {}
    problems = []
    own_file = (definition.code or "").rpartition("::")[0]
    for reference in sorted(roster.modules, key=lambda reference: reference == own_file):  # The last of a name wins.
        try:
            found |= python.tools_in(reference)
        except SetupError as error:
            problems.append(f"Cannot load {reference}: {error}")
    wanted = {name for name in definition.tools if not name.startswith(MCP_PREFIX)}
    missing = wanted - {*found, *built_in, *WORKSPACE_TOOLS}
    if problems and missing:
        raise SetupError(" ".join(problems))
    return found
