"""Rate limits and cool-downs that hold across the fleet, kept in Redis.

Calls are paced evenly rather than counted in windows, which satisfies a provider whatever window it counts in. Only
plain commands are used, since the embedded broker runs no scripts. If Redis is lost, the counts start afresh.
"""

import logging
import math
import random
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from redis import Redis, RedisError

from covey_core.context import Rate
from covey_core.errors import ToolError
from covey_core.settings import ModelProfile
from covey_core.tasks import Priority

log = logging.getLogger(__name__)

_HEADROOM = 0.95
"""Calls do not arrive as evenly as they leave."""
_TOKEN_BURST = 2.0
_SERVICE_BURST = 15.0
_BOOKS_AHEAD: dict[Priority, float] = {"batch": 1.5, "interactive": 20.0}
"""Interactive calls may book further ahead, so they win every turn that they want, and a batch gets the rest."""
_LONGEST_WAIT_IN_SLOT = 2.0
_COOL_DOWN_LOOK = 0.05


@dataclass
class MustWait(Exception):
    """Longer than is worth holding a worker slot for."""

    reason: str
    seconds: float


@dataclass(frozen=True)
class _Pace:
    """A timetable on which each call takes `seconds`; `burst` is how much unused time may be caught up."""

    key: str
    seconds: float
    burst: float = 0


