"""Tools: typed functions that an agent may be allowed to call."""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from covey_core.context import RunContext
from covey_core.errors import ToolError


@dataclass(frozen=True)
class Tool:
    """A function whose docstring and annotations tell a model how to call it, and whose result is JSON.

    A parameter named `ctx` is given the run context and is hidden from the model.
    """

    name: str
    function: Callable[..., Any]
    safe_to_repeat: bool
    timeout: float

    @cached_property
    def _parameters(self) -> type[BaseModel]:
        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {
            name: (hints.get(name, Any), ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in inspect.signature(self.function).parameters.items()
            if name != "ctx"
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def _takes_context(self) -> bool:
        return "ctx" in inspect.signature(self.function).parameters

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The tool as an OpenAI function."""
        parameters = self._parameters.model_json_schema()
        parameters.pop("title")
        description = inspect.getdoc(self.function) or self.name
        return {"type": "function", "function": dict(name=self.name, description=description, parameters=parameters)}

    def call(self, ctx: RunContext, arguments: dict[str, Any]) -> Any:
        try:
            checked = dict(self._parameters.model_validate(arguments))
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ToolError(f"Bad arguments for {self.name}: {problems}.", code="bad_arguments") from None
        return self.function(ctx=ctx, **checked) if self._takes_context else self.function(**checked)


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *, name: str | None = None, safe_to_repeat: bool = True, timeout: float = 60
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    safe_to_repeat: bool = True,
    timeout: float = 60,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a function a tool. Say `safe_to_repeat=False` if running it twice would do harm."""

    def wrap(function: Callable[..., Any]) -> Tool:
        return Tool(name or function.__name__, function, safe_to_repeat, timeout)

    return wrap(function) if function else wrap


def tools_in(module: object) -> dict[str, Tool]:
    return {found.name: found for found in vars(module).values() if isinstance(found, Tool)}


@cache
def builtin_tools() -> dict[str, Tool]:
    found: dict[str, Tool] = {}
    for path in sorted(Path(__file__).with_name("specialists").glob("*/tools.py")):
        found |= tools_in(importlib.import_module(f"covey_agents.specialists.{path.parent.name}.tools"))
    return found


def find_tool(name: str) -> Tool | None:
    return builtin_tools().get(name)
