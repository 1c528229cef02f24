"""One attempt at one task: what its parts share, and which specialists it may give work to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from covey_agents.definition import Definition
from covey_agents.engines import choose_model
from covey_agents.roster import Roster
from covey_core.errors import ToolError
from covey_core.tasks import Request, Route
from covey_store.tasks.lifecycle import ClaimedTask
from covey_workers.models.open_calls import OpenCall
from covey_workers.runtime.journal import Journal
from covey_workers.runtime.lease import Lease
from covey_workers.runtime.resources import RunResources
from covey_workers.worker import Worker

MAX_LEGS = 5
"""How many specialists may have a task in turn. Each one's part of the task is a leg."""


@dataclass(frozen=True)
class Run:
    worker: Worker
    task: ClaimedTask
    request: Request
    roster: Roster
    definition: Definition
    lease: Lease
    journal: Journal
    run_task: Callable[[str, str], str]
    """Runs another task in this process, given its id and its queue."""
    warnings: list[str] = field(default_factory=list)
    """To be added to the result."""
    checkpointed: set[str] = field(default_factory=set)
    """The namespaces in which this run has saved a checkpoint."""
    open_calls: dict[str, OpenCall] = field(default_factory=dict)
    """The model calls that have been sent, by their step's key."""

    @cached_property
    def resources(self) -> RunResources:
        return RunResources(self.task, self.lease, self.journal, self.worker.parked_resources, self.warnings)

    @property
    def model(self) -> str | None:
        return choose_model(self.request.model, self.definition, self.worker.settings)

    @property
    def visited(self) -> list[str]:
        """The specialists that have had the task, this one last."""
        return [*(self.task.visited or ()), self.task.specialist]

    def permitted_specialist(self, name: str) -> Definition:
        """The definition of a specialist. Raises `ToolError` if there is none, or if this task may not use it."""
        if name not in self.roster.agents:
            known = ", ".join(self.roster.specialists)
            raise ToolError(f"There is no specialist {name}. There are: {known}.", code="unknown_specialist")
        if not self.roster.permits(name, self.task.allowed):
            raise ToolError(f"This key or mode may not use the specialist {name}.", code="forbidden")
        return self.roster.agents[name]

    def handoff_route(self, specialist: str, reason: str, method: str) -> Route:
        """The route that hands this task to another specialist. Raises `ToolError` if it may not go there."""
        self.permitted_specialist(specialist)
        if specialist in self.visited or len(self.visited) >= MAX_LEGS:
            path = " -> ".join([*self.visited, specialist])
            raise ToolError(f"The request cannot be handed on again ({path}).", code="handoff_refused")
        return Route(specialist=specialist, method=method, confidence=1, reason=reason)
