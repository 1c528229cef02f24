"""Hides a task's private values in the texts that are stored or shown."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"
_WORD_LENGTH = 3
"""A value this short is masked only where it stands as a word."""
_PIECE_LENGTH = 12
"""Any piece this long of a value is masked, since libraries cut the values that their errors quote."""


def masked(text: str, private: Mapping[str, Any]) -> str:
    """The text with `***` for each string and number in `private`: plain, escaped, percent-encoded or in base64."""
    if not private:
        return text
    spellings = {spelling for value in _values(private) for spelling in _spellings(value)}
    is_hidden = [False] * len(text)
    for start, end in _spans(text, spellings):
        is_hidden[start:end] = [True] * (end - start)
    runs = groupby(zip(text, is_hidden, strict=True), key=lambda pair: pair[1])
    return "".join(MASK if hidden else "".join(character for character, _ in run) for hidden, run in runs)


def masked_data(value: Any, private: Mapping[str, Any]) -> Any:
    """JSON data with each of its strings masked."""
    match value:
        case str():
            return masked(value, private)
        case dict():
            return {key: masked_data(item, private) for key, item in value.items()}
        case list():
            return [masked_data(item, private) for item in value]
        case _:
            return value


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _values(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _spellings(value: str) -> set[str]:
    scheme, _, credential = value.partition(" ")
    value = credential if scheme.lower() in ("bearer", "basic") and credential else value.strip()
    escaped = {repr(value)[1:-1], json.dumps(value)[1:-1], repr(value.encode())[2:-1]}
    return {*_in_base64(value), value, quote(value), quote(value, safe=""), quote_plus(value), *escaped} - {""}


def _in_base64(value: str) -> Iterator[str]:
    """A long value as it stands within base64, as in a Basic header. That depends on how many bytes come before it."""
    data = value.encode(errors="replace")
    if len(data) >= _PIECE_LENGTH:
        for skipped in range(3):
            whole_groups = (len(data) - skipped) // 3
            yield base64.b64encode(data[skipped : skipped + 3 * whole_groups]).decode()


def _spans(text: str, spellings: set[str]) -> Iterator[tuple[int, int]]:
    """The start and end of each place in the text that shows one of the spellings, or a long piece of one."""
    pieces: set[str] = set()
    for spelling in spellings:
        if len(spelling) >= _PIECE_LENGTH:
            pieces.update(_pieces(spelling))
        elif spelling in text:
            pattern = re.escape(spelling)
            if len(spelling) <= _WORD_LENGTH:
                pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
            yield from (found.span() for found in re.finditer(pattern, text))
    if pieces:
        yield from ((start, start + _PIECE_LENGTH) for start, piece in enumerate(_pieces(text)) if piece in pieces)


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _PIECE_LENGTH] for start in range(len(text) - _PIECE_LENGTH + 1))
