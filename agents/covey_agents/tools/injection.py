"""Fills the arguments of a LangChain tool that a model may neither see nor set."""

import inspect
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId
from langchain_core.tools.base import get_all_basemodel_annotations
from langchain_core.utils.pydantic import get_fields
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from covey_agents.tools.calls import Origin, described
from covey_core.context import RunContext
from covey_core.errors import ToolError
from covey_core.masking import MASK, masked
from covey_core.messages import Message
from covey_core.storable import to_json

_ABSENT = object()


@dataclass(frozen=True)
class _Argument:
    """An injected argument."""

    name: str
    key: str
    """What the tool's schema calls it: its alias, or else its name."""
    marker: Any
    """What made it injected: `InjectedToolArg` or a subclass, an instance of one, or the `ToolRuntime` type."""
    is_required: bool


class Injection:
    """One tool's injected arguments, whether its schema or its function declares them."""

    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool.name
        self._arguments = _injected_arguments(tool)
        self.names = {name for each in self._arguments for name in (each.name, each.key)}
        self.takes_call_id = any(_is(each.marker, InjectedToolCallId) for each in self._arguments)

    def hidden_from(self, function: dict[str, Any]) -> dict[str, Any]:
        """The OpenAI function without the injected arguments. LangChain leaves in those that only the code marks."""
        parameters = dict(function["parameters"])
        if "properties" in parameters:
            properties = parameters["properties"].items()
            parameters["properties"] = {name: schema for name, schema in properties if name not in self.names}
        if "required" in parameters:
            parameters["required"] = [name for name in parameters["required"] if name not in self.names]
        return {**function, "parameters": parameters}

    def filled(self, arguments: dict[str, Any], origin: Origin | None, config: RunnableConfig) -> dict[str, Any]:
        """A call's arguments with the injected ones. An agent's code may give one that the task lacks; no model may."""
        if origin is None:
            return arguments
        filled = {name: value for name, value in arguments.items() if name not in self.names}
        for argument in self._arguments:
            value = self._value(argument, origin, config)
            if value is _ABSENT and not origin.is_from_model:
                value = arguments.get(argument.key, arguments.get(argument.name, _ABSENT))
            if value is not _ABSENT:
                filled[argument.key] = value
            elif argument.is_required:
                raise self._missing(argument)
        return filled

    def from_private(self, private: Mapping[str, Any]) -> dict[str, Any]:
        """The injected arguments that `private` has, of those that neither LangChain nor LangGraph fills itself."""
        theirs = (InjectedToolCallId, *map(_langgraph, ("ToolRuntime", "InjectedState", "InjectedStore")))
        plain = [each for each in self._arguments if not any(_is(each.marker, kind) for kind in theirs)]
        return {each.key: private[name] for each in plain for name in (each.key, each.name) if name in private}

    def _value(self, argument: _Argument, origin: Origin, config: RunnableConfig) -> Any:
        private, marker = origin.ctx.private, argument.marker
        if _is(marker, InjectedToolCallId):
            return origin.call_id
        if _is(marker, _langgraph("ToolRuntime")):
            return self._runtime(marker, origin, config)
        if _is(marker, _langgraph("InjectedStore")):
            return _ABSENT
        if _is(marker, _langgraph("InjectedState")):
            field = getattr(marker, "field", None)
            return {**_state(origin), **private}.get(field, _ABSENT) if field else _state(origin)
        return self.from_private(private).get(argument.key, _ABSENT)

    def _missing(self, argument: _Argument) -> ToolError:
        if _is(argument.marker, _langgraph("InjectedStore")):
            return ToolError(f"{self._tool} needs a LangGraph store, which only a graph has.", code="bad_private")
        name = getattr(argument.marker, "field", None) or argument.name
        return bad_private(self._tool, [{"loc": [name], "msg": "Field required"}])

    def _runtime(self, annotation: Any, origin: Origin, config: RunnableConfig) -> Any:
        ctx = origin.ctx

        def write(chunk: Any) -> None:
            ctx.progress(masked(chunk if isinstance(chunk, str) else to_json(chunk), ctx.private))

        return _langgraph("ToolRuntime")(
            state=_state(origin),
            context=self._context(next(iter(get_args(annotation)), None), ctx.private),
            config=config,
            stream_writer=write,
            tool_call_id=origin.call_id,
            store=None,
        )

    def _context(self, kind: Any, private: Mapping[str, Any]) -> Any:
        """The private values as the class that `ToolRuntime[kind]` names, if it names one."""
        if kind in (None, type(None), Any):
            return _Values(private)
        try:
            return TypeAdapter(kind).validate_python(dict(private))
        except ValidationError as error:
            raise bad_private(self._tool, error.errors()) from None
        except PydanticUserError:  # A class that Pydantic cannot build.
            return _Values(private)


