"""Calls a function of an agent or a tool, plain or async, with the kind of context that it was written for."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from typing import Any

from covey_agents.awaiting.context import AsyncContext
from covey_agents.awaiting.running import CoroutineRun
from covey_agents.awaiting.spelling import takes_async_context
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.threads import TimedOut

_NOT_AWAITABLE = ("'await' expression", "can't be awaited", "an awaitable is required", "a coroutine was expected")
"""What Python says of a plain value that is awaited or scheduled."""


def call_with_context(
    function: Callable[..., Any],
    ctx: RunContext,
    invoke: Callable[[Any], Any] | None = None,
    timeout: float | None = None,
) -> Any:
    """The result of `function(ctx)`, or of `invoke(ctx)` if that is how it is called.

    A coroutine is cancelled after `timeout` seconds, and this raises `TimedOut`.
    """
    is_awaiting = takes_async_context(function)
    result = (invoke or function)(AsyncContext(ctx) if is_awaiting else ctx)
    if not inspect.iscoroutine(result):
        return result
    if is_awaiting:
        return CoroutineRun(ctx, result).wait(timeout)
    # Its calls block, so on the shared loop one that waits for an async tool would deadlock.
    return asyncio.run(_with_blocking_calls(result, result.__qualname__, timeout))


async def _with_blocking_calls(coroutine: Coroutine[Any, Any, Any], name: str, timeout: float | None) -> Any:
    try:
        async with asyncio.timeout(timeout) as limit:
            return await coroutine
    except TimeoutError:
        if limit.expired():
            raise TimedOut from None
        raise  # The coroutine's own error.
    except TypeError as error:
        if not any(words in str(error) for words in _NOT_AWAITABLE):
            raise
        raise TaskFailure(
            f"TypeError: {error}. {name} was given a ctx that blocks, since its source awaits no "
            "call of it. To await them, annotate its parameter as `ctx: covey.AsyncContext`.",
            code="not_awaitable",
        ) from error
