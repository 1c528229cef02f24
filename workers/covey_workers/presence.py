"""How a worker tells the fleet that it is there and which queues it serves, and loads its agents."""

import logging
import time

from sqlalchemy import Connection

from covey_agents import loading
from covey_agents.agent import build_agent
from covey_agents.definition import Definition
from covey_agents.models import warm
from covey_agents.pools import dedicated_queues, standard_pools
from covey_core.broker.queues import GENERAL
from covey_core.errors import CoveyError
from covey_core.tasks import new_id
from covey_store.admin import fleet
from covey_workers.coverage import Coverage
from covey_workers.worker import Worker

log = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
_REPORT_SECONDS = 2.5
"""How often an unchanged report is stored again. The sweeper stores one at every beat, since its lease is short."""
_ALIVE_SECONDS = 8.0
_SWEEPER_LEASE_SECONDS = 3.0


class Presence:
    """A worker's report to the fleet. It says ready once the agents are prepared and the pool is `consuming`."""

    def __init__(self, worker: Worker, queues: list[str]) -> None:
        self.is_sweeper = False
        self.consuming = False
        self._worker = worker
        self._named = sorted(queues, key=lambda queue: queue == GENERAL)  # Last, as `fleet.Worker.queues` requires.
        self._coverage = Coverage(worker.store, worker.roster)
        self._prepared = False
        self._reported_at = float("-inf")
        self._report = fleet.Worker(
            id=new_id("worker"), name=worker.name, queues=self._named, slots=worker.settings.slots, ready=False
        )

    @property
    def queues(self) -> list[str]:
        """The queues to listen to: those that the worker names, and those that it covers for the general pool."""
        return self._report.queues

    def may_run(self, task_id: str, queue: str) -> bool:
        return queue in self._named or self._coverage.may_run(task_id, queue)

    def prepare(self, load: bool) -> None:
        """Load this worker's agents. One that cannot load is reported, and does not keep the others from serving."""
        try:
            definitions = self._own_agents() if load else []
        except CoveyError as error:
            log.warning("%s", error.message)
            definitions = []
        for definition in definitions:
            warnings = self._prepare_agent(definition)
            for warning in warnings:
                log.warning("%s: %s", definition.name, warning)
            # A new dict, since the heartbeat's thread may be reading the old one.
            self._report.warnings = self._report.warnings | {definition.name: warnings}
        self._prepared = True

    def beat(self) -> None:
        """Report to the fleet, try for the sweeper's lease, and review which queues to cover."""
        if self._worker.leases.stopping.is_set():
            return
        ready = self._prepared and self.consuming
        is_due = self.is_sweeper or time.monotonic() >= self._reported_at + _REPORT_SECONDS
        if is_due or ready != self._report.ready:
            self._report.ready = ready
            self._send_report()
        if self.consuming and GENERAL in self._named:
            self._update_coverage()

    def leave(self) -> None:
        """Withdraw the report, and give up the sweeper's lease."""
        self.is_sweeper = False
        self._worker.store.write(fleet.retire_worker, self._report.id)

    def _own_agents(self) -> list[Definition]:
        loaded = loading.load(self._worker.settings)
        for problem in loaded.errors:
            log.warning("%s", problem)
        queues = set(self._named)
        if GENERAL in queues:
            queues |= set(loaded.roster.queues) - standard_pools() - dedicated_queues(loaded.roster)
        return [agent for agent in loaded.roster.agents.values() if agent.queue in queues]

    def _prepare_agent(self, definition: Definition) -> list[str]:
        try:
            warnings = build_agent(definition).prepare()
            if model := definition.model or self._worker.settings.model:
                warm(model)
        except Exception as error:
            return [f"{fleet.NOT_LOADED}: {error}"]
        return warnings

    def _update_coverage(self) -> None:
        covered = [queue for queue in self._coverage.queues() if queue not in self._named]
        queues = [*self._named, *covered]
        if queues != self._report.queues:
            log.info("This worker now serves %s.", ", ".join(queues))
            self._report.queues = queues
            self._send_report()

    def _send_report(self) -> None:
        started = time.monotonic()
        self.is_sweeper = self._worker.store.write(self._store_report)
        self._reported_at = started

    def _store_report(self, connection: Connection) -> bool:
        fleet.report_worker(connection, self._report, _ALIVE_SECONDS)
        return fleet.take_lease(connection, "sweeper", self._report.id, _SWEEPER_LEASE_SECONDS)
