"""What the runs of one worker process share."""

import threading
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from redis import Redis

from covey_agents import user_code
from covey_agents.agent import Agent, build_agent
from covey_agents.allowlist import Allowlist
from covey_agents.roster import Roster
from covey_core.broker.publisher import Notifications
from covey_core.context import Attachment
from covey_core.settings import Settings
from covey_store.admin import fleet
from covey_store.database import Store
from covey_store.knowledge import attachments
from covey_workers.models.limiter import Limiter
from covey_workers.runtime.lease import Leases
from covey_workers.runtime.observers import LogObserver, Observer
from covey_workers.runtime.resources import ParkedResources

if TYPE_CHECKING:
    from covey_store.knowledge.search import DocumentIndex


class Worker:
    """One process's store, leases, limiter and observers, and its caches of rosters, agents and datasets."""

    def __init__(self, name: str, settings: Settings, redis: Redis, notify: Callable[[Notifications], None]) -> None:
        self.name = name
        self.settings = settings
        self.notify = notify
        self.store = Store(settings.store_url, on_commit=notify, idle_seconds=settings.lease_seconds)
        self.leases = Leases(self.store, settings.lease_seconds)
        self.limiter = Limiter(redis, settings.lease_seconds)
        self.observers: list[Observer] = [LogObserver()]
        self.parked_resources = ParkedResources(name, self.store)
        self.suspect_lock = threading.Lock()
        """Held while a task that has been in two crashes runs, so that a third blames the right one."""
        self.run_ended = threading.Event()
        """Set whenever a slot comes free, which wakes the feeder."""
        self.roster = lru_cache(maxsize=32)(self._read_roster)
        self._cached_agent = lru_cache(maxsize=256)(self._build_agent)
        self.dataset = lru_cache(maxsize=4)(self._read_dataset)

    @cached_property
    def documents(self) -> "DocumentIndex":
        from covey_store.knowledge.search import DocumentIndex  # Slow to import, and most workers never search.

        return DocumentIndex(self.store)

    def load_agent(self, roster_hash: str, name: str) -> tuple[Agent, Allowlist]:
        """An agent and its tools: declared as in that roster, and with the code that is on disk now."""
        roster = self.roster(roster_hash)
        return self._cached_agent(roster_hash, name, user_code.version(roster.code_of(name)))

    def _read_roster(self, hash: str) -> Roster:
        return Roster.from_stored(self.store.read(fleet.get_roster, hash))

    def _build_agent(self, roster_hash: str, name: str, code_version: object) -> tuple[Agent, Allowlist]:
        """`code_version` is only part of the cache's key, so that edited code is built afresh."""
        roster = self.roster(roster_hash)
        return build_agent(roster.agents[name]), Allowlist(roster.agents[name], roster, self.settings)

    def _read_dataset(self, attachment_id: str) -> Attachment:
        return self.store.read(attachments.get_unchecked, attachment_id)
