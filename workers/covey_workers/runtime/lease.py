"""A run's hold on its task: keeping it, noticing its loss, and the deadline."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar

from sqlalchemy import Connection

from covey_core.errors import Interrupt, Unavailable
from covey_core.tasks import Error
from covey_store.database import ForMany, Item, Store
from covey_store.tasks import lifecycle, queries
from covey_store.tasks.lifecycle import Fence
from covey_workers.runtime import threads
from covey_workers.runtime.interrupts import Abandoned, Failed, HandedBack, LeaseLost

P = ParamSpec("P")
T = TypeVar("T")

_TRUSTED_FOR = 0.25
"""Seconds after a fenced write during which a step may start without asking whether the task is still held."""
_OUTAGE_PAUSE = 0.25


class Lease:
    def __init__(self, store: Store, fence: Fence, timeout: float, used: float, stopping: threading.Event) -> None:
        self.fence = fence
        self.stopping = stopping
        self._store = store
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout - used
        self._confirmed_at = time.monotonic()
        self._interrupt: Interrupt | None = None
        self._mailbox: queue.SimpleQueue[threads.Outcome[Any]] = queue.SimpleQueue()

    def supervise(self, action: Callable[[], T]) -> T:
        """Run `action` on another thread, so that a deadline or a cancellation frees the slot even if it hangs."""
        threads.start(action, self._mailbox)
        try:
            while True:
                try:
                    outcome: threads.Outcome[T] = self._mailbox.get(timeout=max(0, self.remaining()))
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
        self._mailbox.put(threads.Outcome())

    def stop(self, interrupt: Interrupt) -> NoReturn:
        self.interrupt(interrupt)
        raise self._interrupt or interrupt

    def remaining(self) -> float:
        return self._deadline - time.monotonic()

    def check(self) -> None:
        if self._interrupt:
            raise self._interrupt
        if self.remaining() <= 0:
            message = f"The task ran for more than its {self._timeout:g} s. Raise limits.timeout in its agent's file."
            self.stop(Failed(Error(code="deadline_exceeded", message=message)))

    def confirm(self) -> None:
        """Make sure, before doing anything outward, that the task was not cancelled or rescued during a pause."""
        self.check()
        if time.monotonic() - self._confirmed_at > _TRUSTED_FOR:
            self.fenced((self.fence.task_id, self.fence.attempt) in self.read(queries.still_held, [self.fence]))

    def fenced(self, held: T | None) -> T:
        """Take the answer of a fenced statement."""
        if not held:
            self.stop(LeaseLost())
        self._confirmed_at = time.monotonic()
        return held

    def sleep(self, seconds: float) -> None:
        """A wait too short to park for. Like a parked one, it is not running time."""
        self._deadline += seconds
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
            return (
                self.write(again)
                if again
                else self.retry_during_outage(lambda: self._store.write_batched(function, item))
            )

    def retry_during_outage(self, action: Callable[[], T]) -> T:
        """Wait out a store outage: a finished step is worth keeping, and no lease is taken away during one."""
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
