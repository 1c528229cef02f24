"""Runs one coroutine that awaits its context, on the process's event loop.

Each call of the context is made on a thread, so the loop never blocks. Each asyncio task counts its own steps, so the
tasks may finish in any order. An interrupt, such as a park, is never raised into the coroutine, where `gather` could
swallow it and a `TaskGroup` would cancel its siblings. The call that met it just never returns. Once the other tasks
have no call under way, the coroutine is cancelled, and the interrupt is raised to whoever ran it.
"""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from covey_core.context import RunContext
from covey_core.errors import CoveyError, Interrupt, TaskFailure
from covey_core.threads import Outcome, is_on_event_loop, run_coroutine, start_detached

T = TypeVar("T")
_Coroutine = Coroutine[Any, Any, Any]

_QUIET_SECONDS = 0.05
"""How long no task must have called the context before an interrupt ends them all."""
_UNWINDING_SECONDS = 1.0
"""How long a cancelled coroutine is given for its `finally` blocks."""


@dataclass
class _Caller:
    """One asyncio task of a run."""

    run: "CoroutineRun"
    latest_call: Future[Any] | None = None


@dataclass(frozen=True)
class _Call:
    """A call of the context that was handed out to be awaited."""

    place: str
    enter_scope: Callable[[], None]


_caller: ContextVar[_Caller | None] = ContextVar("caller", default=None)


def call(name: str, action: Callable[[], Any]) -> Any:
    """On the event loop, a coroutine that runs a blocking action. On any other thread, the action's result."""
    caller = _caller.get()
    if caller is None and is_on_event_loop():
        message = f"{name} was called from a callback or a task that belongs to no agent or tool that awaits its ctx."
        raise TaskFailure(message, code="not_awaited")
    if caller is None:
        return action()
    if is_on_event_loop():
        return caller.run.defer(name, action)
    return caller.run.start(action).result().unwrap()


def start(action: Callable[[], None]) -> asyncio.Future[Any] | None:
    """Run a blocking action that has no result, and that the caller need not await."""
    caller = _caller.get()
    if caller is None or not is_on_event_loop():
        action()
        return None
    future = caller.run.start(action)
    caller.run.notes.append(future)
    return asyncio.wrap_future(future)


