"""Tools: typed functions that an agent may be allowed to call."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from covey_agents.awaiting.calling import call_with_context
from covey_agents.tools.calls import Origin, bad_arguments
from covey_core.context import RunContext
from covey_core.threads import run_coroutine


@dataclass(frozen=True)
class Tool:
    """A function, sync or async, whose docstring and annotations tell a model how to call it, and whose result is JSON.

    A parameter named `ctx` is given the run context and is hidden from the model.
    """

    name: str
    function: Callable[..., Any]
    safe_to_repeat: bool = True
    timeout: float = 60
    needs_approval: bool = False
    description: str | None = None
    parameters: dict[str, Any] | None = None
    """A JSON Schema, for a function that checks its own arguments and takes them as one dict."""
    drops_extra_arguments: bool = False
    """Whether an argument that it does not take is left out, where that cannot change what the call means."""
    takes_origin: bool = False
    """Whether the function is also given the call's `Origin`, as `origin`. It may then return a `ToolOutput`."""

    def for_call(self, arguments: dict[str, Any]) -> "Tool":
        """The tool as it treats these arguments. A subclass may need approval for only some of its calls."""
        return self

    def called_from(self, origin: Origin) -> "Tool":
        """The tool for one call."""
        return replace(self, function=partial(self.function, origin=origin)) if self.takes_origin else self

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """The plain function, for use outside a task. Inside one, `ctx.tool` adds the journal and the allowlist."""
        return self.function(*arguments, **named)

    @cached_property
    def _model(self) -> type[BaseModel]:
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
        parameters = self.parameters
        if not parameters:
            parameters = self._model.model_json_schema(schema_generator=_ShortSchema)
            parameters.pop("title", None)
            parameters.pop("additionalProperties", None)
        description = self.description or inspect.getdoc(self.function) or self.name
        return {"type": "function", "function": dict(name=self.name, description=description, parameters=parameters)}

    def checked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments, converted to the function's types. Raises `ToolError` if they do not fit."""
        if self.parameters:
            return arguments
        if self.drops_extra_arguments:
            arguments = {name: value for name, value in arguments.items() if not self._is_harmless(name, arguments)}
        try:
            return dict(self._model.model_validate(arguments))
        except ValidationError as error:
            raise bad_arguments(self.schema["function"], error.errors()) from None

    def _is_harmless(self, name: str, arguments: dict[str, Any]) -> bool:
        """Whether this is an extra argument that cannot have been meant as one of those that are missing.

        Dropping the `family` of `list_species(family="Corvidae")` would list every bird.
        """
        fields = {field.alias or each: field for each, field in self._model.model_fields.items()}
        value = arguments[name]
        if name in fields:
            return False
        if value in (None, "", [], {}):
            return True
        offered = self.schema["function"]["parameters"].get("properties", {})
        missing = [field for each, field in fields.items() if each not in arguments and each in offered]
        return not any(_fits(value, field.annotation) for field in missing)

    def call(self, ctx: RunContext, arguments: dict[str, Any]) -> Any:
        """Run the function and wait for its result.

        A coroutine is cancelled after `timeout` seconds, and this raises `TimedOut`. A sync function cannot be stopped.
        """
        if self.parameters:
            result = self.function(arguments)
        elif self._takes_context:
            function = partial(self.function, **self.checked(arguments))
            return call_with_context(self.function, ctx, lambda given: function(ctx=given), self.timeout)
        else:
            result = self.function(**self.checked(arguments))
        if not inspect.iscoroutine(result):
            return result
        return run_coroutine(result, self.timeout)


class _ShortSchema(GenerateJsonSchema):
    """Leaves out what tells a model nothing: titles, and that an optional argument may be null."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        inner = schema["schema"]
        if schema.get("default", ...) is None:
            return self.generate_inner(inner["schema"] if inner["type"] == "nullable" else inner)
        return super().default_schema(schema)


def _fits(value: Any, annotation: Any) -> bool:
    try:
        TypeAdapter(annotation).validate_python(value, strict=not isinstance(value, str))
    except ValidationError:
        return False
    return True


@dataclass(frozen=True)
class ToolUse:
    """A tool call that succeeded, with its whole result."""

    name: str
    arguments: dict[str, Any]
    result: Any
    is_planned: bool = False
    """True if the direct plan made the call before the model was asked. Its arguments are then not recorded."""
    artifact: Any = None
    """What a LangChain tool gave beside its result, and the model was not shown."""


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *, name: str | None = None, safe_to_repeat: bool = True, timeout: float = 60, needs_approval: bool = False
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    safe_to_repeat: bool = True,
    timeout: float = 60,
    needs_approval: bool = False,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a function a tool. Say `safe_to_repeat=False` if running it twice would do harm."""

    def wrap(function: Callable[..., Any]) -> Tool:
        return Tool(name or function.__name__, function, safe_to_repeat, timeout, needs_approval)

    return wrap(function) if function else wrap


def as_tool(value: object) -> Tool | None:
    """A Covey tool or a LangChain one, as a Covey tool."""
    if isinstance(value, Tool):
        return value
    # Whoever made a LangChain tool has imported this, and nobody else should pay for it.
    langchain = sys.modules.get("langchain_core.tools.base")
    if langchain and isinstance(value, langchain.BaseTool):
        return _from_langchain(value)
    return None


def _from_langchain(theirs: Any) -> Tool:
    """Wrap a LangChain tool. It counts as unsafe to repeat unless its `metadata` says otherwise."""
    from covey_agents.tools.langchain_tool import LangChainFunction

    function = LangChainFunction(theirs)
    metadata = theirs.metadata or {}
    return Tool(
        theirs.name,
        function,
        safe_to_repeat=bool(metadata.get("safe_to_repeat")),
        timeout=metadata.get("timeout", Tool.timeout),
        needs_approval=metadata.get("needs_approval", False),
        description=theirs.description,
        parameters=function.declared["parameters"],
        takes_origin=True,
    )
