"""Waking the requests that wait on a task.

Redis notifies at once, but may drop anything. So SQL is asked too, once a second, in one query for all of them.
"""

import asyncio
import json
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import redis.asyncio

from covey_core.broker.publisher import NOTIFICATION_CHANNEL
from covey_core.broker.queues import socket_options
from covey_store.database import Store
from covey_store.tasks import queries

_IDS_A_QUERY = 5000
_DRAFTS_KEPT = 5000
CHARACTERS_A_TASK = 2**20
CHARACTERS_KEPT = 2**25


@dataclass(eq=False)
class Watch:
    """One request's interest in a task: in its end alone, or in every event after `seen`."""

    seen: int | None = None
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    changed: bool = False
    """Whether SQL has more, and not only the live text."""

    async def wait(self, seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.woken.wait()
        self.woken.clear()

    def wake(self, *, changed: bool = True) -> None:
        self.changed |= changed
        self.woken.set()


class Drafts:
    """What each task's model calls have written so far, kept for a reader who comes late.

    It is bounded for one task and for all together. Text that is not kept reaches the reader in the stored answer.
    """

    def __init__(self) -> None:
        self._by_task: OrderedDict[str, dict[str, str]] = OrderedDict()
        self._sizes: Counter[str] = Counter()
        self._total = 0

    def of(self, task_id: str) -> dict[str, str]:
        """The task's text by call. The dict is updated in place as more comes."""
        if task_id not in self._by_task and len(self._by_task) >= _DRAFTS_KEPT:
            self._drop_stalest()
        return self._by_task.setdefault(task_id, {})

    def add(self, task_id: str, call: str, offset: int, piece: str) -> bool:
        """False if the piece is ignored, because one before it was lost or not kept."""
        calls = self.of(task_id)
        if offset != len(calls.get(call, "")):
            return False
        kept = piece[: CHARACTERS_A_TASK - self._sizes[task_id]]
        calls[call] = calls.get(call, "") + kept
        self._sizes[task_id] += len(kept)
        self._total += len(kept)
        self._by_task.move_to_end(task_id)
        while self._total > CHARACTERS_KEPT:
            self._drop_stalest()
        return True

    def drop(self, task_id: str) -> None:
        self._by_task.pop(task_id, None)
        self._total -= self._sizes.pop(task_id, 0)

    def _drop_stalest(self) -> None:
        self.drop(next(iter(self._by_task)))


class Listener:
    def __init__(self, store: Store, broker_url: str) -> None:
        self._store = store
        self._broker_url = broker_url
        self._watches: dict[str, set[Watch]] = {}
        self.drafts = Drafts()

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

    def wake_all(self) -> None:
        for watches in self._watches.values():
            for watch in watches:
                watch.wake()

    async def listen(self) -> None:
        """Pass on Redis's notifications until the connection is lost."""
        client = redis.asyncio.Redis.from_url(self._broker_url, retry=None, **socket_options(self._broker_url))
        with suppress(redis.RedisError, OSError):
            async with client, client.pubsub(ignore_subscribe_messages=True) as channel:
                await channel.subscribe(NOTIFICATION_CHANNEL)
                while True:
                    message = await channel.get_message(timeout=None)
                    if message:
                        self._dispatch(json.loads(message["data"]))

    async def poll(self) -> None:
        """Ask SQL about every watched task, and wake the requests whose notification was lost."""
        ids = list(self._watches)
        for start in range(0, len(ids), _IDS_A_QUERY):
            for progress in await self._store.aread(queries.get_progress, ids[start : start + _IDS_A_QUERY]):
                for watch in self._watches.get(progress.id, ()):
                    if progress.ended or (watch.seen is not None and progress.seq > watch.seen):
                        watch.wake()

    def _dispatch(self, notifications: dict[str, list[Any]]) -> None:
        for task_id, call, offset, piece in notifications["text"]:
            added = self.drafts.add(task_id, call, offset, piece)
            if added:
                self._wake_followers(task_id, changed=False)
        for task_id in notifications["changed"]:
            self._wake_followers(task_id, changed=True)
        for task_id in notifications["ended"]:
            self.drafts.drop(task_id)
            for watch in self._watches.get(task_id, ()):
                watch.wake()

    def _wake_followers(self, task_id: str, *, changed: bool) -> None:
        for watch in self._watches.get(task_id, ()):
            if watch.seen is not None:
                watch.wake(changed=changed)
