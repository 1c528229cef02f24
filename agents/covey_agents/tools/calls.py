"""What goes with a tool call: where it came from, the error for its bad arguments, and its output as journalled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from covey_core.context import RunContext, ToolOutput
from covey_core.errors import ToolError
from covey_core.messages import Message

_OUTPUT = "covey:tool_output"


@dataclass(frozen=True)
class Origin:
    """The run that makes a call, the call's id, and the conversation that led to it."""

    ctx: RunContext
    call_id: str
    messages: Sequence[Message] = ()
    is_from_model: bool = False


def to_stored(output: ToolOutput) -> dict[str, Any]:
    """An output as a step's value, marked so that it is not taken for a bare result."""
    return {_OUTPUT: vars(output)}


def from_stored(value: Any) -> ToolOutput:
    """The output that a step's value stands for. Most values, and all of release 0.1.0, are bare results."""
    if isinstance(value, dict) and value.keys() == {_OUTPUT}:
        return ToolOutput(**value[_OUTPUT])
    return ToolOutput(value)


def bad_arguments(function: dict[str, Any], problems: Iterable[Mapping[str, Any]]) -> ToolError:
    """Says what Pydantic found wrong with a call of this OpenAI function, and what would work."""
    required = function["parameters"].get("required", ())
    arguments = [
        f"{name}: {_kind_of(schema)}" + ("" if name in required else " (optional)")
        for name, schema in function["parameters"].get("properties", {}).items()
    ]
    usage = f"{function['name']}({', '.join(arguments)})"
    message = f"Bad arguments for {function['name']}: {described(problems)}. Call it as {usage}."
    return ToolError(message, code="bad_arguments")


def described(problems: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's findings, without the values that they are about."""
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in problems)


def _kind_of(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return " or ".join(map(repr, schema["enum"]))
    return " or ".join(map(_kind_of, schema.get("anyOf", ()))) or str(schema.get("type", "any"))
