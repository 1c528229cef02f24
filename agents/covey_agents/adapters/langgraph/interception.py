"""Wraps the public methods through which every call of a LangChain chat model or tool passes.

Callbacks see each call but cannot supply its result, and LangChain's cache replays neither streams nor tools. The
wrappers do nothing outside a graph's run. A contract test holds what they expect of LangChain.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from covey_agents.adapters.langgraph import model_calls, tool_calls
from covey_agents.adapters.langgraph.invocation import Invocation, active
from covey_agents.adapters.langgraph.loading import Graph

_IS_WRAPPER = "_journalled_by_covey"
_DURABILITY = "__pregel_durability"


def _stream_graph(_: Invocation, method: Callable[..., Any], graph: Graph, named: dict[str, Any]) -> Any:
    """A subgraph with `checkpointer=False` would inherit "sync" durability, and fail waiting for a checkpoint."""
    if graph.checkpointer is False:
        config = named.get("config") or {}
        named["config"] = {**config, "configurable": {**config.get("configurable", {}), _DURABILITY: "async"}}
    return method(graph, **named)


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
