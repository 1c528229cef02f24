"""Makes text and JSON fit to store. All that enters SQL passes through here.

PostgreSQL refuses NUL and NaN, and no database takes a lone surrogate. Users, pages and models send all three, so they
are replaced here, the same way for every database.
"""

import re
from typing import Any

import pydantic_core
from pydantic import BaseModel

from covey_core.json_limits import nests_deeper

_DEEPEST = 150
"""The store's JSON parser reads 200 levels, and a value is stored inside others."""
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean_text(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def clean(value: Any) -> Any:
    """`value` with every string in it cleaned, keys included."""
    match value:
        case str():
            return clean_text(value)
        case BaseModel():
            return clean(dict(value))
        case dict():
            return {clean(key): clean(item) for key, item in value.items()}
        case list() | tuple():
            return [clean(item) for item in value]
        case _:
            return value


def is_storable(value: Any) -> bool:
    """True only if `clean` would change no string in `value`. It is many times quicker than cleaning."""
    try:
        return b"\\u0000" not in pydantic_core.to_json(value)
    except ValueError:
        return False


def to_json(value: Any) -> str:
    """Storable JSON, with NaN and infinities as null. Raises `ValueError` for what JSON cannot hold."""
    try:
        encoded = pydantic_core.to_json(value, inf_nan_mode="null")
        if b"\\u0000" not in encoded:
            return encoded.decode()
    except ValueError:
        pass
    return pydantic_core.to_json(clean(value), inf_nan_mode="null").decode()


def as_stored(value: Any) -> Any:
    """`value` as it will read back from the store. Raises `ValueError` for what would not."""
    text = to_json(value)
    stored = pydantic_core.from_json(text)
    if text.count("[") + text.count("{") > _DEEPEST and nests_deeper(stored, _DEEPEST):
        raise ValueError(f"The value is nested more than {_DEEPEST} deep.")
    return stored
