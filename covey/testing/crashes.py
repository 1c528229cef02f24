"""Watches the steps of a test's run, and has its worker die at one of them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, cast

from sqlalchemy import Connection

from covey.testing.worker import lose_worker
from covey_core.events import EventType
from covey_store.database import Store
from covey_store.outbox import Outbox
from covey_store.tasks import effects
from covey_workers.runtime.lease import Leases
from covey_workers.runtime.observers import StepActivity
from covey_workers.worker import Worker


class Crasher:
    """An `Observer` that crashes its worker once: `after` a step is stored, or `during` one, just before it would be.

    A crash after a step is put off while a model call or an unsafe step is under way beside it, or around it.
    """

    def __init__(
        self, worker: Worker, task_id: str, after: int | None, during: int | None, on_lost_reply: Callable[[], None]
    ) -> None:
        self.steps: list[str] = []
        """The names of the steps that have been stored."""
        self.has_crashed = False
        self._worker = worker
        self._task_id = task_id
        self._after = after
        self._during = during
        self._on_lost_reply = on_lost_reply
        self._model_calls = 0
        """How many are under way, or not yet stored."""
        self._unstored: dict[int, StepActivity] = {}
        """By thread, the step that its next write stores."""
        self._lock = threading.Lock()
        worker.observers.append(self)
        worker.leases = Leases(cast(Store, _WatchedStore(worker.store, self._written)), worker.leases.seconds)

    def run(self, _: object, /) -> AbstractContextManager[None]:
        return nullcontext()

    model_call = run

    @contextmanager
    def step(self, step: StepActivity, /) -> Iterator[None]:
        is_model_call = step.type == EventType.MODEL_CALL
        with self._lock:
            self._model_calls += is_model_call
        yield
        with self._lock:
            if step.interrupted:
                self._model_calls -= is_model_call
                return
            if self._during == len(self.steps) + 1 and not self.has_crashed:
                if is_model_call:
                    self._on_lost_reply()
                self._crash(lose_worker)
            self._unstored[threading.get_ident()] = step

    def _written(self, is_held: object) -> None:
        step = self._unstored.pop(threading.get_ident(), None)
        if step is None:
            return
        with self._lock:
            self._model_calls -= step.type == EventType.MODEL_CALL
            if is_held:
                self.steps.append(step.name)
            is_due = self._after is not None and len(self.steps) >= self._after
            if is_due and not self.has_crashed and not self._model_calls:
                self._crash(self._lose_worker_between_effects)

    def _lose_worker_between_effects(self, connection: Connection) -> int:
        Outbox.of(connection).flush_events(connection)  # A step may have started in this very commit.
        is_acting = any(effect.outcome == "unknown" for effect in effects.of_family(connection, self._task_id))
        return 0 if is_acting else lose_worker(connection)

    def _crash(self, lose: Callable[[Connection], int]) -> None:
        self.has_crashed = self._worker.store.write(lose) > 0
        self._worker.leases.tend()


class _WatchedStore:
    """A store that reports each write's result to a function, on the thread that asked for it."""

    def __init__(self, store: Store, on_write: Callable[[object], None]) -> None:
        self.read = store.read
        self._store = store
        self._on_write = on_write

    def write(self, *arguments: Any, **named: Any) -> Any:
        result = self._store.write(*arguments, **named)
        self._on_write(result)
        return result

    def write_batched(self, *arguments: Any) -> Any:
        result = self._store.write_batched(*arguments)
        self._on_write(result)
        return result
