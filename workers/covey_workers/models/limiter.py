"""Rate limits and cool-downs that hold across the fleet, kept in Redis.

Calls are paced evenly rather than counted in windows, which satisfies a provider whatever window it counts in. Only
plain commands are used, since the embedded broker runs no scripts. If Redis is lost, the counts start afresh.
"""

import math
import random
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from redis import Redis, RedisError

from covey_core.context import Rate
from covey_core.settings import ModelProfile
from covey_core.tasks import Priority
from covey_workers.models import local_servers

_HEADROOM = 0.95
"""The share of a limit that is used. Calls reach a provider less evenly than they are sent."""
_TOKEN_BURST = 2.0
_SERVICE_BURST = 15.0
BOOKS_AHEAD: dict[Priority, float] = {"batch": 1.5, "interactive": 20.0}
"""Interactive calls may book further ahead, so they win every turn that they want, and a batch gets the rest."""
_LONGEST_WAIT_IN_SLOT = 2.0
_COOL_DOWN_CHECK_SECONDS = 0.05
_COOL_DOWNS = "covey:cool-downs"


@dataclass
class MustWait(Exception):
    """A call cannot be made now. The task should wait for `seconds`, and try again."""

    reason: str
    seconds: float


@dataclass(frozen=True)
class _Pace:
    """A timetable on which each call takes `seconds`; `burst` is how much unused time may be caught up.

    In Redis it is a sorted set of two times: `next`, the first free turn, and `return`, when the next caller that is
    turned away should come back.
    """

    key: str
    seconds: float
    burst: float = 0


