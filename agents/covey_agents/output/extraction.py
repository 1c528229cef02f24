"""Holds the values that a model took from a text to that text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from covey_toolkit.text.mentions import Mentions

_PLACEHOLDERS = {"", "-", "?", "n/a", "na", "nil", "none", "null", "unknown", "not given", "not specified"}
_PLACEHOLDERS |= {"not available", "not mentioned", "not provided", "not stated", "unspecified"}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?=$|[T ])")


def against_source(output: Any, schema: dict[str, Any], source: Any) -> tuple[Any, list[str]]:
    """The output with null for each "N/A", and a warning for each number or date that the source does not have."""
    text = "\n".join(str(value) for _, value in _leaves(source, ""))
    mentions, choices = Mentions(text), _choices(schema)
    if isinstance(output, dict):
        output = {name: None if _is_placeholder(value, text, choices) else value for name, value in output.items()}
    doubts = []
    for path, value in _leaves(output, ""):
        missing = None if value in choices else _missing(value, mentions)
        if missing:
            doubts.append(f"{path}: {missing} is not in the row, so the model may have made it up.")
    return output, doubts


def _is_placeholder(value: Any, text: str, choices: list[Any]) -> bool:
    if not isinstance(value, str) or value in choices:
        return False
    word = value.strip().rstrip(".").casefold()
    return word in _PLACEHOLDERS and not (word and re.search(rf"(?<!\S){re.escape(value.strip())}\b", text))


def _missing(value: Any, mentions: Mentions) -> str | None:
    """The number or the date of a value that the source lacks."""
    if not isinstance(value, str):
        return None if mentions.has_number(value) else str(value)
    if day := _ISO_DATE.match(value):
        with suppress(ValueError):
            return None if mentions.has_date(date.fromisoformat(day[0])) else day[0]
    return next(mentions.new_figures(value), None)


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str | int | float]]:
    """Each text and number in a JSON value, after its dotted path."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield path, value


def _choices(schema: Any) -> list[Any]:
    """The values of every `enum` in a schema. They are chosen, and not copied from the text."""
    if isinstance(schema, list):
        return [choice for part in schema for choice in _choices(part)]
    if not isinstance(schema, dict):
        return []
    own = schema["enum"] if isinstance(schema.get("enum"), list) else []
    return [*own, *_choices(list(schema.values()))]
