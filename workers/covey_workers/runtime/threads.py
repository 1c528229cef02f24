"""Threads that can be walked away from.

Python cannot stop a thread. So whatever may hang runs on a thread of its own, and its caller stops waiting. These are
daemons, unlike those of a `ThreadPoolExecutor`, so a hung one does not keep the process from exiting.
"""

import queue
import threading
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_Job = Callable[[], None]
_idle: list[queue.SimpleQueue[_Job]] = []


@dataclass(frozen=True)
class Outcome(Generic[T]):
    value: T | None = None
    error: BaseException | None = None

    def unwrap(self) -> T:
        if self.error is not None:
            raise self.error
        return self.value  # type: ignore[return-value]


def start(action: Callable[[], T], mailbox: queue.SimpleQueue[Any] | None = None) -> queue.SimpleQueue[Outcome[T]]:
    """Run `action` with the caller's context variables. Its outcome arrives in the returned mailbox."""
    outcomes: queue.SimpleQueue[Outcome[T]] = mailbox or queue.SimpleQueue()
    context = copy_context()

    def job() -> None:
        try:
            outcomes.put(Outcome(context.run(action)))
        except BaseException as error:
            outcomes.put(Outcome(error=error))

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="errand", daemon=True).start()
    inbox.put(job)
    return outcomes


def _serve(inbox: queue.SimpleQueue[_Job]) -> None:
    while True:
        inbox.get()()
        _idle.append(inbox)
