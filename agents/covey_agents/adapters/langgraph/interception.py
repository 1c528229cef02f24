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

from covey_agents.adapters.langgraph import model_calls, tool_calls
from covey_agents.adapters.langgraph.invocation import active

_IS_WRAPPER = "_journalled_by_covey"

JOURNALLED: dict[tuple[type, str], Callable[..., Any]] = {
    (BaseChatModel, "generate"): model_calls.generate,
    (BaseChatModel, "agenerate"): model_calls.agenerate,
    (BaseChatModel, "stream"): model_calls.stream,
    (BaseChatModel, "astream"): model_calls.astream,
    (BaseTool, "run"): tool_calls.run,
    (BaseTool, "arun"): tool_calls.arun,
}
"""Each method's stand-in, which is given the invocation, the method itself, the model or tool, and named arguments."""


def install() -> None:
    """Wrap the methods, unless that has been done."""
    for (owner, name), journalled in JOURNALLED.items():
        original = getattr(owner, name)
        if not hasattr(original, _IS_WRAPPER):
            setattr(owner, name, _wrap(original, journalled))


def _wrap(original: Callable[..., Any], journalled: Callable[..., Any]) -> Callable[..., Any]:
    _, *names = inspect.signature(original).parameters

    @wraps(original)
    def method(self: Any, /, *positional: Any, **named: Any) -> Any:
        invocation = active.get()
        if invocation is None:
            return original(self, *positional, **named)
        return journalled(invocation, original, self, dict(zip(names, positional, strict=False)) | named)

    @wraps(original)
    async def async_method(self: Any, /, *positional: Any, **named: Any) -> Any:
        return await method(self, *positional, **named)

    wrapper = async_method if inspect.iscoroutinefunction(original) else method
    setattr(wrapper, _IS_WRAPPER, True)
    return wrapper
