"""The set of agents that a fleet serves."""

import hashlib
from collections.abc import Collection
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from covey_agents.definition import Definition
from covey_core.settings import Mode

SINGLE = "single"
"""The internal agent that makes one plain model call."""
ARBITER = "router"
"""The internal agent that asks a model where a request should go."""
_AGENT_FIELDS = ("agents", "off")


class Roster(BaseModel):
    """The agents' definitions at one moment.

    A task pins the `hash` of the roster that accepted it, so an edit never changes a task under way.
    """

    model_config = ConfigDict(frozen=True)

    agents: dict[str, Definition]
    off: dict[str, Definition] = {}
    """Switched off. The router still knows their requests, for a mode that falls back."""
    modules: list[str] = []
    """Where users' Python tools are."""
    mode: Mode = Mode()

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """A roster as any release stored it. A key that this release does not know or accept takes its default."""
        fields = dict(stored)
        for part in _AGENT_FIELDS:
            fields[part] = {name: _lenient(each) for name, each in stored.get(part, {}).items()}
        return cls.model_validate(fields, extra="ignore")

    @cached_property
    def hash(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:24]

    @cached_property
    def specialists(self) -> dict[str, Definition]:
        return {name: agent for name, agent in self.agents.items() if not agent.internal}

    @property
    def queues(self) -> list[str]:
        return sorted({agent.queue for agent in self.agents.values()})

    def code_of(self, name: str) -> list[str]:
        """The users' modules that this agent's class and tools come from."""
        agent = self.agents[name]
        own = [agent.code.partition("::")[0]] if agent.code and agent.has_own_code else []
        if agent.graph:
            own.append(agent.graph.partition("::")[0])
        if agent.tool_modules is None:
            return own + (self.modules if agent.tools else [])
        return own + list(agent.tool_modules.values())

    def in_mode(self, mode: Mode) -> "Roster":
        return Roster(agents=self.agents, off=self.off, modules=self.modules, mode=mode)

    def with_role(self, role: str) -> Definition | None:
        """The agent that has this role; of several, the last loaded."""
        return next((agent for agent in reversed(self.agents.values()) if agent.role == role), None)

    def permits(self, name: str, allowed: Collection[str] | None) -> bool:
        """Whether the mode and a key's `allowed` specialists let a task reach this agent."""
        agent = self.agents.get(name) or self.off[name]
        if agent.internal and name != SINGLE:  # A subagent is part of its parent. A plain model call is not.
            return True
        if allowed is not None and name not in allowed:
            return False
        if self.mode.agents is None or agent.role == "reviewer":
            return True
        return name in self.mode.agents or name == self.mode.fallback


def _lenient(stored: dict[str, Any]) -> Definition:
    """Read a stored definition, leaving out the keys that this release refuses."""
    try:
        return Definition.model_validate(stored, extra="ignore")
    except ValidationError as error:
        refused = {problem["loc"][0] for problem in error.errors()}
        return Definition.model_validate({key: stored[key] for key in stored.keys() - refused}, extra="ignore")
