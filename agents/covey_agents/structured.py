"""Typed calls: asking a model for a value that fits a schema."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, time, timedelta
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar, overload

from pydantic import AnyUrl, BaseModel, TypeAdapter, ValidationError

from covey_agents.awaiting.context import awaitable
from covey_core.context import RunContext
from covey_core.errors import BadRequest, TaskFailure
from covey_core.messages import Message, ModelReply, ModelRequest

M = TypeVar("M", bound=BaseModel)

MISMATCH = "schema_mismatch"
"""The code of the failure for a reply that does not fit its schema."""
REPAIRS = 2
OPTION = "typed_calls"
"""The key of a built-in's `options` that makes its calls typed. A roster of release 0.1.0 lacks it."""

_MOST_FAULTS = 3
_LONGEST_FAULT = 200
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.S)
_FENCED = re.compile(r"\A```\w*\n(.*)```\Z", re.S)
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_FORMATS: dict[str, Callable[[str], object]] = {
    "date-time": datetime.fromisoformat,
    "time": time.fromisoformat,
    "duration": lambda text: TypeAdapter(timedelta).validate_python(text),
    "uri": AnyUrl,
}
"""Those that jsonschema checks only with further packages. A time may lack its zone, since its source often does."""
_OPENING = re.compile(r"[{\[]")


class Schema:
    """A JSON Schema or a Pydantic class, which reads replies. Raises `BadRequest` for a JSON Schema that is invalid.

    `check` is a further test of a value, and raises `ValueError` with what is wrong. `from_prose` gives the value that
    a reply with no JSON in it stands for, or None.
    """

    def __init__(
        self,
        schema: dict[str, Any] | type[BaseModel],
        check: Callable[[Any], None] | None = None,
        from_prose: Callable[[str], Any] | None = None,
    ) -> None:
        self.json = schema if isinstance(schema, dict) else schema.model_json_schema()
        self._validate = _json_validator(schema) if isinstance(schema, dict) else _class_validator(schema)
        self._check = check
        self._from_prose = from_prose

    def read(self, text: str) -> Any:
        """The one value in a reply that fits, whatever fences or prose surround it. Otherwise raises `ValueError`."""
        values = []
        faults = []
        for candidate in self._candidates(_THOUGHTS.sub("", text).strip()):
            try:
                value = self._validate(candidate)
                if self._check:
                    self._check(value)
            except ValueError as error:
                faults.append((len(json.dumps(candidate)), str(error)))
            else:
                values.append(value)
        if not values:
            # The longest is the attempt at an answer; a shorter one may be the "[1]" of a citation.
            raise ValueError(max(faults)[1] if faults else "it holds no valid JSON")
        if any(value != values[0] for value in values):
            raise ValueError("it holds several different values")
        return values[0]

    def validate(self, value: Any) -> Any:
        """The value if it fits, as an instance if the schema is a class. Otherwise raises `ValueError`."""
        return self._validate(value)

    def require_local_references(self) -> None:
        """Raise `BadRequest` now for a `$ref` that leads nowhere or in a circle, and not when a value comes to it."""
        from referencing import Registry
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT202012

        root = DRAFT202012.create_resource(self.json)
        parts = [(root, Registry().resolver_with_root(root))]
        targets: dict[int, Any] = {}
        while parts:
            part, resolver = parts.pop()
            for reference in filter(None, map(part.contents.get, _REFERENCES)):
                try:
                    target = resolver.lookup(reference).contents
                except (Unresolvable, ValueError, TypeError):
                    raise BadRequest(f"The schema refers to {reference!s:.200}, which is not inside it.") from None
                if not isinstance(target, dict | bool):
                    raise BadRequest(f"The schema refers to {reference:.200}, which is no schema.")
                targets[id(part.contents)] = target
            inner = [each for each in part.subresources() if isinstance(each.contents, dict)]
            parts += [(each, resolver.in_subresource(each)) for each in inner]
        _refuse_circles(targets)

    def accepts(self, text: str) -> bool:
        return self.fault_of(text) is None

    def fault_of(self, text: str) -> str | None:
        """Why `read` would refuse the text, if it would."""
        try:
            self.read(text)
        except ValueError as error:
            return str(error)
        return None

    def _candidates(self, text: str) -> list[Any]:
        bare = _FENCED.sub(r"\1", text).strip()
        if choice := self._choice(bare):
            return [choice]
        try:
            return [_DECODER.decode(bare)]
        except (ValueError, RecursionError):
            embedded = list(_embedded_json(text))
        if embedded or self._from_prose is None:
            return embedded
        meant = self._from_prose(text)
        return [] if meant is None else [meant]

    def _choice(self, text: str) -> dict[str, str] | None:
        """The object that a bare word stands for, if the schema's only field is a choice."""
        fields = self.json.get("properties", {})
        if len(fields) != 1:
            return None
        ((name, field),) = fields.items()
        options = field.get("enum", ()) if isinstance(field, dict) else ()
        word = text.strip("\"'`*. ").casefold()
        named = [option for option in options if isinstance(option, str) and option.casefold() == word]
        return {name: named[0]} if len(named) == 1 else None


