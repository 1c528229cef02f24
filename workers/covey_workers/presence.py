"""How a worker tells the fleet that it is there, loads its agents, and takes on queues that have no pool."""

import logging
import time
from collections.abc import Callable

from sqlalchemy import Connection

from covey_agents.agent import build_agent
from covey_agents.files import load_roster
from covey_agents.models import warm
from covey_core.errors import CoveyError
from covey_core.queues import GENERAL, POOLS
from covey_core.tasks import new_id
from covey_store import fleet
from covey_workers.worker import Worker

log = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
_QUIET_FOR = 2.5
"""Only the sweeper, whose lease is short, needs every beat."""
_ALIVE_FOR = 8.0
_SWEEPS_FOR = 3.0


class Presence:
    def __init__(self, worker: Worker, queues: list[str], consume: Callable[[str], None]) -> None:
        self.sweeps = False
        self.consuming = False
        self._worker = worker
        self._consume = consume
        self._prepared = False
        self._beaten_at = float("-inf")
        self._roster_hash: str | None = None
        self._report = fleet.Worker(
            id=new_id("worker"), name=worker.name, queues=list(queues), slots=worker.settings.slots, ready=False
        )

    def prepare(self, load: bool) -> None:
        """Load this worker's agents. One that cannot load is reported, and does not keep the others from serving."""
        try:
            for definition in load_roster(self._worker.settings).agents.values() if load else ():
                if (definition.queue if definition.queue in POOLS else GENERAL) in self._report.queues or (
                    definition.queue in self._report.queues
                ):
                    try:
                        warnings = build_agent(definition).prepare()
                        if model := definition.model or self._worker.settings.model:
                            warm(model)
                    except Exception as error:
                        warnings = [f"It could not be loaded: {error}"]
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
        if ready == self._report.ready and not self.sweeps and time.monotonic() < self._beaten_at + _QUIET_FOR:
            return
        self._report.ready, self._beaten_at = ready, time.monotonic()
        self.sweeps, roster_hash = self._worker.store.write(self._report_in)
        if self.consuming and GENERAL in self._report.queues and roster_hash and roster_hash != self._roster_hash:
            for queue in self._worker.roster(roster_hash).queues:
                if queue not in POOLS and queue not in self._report.queues:
                    self._consume(queue)
                    self._report.queues.append(queue)
            self._roster_hash = roster_hash

    def leave(self) -> None:
        self.sweeps = False
        self._worker.store.write(fleet.retire_worker, self._report.id)

    def _report_in(self, connection: Connection) -> tuple[bool, str | None]:
        fleet.report_worker(connection, self._report, _ALIVE_FOR)
        sweeps = fleet.take_lease(connection, "sweeper", self._report.id, _SWEEPS_FOR)
        return sweeps, fleet.newest_roster_hash(connection)
