"""What the requests of one router process share."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from covey_agents.files import load_roster
from covey_core.queues import Publisher, broker_url
from covey_core.settings import Settings
from covey_router.desk import Desk
from covey_router.news import Listener
from covey_store import fleet
from covey_store.database import Store

log = logging.getLogger(__name__)

_WORKERS_FRESH_FOR = 0.5

Chore = Callable[["Service"], Awaitable[None]]
"""Runs for as long as the router does."""


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.publisher = Publisher(broker_url(settings))
        self.store = Store(settings.store_url, on_commit=self.publisher.send, idle_seconds=settings.lease_seconds)
        self.listener = Listener(self.store, broker_url(settings))
        self.desk = Desk(load_roster(settings))
        self.store.write(fleet.adopt_roster, self.desk.roster.hash, self.desk.roster)
        self.stopping = False
        self._workers: tuple[float, list[fleet.Worker]] = (0, [])

    @asynccontextmanager
    async def running(self, chores: list[Chore]) -> AsyncIterator[None]:
        always: list[Chore] = [lambda _: self.listener.keep_listening(), lambda _: self.listener.keep_polling()]
        started = [asyncio.create_task(self._keep_up(chore)) for chore in always + chores]
        try:
            yield
        finally:
            for task in started:
                task.cancel()
            await asyncio.gather(*started, return_exceptions=True)
            self.store.close()
            self.publisher.close()

    def stop_waiting(self) -> None:
        """Answer the long polls and end the streams, so that their clients move to another router."""
        self.stopping = True
        self.listener.stir_all()

    async def live_workers(self, *, fresh: bool = False) -> list[fleet.Worker]:
        if fresh or time.monotonic() > self._workers[0]:
            self._workers = (time.monotonic() + _WORKERS_FRESH_FOR, await self.store.aread(fleet.live_workers))
        return self._workers[1]

    async def _keep_up(self, chore: Chore) -> None:
        while True:
            try:
                await chore(self)
            except Exception:
                log.exception("A background chore failed, and will be started again.")
            await asyncio.sleep(1)
