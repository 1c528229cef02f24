"""One invocation of a graph: where in the graph each call is made, and how its threads and coroutines are stopped."""

import asyncio
import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent import futures
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.runtime import get_runtime

from covey_agents.adapters.host import host_of
from covey_agents.adapters.langgraph.loading import Graph
from covey_agents.adapters.langgraph.shape import Shape
from covey_agents.definition import Definition
from covey_core.context import RunContext
from covey_core.errors import CoveyError, Interrupt
from covey_core.masking import masked
from covey_core.threads import event_loop, start_detached

T = TypeVar("T")

_NAMESPACE = "langgraph_checkpoint_ns"
_CHECK_SECONDS = 0.2

active: ContextVar["Invocation | None"] = ContextVar("invocation", default=None)
"""The invocation whose calls are journalled here. Outside one, LangChain works as it always does."""
enclosing_tool: ContextVar["Call | None"] = ContextVar("enclosing_tool", default=None)


@dataclass(frozen=True)
class Call:
    """Names one model or tool call in the same way on every replay."""

    place: str
    """The graph's task that makes it, after the tasks around that one."""
    name: str
    attempt: int
    """Counts the tries of a node that has a retry policy."""
    node: str
    """The node of the outermost graph that it is made under."""


class Invocation(BaseCallbackHandler):
    """Runs a graph once. It follows the graph's tasks as their callback handler.

    A task is known by its step and its path, not by its id, which is random in a subgraph that keeps no checkpoints.
    """

    run_inline = True

    def __init__(self, ctx: RunContext, definition: Definition, shape: Shape) -> None:
        self.ctx = ctx
        self.host = host_of(ctx)
        self.definition = definition
        self.shape = shape
        self.streaming = threading.Lock()
        """Held by the model call whose text is shown, since a reader can follow only one at a time."""
        self.effects: dict[tuple[Call | None, str, str], Any] = {}
        """The stored results of the unsafe calls that have succeeded, for a node that is tried again."""
        self.model_failures: list[tuple[Exception, CoveyError]] = []
        """What the models have raised, each with the error of the task if the graph does not catch it."""
        self._places: dict[str, str] = {}
        """The place of each task, by its namespace."""
        self._open_chains: dict[UUID, str] = {}
        self._counts: Counter[tuple[Call | None, str, str, int]] = Counter()
        self._interrupts: list[tuple[Call | None, str, Interrupt]] = []
        """What has stopped calls, each after the tool around the call and its place."""
        self._under_way: list[bool] = []
        """For each call that is under way, whether it is unsafe to repeat."""
        self._has_ended = False
        self._changed = threading.Condition()

    def run(self, graph: Graph, graph_input: Any, config: RunnableConfig, context: Any) -> Any:
        """The graph's output, once it has ended or paused."""
        followed: RunnableConfig = {**config, "callbacks": [self]}
        token = active.set(self)
        try:
            if self.shape.is_async:
                return self.wait_for(graph.ainvoke(graph_input, followed, context=context, durability="sync"))
            return graph.invoke(graph_input, followed, context=context, durability="sync")
        except Exception as error:
            for raised, failure in self.model_failures:
                if raised is error:
                    raise failure from None
            raise
        finally:
            active.reset(token)
            self._finish_calls()

    def mask(self, text: str) -> str:
        return masked(text, self.ctx.private)

    def name_call(self, metadata: Mapping[str, Any] | None, identity: Any) -> Call:
        """Name a call by what it asks, since the calls of one node may come in any order. Equal ones are counted."""
        namespace = (metadata or {}).get(_NAMESPACE) or _current_namespace()
        place = self._places.get(namespace, namespace)
        digest = hashlib.blake2b(json.dumps(identity, sort_keys=True).encode(), digest_size=10).hexdigest()
        attempt = _node_attempt()
        with self._changed:
            same = (enclosing_tool.get(), place, digest, attempt)
            self._counts[same] += 1
            return Call(place, f"{digest}-{self._counts[same]}", attempt, namespace.partition(":")[0])

    @contextmanager
    def making(self, call: Call, *, is_unsafe: bool = False) -> Iterator[None]:
        """The block in which a call takes its step."""
        with self._changed:
            if self._has_ended and enclosing_tool.get() is None:
                raise Interrupt  # The node was cancelled, and only its thread has gone on.
            self._under_way.append(is_unsafe)
        try:
            with self.host.call(call.place, f"{call.name}-{call.attempt}"):
                yield
        except Interrupt as interrupt:
            self._interrupts.append((enclosing_tool.get(), call.place, interrupt))
            raise
        finally:
            with self._changed:
                self._under_way.remove(is_unsafe)
                self._changed.notify_all()

    def wait_for(self, coroutine: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop | None = None) -> T:
        """Run a coroutine on a loop, by default the process's. It is cancelled if the task or its tool is stopped."""
        running = asyncio.run_coroutine_threadsafe(_without_exit(coroutine), loop or event_loop())
        try:
            while not futures.wait([running], _CHECK_SECONDS).done:
                self.ctx.remaining()
        finally:
            running.cancel()
        return running.result()

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, metadata: dict[str, Any] | None = None, **_: Any
    ) -> None:
        """Note the place of a task that starts. None starts after a call was interrupted, not even an error handler."""
        namespace = (metadata or {}).get(_NAMESPACE)
        if not metadata or not namespace:
            return
        if namespace not in self._places:
            try:
                self.ctx.remaining()
                self._raise_interrupt_under("")
            except Interrupt as interrupt:
                # LangGraph takes the one that it gave to a handler as handled. The run still ends with that one.
                raise Interrupt from interrupt
            self._places[namespace] = self._place_of(namespace, metadata)
        self._open_chains[run_id] = self._places[namespace]

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        """Raise again an interrupt that a node swallowed, so that what it made of that enters no checkpoint."""
        place = self._open_chains.pop(run_id, None)
        if place is not None:
            self._raise_interrupt_under(place)

    def _raise_interrupt_under(self, place: str) -> None:
        """Only those within the same tool count: a tool that has begun must not be cut off by its neighbour's wait."""
        for tool, stopped, interrupt in self._interrupts:
            if tool == enclosing_tool.get() and stopped.startswith(place):
                raise interrupt

    def _place_of(self, namespace: str, metadata: dict[str, Any]) -> str:
        """A namespace is `node:id|node:id`, with a number between two where a node calls several subgraphs."""
        outer = namespace.split("|")[:-1]
        numbers = []
        while outer and outer[-1].isdigit():
            numbers.append(outer.pop())
        parent = self._places.get("|".join(outer)) or self._places.get(_current_namespace(), "")
        return parent + json.dumps([numbers, metadata["langgraph_step"], metadata["langgraph_path"]], default=str)

    def _finish_calls(self) -> None:
        """Wait for the calls whose nodes LangGraph has cancelled: the unsafe ones, or all if the task will go on."""
        with self._changed:
            self._has_ended = True
            while any(self._under_way) or (self._under_way and self._interrupts):
                self._changed.wait(_CHECK_SECONDS)
                self.ctx.remaining()


async def off_loop(action: Callable[[], T]) -> T:
    """Await a blocking action. It goes on to its end even if the wait is cancelled."""
    outcome: futures.Future[T] = futures.Future()
    outcome.set_running_or_notify_cancel()

    def job() -> None:
        try:
            outcome.set_result(action())
        except BaseException as error:
            outcome.set_exception(error)

    start_detached(job)
    return await asyncio.wrap_future(outcome)


async def _without_exit(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        return await coroutine
    except SystemExit as error:  # It would stop the loop, which other tasks share.
        raise RuntimeError(f"The graph called sys.exit({error.code!r}).") from error


def _current_namespace() -> str:
    return str(ensure_config()["metadata"].get(_NAMESPACE, ""))


def _node_attempt() -> int:
    try:
        info = getattr(get_runtime(), "execution_info", None)
    except (RuntimeError, KeyError):  # The call is made outside any node.
        return 1
    return info.node_attempt if info else 1
