"""Questions in plain text, for a chat or a terminal: how one is put, and what a typed reply may mean."""

import json
from contextlib import suppress
from typing import Any

import pydantic_core

from covey_core.tasks import Wait

_TRUTH = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


def as_text(value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def prompt(wait: Wait) -> str:
    """The question, and the form of its answer where a person could not guess that."""
    question, schema = as_text(wait.question), wait.schema or {}
    if "enum" in schema:
        return f"{question}\n\nAnswer with one of: {', '.join(map(as_text, schema['enum']))}."
    if schema.get("type") in ("object", "array") or "properties" in schema:
        return f"{question}\n\nAnswer with JSON that fits this schema: {as_text(schema)}"
    return question


def readings(text: str, wait: Wait) -> list[Any]:
    """The values that a typed reply may stand for, the likeliest first. The first that fits the schema is meant."""
    if not wait.schema:
        # A question that is data, as a graph's interrupt often is, may want data back.
        return [text] if isinstance(wait.question, str) else [*_as_json(text), text]
    values = _plain_readings(text, wait.schema)
    fields = wait.schema.get("properties", {})
    required = wait.schema.get("required") or list(fields)
    if len(required) == 1 and not text.lstrip().startswith("{"):
        [name] = required
        field = fields.get(name)
        wrapped = [{name: value} for value in _plain_readings(text, field if isinstance(field, dict) else {})]
        return wrapped + values
    return values


def _plain_readings(text: str, schema: dict[str, Any]) -> list[Any]:
    text = text.strip()
    word = text.rstrip(".!").casefold()
    values = [*_as_json(text), text]
    values += [option for option in schema.get("enum", ()) if as_text(option).casefold() == word]
    if word in _TRUTH:
        values.append(_TRUTH[word])
    return values


def _as_json(text: str) -> list[Any]:
    """The value that the text is the JSON of, if there is one."""
    with suppress(ValueError):
        return [pydantic_core.from_json(text, allow_inf_nan=False)]
    return []
