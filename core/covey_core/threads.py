"""Threads that their caller can walk away from, and the process's event loop for async agents, tools and MCP.

Python cannot stop a thread. So whatever may hang runs on a thread of its own, and its caller stops waiting. These are
daemons, unlike those of a `ThreadPoolExecutor`, so a hung one does not keep the process from exiting.
"""

import asyncio
import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

log = logging.getLogger(__name__)

T = TypeVar("T")

IDLE_SECONDS = 60.0
"""How long a thread waits for more work before it ends."""
_LOOP_THREADS = 1024
_CHECK_SECONDS = 0.1

_Inbox = queue.SimpleQueue[Callable[[], None]]
_idle: dict[_Inbox, bool] = {}
"""The inboxes of idle threads. Whoever removes one, with a single dict operation, decides what becomes of it."""
_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()


class TimedOut(Exception):
    """The caller stopped waiting. It is no `TimeoutError`, which the action itself may raise."""


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """What an action returned or raised."""

    value: T | None = None
    error: BaseException | None = None

    def unwrap(self) -> T:
        if self.error is not None:
            raise self.error
        return cast(T, self.value)


def run_detached(action: Callable[[], T], timeout: float | None) -> T:
    """Run `action` on another thread. After `timeout` seconds this raises `TimedOut`, and the action goes on."""
    return _receive(start_detached(action), timeout).unwrap()


def start_detached(
    action: Callable[[], T], mailbox: queue.SimpleQueue[Outcome[T]] | None = None
) -> queue.SimpleQueue[Outcome[T]]:
    """Start `action` with the caller's context variables. Its outcome arrives in the returned mailbox."""
    outcomes = mailbox or queue.SimpleQueue()
    context = copy_context()

    def job() -> None:
        try:
            outcomes.put(Outcome(context.run(action)))
        except BaseException as error:
            outcomes.put(Outcome(error=error))

    try:
        inbox, _ = _idle.popitem()  # The latest to fall idle, so that spare threads expire.
    except KeyError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="detached", daemon=True).start()
    inbox.put(job)
    return outcomes


def run_coroutine(
    coroutine: Coroutine[Any, Any, T], timeout: float | None, check: Callable[[], object] | None = None
) -> T:
    """Run a coroutine on the process's event loop. After `timeout` seconds it is cancelled, and this raises `TimedOut`.

    Clients that are tied to a loop can so be shared between calls. A coroutine that blocks holds up all the others.
    `check` is called now and then meanwhile. If it raises, the coroutine is cancelled too.
    """
    outcomes: queue.SimpleQueue[Outcome[T]] = queue.SimpleQueue()

    async def job() -> None:
        try:
            outcomes.put(Outcome(await coroutine))
        except BaseException as error:  # Even SystemExit, which would otherwise stop the loop.
            outcomes.put(Outcome(error=error))

    running = asyncio.run_coroutine_threadsafe(job(), event_loop())
    try:
        outcome = _receive(outcomes, timeout, check)
    except BaseException:
        running.cancel()
        raise
    return outcome.unwrap()


def event_loop() -> asyncio.AbstractEventLoop:
    """The process's event loop, which is started on first use."""
    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            # Every async tool's `asyncio.to_thread` shares these, and Python's own number is as low as five.
            _loop.set_default_executor(ThreadPoolExecutor(_LOOP_THREADS))
            _loop.set_exception_handler(_log_stray_error)
            threading.Thread(target=_keep_running, args=(_loop,), name="event-loop", daemon=True).start()
        return _loop


def is_on_event_loop() -> bool:
    """Whether the caller runs on the process's event loop, and so must not block."""
    try:
        return asyncio.get_running_loop() is _loop
    except RuntimeError:
        return False


def _log_stray_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """asyncio's own handler would log the exception's text, which may hold a prompt or a private value."""
    log.warning("Nobody waited for an error on the event loop.", exc_info=context.get("exception"))


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # A task that raises one stops its loop, which others share.
            loop.run_forever()


def _receive(
    outcomes: queue.SimpleQueue[Outcome[T]], timeout: float | None, check: Callable[[], object] | None = None
) -> Outcome[T]:
    if check:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while deadline - time.monotonic() > _CHECK_SECONDS:
            with suppress(queue.Empty):
                return outcomes.get(timeout=_CHECK_SECONDS)
            check()
        timeout = deadline - time.monotonic()
    try:
        return outcomes.get(timeout=None if timeout is None else max(0, timeout))
    except queue.Empty:
        raise TimedOut from None


def _serve(inbox: _Inbox) -> None:
    while True:
        try:
            job = inbox.get(timeout=IDLE_SECONDS)
        except queue.Empty:
            if _idle.pop(inbox, False):
                return
            continue  # A caller has just taken this inbox, and its job is on the way.
        job()
        del job  # An idle thread must not keep a finished run in memory.
        _idle[inbox] = True
