"""One invocation of a graph: where in the graph each call is made, and how its threads and coroutines are stopped."""

import asyncio
import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent import futures
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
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
from covey_core.messages import ModelReply
from covey_core.threads import event_loop, start_detached

T = TypeVar("T")

_NAMESPACE = "langgraph_checkpoint_ns"
SCRATCHPAD = "__pregel_scratchpad"
"""Where LangGraph counts a node's interrupts and subgraphs, and keeps the answers to them."""
PLACE = "covey_place"
"""The key of the metadata that gives all the tasks of a graph the place of the node that runs it."""
_CHECK_SECONDS = 0.2
_RETRY_SECONDS = 2.0
"""How long a new unsafe call waits for a node's next try to come to the calls beside it."""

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
    tool: "Call | None" = None
    """The call of the tool that it is made in."""

    @property
    def across_attempts(self) -> "Call":
        return replace(self, attempt=0)


@dataclass
class Effect:
    """An unsafe call that has succeeded, for a node that is tried again."""

    name: str
    result: Any
    attempt: int
    """The node's latest try that has come to it."""


class Invocation(BaseCallbackHandler):
    """Runs a graph once. It follows the graph's tasks as their callback handler.

    A task is known by its step and its path, not by its id, which is random in a subgraph that keeps no checkpoints.
    """

    run_inline = True

    def __init__(self, ctx: RunContext, definition: Definition, shape: Shape, save: Callable[[], None]) -> None:
        self.ctx = ctx
        self.host = host_of(ctx)
        self.definition = definition
        self.shape = shape
        self.save = save
        """Commits the graph's checkpoint, if that has been put off."""
        self.streaming = threading.Lock()
        """Held by the model call whose text is shown, since a reader can follow only one at a time."""
        self.replies: dict[Call, ModelReply] = {}
        """The latest reply of each model call, across its node's tries."""
        self.acted_on: set[Call] = set()
        """The model calls after which their node has had an effect. Its next try is given the same replies."""
        self.replayed: set[str] = set()
        """The names of the model calls whose replies the graph has been given."""
        self._effects: dict[Call, Effect] = {}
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
        except Interrupt:
            with suppress(Interrupt):  # The lease may be lost.
                self.save()
            raise
        except Exception as error:
            self.save()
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
        digest = digest_of(json.dumps(identity, sort_keys=True))
        attempt = _node_attempt()
        with self._changed:
            same = (enclosing_tool.get(), place, digest, attempt)
            self._counts[same] += 1
            name = f"{digest}-{self._counts[same]}"
        return Call(place, name, attempt, namespace.partition(":")[0], enclosing_tool.get())

    @property
    def current_place(self) -> str:
        return self._places.get(_current_namespace(), "")

    def add_effect(self, call: Call, name: str, result: Any) -> None:
        with self._changed:
            self._effects[call.across_attempts] = Effect(name, result, call.attempt)
            self.acted_on.update(each for each in self.replies.copy() if each.place == call.place)

    def earlier_effect(self, call: Call) -> Effect | None:
        """This very call, if an earlier try of its node has made it."""
        with self._changed:
            if effect := self._effects.get(call.across_attempts):
                effect.attempt = call.attempt
                self._changed.notify_all()
            return effect

    def skips_effect(self, call: Call, name: str) -> bool:
        """Whether an earlier try of the node called this tool in a way that this try does not."""

        def skipped() -> bool:
            beside = (effect for other, effect in self._effects.items() if other.place == call.place)
            return any(effect.name == name and effect.attempt < call.attempt for effect in beside)

        with self._changed:
            return call.attempt > 1 and not self._changed.wait_for(lambda: not skipped(), _RETRY_SECONDS)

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
        if PLACE in metadata:
            return str(metadata[PLACE])
        outer = namespace.split("|")[:-1]
        numbers = []
        while outer and outer[-1].isdigit():
            numbers.append(outer.pop())
        parent = self._places.get("|".join(outer)) or self.current_place
        return parent + json.dumps([numbers, metadata["langgraph_step"], metadata["langgraph_path"]], default=str)

    def _finish_calls(self) -> None:
        """Wait for the calls whose nodes LangGraph has cancelled: the unsafe ones, or all if the task will go on."""
        with self._changed:
            self._has_ended = True
            while any(self._under_way) or (self._under_way and self._interrupts):
                self._changed.wait(_CHECK_SECONDS)
                self.ctx.remaining()


def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()


def has_answers() -> bool:
    """Whether the calling node runs again because one of its interrupts has been answered."""
    return bool(getattr(ensure_config()["configurable"].get(SCRATCHPAD), "resume", None))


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
