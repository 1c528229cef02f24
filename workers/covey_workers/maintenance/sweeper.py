"""Finds the tasks that nothing else would move: those that are due, those of dead workers, and lost messages."""

import logging
import time
from collections.abc import Callable

from redis import RedisError

from covey_core.errors import Unavailable
from covey_core.tasks import Priority
from covey_store.database import Store
from covey_store.tasks import lifecycle, queries

log = logging.getLogger(__name__)

SWEEP_SECONDS = 0.5
MOST_RESENT = 1000
_GRACE_AT_START = 1.0


class Sweeper:
    """One worker sweeps at a time. That is for economy only: every change that it makes is guarded."""

    def __init__(self, store: Store, depth: Callable[[str, Priority], int], lease_seconds: float) -> None:
        self._store = store
        self._depth = depth
        self._lease_seconds = lease_seconds
        self._rescue_from = time.monotonic() + _GRACE_AT_START
        self._missing: set[tuple[str, int]] = set()

    def note_outage(self) -> None:
        """Put off rescues for one lease: while the store was away, living workers could not renew theirs."""
        self._rescue_from = time.monotonic() + self._lease_seconds

    def sweep(self) -> None:
        """Publish the tasks that are due, rescue those whose leases have expired, and resend lost messages."""
        try:
            pending = self._store.read(queries.find_sweep_work)
            if pending.due:
                self._store.write(lifecycle.publish_due)
            if pending.expired and time.monotonic() >= self._rescue_from:
                rescued = self._store.write(lifecycle.rescue_expired)
                log.warning("Rescued %d tasks from silent workers.", rescued)
            missing = self._find_missing() if pending.published else set()
            self._resend_lost(missing)
        except Unavailable:
            self.note_outage()

    def _find_missing(self) -> set[tuple[str, int]]:
        """The id and message number of each published task that seems to have no message in the broker.

        A queue is first in, first out. So if it holds fewer messages than SQL has tasks for, the oldest tasks are the
        ones without. Only that shortfall is resent, so a backlog, however old, is never sent twice.
        """
        missing: set[tuple[str, int]] = set()
        for (queue, priority), expected in self._store.read(queries.count_published).items():
            try:
                shortfall = expected - self._depth(queue, priority)
            except RedisError:
                return set()
            if shortfall > 0:
                missing |= self._store.read(queries.oldest_published, queue, priority, min(shortfall, MOST_RESENT))
        return missing

    def _resend_lost(self, missing: set[tuple[str, int]]) -> None:
        # Missing once may be a message on its way to the broker or to a claim. Missing twice running is a loss.
        lost = missing & self._missing
        self._missing = missing
        if lost:
            count = self._store.write(lifecycle.publish, [task_id for task_id, _ in lost], again=True)
            log.warning("Resent %d tasks that the broker had lost.", count)
