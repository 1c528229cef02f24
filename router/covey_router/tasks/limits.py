"""Turning requests away before they are queued: past a key's rate, or past the depth of an owner's backlog."""

import asyncio
import time
from contextlib import suppress

from redis import RedisError

from covey_core.errors import Overloaded
from covey_router.http.auth import Caller
from covey_router.service import Service
from covey_store.tasks import backlogs


async def check_rate(service: Service, caller: Caller) -> None:
    """Submissions are counted by the clock's minute, in Redis. While that is away, they are let through."""
    if caller.requests_per_minute is None:
        return
    minute, second = divmod(int(time.time()), 60)

    def count() -> int:
        key = f"covey:key:{caller.key_id}:{minute}"
        with service.publisher.redis.pipeline() as pipe:
            pipe.incr(key)
            pipe.expire(key, 120)
            return int(pipe.execute()[0])

    with suppress(RedisError):
        if await asyncio.to_thread(count) > caller.requests_per_minute:
            message = f"This key may make {caller.requests_per_minute:,} requests a minute."
            raise Overloaded(message, code="rate_limited", retry_after=60 - second)


def check_depth(service: Service, survey: backlogs.Survey, owner: str, queue: str) -> None:
    """Only the owner's own tasks count, so nobody is refused for another's backlog."""
    if survey.queued_by(owner, queue) >= service.settings.max_queued:
        raise Overloaded(
            f"The {queue} queue holds {service.settings.max_queued:,} tasks of yours, which is COVEY_MAX_QUEUED. "
            "Try again shortly, or send the work as a batch.",
            code="queue_full",
        )