class CoroutineRun:
    """One run of a coroutine, with the asyncio tasks that it makes and their calls of the context."""

    def __init__(self, ctx: RunContext, coroutine: _Coroutine) -> None:
        self._ctx = ctx
        self._coroutine = coroutine
        self._module = _module_of(coroutine)
        self._calls: dict[_Coroutine, _Call] = {}
        self._under_way: set[Future[Any]] = set()
        self._calls_started = 0
        self._own_tasks: set[asyncio.Task[Any]] = set()
        """The tasks that end with the run. A library's own, such as a shared client's, are not among them."""
        self._interrupt: Interrupt | None = None
        self._is_ending = asyncio.Event()
        self.is_closed = False
        self.notes: list[Future[Outcome[None]]] = []
        """The calls that nobody need await. Their errors are raised at the end."""

    def wait(self, timeout: float | None = None) -> Any:
        """The coroutine's result. It is cancelled with its task, at that task's deadline, or after `timeout`."""
        return run_coroutine(self._supervise(), timeout, check=lambda: self._bystander.run(self._ctx.remaining))

    def defer(self, name: str, action: Callable[[], Any]) -> _Coroutine:
        """A coroutine for the action. Its scope is chosen now, since `as_completed` makes its tasks in any order."""
        coroutine = self._perform(action)
        self._calls[coroutine] = _Call(f"{name} ({_place_of_caller()})", self._ctx.task_scope(name.rpartition(".")[2]))
        return coroutine

    def start(self, action: Callable[[], T]) -> Future[Outcome[T]]:
        """Run an action on a thread, after the calling task's earlier ones. It goes on if that task is cancelled."""
        caller = _caller.get() or _Caller(self)
        earlier = caller.latest_call
        future: Future[Outcome[T]] = Future()
        future.set_running_or_notify_cancel()

        def job() -> None:
            _caller.set(None)
            if earlier:
                earlier.result()
            try:
                outcome = Outcome(action())
            except BaseException as error:
                outcome = Outcome(error=error)
            if isinstance(outcome.error, Interrupt):
                self._interrupt = self._interrupt or outcome.error
                self._loop.call_soon_threadsafe(self._is_ending.set)
            self._under_way.discard(future)
            future.set_result(outcome)

        # In this order, a run that closes either waits for the call, or stops it from starting.
        self._under_way.add(future)
        try:
            if self.is_closed:
                raise asyncio.CancelledError
            start_detached(job)
        except BaseException:
            self._under_way.discard(future)
            future.set_result(Outcome())
            raise
        caller.latest_call = future
        self._calls_started += 1
        return future

    def create_task(self, coroutine: _Coroutine, context: Context, **options: Any) -> asyncio.Task[Any]:
        """A task with a scope of its own, which is named by its coroutine."""
        known = self._calls.get(coroutine)
        name = getattr(coroutine, "__name__", "task")
        context.run(known.enter_scope if known else context.run(self._ctx.task_scope, name))
        context.run(_caller.set, _Caller(self))
        frame = getattr(coroutine, "cr_frame", None)
        for argument in frame.f_locals.values() if frame else ():
            if inspect.iscoroutine(argument):  # The task may be cancelled before it awaits this, which is no mistake.
                self._calls.pop(argument, None)
        task = asyncio.Task(coroutine, context=context, **options)
        if known or _module_of(coroutine) == self._module:
            self._adopt(task)
        return task

    @cached_property
    def _bystander(self) -> Context:
        """A context that sees the task's cancellation and its deadline, but not the coroutine's own waits."""
        context = copy_context()
        context.run(self._ctx.task_scope("bystander"))
        return context

    async def _supervise(self) -> Any:
        self._loop = asyncio.get_running_loop()
        self._loop.set_task_factory(_create_task)
        context = copy_context()
        context.run(_caller.set, _Caller(self))
        main = asyncio.Task(self._coroutine, context=context)
        main.add_done_callback(lambda _: self._is_ending.set())
        self._adopt(main)
        try:
            await self._is_ending.wait()
            if not main.done():
                await self._wait_for_quiet()
            self.is_closed = True
            await self._wait_for_calls()
        finally:
            self.is_closed = True
            for task in self._own_tasks:
                task.cancel()
            unawaited = self._close_unawaited()
        if self._own_tasks:
            await asyncio.wait(self._own_tasks, timeout=_UNWINDING_SECONDS)
        if self._interrupt:
            raise self._interrupt
        result = _result_of(main, unawaited)
        for note in self.notes:
            note.result().unwrap()
        return result

    async def _perform(self, action: Callable[[], T]) -> T:
        if self.is_closed:
            await asyncio.sleep(0)  # Code that catches everything and tries again must not hold the loop.
        if task := asyncio.current_task():
            self._adopt(task)
        outcome = await asyncio.wrap_future(self.start(action))
        if isinstance(outcome.error, Interrupt):
            await asyncio.Future()  # Until it is cancelled.
        return outcome.unwrap()

    def _adopt(self, task: asyncio.Task[Any]) -> None:
        if task not in self._own_tasks:
            self._own_tasks.add(task)
            task.add_done_callback(self._forget)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._own_tasks.discard(task)
        if (self._interrupt or self.is_closed) and not task.cancelled():
            task.exception()  # Or asyncio would log an error that no longer matters.

    async def _wait_for_calls(self) -> None:
        while under_way := self._under_way.copy():
            await asyncio.wait([asyncio.wrap_future(each) for each in under_way])

    async def _wait_for_quiet(self) -> None:
        """Let the other tasks go on for as long as they take steps, so that their own waits begin now too."""
        started = None
        while started != self._calls_started:
            await self._wait_for_calls()
            started = self._calls_started
            await asyncio.sleep(_QUIET_SECONDS)

    def _close_unawaited(self) -> list[str]:
        """Close the calls that nothing has awaited, and say where they were made."""
        unawaited = [each for each in self._calls if inspect.getcoroutinestate(each) == inspect.CORO_CREATED]
        scheduled = {task.get_coro() for task in self._own_tasks}
        unawaited = [each for each in unawaited if each not in scheduled]
        for coroutine in unawaited:
            coroutine.close()
        return [self._calls[coroutine].place for coroutine in unawaited]


def _create_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    """The loop's task factory. It changes nothing outside a `CoroutineRun`."""
    given: Context | None = options.pop("context", None)
    caller = _caller.get() if given is None else given.get(_caller)
    if caller is None or caller.run.is_closed:
        return asyncio.Task(coroutine, loop=loop, context=given, **options)
    context = copy_context() if given is None else given.copy()
    return caller.run.create_task(coroutine, context, loop=loop, **options)


def _result_of(main: asyncio.Task[T], unawaited: list[str]) -> T:
    error = main.exception()
    while isinstance(error, BaseExceptionGroup):  # A `TaskGroup` fails as `gather` does, with its first error.
        error = error.exceptions[0]
    if unawaited and not isinstance(error, CoveyError):
        then = f" The code then raised {type(error).__name__}: {error}"[:500] if error else ""
        raise TaskFailure(
            f"{unawaited[0]} was not awaited, so it did not run. In code that awaits its ctx, await every call; "
            f"run a plain function that uses ctx with `await asyncio.to_thread(function, ctx)`.{then}",
            code="not_awaited",
        )
    if error:
        raise error
    return main.result()


def _module_of(coroutine: _Coroutine) -> str | None:
    frame = getattr(coroutine, "cr_frame", None)
    return str(frame.f_globals.get("__name__")) if frame else None


def _place_of_caller() -> str:
    """The file and line of the nearest code outside this package."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}, line {frame.f_lineno}" if frame else "somewhere"
