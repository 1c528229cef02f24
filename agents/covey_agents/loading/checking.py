"""Validates an agent as written. Each problem's message names the file, the key and the fix."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from covey_agents.definition import SET_BY_COVEY, Cache, Definition, Limits, Rules
from covey_agents.loading import dialects
from covey_agents.tools import mcp_config
from covey_agents.tools.mcp_config import MCP_PREFIX
from covey_agents.tools.mcp_names import BROWSER, WINGMANS_BROWSER_TOOLS, Target, target_of
from covey_agents.tools.workspace import WORKSPACE_TOOLS
from covey_core.errors import SetupError
from covey_core.providers import LANGCHAIN_PROVIDERS
from covey_core.settings import PROVIDERS, Settings
from covey_core.tasks import Review
from covey_toolkit.text.spelling import suggestion

_SECTIONS: dict[str, type[BaseModel]] = {"limits": Limits, "rules": Rules, "cache": Cache, "review": Review}
_KEYS = [key for key in Definition.model_fields if key not in SET_BY_COVEY] + ["prompt_file", "timeout"]
_INHERITED = ("queue", "dedicated", "model", "blocked_commands", "allow_script_execution", "command_timeout")
"""What a subagent written in place takes from its parent, unless it sets its own."""


class Problem(BaseModel):
    file: str
    key: str = ""
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.file, self.key, self.message]))


@dataclass
class Checker:
    """Makes definitions of written agents, and collects their errors and warnings."""

    settings: Settings
    tools: Collection[str]
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def definitions(
        self, written: Any, source: str, folder: Path, parent: Definition | None = None
    ) -> list[Definition]:
        """The agent, and then the subagents that are written inside it. Empty if it has an error."""
        at = "subagents." if parent else ""
        if not isinstance(written, dict):
            self.error(
                source,
                at.removesuffix("."),
                "An agent is written as keys and values: name, description and system_prompt.",
            )
            return []
        try:
            agent, spelled, left_out = dialects.normalize(written, folder)
        except SetupError as error:
            self.error(source, f"{at}promptFile", error.message)
            return []
        if parent:
            at += f"{agent.get('name')}."
        for key in left_out:
            self.warn(source, at + key, "Covey has no such setting, so it is ignored.")
        team = agent.pop("subagents", [])
        if not isinstance(team, list) or (parent and team):
            self.error(source, f"{at}subagents", "A subagent cannot have its own." if parent else "Write it as a list.")
            return []
        for key in SET_BY_COVEY:
            if agent.pop(key, None) is not None:
                self.error(source, at + key, "Covey sets this itself. Remove it.")
        try:
            definition = Definition.model_validate({**agent, "source": source})
        except ValidationError as error:
            for problem in error.errors():
                self._explain(source, at, problem, spelled)
            return []
        if definition.graph:  # Its tools are its own, and are checked when it is loaded.
            tools = definition.tools
            definition = definition.model_copy(update={"states_tools": "tools" in agent})
        else:
            tools = self._tools(definition, at)
            self._check_approvals(definition, tools, at)
        models = self._usable_models([definition.model] if definition.model else [], source, f"{at}model")
        fallbacks = self._usable_models(definition.fallbacks, source, f"{at}fallbacks")
        changes = {"tools": tools, "model": models[0] if models else None, "fallbacks": fallbacks}
        return self._with_team(definition.model_copy(update=changes), team, folder)

    def error(self, file: str, key: str, message: str) -> None:
        self.errors.append(Problem(file=file, key=key, message=message))

    def warn(self, file: str, key: str, message: str) -> None:
        self.warnings.append(Problem(file=file, key=key, message=message))

    def _with_team(self, parent: Definition, team: list[Any], folder: Path) -> list[Definition]:
        """A subagent is the name of another agent, or is written in place and then known as `parent.name`."""
        names = [str(each.get("name") if isinstance(each, dict) else each) for each in team]
        for name, count in Counter(names).items():
            if count > 1 or name == parent.name:
                self.error(parent.source, "subagents", f"{name} is named twice, or is the parent's name. Rename it.")
        members: list[Definition] = []
        for written in team:
            if isinstance(written, str):
                continue
            for member in self.definitions(written, parent.source, folder, parent):
                members.append(_as_subagent(member, parent))
        subagents = [each for each in team if isinstance(each, str)] + [member.name for member in members]
        return [parent.model_copy(update={"subagents": subagents}), *members]

    def _explain(self, source: str, at: str, problem: Mapping[str, Any], spelled: dict[str, str]) -> None:
        """Report one of Pydantic's errors, under the key as the file spelled it."""
        first, *rest = map(str, problem["loc"])
        match problem["type"]:
            case "extra_forbidden":
                known = _SECTIONS[first].model_fields if rest and first in _SECTIONS else _KEYS
                message = "There is no such key." + (suggestion([first, *rest][-1], known) or " Remove it.")
            case "missing":
                message = "It is required. Add it."
            case "string_pattern_mismatch":
                message = "Use letters, digits, dots, dashes and underscores, and no spaces."
            case _:
                message = problem["msg"].removeprefix("Value error, ") + "."
        self.error(source, at + ".".join([spelled.get(first, first), *rest]), message)

    def _tools(self, agent: Definition, at: str) -> list[str]:
        """The agent's tools that exist. The others are reported."""
        kept = []
        for name in agent.tools:
            if target := self._mcp_target(name):
                if self._has_server(agent, name, target.server, f"{at}tools"):
                    kept.append(name)
            elif name in self.tools:
                kept.append(name)
            elif name in WORKSPACE_TOOLS:
                kept.append(name)
                if self.settings.workspace is None:
                    self.warn(agent.source, f"{at}tools", f"{name} is off until COVEY_WORKSPACE names a folder.")
            else:
                known = [*self.tools, *WORKSPACE_TOOLS]
                fix = suggestion(name, known) or f" The tools are: {', '.join(sorted(known))}."
                self.error(agent.source, f"{at}tools", f"There is no tool named {name}.{fix}")
        return kept

    def _check_approvals(self, agent: Definition, tools: list[str], at: str) -> None:
        """A misspelt name in `approvals` is an error, since the real tool would run unasked."""
        allowed = {target for name in tools if (target := self._mcp_target(name))}
        servers = {target.server for target in allowed}
        for name, is_needed in agent.approvals.items():
            target = self._mcp_target(name)
            # Only the server knows its tools: `covey doctor` and each run check a name against its list.
            if target and (allowed & {target, target.whole_server} or (not target.tool and target.server in servers)):
                if is_needed and mcp_config.servers(self.settings)[target.server].session == "task":
                    loss = f"A wait for {name} ends the task's session with {target.server}, and loses what it held."
                    self.warn(agent.source, f"{at}approvals", loss)
            elif name not in agent.tools:
                fix = suggestion(name, agent.tools)
                if allowed and "__" in name:
                    fix = f" Write an MCP server's tool as {MCP_PREFIX}SERVER/TOOL."
                self.error(agent.source, f"{at}approvals", f"{name} is not in tools.{fix}")

    def _mcp_target(self, name: str) -> Target | None:
        return None if name in self.tools else target_of(name)

    def _has_server(self, agent: Definition, name: str, server: str, key: str) -> bool:
        """Whether the server of the tool `name` is configured. One that is missing or disabled is reported."""
        servers = mcp_config.servers(self.settings)
        if server in servers:
            if servers[server].disabled:
                self.warn(agent.source, key, f"{name} is off while the MCP server {server} is disabled.")
        elif name in WINGMANS_BROWSER_TOOLS:
            self.warn(agent.source, key, f"{name} is left out until .covey/mcp.json has a server named {BROWSER}.")
        elif name.startswith(MCP_PREFIX):
            fix = suggestion(server, servers) or " Add it to .covey/mcp.json."
            self.error(agent.source, key, f"There is no MCP server named {server}.{fix}")
        else:
            fix = suggestion(name, self.tools) or f" An MCP server named {BROWSER} can add it."
            self.error(agent.source, key, f"There is no tool named {name}.{fix}")
        return server in servers

    def _usable_models(self, models: Iterable[str], source: str, key: str) -> list[str]:
        """The models whose provider is known. The others are reported."""
        known = [*PROVIDERS, *self.settings.endpoints]
        # Other programs' files name some of LangChain's providers, and load even without the package.
        known += [
            name
            for name, provider in LANGCHAIN_PROVIDERS.items()
            if name not in dialects.FOREIGN_PROVIDERS or provider.is_installed
        ]
        kept = []
        for model in models:
            provider, _, name = model.partition(":")
            if name and provider in known:
                kept.append(model)
            elif name and provider in dialects.FOREIGN_PROVIDERS:
                fix = f"An [endpoints.{provider}] table in covey.toml adds it."
                if provider in LANGCHAIN_PROVIDERS:
                    fix += f" So does pip install {LANGCHAIN_PROVIDERS[provider].package}."
                self.warn(source, key, f"Covey has no provider {provider}, so the default is used. {fix}")
            else:
                fix = suggestion(provider, known) or f" The providers are: {', '.join(known)}."
                self.error(source, key, f"Write {model} as provider:name.{fix}")
        return kept


def _as_subagent(member: Definition, parent: Definition) -> Definition:
    changes: dict[str, Any] = {"name": f"{parent.name}.{member.name}", "internal": True, "role": None}
    for key in _INHERITED:
        if getattr(member, key) == Definition.model_fields[key].default:
            changes[key] = getattr(parent, key)
    return member.model_copy(update=changes)
