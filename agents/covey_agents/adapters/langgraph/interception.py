"""Wraps the public methods through which every call of a LangChain chat model or tool passes.

Callbacks see each call but cannot supply its result, and LangChain's cache replays neither streams nor tools. The
wrappers do nothing outside a graph's run. A contract test holds what they expect of LangChain.
"""

import inspect
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import wraps
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel

from covey_agents.adapters.langgraph import model_calls, tool_calls
from covey_agents.adapters.langgraph.invocation import PLACE, Invocation, active
from covey_agents.adapters.langgraph.loading import Graph
from covey_agents.adapters.langgraph.saver import StoreSaver
from covey_core.threads import is_on_event_loop

_IS_WRAPPER = "_journalled_by_covey"
_DURABILITY = "__pregel_durability"
SAVING_JOBS = ("put_writes", "_put_checkpoint_after_previous")
_LENT_CHECKPOINTER = "__pregel_checkpointer"


def _stream_graph(invocation: Invocation, method: Callable[..., Any], graph: Graph, named: dict[str, Any]) -> Any:
    config = named.get("config") or {}
    configurable = config.get("configurable", {})
    if graph.checkpointer is False:
        # It would inherit "sync" durability, and fail waiting for a checkpoint.
        named["config"] = {**config, "configurable": {**configurable, _DURABILITY: "async"}}
    elif _keeps_own_state(graph, configurable):
        # A replay may find that state changed or gone, and so come to its calls at other steps. At one place, a
        # repeated effect is seen.
        named["config"] = {**config, "metadata": {**config.get("metadata", {}), PLACE: invocation.current_place}}
        invocation.ctx.warn(
            "A graph inside this one has a checkpointer and a thread_id of its own. Its state is not in Covey's store, "
            "and is not kept apart by owner. Compile it with checkpointer=True, and pass it no thread_id."
        )
    return method(graph, **named)


def _keeps_own_state(graph: Graph, configurable: dict[str, Any]) -> bool:
    has_saver = isinstance(graph.checkpointer, BaseCheckpointSaver) and not isinstance(graph.checkpointer, StoreSaver)
    return has_saver and "thread_id" in configurable and _LENT_CHECKPOINTER not in configurable


STAND_INS: dict[tuple[type, str], Callable[..., Any]] = {
    (BaseChatModel, "generate"): model_calls.generate,
    (BaseChatModel, "agenerate"): model_calls.agenerate,
    (BaseChatModel, "stream"): model_calls.stream,
    (BaseChatModel, "astream"): model_calls.astream,
    (BaseTool, "run"): tool_calls.run,
    (BaseTool, "arun"): tool_calls.arun,
    (Pregel, "stream"): _stream_graph,
    (Pregel, "astream"): _stream_graph,
}
"""Each method's stand-in, which is given the invocation, the method itself, its object, and named arguments."""


def install() -> None:
    """Wrap the methods, unless that has been done."""
    for (owner, name), stand_in in STAND_INS.items():
        original = getattr(owner, name)
        if not hasattr(original, _IS_WRAPPER):
            setattr(owner, name, _wrap(original, stand_in))
    if not hasattr(ThreadPoolExecutor.submit, _IS_WRAPPER):
        ThreadPoolExecutor.submit = _with_context(ThreadPoolExecutor.submit)  # type: ignore[method-assign]


def _with_context(submit: Callable[..., Any]) -> Callable[..., Any]:
    """A node's own pool would start its jobs outside the run, where neither `tools` nor `approvals` bind them."""

    @wraps(submit)
    def wrapper(pool: ThreadPoolExecutor, job: Callable[..., Any], /, *positional: Any, **named: Any) -> Any:
        invocation = active.get()
        if invocation is None:
            return submit(pool, job, *positional, **named)
        if invocation.shape.runs_only_calls and _is_saving(job) and not is_on_event_loop():
            return _at_once(job)
        return submit(pool, copy_context().run, job, *positional, **named)

    setattr(wrapper, _IS_WRAPPER, True)
    return wrapper


def _is_saving(job: Callable[..., Any]) -> bool:
    """Whether a pool's job is one by which LangGraph hands its checkpointer a checkpoint or a node's writes."""
    return any(getattr(each, "__name__", None) in SAVING_JOBS for each in getattr(job, "args", ())[:2])


def _at_once(job: Callable[[], Any]) -> Future[Any]:
    """A deferred checkpoint takes less time than a thread to save it on would."""
    done: Future[Any] = Future()
    done.set_result(job())
    return done


def _wrap(original: Callable[..., Any], stand_in: Callable[..., Any]) -> Callable[..., Any]:
    _, *names = inspect.signature(original).parameters

    @wraps(original)
    def method(self: Any, /, *positional: Any, **named: Any) -> Any:
        invocation = active.get()
        if invocation is None:
            return original(self, *positional, **named)
        return stand_in(invocation, original, self, dict(zip(names, positional, strict=False)) | named)

    @wraps(original)
    async def async_method(self: Any, /, *positional: Any, **named: Any) -> Any:
        return await method(self, *positional, **named)

    wrapper = async_method if inspect.iscoroutinefunction(original) else method
    setattr(wrapper, _IS_WRAPPER, True)
    return wrapper
