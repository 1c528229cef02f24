"""Limits on JSON from outside, measured before it is parsed or walked."""

import re
from typing import Any

MAX_JSON_MEGABYTES = 8
"""Apart from data URLs. It is room for a request's 1 MB of text with every character escaped."""
MAX_JSON_VALUES = 1_200_000
"""Counted as commas and opening brackets. A request within its 1 MB has fewer."""

_DATA_URL_START = b'"data:'
_DATA_URL = re.compile(rb'"data:[^"]*', re.IGNORECASE)


class JsonMeter:
    """Measures JSON as it arrives. Data URLs are left out: a photo is large, but cheap to parse."""

    def __init__(self) -> None:
        self._bytes = 0
        self._values = 0
        self._tail = b""

    def add(self, chunk: bytes) -> None:
        # The tail carries over a data URL that is still open, or the first letters of one.
        text = _DATA_URL.sub(_DATA_URL_START, self._tail + chunk)
        added = text[len(self._tail) :]
        self._tail = text[-len(_DATA_URL_START) :]
        self._bytes += len(added)
        self._values += sum(added.count(mark) for mark in b",[{")

    def excess(self) -> str | None:
        """The limit that has been passed, in words that follow "it has"."""
        if self._bytes > MAX_JSON_MEGABYTES * 2**20:
            return f"over {MAX_JSON_MEGABYTES} MB of JSON, not counting photos"
        if self._values > MAX_JSON_VALUES:
            return f"over {MAX_JSON_VALUES:,} JSON values"
        return None


def nests_deeper(value: Any, limit: int) -> bool:
    """Whether `value` has more than `limit` levels of lists and objects. It does not recurse."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        if not level:
            break
        level = [
            item
            for container in level
            for item in (container.values() if isinstance(container, dict) else container)
            if isinstance(item, (dict, list))
        ]
    return bool(level)
