"""How a worker tells the fleet that it is there and which queues it serves, and loads its agents."""

import logging
import time

from sqlalchemy import Connection

from covey_agents import loading
from covey_agents.agent import build_agent
from covey_agents.definition import Definition
from covey_agents.models import warm
from covey_core.broker.queues import GENERAL, POOLS
from covey_core.errors import CoveyError
from covey_core.tasks import new_id
from covey_store.admin import fleet
from covey_workers.coverage import Coverage, dedicated_queues
from covey_workers.worker import Worker

log = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
_QUIET_FOR = 2.5
"""Only the sweeper, whose lease is short, needs every beat."""
_ALIVE_FOR = 8.0
_SWEEPS_FOR = 3.0


class Presence:
    def __init__(self, worker: Worker, queues: list[str]) -> None:
        self.sweeps = False
        self.consuming = False
        self._worker = worker
        self._named = sorted(queues, key=lambda queue: queue == GENERAL)  # Last, as `fleet.Worker.queues` requires.
        self._coverage = Coverage(worker.store, worker.roster)
        self._prepared = False
        self._beaten_at = float("-inf")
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
            for definition in self._own_agents() if load else ():
                warnings = self._prepare_agent(definition)
                for warning in warnings:
                    log.warning("%s: %s", definition.name, warning)
                self._report.warnings = self._report.warnings | {definition.name: warnings}
        except CoveyError as error:
            log.warning("%s", error.message)
        self._prepared = True

    def beat(self) -> None:
        if self._worker.leases.stopping.is_set():
            return
        ready = self._prepared and self.consuming
        if ready != self._report.ready or self.sweeps or time.monotonic() >= self._beaten_at + _QUIET_FOR:
            self._report.ready = ready
            self._send_report()
        if self.consuming and GENERAL in self._named:
            self._update_coverage()

    def leave(self) -> None:
        self.sweeps = False
        self._worker.store.write(fleet.retire_worker, self._report.id)

    def _own_agents(self) -> list[Definition]:
        loaded = loading.load(self._worker.settings)
        for problem in loaded.errors:
            log.warning("%s", problem)
        queues = set(self._named)
        if GENERAL in queues:
            queues |= set(loaded.roster.queues) - set(POOLS) - dedicated_queues(loaded.roster)
        return [agent for agent in loaded.roster.agents.values() if agent.queue in queues]

    def _prepare_agent(self, definition: Definition) -> list[str]:
        try:
            warnings = build_agent(definition).prepare()
            if model := definition.model or self._worker.settings.model:
                warm(model)
        except Exception as error:
            return [f"It could not be loaded: {error}"]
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
        self.sweeps = self._worker.store.write(self._report_in)
        self._beaten_at = started

    def _report_in(self, connection: Connection) -> bool:
        fleet.report_worker(connection, self._report, _ALIVE_FOR)
        return fleet.take_lease(connection, "sweeper", self._report.id, _SWEEPS_FOR)
