"""A run's lease on its task, and the interrupts that stop a run before its agent returns.

The lease is how a run reaches the store. It waits out outages, notices that the task was cancelled or rescued, and
keeps the task's deadline.
"""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar

from sqlalchemy import Connection

from covey_core.errors import Interrupt, Unavailable
from covey_core.tasks import Error, Route, Wait
from covey_core.threads import Outcome, start_detached
from covey_store.database import ForMany, Item, Store
from covey_store.tasks import lifecycle, queries
from covey_store.tasks.lifecycle import Fence

P = ParamSpec("P")
T = TypeVar("T")

_TRUSTED_FOR = 0.25
"""Seconds after a fenced write during which a step may start without asking whether the task is still held."""
_OUTAGE_PAUSE = 0.25


@dataclass
class Parked(Interrupt):
    """The task waits without a slot: until it is woken, or for `seconds` at most."""

    wait: Wait
    seconds: float | None = None


@dataclass
class HandedOff(Interrupt):
    """The task goes to another specialist."""

    route: Route


class HandedBack(Interrupt):
    """The worker is stopping, so the task is queued again."""


class LeaseLost(Interrupt):
    """The task was cancelled or rescued. This run may change nothing more."""


@dataclass
class Failed(Interrupt):
    """A failure that the agent must not catch. `steps` are those that a retry should forget."""

    error: Error
    steps: Sequence[str] = ()


@dataclass
class Diverged(Interrupt):
    """A replay did not do what the first run did. Like `Failed`, but what a retry forgets is known only at the end."""

    error: Error


class Abandoned(Interrupt):
    """Nobody waits for this thread any more."""


class Lease:
    """`timeout` is the running time that the task may take, of which its earlier runs have `used` some seconds."""

    def __init__(self, store: Store, fence: Fence, timeout: float, used: float, stopping: threading.Event) -> None:
        self.fence = fence
        self.stopping = stopping
        self._store = store
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout - used
        self._confirmed_at = time.monotonic()
        self.slept = 0.0
        """For how many seconds any of the run's threads has been in `sleep`."""
        self._asleep_until = 0.0
        self._sleep_lock = threading.Lock()
        self._interrupt: Interrupt | None = None
        self._mailbox: queue.SimpleQueue[Outcome[Any]] = queue.SimpleQueue()

    def supervise(self, action: Callable[[], T]) -> T:
        """Run `action` on another thread, so that a deadline or a cancellation frees the slot even if it hangs."""
        start_detached(action, self._mailbox)
        try:
            while True:
                try:
                    outcome: Outcome[T] = self._mailbox.get(timeout=max(0, self.remaining()))
                except queue.Empty:
                    self.check()
                else:
                    if self._interrupt:
                        raise self._interrupt
                    return outcome.unwrap()
        finally:
            self._interrupt = self._interrupt or Abandoned()

    def interrupt(self, interrupt: Interrupt) -> None:
        """Stop the whole run, from any thread. The first reason stands."""
        self._interrupt = self._interrupt or interrupt
        self._mailbox.put(Outcome())  # Wakes `supervise`.

    def stop(self, interrupt: Interrupt) -> NoReturn:
        """Stop the whole run, and unwind the calling thread too."""
        self.interrupt(interrupt)
        raise self._interrupt or interrupt

    def remaining(self) -> float:
        """Seconds until the deadline."""
        return self._deadline - time.monotonic()

    def check(self) -> None:
        """Raise if the run has been interrupted or is past its deadline. It does not ask the store."""
        if self._interrupt:
            raise self._interrupt
        if self.remaining() <= 0:
            message = f"The task ran for more than its {self._timeout:g} s. Raise limits.timeout in its agent's file."
            self.stop(Failed(Error(code="deadline_exceeded", message=message)))

    def confirm(self) -> None:
        """Make sure, before doing anything outward, that the task was not cancelled or rescued during a pause."""
        self.check()
        if time.monotonic() - self._confirmed_at > _TRUSTED_FOR:
            held = self.read(queries.still_held, [self.fence])
            self.fenced((self.fence.task_id, self.fence.attempt) in held)

    def fenced(self, held: T | None) -> T:
        """Return the result of a fenced statement. An empty one means that the lease is lost, and stops the run."""
        if not held:
            self.stop(LeaseLost())
        self._confirmed_at = time.monotonic()
        return held

    def sleep(self, seconds: float) -> None:
        """Wait in the slot. As in a parked wait, the time does not count towards the deadline."""
        with self._sleep_lock:  # Branches that sleep side by side count that time once.
            now = time.monotonic()
            added = max(0, now + seconds - max(now, self._asleep_until))
            self._asleep_until = max(self._asleep_until, now + seconds)
            self.slept += added
            self._deadline += added
        time.sleep(seconds)
        self.check()

    def read(self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.retry_during_outage(lambda: self._store.read(function, *args, **kwargs))

    def write(self, function: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.retry_during_outage(lambda: self._store.write(function, *args, **kwargs))

    def write_batched(
        self, function: ForMany[Item, T], item: Item, again: Callable[[Connection], T] | None = None
    ) -> T:
        """`again` is for a second try, when the first may have committed just as the connection broke."""
        try:
            return self._store.write_batched(function, item)
        except Unavailable:
            if again:
                return self.write(again)
            return self.retry_during_outage(lambda: self._store.write_batched(function, item))

    def retry_during_outage(self, action: Callable[[], T]) -> T:
        """Repeat `action` until the store is back, so that a finished step is kept. No lease is taken meanwhile.

        The outage does not count towards the deadline. A worker that is stopping gives up, and its lease runs out.
        """
        while True:
            began = time.monotonic()
            try:
                return action()
            except Unavailable:
                if self.stopping.is_set():
                    self.stop(LeaseLost())
                self._deadline += time.monotonic() - began + _OUTAGE_PAUSE
                time.sleep(_OUTAGE_PAUSE)


class Leases:
    """The leases of one process."""

    def __init__(self, store: Store, seconds: float) -> None:
        self.seconds = seconds
        self.stopping = threading.Event()
        self._store = store
        self._held: set[Lease] = set()
        self._renewed_at = 0.0

    @contextmanager
    def keeping(self, fence: Fence, timeout: float, used: float) -> Iterator[Lease]:
        """A lease that `tend` renews until the block ends."""
        lease = Lease(self._store, fence, timeout, used, self.stopping)
        self._held.add(lease)
        try:
            yield lease
        finally:
            self._held.discard(lease)

    def tend(self) -> None:
        """Renew what is due, and stop the runs whose tasks were cancelled or rescued."""
        leases = self._held.copy()
        if not leases:
            return
        fences = [lease.fence for lease in leases]
        if time.monotonic() - self._renewed_at > self.seconds / 4:
            started = time.monotonic()
            self._store.write(lifecycle.renew, fences, self.seconds)
            self._renewed_at = started
        held = self._store.read(queries.still_held, fences)
        for lease in leases:
            if (lease.fence.task_id, lease.fence.attempt) not in held:
                lease.interrupt(LeaseLost())

    def hand_back_all(self) -> None:
        """Cut the calls still in flight when a stopping worker can wait no longer."""
        for lease in self._held.copy():
            lease.interrupt(HandedBack())
