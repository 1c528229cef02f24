"""An agent's MCP tools: those that its file names, as their servers list them now, under its `approvals`."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

from covey_agents.definition import Definition
from covey_agents.tools.host import ToolHost
from covey_agents.tools.mcp_config import MCP_PREFIX
from covey_agents.tools.mcp_content import read_result
from covey_agents.tools.mcp_names import Target, model_names, target_of
from covey_agents.tools.mcp_sessions import Session
from covey_agents.tools.tool import Tool
from covey_core.errors import TaskFailure, ToolError
from covey_core.settings import Settings
from covey_core.threads import TimedOut
from covey_toolkit.text.spelling import suggestion

Listings = Mapping[str, Mapping[str, Any]]
"""The tools of each server, by name. A disabled server is left out."""


class McpTools:
    def __init__(self, definition: Definition, local: Collection[str]) -> None:
        """`local` names the agent's other tools."""
        self._definition = definition
        self._local = local
        self._allowed = self._targets(definition.tools)
        self._gates = self._targets(definition.approvals)
        self.servers = list(dict.fromkeys(target.server for target in self._allowed.values()))

    def open(self, settings: Settings, host: ToolHost) -> dict[str, Tool]:
        """Connect to the servers for one run, and give their tools by the names that a model calls them."""
        if not self.servers:
            return {}
        sessions = {name: Session(name, settings, host) for name in self.servers}
        listings = {name: session.tools() for name, session in sessions.items() if not session.server.disabled}
        for problem in self.unknown_tools(listings):
            raise TaskFailure(problem, code="mcp_error")
        gated_whole = self._check_approvals(listings, host)
        tools = {}
        for name, target in self._names(listings).items():
            needs_approval = self._needs_approval(target, default=target.server in gated_whole)
            declared = listings[target.server][target.tool]
            tools[name] = _as_tool(name, declared, sessions[target.server], host, needs_approval)
        return tools

    def unknown_tools(self, listings: Listings) -> list[str]:
        """A message for each name under `tools` that its server does not list."""
        return [message for _, message in self._unlisted(self._allowed, "tools", listings)]

    def unknown_approvals(self, listings: Listings) -> list[str]:
        """A message for each name under `approvals` that its server does not list."""
        return [message for _, message in self._unlisted(self._gates, "approvals", listings)]

    def _targets(self, names: Collection[str]) -> dict[str, Target]:
        if self._definition.graph:  # Its file names the graph's own tools.
            return {}
        targets = {name: target_of(name) for name in names if name not in self._local}
        return {name: target for name, target in targets.items() if target}

    def _unlisted(self, targets: Mapping[str, Target], key: str, listings: Listings) -> Iterator[tuple[Target, str]]:
        for name, target in targets.items():
            listed = listings.get(target.server)
            if listed is None or not target.tool or target.tool in listed:
                continue
            fix = suggestion(target.tool, listed) or f" It has: {', '.join(listed)}."
            where = f"The {self._definition.name} agent has {name} under {key}"
            yield target, f"{where}, but the MCP server {target.server} has no tool {target.tool}.{fix}"

    def _check_approvals(self, listings: Listings, host: ToolHost) -> set[str]:
        """Fail the task for a misspelt name, since the tool that was meant would run unasked.

        A task that release 0.1.0 accepted must go on. For it, this gives the servers whose every call has to wait.
        """
        gated_whole = set()
        for target, problem in self._unlisted(self._gates, "approvals", listings):
            if self._definition.tool_modules is not None:
                raise TaskFailure(problem, code="bad_setup")
            if self._needs_approval(target, default=False):
                gated_whole.add(target.server)
                host.record(problem, f"{problem} So each of its tools needs approval.", is_warning=True)
        return gated_whole

    def _needs_approval(self, tool: Target, *, default: bool) -> bool:
        """A tool's own entry comes before its server's. Of two spellings of one entry, the one that asks wins."""
        for target in (tool, tool.whole_server):
            switches = [self._definition.approvals[name] for name, each in self._gates.items() if each == target]
            if switches:
                return any(switches) or (default and target != tool)
        return default

    def _names(self, listings: Listings) -> dict[str, Target]:
        """The allowed tools, by name. One that the file names as `browser_click` keeps that name."""
        as_written = {}
        others = []
        for name, target in self._allowed.items():
            if target.server not in listings:
                continue
            if not target.tool:
                others += [Target(target.server, tool) for tool in listings[target.server]]
            elif name.startswith(MCP_PREFIX):
                others.append(target)
            else:
                as_written[name] = target
        named = model_names(others, taken=[*self._local, *as_written])
        return {name: target for target, name in named.items()} | as_written


def _as_tool(name: str, declared: Any, session: Session, host: ToolHost, needs_approval: bool) -> Tool:
    hints = declared.annotations
    is_safe = bool(hints and (hints.read_only_hint or hints.idempotent_hint)) and not needs_approval
    server = session.server
    return Tool(
        name,
        partial(_call, name, declared.name, session, host, is_safe),
        safe_to_repeat=is_safe,
        # The call's own limit starts once the session has been checked, and perhaps renewed.
        timeout=server.timeout_of(declared.name) + 2 * server.connect_timeout + 10,
        needs_approval=needs_approval,
        description=declared.description or declared.name,
        parameters=declared.input_schema,
    )


def _call(name: str, own_name: str, session: Session, host: ToolHost, is_safe: bool, arguments: dict[str, Any]) -> Any:
    try:
        result = session.call(own_name, arguments)
    except TimedOut:
        seconds = session.server.timeout_of(own_name)
        message = f"{name} did not end within {seconds:g} s, the timeout in the entry of the MCP server {session.name}."
        raise ToolError(message, code="tool_timeout" if is_safe else "outcome_unknown") from None
    content = read_result(result, name, host)
    if result.is_error:
        raise ToolError(str(content or f"{own_name} failed."), code="mcp_error")
    return content