class _Values(dict[str, Any]):
    """Private values, read as keys or as attributes. Pydantic's warnings quote its `repr`, which so shows none."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The request's `private` has no {name}.")
        return self[name]

    def __repr__(self) -> str:
        return repr(dict.fromkeys(self, MASK))


def config_of(ctx: RunContext) -> RunnableConfig:
    """A tool's `RunnableConfig`: the private values and the thread as `configurable`, and the task's metadata."""
    # LangChain copies each configurable value to its tracers, unless `metadata` has that key already.
    metadata = {**dict.fromkeys(ctx.private, MASK), **ctx.metadata}
    return RunnableConfig(configurable={**ctx.private, "thread_id": ctx.thread_id or ctx.task_id}, metadata=metadata)


def bad_private(tool: str, problems: Iterable[Mapping[str, Any]]) -> ToolError:
    """The error for private values that a tool needs, and that are missing or do not fit."""
    message = f"{tool} cannot run with this request's `private` ({described(problems)}). Only its sender can mend that."
    return ToolError(message, code="bad_private")


def _state(origin: Origin) -> dict[str, Any]:
    """What stands for a graph's state: the request's context, and the conversation."""
    messages = origin.messages or origin.ctx.request.messages
    return {**origin.ctx.request.context, "messages": [_as_langchain(each) for each in messages]}


def _as_langchain(message: Message) -> BaseMessage:
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.role == "tool":
        fields["tool_call_id"] = message.tool_call_id or ""
    if message.tool_calls:
        fields["tool_calls"] = [
            {"id": each.id, "name": each.name, "args": each.arguments} for each in message.tool_calls
        ]
    return convert_to_messages([fields])[0]


def _injected_arguments(tool: BaseTool) -> list[_Argument]:
    found: dict[str, _Argument] = {}
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    for name, parameter in _parameters(function).items():
        if marker := _marker(_resolved(parameter.annotation, function)):
            found[name] = _Argument(name, name, marker, parameter.default is parameter.empty)
    if isinstance(tool.args_schema, type):
        fields: Mapping[str, Any] = get_fields(tool.args_schema)
        for name, annotation in get_all_basemodel_annotations(tool.args_schema).items():
            if marker := _marker(annotation) or (name in found and found[name].marker):
                field = fields[name]
                alias = getattr(field, "validation_alias", field.alias)
                is_required = field.is_required() if hasattr(field, "is_required") else field.required
                found[name] = _Argument(name, alias if isinstance(alias, str) else name, marker, is_required)
    return list(found.values())


def _parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # A built-in function.
        return {}


def _resolved(annotation: Any, function: Any) -> Any:
    """An annotation, evaluated if it is a string. Each is taken alone, so that one bad name hides no marker."""
    if not isinstance(annotation, str):
        return annotation
    names = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
    holder = type("Holder", (), {"__annotations__": {"value": annotation}})
    try:
        return get_type_hints(holder, names, include_extras=True)["value"]
    except Exception:
        return InjectedToolArg if "Injected" in annotation else None


def _marker(annotation: Any) -> Any:
    """What marks an annotation as injected, or None."""
    if _is(annotation, _langgraph("ToolRuntime")) or _is(annotation, InjectedToolArg):
        return annotation
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return next(filter(None, map(_marker, get_args(annotation))), None)
    return None


def _is(marker: Any, kind: Any) -> bool:
    """Whether the marker is this class, a subclass, one of those with type arguments, or an instance."""
    marker = get_origin(marker) or marker
    return kind is not None and issubclass(marker if isinstance(marker, type) else type(marker), kind)


def _langgraph(name: str) -> Any:
    """One of LangGraph's markers. None unless LangGraph is imported, as it is wherever a tool uses one."""
    return getattr(sys.modules.get("langgraph.prebuilt.tool_node"), name, None)
