"""A time limit for library calls that take none."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from covey_core.errors import ToolError

T = TypeVar("T")


def within(seconds: float, action: Callable[[], T], what: str) -> T:
    """The action's result, or a `timeout` error. A late action runs on to its end, and its result is dropped."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(action())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise ToolError(f"{what} took too long.", code="timeout") from None