class Limiter:
    def __init__(self, redis: Redis, lease_seconds: float) -> None:
        self._redis = redis
        self._lease_seconds = lease_seconds
        self._clock_offset: float | None = None
        self._permits: dict[str, str] = {}
        self._paused_until: dict[str, float] = {}
        self._next_look: dict[str, float] = {}

    def cool_down(self, model: str, seconds: float) -> None:
        """Pause a model everywhere. A longer pause already in force stands."""
        self._paused_until[model] = max(self._paused_until.get(model, 0), time.monotonic() + seconds)
        with suppress(RedisError):
            self._redis.zadd("covey:cool-downs", {model: self._now() + seconds}, gt=True)

    def cooling(self, model: str) -> float:
        """Seconds until the model may be called again."""
        if time.monotonic() >= self._next_look.get(model, 0):
            self._next_look[model] = time.monotonic() + _COOL_DOWN_LOOK
            try:
                if until := self._redis.zscore("covey:cool-downs", model):
                    shared = time.monotonic() + float(until) - self._now()
                    self._paused_until[model] = max(self._paused_until.get(model, 0), shared)
            except RedisError:
                self._next_look[model] = time.monotonic() + 2
        return max(0, self._paused_until.get(model, 0) - time.monotonic())

    @contextmanager
    def turn(
        self, model: str, profile: ModelProfile, priority: Priority, tokens: int, sleep: Callable[[float], None]
    ) -> Iterator[None]:
        """Wait for one call's turn at a model, or raise `MustWait`."""
        permit = None
        try:
            try:
                self._wait_out_cool_down(model, sleep)
                if profile.concurrent_calls:
                    permit = self._take_permit(model, profile, priority, sleep)
                if paces := _paces(model, profile, tokens):
                    sleep(self._book(paces, _BOOKS_AHEAD[priority]))
                if pause := self.cooling(model):  # It began while this call waited; all would leave together after it.
                    raise MustWait("cool_down", pause)
            except RedisError:
                raise MustWait("rate_limit", random.uniform(1, 2)) from None
            yield
        finally:
            if permit:
                with suppress(RedisError):
                    self._redis.zrem(self._permits.pop(permit), permit)

    def correct_tokens(self, model: str, profile: ModelProfile, more: int) -> None:
        """Book the difference between what a call used and what it was expected to."""
        if profile.tokens_per_minute:
            pace = _token_pace(model, profile.tokens_per_minute, more)
            with suppress(RedisError):
                self._redis.zincrby(pace.key, pace.seconds, "next")

    def service_turn(self, rate: Rate, patience: float) -> float:
        """Seconds to wait before calling an outside service."""
        seconds = (60 + _SERVICE_BURST) / rate.per_minute
        try:
            return self._book([_Pace(f"covey:service:{rate.service}", seconds, _SERVICE_BURST)], patience, queue=False)
        except MustWait as wait:
            message = f"The fleet has used up its rate for {rate.service}; try again in {wait.seconds:.0f} s."
            raise ToolError(message, code="rate_limited") from None
        except RedisError:
            return min(seconds, patience)

    def renew_permits(self) -> None:
        """A permit lasts one lease, so that those of a dead worker come free as its tasks do."""
        if permits := self._permits.copy():
            with suppress(RedisError), self._redis.pipeline(transaction=False) as pipe:
                for permit, key in permits.items():
                    pipe.zadd(key, {permit: self._now() + self._lease_seconds}, xx=True)
                pipe.execute()

    def _now(self) -> float:
        """Redis's clock, since hosts disagree."""
        if self._clock_offset is None:
            self._redis.ping()  # Connecting is slow, and would skew the reading.
            seconds, microseconds = self._redis.time()
            self._clock_offset = seconds + microseconds / 1e6 - time.time()
        return time.time() + self._clock_offset

    def _wait_out_cool_down(self, model: str, sleep: Callable[[float], None]) -> None:
        while pause := self.cooling(model):
            if pause > _LONGEST_WAIT_IN_SLOT:
                raise MustWait("cool_down", pause)
            sleep(pause + random.uniform(0, 0.2))

    def _take_permit(
        self, model: str, profile: ModelProfile, priority: Priority, sleep: Callable[[float], None]
    ) -> str:
        key, permit = f"covey:calls:{model}", secrets.token_hex(8)
        share = 1 - profile.interactive_share if priority == "batch" else 1
        most = max(1, math.floor((profile.concurrent_calls or 1) * share))
        give_up = time.monotonic() + _LONGEST_WAIT_IN_SLOT
        while time.monotonic() < give_up:
            now = self._now()
            with self._redis.pipeline() as pipe:
                pipe.zremrangebyscore(key, 0, now)
                pipe.zadd(key, {permit: now + self._lease_seconds})
                pipe.zcard(key)
                if pipe.execute()[-1] <= most:
                    self._permits[permit] = key
                    return permit
            self._redis.zrem(key, permit)
            sleep(random.uniform(0.02, 0.2))
        raise MustWait("rate_limit", random.uniform(0.5, 4))

    def _book(self, paces: list[_Pace], patience: float, *, queue: bool = True) -> float:
        """Take the next turn on each timetable, and return the wait until the latest of them."""
        wait = self._advance(paces, "next", 0)
        if wait <= patience:
            return max(0, wait)
        with self._redis.pipeline() as pipe:
            for pace in paces:
                pipe.zincrby(pace.key, -pace.seconds, "next")
            pipe.execute()
        # Those turned away come back spread out at the same pace, not all at once to be turned away again.
        raise MustWait("rate_limit", self._advance(paces, "return", wait - patience) if queue else wait)

    def _advance(self, paces: list[_Pace], member: str, not_before: float) -> float:
        now = self._now()
        with self._redis.pipeline() as pipe:
            for pace in paces:
                pipe.zadd(pace.key, {member: now + not_before - pace.burst}, gt=True)
                pipe.zincrby(pace.key, pace.seconds, member)
            ends = pipe.execute()[1::2]
        return max(float(end) - pace.seconds for end, pace in zip(ends, paces, strict=True)) - self._now()


def _paces(model: str, profile: ModelProfile, tokens: int) -> list[_Pace]:
    paces = []
    if profile.requests_per_minute:
        paces.append(_Pace(f"covey:requests:{model}", 60 / (profile.requests_per_minute * _HEADROOM)))
    if profile.tokens_per_minute:
        paces.append(_token_pace(model, profile.tokens_per_minute, tokens))
    return paces


def _token_pace(model: str, per_minute: float, tokens: int) -> _Pace:
    return _Pace(f"covey:tokens:{model}", tokens * 60 / (per_minute * _HEADROOM), _TOKEN_BURST)
