"""One attempt at one task."""

from collections.abc import Callable
from dataclasses import dataclass, field

from covey_agents.definition import Definition
from covey_agents.engines import choose_model
from covey_agents.roster import Roster
from covey_core.tasks import Request
from covey_store.tables.columns import Record
from covey_workers.runtime.journal import Journal
from covey_workers.runtime.lease import Lease
from covey_workers.worker import Worker


@dataclass(frozen=True)
class Run:
    worker: Worker
    task: Record
    """As `lifecycle.claim` returned it."""
    request: Request
    roster: Roster
    definition: Definition
    lease: Lease
    journal: Journal
    run_task: Callable[[str, str], str]
    """Runs another task in this process, given its id and its queue."""
    warnings: list[str] = field(default_factory=list)
    """For the result."""

    @property
    def model(self) -> str | None:
        return choose_model(self.request.model, self.definition, self.worker.settings)