class Limiter:
    """One process's access to the limits. A permit is the right to one of a model's or a server's concurrent calls."""

    def __init__(self, redis: Redis, lease_seconds: float) -> None:
        self._redis = redis
        self._lease_seconds = lease_seconds
        self._clock_offset: float | None = None
        self._permits: dict[str, str] = {}
        """The Redis key of each permit that this process has."""
        self._paused_until: dict[str, float] = {}
        self._next_check: dict[str, float] = {}

    def cool_down(self, model: str, seconds: float) -> None:
        """Pause a model everywhere. A longer pause already in force stands."""
        self._paused_until[model] = max(self._paused_until.get(model, 0), time.monotonic() + seconds)
        with suppress(RedisError):
            self._redis.zadd(_COOL_DOWNS, {model: self._now() + seconds}, gt=True)

    def cooling(self, model: str) -> float:
        """Seconds until the model may be called again."""
        if time.monotonic() >= self._next_check.get(model, 0):
            self._next_check[model] = time.monotonic() + _COOL_DOWN_CHECK_SECONDS
            try:
                until = self._redis.zscore(_COOL_DOWNS, model)
                if until:
                    shared = time.monotonic() + float(until) - self._now()
                    self._paused_until[model] = max(self._paused_until.get(model, 0), shared)
            except RedisError:
                self._next_check[model] = time.monotonic() + 2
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
                share = 1 - profile.interactive_share if priority == "batch" else 1
                if profile.concurrent_calls:
                    permit = self._take_permit(model, profile.concurrent_calls * share, sleep)
                elif server := local_servers.local_server(model):
                    permit = self._take_permit(server, local_servers.CONCURRENT_CALLS * share, sleep)
                paces = _paces(model, profile, tokens)
                if paces:
                    wait = self._book(paces, BOOKS_AHEAD[priority])
                    sleep(wait)
                pause = self.cooling(model)
                if pause:  # It began while this call waited. All such calls would otherwise leave together after it.
                    raise MustWait("cool_down", pause)
            except RedisError:
                raise MustWait("rate_limit", random.uniform(1, 2)) from None
            yield
        finally:
            if permit:
                key = self._permits.pop(permit)
                with suppress(RedisError):
                    self._redis.zrem(key, permit)

    def correct_tokens(self, model: str, profile: ModelProfile, extra_tokens: int) -> None:
        """Book the difference between what a call used and what it was expected to."""
        if profile.tokens_per_minute:
            pace = _token_pace(model, profile.tokens_per_minute, extra_tokens)
            with suppress(RedisError):
                self._redis.zincrby(pace.key, pace.seconds, "next")

    def service_turn(self, rate: Rate, longest_wait: float, caller: str) -> float:
        """Book a call to an outside service, and return the wait until it. Raises `MustWait` if that is too long.

        A `caller` that comes back early, woken by another of its task's waits, keeps the time that it was given.
        """
        seconds = (60 + _SERVICE_BURST) / rate.per_minute
        pace = _Pace(f"covey:service:{rate.service}", seconds, _SERVICE_BURST)
        appointment = f"{pace.key}:{caller}"
        try:
            milliseconds_left = self._redis.pttl(appointment)
            return self._book([pace], longest_wait, return_in=max(0, milliseconds_left) / 1000)
        except MustWait as wait:
            with suppress(RedisError):
                self._redis.set(appointment, 1, px=max(1, int(wait.seconds * 1000)))
            raise
        except RedisError:
            return max(0, min(seconds, longest_wait))

    def renew_permits(self) -> None:
        """Extend this process's permits by one lease. Those of a dead worker so come free when its tasks do."""
        permits = self._permits.copy()
        if permits:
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

    def _take_permit(self, name: str, limit: float, sleep: Callable[[float], None]) -> str:
        """Take one of the permits of a model or a server. Tries for a short time."""
        key, permit = f"covey:calls:{name}", secrets.token_hex(8)
        most = max(1, math.floor(limit))
        give_up = time.monotonic() + _LONGEST_WAIT_IN_SLOT
        while time.monotonic() < give_up:
            if self._add_permit(key, permit, most):
                self._permits[permit] = key
                return permit
            sleep(random.uniform(0.02, 0.2))
        raise MustWait("rate_limit", random.uniform(0.5, 4))

    def _add_permit(self, key: str, permit: str, most: int) -> bool:
        """Add a permit to a set, and keep it if the set is then within the limit."""
        now = self._now()
        if self._redis.zcount(key, now, "+inf") >= most:  # Or the tries of many waiting calls would keep it full.
            return False
        with self._redis.pipeline() as pipe:
            pipe.zremrangebyscore(key, 0, now)
            pipe.zadd(key, {permit: now + self._lease_seconds})
            pipe.zcard(key)
            taken: int = pipe.execute()[-1]
        if taken > most:
            self._redis.zrem(key, permit)
        return taken <= most

    def _book(self, paces: list[_Pace], longest_wait: float, *, return_in: float = 0) -> float:
        """Take the next turn on each timetable, and return the wait until the latest of them.

        If that is too long, the turns are given back and this raises `MustWait`: for `return_in` seconds, if given.
        """
        wait = self._advance(paces, "next", 0)
        if wait <= longest_wait:
            return max(0, wait)
        with self._redis.pipeline() as pipe:
            for pace in paces:
                pipe.zincrby(pace.key, -pace.seconds, "next")
            pipe.execute()
        # Those turned away come back spread out at the same pace, not all at once to be turned away again.
        evenly = [replace(pace, burst=0) for pace in paces]
        raise MustWait("rate_limit", return_in or self._advance(evenly, "return", wait - longest_wait))

    def _advance(self, paces: list[_Pace], member: str, not_before: float) -> float:
        """Move one time of each timetable on by a turn, and return the seconds until the latest of those turns."""
        now = self._now()
        with self._redis.pipeline() as pipe:
            for pace in paces:
                pipe.zadd(pace.key, {member: now + not_before - pace.burst}, gt=True)
                pipe.zincrby(pace.key, pace.seconds, member)
            ends = pipe.execute()[1::2]
        starts = [float(end) - pace.seconds for end, pace in zip(ends, paces, strict=True)]
        return max(starts) - self._now()


def _paces(model: str, profile: ModelProfile, tokens: int) -> list[_Pace]:
    paces = []
    if profile.requests_per_minute:
        paces.append(_Pace(f"covey:requests:{model}", 60 / (profile.requests_per_minute * _HEADROOM)))
    if profile.tokens_per_minute:
        paces.append(_token_pace(model, profile.tokens_per_minute, tokens))
    return paces


def _token_pace(model: str, per_minute: float, tokens: int) -> _Pace:
    return _Pace(f"covey:tokens:{model}", tokens * 60 / (per_minute * _HEADROOM), _TOKEN_BURST)
