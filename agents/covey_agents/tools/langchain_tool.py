"""Calls a LangChain tool, and turns what it returns or raises into Covey's terms."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ValidationError
from pydantic.v1 import ValidationError as ValidationErrorV1
from pydantic_core import to_jsonable_python

from covey_agents.tools.calls import Origin, bad_arguments
from covey_agents.tools.injection import Injection, bad_private, config_of
from covey_core.context import ToolOutput
from covey_core.errors import ToolError
from covey_core.masking import masked_data

_Invalid = ValidationError | ValidationErrorV1
_HANDLED = (ToolException, ValidationError, ValidationErrorV1)


class LangChainFunction:
    """A LangChain tool as the function of a `Tool`. For a tool that is only async, a call returns a coroutine."""

    def __init__(self, theirs: BaseTool) -> None:
        self._theirs = theirs
        self._injection = Injection(theirs)
        self.declared = self._injection.hidden_from(convert_to_openai_tool(theirs)["function"])
        # Its handlers are applied here. LangChain would give their text as a plain result, which nothing would mask.
        has_handlers = theirs.handle_tool_error or theirs.handle_validation_error
        unhandled = {"handle_tool_error": False, "handle_validation_error": False}
        self._raising = theirs.model_copy(update=unhandled) if has_handlers else theirs

    def __call__(self, arguments: dict[str, Any], origin: Origin | None = None) -> Any:
        theirs = self._theirs
        config = config_of(origin.ctx) if origin else RunnableConfig()
        given: Any = self._injection.filled(self._known(arguments), origin, config)
        # Only a whole call carries an id and gives an artifact. It also makes text of the result, so others do without.
        if origin and (self._injection.takes_call_id or theirs.response_format == "content_and_artifact"):
            given = {"type": "tool_call", "id": origin.call_id, "name": theirs.name, "args": given}
        if getattr(theirs, "coroutine", None) and not getattr(theirs, "func", None):
            return self._ainvoke(given, config, origin)
        try:
            returned = self._raising.invoke(given, config)
        except _HANDLED as error:
            return self._handle(error, origin)
        except NotImplementedError:
            # A subclass must define `_run`, and this is how it says that only its `_arun` works.
            if hasattr(theirs, "func") or type(theirs)._arun is BaseTool._arun:
                raise
            return self._ainvoke(given, config, origin)
        return self._output(returned, origin)

    def _known(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Without the arguments that the tool does not take. LangChain drops those only if the tool has a schema."""
        if self._theirs.args_schema is not None:
            return arguments
        parameters = inspect.signature(self._theirs._run).parameters
        if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            return arguments
        return {name: value for name, value in arguments.items() if name in parameters}

    async def _ainvoke(self, given: Any, config: RunnableConfig, origin: Origin | None) -> Any:
        try:
            returned = await self._raising.ainvoke(given, config)
        except _HANDLED as error:
            return self._handle(error, origin)
        return self._output(returned, origin)

    def _output(self, returned: Any, origin: Origin | None) -> Any:
        """The bare result, or a `ToolOutput` if more goes with it."""
        result, artifact = returned, None
        if type(returned).__name__ == "Command" and type(returned).__module__.startswith("langgraph."):
            result, artifact = self._unpack(returned)
        if isinstance(result, ToolMessage):
            if result.status == "error":
                return _as_error(result.content, origin)
            if artifact is None:
                artifact = result.artifact
            result = result.content
        if origin is None or (artifact is None and not self._theirs.return_direct):
            return result
        artifact = to_jsonable_python(artifact, bytes_mode="base64", fallback=repr)
        return ToolOutput(result, artifact, is_answer=self._theirs.return_direct)

    def _unpack(self, command: Any) -> tuple[ToolMessage, dict[str, Any] | None]:
        """The message in a LangGraph `Command`, and the rest of its update, which no state is here to take."""
        update = dict(command.update) if isinstance(command.update, dict) else {}
        replies = [each for each in update.pop("messages", ()) if isinstance(each, ToolMessage)]
        if command.goto or not replies:
            raise ToolError(f"{self._theirs.name} ran, but returned a Command that only a graph can follow.")
        return replies[-1], update or None

    def _handle(self, error: ToolException | _Invalid, origin: Origin | None) -> Any:
        """What the tool's own handler makes of an error. Without one, this raises."""
        if isinstance(error, ToolException):
            text = str(error) or "Tool execution error"
            if handler := self._theirs.handle_tool_error:
                return _as_error(_apply(handler, error, text), origin)
            # With the tool's own traceback, the journal sees that the tool itself declined, as with a `ToolError`.
            raise ToolError(text).with_traceback(error.__traceback__) from None
        is_about_arguments = self._is_about_arguments(error)
        problems: list[Any] = error.errors()
        injected = [each for each in problems if each["loc"] and each["loc"][0] in self._injection.names]
        if is_about_arguments and injected:
            raise bad_private(self._theirs.name, injected) from None
        if on_invalid := self._theirs.handle_validation_error:
            return _as_error(_apply(on_invalid, error, "Tool input validation error"), origin)
        if is_about_arguments:
            raise bad_arguments(self.declared, problems) from None
        raise error

    def _is_about_arguments(self, error: _Invalid) -> bool:
        """False for an error from the tool's body, which may have acted by then."""
        schema: Any = self._theirs.args_schema
        if isinstance(error, ValidationErrorV1):
            return error.model is schema
        title = getattr(schema, "model_config", {}).get("title") or getattr(schema, "__name__", None)
        return error.title == title


def _apply(handler: bool | str | Callable[[Any], Any], error: Exception, default: str) -> Any:
    if callable(handler):
        return handler(error)
    return handler if isinstance(handler, str) else default


def _as_error(content: Any, origin: Origin | None) -> Any:
    return ToolOutput(masked_data(content, origin.ctx.private), is_error=True) if origin else content
