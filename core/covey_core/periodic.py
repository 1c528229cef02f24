"""Periodic jobs. The router and the workers each list theirs by name, and run them with this."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from covey_core.errors import Unavailable

log = logging.getLogger(__name__)

Returns = TypeVar("Returns")
Signal = TypeVar("Signal", threading.Event, asyncio.Event)

_GATHER_SECONDS = 0.05
"""Wake-ups that come this close together share one run."""


@dataclass(frozen=True)
class PeriodicJob(Generic[Returns, Signal]):
    """Runs `action` at the start, and again `seconds` after each run has ended. A failed run never ends the job."""

    name: str
    action: Callable[[], Returns]
    seconds: float | None
    """None for a job that runs again only when it is woken."""
    wake: Signal | None = None
    """Setting this runs the job sooner."""
    on_outage: Callable[[], object] | None = None
    """Called when a run finds the store away, which is otherwise passed over in silence."""

    @contextmanager
    def surviving_failure(self) -> Iterator[None]:
        try:
            yield
        except Unavailable:
            if self.on_outage:
                self.on_outage()
        except Exception:
            log.exception("The job %s failed, and will be run again.", self.name)


ThreadJob = PeriodicJob[object, threading.Event]
AsyncJob = PeriodicJob[Awaitable[object], asyncio.Event]


def start_thread(job: ThreadJob) -> None:
    """Run a job for the life of the process, on a thread of its own, so that no other job can hold it up."""
    wake = job.wake or threading.Event()

    def repeat() -> None:
        while True:
            with job.surviving_failure():
                job.action()
            if wake.wait(job.seconds):
                time.sleep(_GATHER_SECONDS)
                wake.clear()

    threading.Thread(target=repeat, name=f"job-{job.name}", daemon=True).start()


async def run_until_cancelled(job: AsyncJob) -> None:
    """Run a job on the caller's event loop."""
    wake = job.wake or asyncio.Event()
    while True:
        with job.surviving_failure():
            await job.action()
        with suppress(TimeoutError):
            await asyncio.wait_for(wake.wait(), job.seconds)
            await asyncio.sleep(_GATHER_SECONDS)
            wake.clear()