@overload
def structured(
    ctx: RunContext,
    messages: Sequence[Message],
    schema: type[M],
    *,
    check: Callable[[M], None] | None = None,
    from_prose: Callable[[str], Any] | None = None,
    repairs: int = REPAIRS,
    **settings: Any,
) -> M: ...


@overload
def structured(
    ctx: RunContext,
    messages: Sequence[Message],
    schema: dict[str, Any] | Schema,
    *,
    check: Callable[[Any], None] | None = None,
    from_prose: Callable[[str], Any] | None = None,
    repairs: int = REPAIRS,
    **settings: Any,
) -> Any: ...


@awaitable
def structured(
    ctx: RunContext,
    messages: Sequence[Message],
    schema: dict[str, Any] | type[BaseModel] | Schema,
    *,
    check: Callable[[Any], None] | None = None,
    from_prose: Callable[[str], Any] | None = None,
    repairs: int = REPAIRS,
    **settings: Any,
) -> Any:
    """The model's reply as an instance of a Pydantic class, or as data that fits a JSON Schema.

    The schema is sent as the provider's constraint. Not every provider has one, so `messages` should describe the
    reply too. A reply that does not fit goes back with its faults and the schema, up to `repairs` times; then a
    `TaskFailure` names the field. `check` and `from_prose` are those of `Schema`, and `settings` are fields of
    `ModelRequest`, such as `model`.
    """
    reader = schema if isinstance(schema, Schema) else Schema(schema, check, from_prose)
    conversation = list(messages)
    for _ in range(repairs + 1):
        request = ModelRequest(messages=conversation, output_schema=reader.json, accepts=reader.accepts, **settings)
        reply = ctx.model(request)
        _require_whole(reply)
        try:
            return reader.read(reply.text)
        except ValueError as error:
            fault = str(error)
        conversation = [*conversation, *repair_turns(reply.text, fault, reader)]
    raise mismatch(reply.model, fault)


def ask_for_every_field(schema: dict[str, Any]) -> None:
    """As a class's `json_schema_extra`: the constraint asks for every field, though defaults still apply."""
    schema.pop("description", None)
    schema.update(required=list(schema["properties"]), additionalProperties=False)
    for field in schema["properties"].values():
        field.pop("default", None)


def repair_turns(reply: str, fault: str, schema: Schema) -> list[Message]:
    """A reply that does not fit, and the message that asks for it again."""
    repair = f"That reply cannot be used: {fault}.\nReply again, with only JSON that fits this schema:\n"
    return [
        Message(role="assistant", content=reply or "."),
        Message(role="user", content=repair + json.dumps(schema.json, ensure_ascii=False, sort_keys=True)),
    ]


def mismatch(model: str, fault: str) -> TaskFailure:
    return TaskFailure(f"The reply of {model} does not fit its schema: {fault}.", code=MISMATCH)


