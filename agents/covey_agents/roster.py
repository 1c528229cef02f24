"""The set of agents that a fleet serves."""

import hashlib
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict

from covey_agents.definition import Definition


class Roster(BaseModel):
    """A task pins the `hash` of the roster that accepted it, so an edit never changes a task under way."""

    model_config = ConfigDict(frozen=True)

    agents: dict[str, Definition]

    @cached_property
    def hash(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:24]

    @property
    def queues(self) -> list[str]:
        return sorted({agent.queue for agent in self.agents.values()})

    def with_role(self, role: Literal["fallback", "reviewer"]) -> Definition | None:
        """The agent that has this role; of several, the last loaded."""
        return next((agent for agent in reversed(self.agents.values()) if agent.role == role), None)
