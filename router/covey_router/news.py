"""Waking the requests that wait on a task.

Redis tells at once, but may drop anything. So SQL is asked too, once a second, in one query for all of them.
"""

import asyncio
import json
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import redis.asyncio

from covey_core.errors import Unavailable
from covey_core.queues import NEWS_CHANNEL
from covey_store import queries
from covey_store.database import Store

_POLL_SECONDS = 1.0
_IDS_A_QUERY = 5000
_DRAFTS_KEPT = 5000


@dataclass(eq=False)
class Watch:
    """One request's interest in a task: in its end alone, or in every event after `seen`."""

    seen: int | None = None
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    changed: bool = False
    """Whether SQL has more, and not only the live text."""

    async def wait(self, seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.stirred.wait()
        self.stirred.clear()

    def stir(self, *, changed: bool = True) -> None:
        self.changed |= changed
        self.stirred.set()


class Listener:
    def __init__(self, store: Store, broker_url: str) -> None:
        self.connected = False
        self._store = store
        self._broker_url = broker_url
        self._watches: dict[str, set[Watch]] = {}
        self._drafts: OrderedDict[str, dict[str, str]] = OrderedDict()

    @contextmanager
    def watching(self, task_id: str, seen: int | None = None) -> Iterator[Watch]:
        """Start this before reading the task, so that nothing falls between the read and the wait."""
        watch = Watch(seen)
        self._watches.setdefault(task_id, set()).add(watch)
        try:
            yield watch
        finally:
            self._watches[task_id].discard(watch)
            if not self._watches[task_id]:
                del self._watches[task_id]

    def drafts(self, task_id: str) -> dict[str, str]:
        """What each of the task's model calls has written so far. It is kept for a reader who comes late."""
        if task_id not in self._drafts and len(self._drafts) >= _DRAFTS_KEPT:
            self._drafts.popitem(last=False)
        return self._drafts.setdefault(task_id, {})

    def stir_all(self) -> None:
        for watches in self._watches.values():
            for watch in watches:
                watch.stir()

    async def keep_listening(self) -> None:
        while True:
            client = redis.asyncio.Redis.from_url(
                self._broker_url, retry=None, socket_connect_timeout=2, socket_timeout=5, socket_keepalive=True
            )
            with suppress(redis.RedisError, OSError):
                async with client, client.pubsub(ignore_subscribe_messages=True) as channel:
                    await channel.subscribe(NEWS_CHANNEL)
                    self.connected = True
                    while True:
                        if message := await channel.get_message(timeout=None):
                            self._spread(json.loads(message["data"]))
            self.connected = False
            await asyncio.sleep(0.25)

    async def keep_polling(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            ids = list(self._watches)
            with suppress(Unavailable):
                for start in range(0, len(ids), _IDS_A_QUERY):
                    for row in await self._store.aread(queries.get_progress, ids[start : start + _IDS_A_QUERY]):
                        for watch in self._watches.get(row.id, ()):
                            if row.ended or (watch.seen is not None and row.seq > watch.seen):
                                watch.stir()

    def _spread(self, news: dict[str, list[Any]]) -> None:
        for task_id, call, offset, piece in news["text"]:
            drafts = self.drafts(task_id)
            if offset == len(drafts.get(call, "")):  # After a lost piece the rest waits for the stored answer.
                drafts[call] = drafts.get(call, "") + piece
                self._stir_followers(task_id, changed=False)
        for task_id in news["changed"]:
            self._stir_followers(task_id, changed=True)
        for task_id in news["ended"]:
            self._drafts.pop(task_id, None)
            for watch in self._watches.get(task_id, ()):
                watch.stir()

    def _stir_followers(self, task_id: str, *, changed: bool) -> None:
        for watch in self._watches.get(task_id, ()):
            if watch.seen is not None:
                watch.stir(changed=changed)
