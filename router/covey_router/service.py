"""What the requests of one router process share."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, ParamSpec, TypeVar, cast

from sqlalchemy import Connection

from covey_agents import loading
from covey_agents.roster import Roster
from covey_core import telemetry
from covey_core.broker.publisher import Publisher
from covey_core.broker.queues import broker_url
from covey_core.periodic import AsyncJob, run_until_cancelled
from covey_core.settings import Settings
from covey_router.listener import Listener
from covey_router.routing.snapshot import RoutingSnapshot
from covey_store.admin import corrections, fleet, keys, overlays
from covey_store.database import Store
from covey_toolkit.tabular import BatchLimits

P = ParamSpec("P")
T = TypeVar("T")

_FRESH_FOR = 0.25
_DEFAULT_THREADS = 64
"""For `asyncio.to_thread`: work that is brief or mostly waits. Python's own number is as low as five."""


class Threads:
    """Threads for one kind of work, so that a backlog of it holds up no other kind."""

    def __init__(self, count: int, name: str) -> None:
        self._executor = ThreadPoolExecutor(count, name)

    async def run(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, partial(function, *args, **kwargs))


class Service:
    """The store, the broker, the routing snapshot and the thread pools of one router."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.spans = telemetry.open_spans("router")
        self.publisher = Publisher(broker_url(settings), self.spans.export_ending if self.spans else None)
        self.store = Store(settings.store_url, on_commit=self.publisher.send, idle_seconds=settings.lease_seconds)
        self.listener = Listener(self.store, broker_url(settings))
        # Those that compute have few threads, since each takes turns with the event loop at Python's lock.
        self.document_threads = Threads(3, "document")
        self.document_locks: dict[str, asyncio.Lock] = {}
        """An owner's documents are added one at a time, so that one owner's uploads leave threads for another's."""
        self.upload_threads = Threads(4, "upload")
        self.preview_threads = Threads(2, "preview")
        self.export_threads = Threads(2, "export")
        self.download_threads = Threads(16, "download")
        self.erasure_threads = Threads(2, "erasure")
        self.health_threads = Threads(4, "health")
        self.batch_limits = BatchLimits.load()
        self.batches_changed = asyncio.Event()
        self.roster_problem: str | None = None
        """Why the latest edit to the agents is not being served."""
        self.snapshot_lock = asyncio.Lock()
        self.snapshot_made_from = self.snapshot_sources()
        self.snapshot = self.new_snapshot()
        self.stopping = False
        self._recent: dict[object, tuple[float, Any]] = {}

    def snapshot_sources(self) -> object:
        """A value that changes when a new snapshot is needed. Read it before making one, so that no edit is missed."""
        files = loading.stamp(self.settings)
        stored = self.store.read(lambda connection: (corrections.version(connection), overlays.in_force(connection)))
        return files, stored

    def new_snapshot(self, roster: Roster | None = None) -> RoutingSnapshot:
        roster = roster or loading.load_roster(self.settings, self.store.read(overlays.in_force))
        corrected = self.store.read(corrections.list_corrections)
        learned = [(each.text, each.specialist) for each in corrected if not each.is_follow_up]
        snapshot = RoutingSnapshot(roster, self.settings, learned)
        for each in snapshot.rosters.values():
            self.store.write(fleet.adopt_roster, each.hash, each)
        return snapshot

    @asynccontextmanager
    async def running(self, jobs: Sequence[AsyncJob]) -> AsyncIterator[None]:
        """Run the background jobs for the length of the block, and then close the store and the broker."""
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_DEFAULT_THREADS, "request"))
        started = [asyncio.create_task(run_until_cancelled(job), name=job.name) for job in jobs]
        try:
            yield
        finally:
            self.stopping = True
            for task in started:
                task.cancel()
            await asyncio.gather(*started, return_exceptions=True)
            self.store.close()
            self.publisher.close()
            if self.spans:
                self.spans.close()

    def stop_waiting(self) -> None:
        """Answer the long polls and end the streams, so that their clients move to another router."""
        self.stopping = True
        self.listener.wake_all()

    async def live_workers(self) -> list[fleet.Worker]:
        return await self.recent(fleet.live_workers)

    async def has_keys(self) -> bool:
        return await self.recent(keys.any_made)

    async def recent(self, query: Callable[[Connection], T]) -> T:
        """The query's answer of a moment ago. While one request asks again, the others take the old one."""
        until, answer = self._recent.get(query, (None, None))
        if until is None or time.monotonic() > until:
            if until is not None and time.monotonic() < until + _FRESH_FOR:
                self._recent[query] = (time.monotonic() + _FRESH_FOR, answer)
            answer = await self.store.aread(query)
            self._recent[query] = (time.monotonic() + _FRESH_FOR, answer)
        return cast(T, answer)