def is_json(text: str) -> bool:
    """Whether the text is one JSON value and nothing else, but for a code fence."""
    try:
        _DECODER.decode(_FENCED.sub(r"\1", text.strip()).strip())
    except (ValueError, RecursionError):
        return False
    return True


def _refuse_circles(targets: dict[int, Any]) -> None:
    """`targets` has what each part refers to. A circle that passes through no field or item would never end."""
    order: TopologicalSorter[int] = TopologicalSorter()
    parts, seen = list(targets.values()), set()
    while parts:
        part = parts.pop()
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        applied = [targets.get(id(part)), *(part.get(key) for key in ("not", "if", "then", "else"))]
        applied += [each for key in ("allOf", "anyOf", "oneOf") for each in part.get(key, ())]
        order.add(id(part), *map(id, applied))
        parts += applied
    try:
        order.prepare()
    except CycleError:
        raise BadRequest("The schema refers to itself in a circle, which no value can be checked against.") from None


def _require_whole(reply: ModelReply) -> None:
    if reply.finish == "length":
        raise TaskFailure(f"The reply of {reply.model} was cut off at its token limit.", code="truncated_answer")
    if reply.finish == "filtered":
        raise TaskFailure(f"The reply of {reply.model} was stopped by a content filter.", code="content_filtered")


def _finite(figure: str) -> float:
    number = float(figure)
    if not math.isfinite(number):
        raise ValueError(f"{figure} is no JSON number")
    return number


_DECODER = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)


def _embedded_json(text: str) -> Iterator[Any]:
    """The outermost objects and arrays in a text. What was read of a broken one is passed over."""
    position = 0
    while opening := _OPENING.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, opening.end())
        except (ValueError, RecursionError):
            return
        else:
            yield value


def _class_validator(kind: type[BaseModel]) -> Callable[[Any], Any]:
    def validate(value: Any) -> BaseModel:
        try:
            # As JSON, so that a strict class takes a date from a string.
            return kind.model_validate_json(json.dumps(value))
        except ValidationError as error:
            raise ValueError(_described([(each["loc"], each["msg"]) for each in error.errors()])) from None

    return validate


def _json_validator(schema: dict[str, Any]) -> Callable[[Any], Any]:
    # Imported here, since the router loads the agents that use this module, and may never see a schema.
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = validator_for(schema, default=Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise BadRequest(f"The schema is invalid: {_described([(error.absolute_path, error.message)])}.") from None
    # With an empty registry, no `$ref` is ever fetched.
    formats = FormatChecker()
    for name, parse in _FORMATS.items():
        formats.checks(name, ValueError)(partial(_has_format, parse))
    validator = kind(schema, registry=Registry(), format_checker=formats)

    def validate(value: Any) -> Any:
        try:
            faults = [(each.absolute_path, each.message) for each in map(_likeliest, validator.iter_errors(value))]
        except Unresolvable as error:
            raise BadRequest(f"The schema refers to {error.ref}, which is not inside it.") from None
        except RecursionError:
            raise ValueError("it or its schema is nested too deeply") from None
        if faults:
            raise ValueError(_described(faults))
        return value

    return validate


def _has_format(parse: Callable[[str], object], value: object) -> bool:
    return not isinstance(value, str) or parse(value) is not None


def _likeliest(error: Any) -> Any:
    """Of a value that may also be null, the fault in what else it may be. "It fits no alternative" helps no repair."""
    faults = [each for each in error.context if each.validator_value != "null"]
    return _likeliest(faults[0]) if len({each.relative_schema_path[0] for each in faults}) == 1 else error


def _described(faults: Sequence[tuple[Iterable[str | int], str]]) -> str:
    """The first few faults, each after the dotted path of its field."""
    described = []
    for path, message in faults[:_MOST_FAULTS]:
        field = ".".join(map(str, path))
        brief = message if len(message) <= _LONGEST_FAULT else f"…{message[-_LONGEST_FAULT:]}"
        described.append(f"{field}: {brief}" if field else brief)
    return "; ".join(described)
