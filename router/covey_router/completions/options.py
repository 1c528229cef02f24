"""The options of a Chat Completions request that shape its answer, and a warning for each field that does nothing.

These fields were once accepted whatever they held. So one that cannot be used is warned of, and not refused.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field, StrictInt, TypeAdapter, ValidationError

from covey_core.tasks import Budget

_MOST_NAMED = 20
_CAP: TypeAdapter[int] = TypeAdapter(Annotated[StrictInt, Field(gt=0, le=10**9)])
_Stop = Annotated[str, Field(min_length=1, max_length=1000)]
_STOP: TypeAdapter[str | list[str]] = TypeAdapter(_Stop | Annotated[list[_Stop], Field(max_length=16)])
_BUDGET = TypeAdapter(Budget)
_ANY_OBJECT = {"type": "object"}
_CHANGE_NOTHING: dict[str, Any] = {"n": 1, "logprobs": False, "tool_choice": "none", "modalities": ["text"]}


@dataclass
class AnswerOptions:
    schema: dict[str, Any] | None = None
    function: str | None = None
    """The function that the reply must call, with the typed answer as its arguments."""
    max_tokens: int | None = None
    stop: list[str] | None = None
    budget: Budget | None = None
    warnings: list[str] = field(default_factory=list)


def read_options(fields: Mapping[str, Any]) -> AnswerOptions:
    """`fields` are all of the request's but those that say what is asked and of whom."""
    unread = {name: value for name, value in fields.items() if value not in (None, [], {}, _CHANGE_NOTHING.get(name))}
    options = AnswerOptions()

    def take(name: str, reader: TypeAdapter[Any], expected: str) -> Any:
        if name not in unread:
            return None
        try:
            return reader.validate_python(unread.pop(name))
        except ValidationError:
            options.warnings.append(f"`{name}` was ignored: it must be {expected}.")
            return None

    caps = [take(name, _CAP, "a whole number above 0") for name in ("max_completion_tokens", "max_tokens")]
    options.max_tokens = min(filter(None, caps), default=None)
    stop = take("stop", _STOP, "a text, or a list of up to 16")
    options.stop = [stop] if isinstance(stop, str) else stop
    options.budget = take("budget", _BUDGET, 'an object such as {"tokens": 5000, "cost": 0.1}')
    if function := _forced_function(unread.get("tools"), unread.get("tool_choice")):
        options.function, options.schema = function["name"], function.get("parameters") or _ANY_OBJECT
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            unread.pop(name, None)
    elif "response_format" in unread:
        _read_format(unread.pop("response_format"), options)
    if unread:
        names = ", ".join(f"`{name:.40}`" for name in list(unread)[:_MOST_NAMED])
        more = f" and {len(unread) - _MOST_NAMED} more" if len(unread) > _MOST_NAMED else ""
        options.warnings.append(f"Ignored, since a specialist has its own settings and tools: {names}{more}.")
    return options


def _read_format(given: Any, options: AnswerOptions) -> None:
    match given:
        case {"type": "json_schema", "json_schema": {"schema": dict() as schema}}:
            options.schema = schema
        case {"type": "json_object"}:
            options.schema = _ANY_OBJECT
        case {"type": "text"}:
            pass
        case _:
            forms = "text, json_object, or json_schema with json_schema.schema"
            options.warnings.append(f"`response_format` was ignored: its type must be {forms}.")


def _forced_function(tools: Any, choice: Any) -> dict[str, Any] | None:
    """The one function that the request says must be called. That is the older way to ask for a typed answer."""
    functions = []
    for tool in tools if isinstance(tools, list) else ():
        match tool:
            case {"function": {"name": str()} as function} if isinstance(function.get("parameters", {}), dict):
                functions.append(function)
    match choice:
        case {"function": {"name": name}}:
            return next((each for each in functions if each["name"] == name), None)
        case "required" if len(functions) == 1 == len(tools):
            return dict(functions[0])
    return None
