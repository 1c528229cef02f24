"""Lets a check stop when its task is cancelled or out of time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_raise_if_stopped: ContextVar[Callable[[], object]] = ContextVar("raise_if_stopped", default=lambda: None)


@contextmanager
def cancellable(raise_if_stopped: Callable[[], object]) -> Iterator[None]:
    """Within it, each `checkpoint` calls `raise_if_stopped`."""
    token = _raise_if_stopped.set(raise_if_stopped)
    try:
        yield
    finally:
        _raise_if_stopped.reset(token)


def checkpoint() -> None:
    """To be called in every loop whose length the input sets."""
    _raise_if_stopped.get()()
