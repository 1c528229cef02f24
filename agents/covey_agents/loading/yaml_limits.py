"""Reads YAML, after measuring what its aliases would expand to."""

from dataclasses import dataclass
from typing import Any

import yaml

MAX_CHARACTERS = 4_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 50

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class YamlTooLarge(yaml.YAMLError):
    """The YAML is past a limit. The message says which."""


@dataclass
class _Size:
    """The size of one value, with its aliases written out."""

    anchor: str | None = None
    values: int = 1
    characters: int = 0
    depth: int = 0


def load_yaml(text: str | bytes) -> Any:
    """As `yaml.safe_load`. Whatever is wrong with the text, it raises a `YAMLError`."""
    if len(text) > MAX_CHARACTERS:
        raise YamlTooLarge(f"it is over the limit of {MAX_CHARACTERS:,} characters")
    _check_expanded_size(text)
    try:
        return yaml.load(text, _LOADER)
    except (ValueError, LookupError, AttributeError) as error:  # From a value such as the date 2025-13-45.
        raise yaml.YAMLError(f"a value cannot be read ({error})") from None


def _check_expanded_size(text: str | bytes) -> None:
    """Raise `YamlTooLarge` past a limit. This reads the parser's events, so nothing is built and nothing recurses."""
    anchored: dict[str | None, _Size] = {}
    unclosed = [_Size(values=0)]
    for event in yaml.parse(text, _LOADER):
        where = f"line {event.start_mark.line + 1 if event.start_mark else 1}"
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append(_Size(event.anchor, depth=1))
            size = _Size(values=0)
        elif isinstance(event, yaml.CollectionEndEvent):
            size = unclosed.pop()
        elif isinstance(event, yaml.ScalarEvent):
            size = _Size(event.anchor, characters=len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            if any(each.anchor == event.anchor for each in unclosed):
                raise YamlTooLarge(f"{where}: the alias *{event.anchor} is inside the value that it names")
            size = anchored.get(event.anchor, _Size())
        else:
            continue
        if size.anchor:
            anchored[size.anchor] = size
        parent = unclosed[-1]
        parent.values += size.values
        parent.characters += size.characters
        parent.depth = max(parent.depth, size.depth + 1)
        if len(unclosed) - 1 + size.depth > MAX_DEPTH:
            raise YamlTooLarge(f"{where}: it is nested more than {MAX_DEPTH} deep")
        if parent.values > MAX_VALUES or parent.characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise YamlTooLarge(f"{where}: with its aliases written out, it is over the limit of {limit}")
