"""Reads a row's expectations from its keys, by the names that people give them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from covey.evaluation.expectations import Expectation, Kind
from covey_toolkit.tabular.layout import as_text, fold

_NAMES = {
    "expected": "expected expect expects expectation expectations assert answer text output response result "
    "ideal reference target groundtruth correctanswer value",
    "contains": "contains contain includes include keywords substring icontains",
    "not_contains": "notcontains notcontain doesnotcontain excludes exclude",
    "equals": "equals equal exact exactly",
    "pattern": "pattern patterns regex regexp matches match",
    "path": "path jsonpath field",
    "approved": "approved approve approval panelapproval",
    "panel": "panel judge judges review",
}
_MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names.split()}
_KINDS: dict[str, Kind] = {"contains": "contains", "not_contains": "not_contains", "pattern": "pattern"}
_PREFIX = re.compile(r"^(expected|expects?|must|should)(?=.)")
_PATH_KEY = re.compile(r"(\$|result|data|output|citations|review)[.\[]")
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "1", "x", "approved", "approve"), True),
    **dict.fromkeys(("false", "no", "n", "0", "rejected", "reject"), False),
}
ADVICE = "Use expected, contains, not_contains, equals, pattern, path or approved."


def is_expectation(key: str) -> bool:
    """Whether a row's key names an expectation, or looks as if it was meant to."""
    name = re.sub(r"\d+$", "", fold(key))
    is_near = get_close_matches(name, _MEANINGS, cutoff=0.82)
    return bool(_meaning(key) or _PATH_KEY.match(key) or name.startswith("expect") or is_near)


def read_expectations(cells: Mapping[str, Any]) -> list[Expectation]:
    """The expectations that these keys state. Raises `ValueError`, with a message for the user, for a bad one."""
    paths = [value for key, value in cells.items() if _meaning(key) == "path" and not _is_blank(value)]
    if len(paths) > 1:
        raise ValueError("It has two paths. Give `expected` a list, with an object for each.")
    path = paths[0] if paths else None
    if isinstance(path, dict):
        found = [Expectation("equals", value, key) for key, value in path.items()]
        return found + read_expectations({key: value for key, value in cells.items() if _meaning(key) != "path"})
    if path is not None and not isinstance(path, str):
        raise ValueError("A path is text, such as data.total.")
    found = [each for key, value in cells.items() for each in _read_key(key, value, path and path.strip())]
    if path and not any(each.path == path.strip() for each in found):
        raise ValueError(f"It does not say what to expect at {path}. Add equals, contains or pattern.")
    return found


def _meaning(key: str) -> str | None:
    """What a key stands for. A number may follow it, as in a sheet's "Contains 2"."""
    name = re.sub(r"\d+$", "", fold(key))
    return None if _PATH_KEY.match(key) else _MEANINGS.get(name) or _MEANINGS.get(_PREFIX.sub("", name))


def _read_key(key: str, value: Any, path: str | None) -> list[Expectation]:
    meaning = _meaning(key)
    if meaning == "equals" and path and value is None:
        return [Expectation("equals", None, path)]
    if meaning == "path" or _is_blank(value):
        return []
    if meaning is None and _PATH_KEY.match(key):
        return [Expectation("equals", value, key)]
    if meaning is None:
        near = get_close_matches(fold(key), _MEANINGS, n=1)
        raise ValueError(f"'{key}' is no expectation. " + (f"Did you mean '{near[0]}'?" if near else ADVICE))
    if meaning in ("approved", "panel"):
        truth = _TRUTHS.get(as_text(value).lower())
        if truth is None:
            raise ValueError(f"'{key}' must be true or false.")
        is_switched_off = meaning == "panel" and not truth and not as_text(value).lower().startswith("reject")
        return [] if is_switched_off else [Expectation("approved", truth)]
    if meaning == "equals" or (meaning == "expected" and path):
        return [Expectation("equals", value, path)]
    if meaning == "expected":
        return [each for item in _items(_parsed(value)) for each in _read_item(key, item)]
    kind = _KINDS[meaning]
    return [_of_text(key, kind, item, path) for item in _items(value if kind == "pattern" else _parsed(value))]


def _read_item(key: str, item: Any) -> list[Expectation]:
    """One of the things under `expected`: a text, an object of expectations, or `{type, value}`."""
    if not isinstance(item, dict):
        return [_of_text(key, "contains", item, None)]
    cells = {str(name): value for name, value in item.items()}
    if "type" in cells:
        kind = as_text(cells.pop("type"))
        if _meaning(kind) != "path":
            cells[kind] = cells.pop("value", True)
    data = cells.pop("data") if isinstance(cells.get("data"), dict) else {}
    found = read_expectations(cells) + _leaves(data, "data")
    if not found:
        raise ValueError(f"'{key}' holds an empty expectation. {ADVICE}")
    return found


def _leaves(value: Any, path: str) -> list[Expectation]:
    """An expectation for each value of a nested object, so that the result may have other keys too."""
    if not isinstance(value, dict):
        return [Expectation("equals", value, path)]
    return [each for key, inner in value.items() for each in _leaves(inner, f"{path}.{key}")]


def _of_text(key: str, kind: Kind, value: Any, path: str | None) -> Expectation:
    if _is_blank(value) or (isinstance(value, bool | dict | list) and not (path and kind != "pattern")):
        raise ValueError(f"'{key}' must be text, and has {json.dumps(value)[:60]}. Put quotes around a yes or a no.")
    if kind != "pattern":
        return Expectation(kind, value, path)
    try:
        return Expectation(kind, re.compile(str(value)).pattern, path)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"'{key}' is no regular expression: {error}.") from None


def _parsed(value: Any) -> Any:
    """A sheet's cell that holds a JSON list of texts, or an object of expectations, as that value."""
    if isinstance(value, str) and value.lstrip().startswith(('["', '{"', "[{")):
        with suppress(ValueError):
            parsed = json.loads(value)
            objects = [item for item in _items(parsed) if isinstance(item, dict)]
            if all(any(map(is_expectation, item)) for item in objects):
                return parsed
    return value


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_blank(value: Any) -> bool:
    return not as_text(value)
