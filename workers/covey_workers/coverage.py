"""Which queues the general pool covers: those that have no worker of their own, unless they are dedicated."""

import time
from collections.abc import Callable, Iterable

from sqlalchemy import Connection

from covey_agents.pools import dedicated_queues, standard_pools
from covey_agents.roster import Roster
from covey_store.admin import fleet
from covey_store.database import Store

SCAN_SECONDS = 5.0
"""How often the unfinished tasks are searched for queues that the newest roster no longer has."""
TAKE_BACK_SECONDS = 4.0
"""How long a queue's own workers must stay away. After a store outage they look dead until their next beat."""


class Coverage:
    """The decisions of one worker of the general pool. `queues` is called from one thread, `may_run` from any."""

    def __init__(self, store: Store, roster: Callable[[str], Roster]) -> None:
        self._store = store
        self._roster = roster
        self._placements: list[fleet.Placement] = []
        self._scan_at = 0.0
        self._scanned_hash: str | None = None
        self._ownerless_since: dict[str, float | None] = {}
        """For each queue that lately had a worker of its own: when it was first seen without one, if it was."""

    def queues(self) -> list[str]:
        """The queues to listen to now, beside those that the worker was started with."""
        newest_hash, owned = self._store.read(_fleet_state)
        if newest_hash is None:
            return []
        if newest_hash != self._scanned_hash or time.monotonic() >= self._scan_at:
            self._placements = self._store.read(fleet.unfinished_placements)
            self._scanned_hash = newest_hash
            self._scan_at = time.monotonic() + SCAN_SECONDS
        newest = self._roster(newest_hash)
        in_use = {*newest.queues, *(placement.queue for placement in self._placements)}
        self._note_owners(owned)
        left_to_others = {*standard_pools(), *self._ownerless_since, *self._dedicated(newest, self._placements)}
        return sorted(in_use - left_to_others)

    def may_run(self, task_id: str, queue: str) -> bool:
        """Whether a message from a covered queue is still this pool's to run.

        The store is asked afresh, since the message may have been fetched before the queue's own worker appeared, or
        before its agent became dedicated.
        """
        newest_hash, owned = self._store.read(_fleet_state)
        placement = self._store.read(fleet.placement_of, task_id)
        if placement is None or newest_hash is None or queue in owned:
            return False
        return queue not in self._dedicated(self._roster(newest_hash), [placement])

    def _note_owners(self, owned: set[str]) -> None:
        """Remember the queues that have a worker of their own, and forget those that have long been without."""
        now = time.monotonic()
        for queue, since in list(self._ownerless_since.items()):
            if since is None:
                self._ownerless_since[queue] = now
            elif now - since >= TAKE_BACK_SECONDS:
                del self._ownerless_since[queue]
        self._ownerless_since.update(dict.fromkeys(owned))

    def _dedicated(self, newest: Roster, placements: Iterable[fleet.Placement]) -> set[str]:
        """An agent's newest file decides. For an agent that has been removed, the roster of its task does."""
        queues = dedicated_queues(newest)
        for placement in placements:
            accepted = self._roster(placement.roster).agents.get(placement.specialist)
            if accepted is None or not accepted.dedicated:
                continue
            latest = newest.agents.get(accepted.name, accepted)
            if latest.dedicated:
                queues.add(placement.queue)
        return queues


def _fleet_state(connection: Connection) -> tuple[str | None, set[str]]:
    """The newest roster's hash, and the queues that a living worker names."""
    owned = {queue for worker in fleet.live_workers(connection) for queue in worker.named_queues}
    return fleet.newest_roster_hash(connection), owned
