"""Telling a URL that a task or a batch has ended, as Standard Webhooks."""

import asyncio
import base64
import json
import random
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from covey_core.errors import BadRequest, ToolError, Unavailable
from covey_core.outbound import get_guard
from covey_core.settings import Settings
from covey_router.service import Service
from covey_store import webhooks
from covey_store.columns import Record

DELAYS = (5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)
"""Seconds between tries: about three days in all."""
_TIMEOUT = 15
_AT_ONCE = 8
_LOOK_SECONDS = 1.0


def check_webhook(settings: Settings, url: str) -> None:
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < 24:
        message = "Webhooks need COVEY_WEBHOOK_SECRET: whsec_ and 24 or more bytes in base64. `covey init` makes one."
        raise BadRequest(message, code="no_webhook_secret")
    try:
        get_guard().check(url)
    except ToolError as error:
        raise BadRequest(f"`webhook`: {error.message}", code="invalid_webhook") from None


async def keep_delivering(service: Service) -> None:
    sending: set[asyncio.Task[None]] = set()
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        sending = {each for each in sending if not each.done()}
        with suppress(Unavailable):
            if service.settings.webhook_secret is not None and await service.store.aread(webhooks.any_due):
                taken = await service.store.awrite(webhooks.take_due, _AT_ONCE - len(sending), 2 * _TIMEOUT)
                sending |= {asyncio.create_task(_deliver(service, each)) for each in taken}


async def _deliver(service: Service, delivery: Record) -> None:
    """At least once: a process that dies after sending sends again, with the same `webhook-id`."""
    problem, at_least = None, 0
    try:
        status, headers = await asyncio.get_running_loop().run_in_executor(service.senders, _send, service, delivery)
        problem = None if 200 <= status < 300 else f"It answered HTTP {status}."
        at_least = min(int(asked), DELAYS[-1]) if (asked := headers.get("retry-after", "")).isdecimal() else 0
    except ToolError as error:
        status, problem = 0, error.message
    gives_up = problem is None or status == 410 or delivery.tries > len(DELAYS)
    again_in = None if gives_up else max(at_least, DELAYS[delivery.tries - 1] * random.uniform(0.8, 1.2))
    with suppress(Unavailable):
        await service.store.awrite(webhooks.settle, delivery.id, problem, again_in)


def _send(service: Service, delivery: Record) -> tuple[int, Any]:
    from standardwebhooks import Webhook

    assert service.settings.webhook_secret
    ended, now = datetime.fromtimestamp(delivery.created_at, UTC), datetime.now(UTC)
    # `object` and `created_at` are for OpenAI's `webhooks.unwrap`.
    event = {"id": delivery.id, "object": "event", "type": delivery.type, "created_at": int(delivery.created_at)}
    body = json.dumps(event | {"timestamp": ended.isoformat(), "data": {"id": delivery.subject_id}})
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(service.settings.webhook_secret.get_secret_value()).sign(delivery.id, now, body),
    }
    answer = get_guard().request("POST", delivery.url, headers=headers, body=body.encode(), timeout=_TIMEOUT)
    return answer.status, answer.headers
