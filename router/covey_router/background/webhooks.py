"""Telling a URL that a task or a batch has ended, or that a task waits for a person, as Standard Webhooks."""

import asyncio
import json
import logging
import random
import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from covey_core.errors import ToolError, Unavailable
from covey_core.http.guard import get_guard
from covey_router.service import Service, Threads
from covey_store.admin import webhooks
from covey_store.admin.webhooks import Delivery

log = logging.getLogger(__name__)

DELAYS = (5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)
"""Seconds between tries: about three days in all."""
_TIMEOUT = 15
_AT_ONCE = 256
_AT_ONCE_AN_ENDPOINT = 32
POLL_SECONDS = 0.25
_GATHER_SECONDS = 0.01
"""The pause between two looks while there is work, so that deliveries share their statements."""
_HOST = re.compile(r"(?:[^/?#]*//)?[^/?#]*[/?#]")


class Slots:
    """Shares the requests in flight among receivers.

    An endpoint may hold a quarter as many slots as are free, and a host half as many. So slow receivers always leave
    some for the others, whether they have one URL or one for each task.
    """

    def __init__(self) -> None:
        self.free = _AT_ONCE
        self._by_endpoint: Counter[str] = Counter()
        self._by_host: Counter[str] = Counter()

    def acquire(self, url: str) -> bool:
        endpoint, host = _prefixes(url)
        if self._by_endpoint[endpoint] >= self._endpoint_share or self._by_host[host] >= self._host_share:
            return False
        self._by_endpoint[endpoint] += 1
        self._by_host[host] += 1
        self.free -= 1
        return True

    def release(self, url: str) -> None:
        endpoint, host = _prefixes(url)
        self._by_endpoint -= Counter([endpoint])  # Subtracting a counter drops the keys that reach zero.
        self._by_host -= Counter([host])
        self.free += 1

    def full_prefixes(self) -> list[str]:
        """How the URLs start that may have no more."""
        endpoints = [prefix for prefix, held in self._by_endpoint.items() if held >= self._endpoint_share]
        hosts = [prefix for prefix, held in self._by_host.items() if held >= self._host_share]
        return endpoints + hosts

    @property
    def _endpoint_share(self) -> float:
        return min(_AT_ONCE_AN_ENDPOINT, self.free / 4)

    @property
    def _host_share(self) -> float:
        return self.free / 2


def _prefixes(url: str) -> tuple[str, str]:
    """The URL up to its query, and up to its path. Each ends in its delimiter, as `webhooks.find_due` expects."""
    endpoint = url.partition("?")[0] + "?"
    host = _HOST.match(endpoint)
    assert host
    return endpoint, host[0]


class WebhookSender:
    """Takes deliveries from the store, and sends each on a thread."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._slots = Slots()
        self._threads = Threads(_AT_ONCE, "webhook")
        self._sending: set[asyncio.Task[None]] = set()
        self._look_again = asyncio.Event()

    async def send_due(self) -> None:
        """Send deliveries until none is due or in flight."""
        if self._service.settings.webhook_secret is None:
            return
        await self._start_due()
        while self._sending or self._look_again.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._look_again.wait()
            await asyncio.sleep(_GATHER_SECONDS)
            self._look_again.clear()
            await self._start_due()

    async def _start_due(self) -> None:
        store, slots = self._service.store, self._slots
        due = await store.aread(webhooks.find_due, slots.free, slots.full_prefixes())
        chosen = {}
        for candidate in due:
            acquired = slots.acquire(candidate.url)
            if acquired:
                chosen[candidate.id] = candidate.url
        if not chosen:
            return
        try:
            for delivery in await store.awrite(webhooks.take, list(chosen), 2 * _TIMEOUT):
                del chosen[delivery.id]
                task = asyncio.create_task(self._deliver(delivery))
                self._sending.add(task)
                task.add_done_callback(self._sending.discard)
        finally:
            for url in chosen.values():
                slots.release(url)
        self._look_again.set()  # One receiver's backlog may have hidden another's deliveries.

    async def _deliver(self, delivery: Delivery) -> None:
        """Send it, and store the outcome. A process that dies after sending sends again, with the same `webhook-id`."""
        try:
            outcome = await self._threads.run(_try_once, self._service, delivery)
        finally:
            self._slots.release(delivery.url)
            self._look_again.set()
        with suppress(Unavailable):
            await self._service.store.awrite_batched(webhooks.settle, outcome)


def _try_once(service: Service, delivery: Delivery) -> webhooks.Outcome:
    status, at_least = 0, 0
    try:
        status, headers = _send(service, delivery)
        problem = None if 200 <= status < 300 else f"It answered HTTP {status}."
        retry_after = headers.get("retry-after", "")
        if re.fullmatch(r"[0-9]{1,20}", retry_after):
            at_least = min(int(retry_after), DELAYS[-1])
    except ToolError as error:
        problem = error.message
    except Exception as error:
        log.exception("A webhook could not be sent.")
        problem = f"Covey failed to send it ({type(error).__name__}). The router's log has more."
    is_last = problem is None or status == 410 or delivery.tries > len(DELAYS)
    again_in = None if is_last else max(at_least, DELAYS[delivery.tries - 1] * random.uniform(0.8, 1.2))
    return webhooks.Outcome(delivery.id, delivery.tries, problem, again_in)


def _send(service: Service, delivery: Delivery) -> tuple[int, Any]:
    from standardwebhooks import Webhook

    assert service.settings.webhook_secret
    happened, now = datetime.fromtimestamp(delivery.created_at, UTC), datetime.now(UTC)
    # `object` and `created_at` are for OpenAI's `webhooks.unwrap`.
    event = {"id": delivery.id, "object": "event", "type": delivery.type, "created_at": int(delivery.created_at)}
    data = {"id": delivery.subject_id, **(delivery.details or {})}
    body = json.dumps(event | {"timestamp": happened.isoformat(), "data": data})
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(service.settings.webhook_secret.get_secret_value()).sign(delivery.id, now, body),
    }
    answer = get_guard().request("POST", delivery.url, headers=headers, body=body.encode(), timeout=_TIMEOUT)
    return answer.status, answer.headers
