"""The run context of an async agent or tool."""

import inspect
from collections.abc import Callable, Coroutine, Sequence
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from covey_agents.awaiting import running
from covey_core.context import Finding, RunContext
from covey_core.tasks import Citation, Request

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

AWAITABLE_NAMES = {"step", "parallel", "remember", "recall"}
"""The methods of the context, and of its memory, that must be awaited."""


def _awaited(
    method: Callable[Concatenate[RunContext, P], T],
) -> Callable[Concatenate["AsyncContext", P], Coroutine[Any, Any, T]]:
    """The awaitable form of a method of `RunContext`."""
    name = method.__name__
    AWAITABLE_NAMES.add(name)

    @wraps(method)
    def call(self: "AsyncContext", /, *arguments: P.args, **named: P.kwargs) -> Any:
        return running.call(f"ctx.{name}", partial(getattr(self.blocking, name), *arguments, **named))

    return call


class AsyncContext:
    """A `RunContext` whose methods that take a step or wait are awaited. The rest are as they are there.

    On a thread other than the event loop's, as in `asyncio.to_thread` or a step's plain action, they block instead.
    """

    def __init__(self, blocking: RunContext) -> None:
        self.blocking = blocking

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "blocking"), name)

    model = _awaited(RunContext.model)
    tool = _awaited(RunContext.tool)
    call_tool = _awaited(RunContext.call_tool)
    child = _awaited(RunContext.child)
    ask_user = _awaited(RunContext.ask_user)
    wait = _awaited(RunContext.wait)
    effects = _awaited(RunContext.effects)
    history = _awaited(RunContext.history)
    answers = _awaited(RunContext.answers)
    attachment = _awaited(RunContext.attachment)
    saved_lists = _awaited(RunContext.saved_lists)
    saved_list = _awaited(RunContext.saved_list)
    documents = _awaited(RunContext.documents)
    search = _awaited(RunContext.search)
    fetch = _awaited(RunContext.fetch)
    pace = _awaited(RunContext.pace)

    @property
    def memory(self) -> "AsyncMemory":
        return AsyncMemory(self.blocking)

    def asked(self, request: Request) -> "AsyncContext":
        return AsyncContext(self.blocking.asked(request))

    def step(self, name: str, action: Callable[[], Any], *, input: Any = None, safe_to_repeat: bool = True) -> Any:
        """`RunContext.step`, whose action may also be async."""
        if not callable(action):
            if inspect.iscoroutine(action):
                action.close()
            raise TypeError(f"The action of the step {name} must be a function, such as `lambda: fetch(url)`.")
        finish = partial(self._finish, action)
        step = partial(self.blocking.step, name, finish, input=input, safe_to_repeat=safe_to_repeat)
        return running.call("ctx.step", step)

    def parallel(self, branches: Sequence[Callable[[Any], Any]]) -> Any:
        """`RunContext.parallel`, whose branches may also be async."""

        def run_branch(branch: Callable[[Any], Any], _: RunContext) -> Any:
            return self._finish(partial(branch, self))

        plain = [partial(run_branch, branch) for branch in branches]
        return running.call("ctx.parallel", partial(self.blocking.parallel, plain))

    def progress(self, message: str, **fields: Any) -> Any:
        """`RunContext.progress`. It need not be awaited."""
        return running.start(partial(self.blocking.progress, message, **fields))

    def _finish(self, action: Callable[[], Any]) -> Any:
        result = action()
        return running.CoroutineRun(self.blocking, result).wait() if inspect.iscoroutine(result) else result


class AsyncMemory:
    """A `Memory` whose methods are awaited."""

    def __init__(self, ctx: RunContext) -> None:
        self._memory = ctx.memory

    def remember(self, query: str, text: str, citations: Sequence[Citation] = ()) -> Coroutine[Any, Any, None]:
        remember = partial(self._memory.remember, query, text, citations)
        return cast(Coroutine[Any, Any, None], running.call("ctx.memory.remember", remember))

    def recall(self, query: str, limit: int = 3) -> Coroutine[Any, Any, list[Finding]]:
        recall = partial(self._memory.recall, query, limit)
        return cast(Coroutine[Any, Any, list[Finding]], running.call("ctx.memory.recall", recall))


def awaitable(function: F) -> F:
    """Let a blocking function that takes a run context be awaited, when it is given an `AsyncContext`."""

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        if not any(isinstance(each, AsyncContext) for each in (*arguments, *named.values())):
            return function(*arguments, **named)
        blocking = partial(function, *map(_unwrap, arguments), **{key: _unwrap(each) for key, each in named.items()})
        return running.call(function.__name__, blocking)

    vars(call)["is_awaitable"] = True
    return cast(F, call)


def _unwrap(value: Any) -> Any:
    return value.blocking if isinstance(value, AsyncContext) else value
