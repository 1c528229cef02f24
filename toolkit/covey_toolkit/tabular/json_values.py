"""Splits JSONL, a JSON array or a run of indented objects into values, so that a broken one spoils no other."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from covey_core.json_limits import MAX_JSON_VALUES, JsonMeter
from covey_toolkit.tabular.row import MAX_ROW_NESTING, ROW_TOO_LARGE, TOO_DEEP, BadFile, Problem
from covey_toolkit.tabular.text import BLOCK, LONGEST_ROW, lines, too_long

# Between values there may be comments, and the fence that comes along from a chat window.
GAP = re.compile(r"(?:[\s,]+|(?://|#|```).*)*+")
WRAPPER = r'\{\s*"(?:requests|rows|records|items|data|questions|prompts|inputs)"\s*:\s*'
ARRAY = re.compile(rf"{GAP.pattern}({WRAPPER})?\[", re.I)
INDENTED = re.compile(GAP.pattern + r'\{[ \t]*\n\s*"')
LAST_COMMA = re.compile(r",\s*\},?$")
TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.?)*+"?|[\[\]{},]')
# Not strict, so that a tab typed inside a string passes. NaN, as pandas writes an empty cell, is an empty value.
DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


class Value(NamedTuple):
    line: int
    value: Any
    problem: Problem | None = None


def json_values(file: TextIO) -> Iterator[Value]:
    start = file.read(BLOCK)
    if array := ARRAY.match(start):
        return _items(file, start, array.end(), closer="]}" if array[1] else "]")
    if INDENTED.match(start):
        return _items(file, start, 0, closer="")
    file.seek(0)
    return (value for number, line in enumerate(lines(file), 1) for value in _decode(number, line.strip()))


def _decode(line: int, text: str) -> list[Value]:
    """Usually one value; two where files were joined with no line end between them."""
    if problem := size_problem(text):
        return [Value(line, text[:1000], problem)]
    text, cuts = cut_deep_parts(LAST_COMMA.sub("}", text))
    values = []
    at = _past_gap(text, 0)
    try:
        while at < len(text):
            start = at
            value, at = DECODER.raw_decode(text, start)
            was_cut = bisect_left(cuts, start) < bisect_left(cuts, at)
            values.append(Value(line, value, TOO_DEEP if was_cut else None))
            at = _past_gap(text, at)
            if at < len(text) and not (isinstance(value, dict) and text[at] == "{"):
                raise json.JSONDecodeError("Unexpected text", text, at)
    except (ValueError, RecursionError) as error:
        cause = str(error).partition("; use sys.")[0]
        if isinstance(error, json.JSONDecodeError):
            cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        return [Value(line, text[:1000], Problem("invalid_json_line", f"It is not valid JSON: {cause}."))]
    return values


def size_problem(text: str) -> Problem | None:
    """A row's JSON has the limits of a request's body."""
    if len(text) <= MAX_JSON_VALUES:  # Too short to pass either.
        return None
    meter = JsonMeter()
    meter.add(text.encode(errors="replace"))
    excess = meter.excess()
    return Problem(ROW_TOO_LARGE, f"It has {excess}.") if excess else None


def cut_deep_parts(text: str) -> tuple[str, list[int]]:
    """`text` with null in place of what nests too deep, and the position of each such null.

    What is left is safe to parse and to write out, so the row keeps its id and its other columns.
    """
    if text.count("[") + text.count("{") <= MAX_ROW_NESTING:
        return text, []
    kept: list[str] = []
    cuts: list[int] = []
    depth = length = resume = 0
    for token in TOKEN.finditer(text):
        mark = text[token.start()]
        if mark in "[{":
            depth += 1
            if depth == MAX_ROW_NESTING + 1:
                kept.append(text[resume : token.start()] + "null")
                length += len(kept[-1])
                cuts.append(length - len("null"))
                resume = len(text)
        elif mark in "]}":
            depth -= 1
            if depth == MAX_ROW_NESTING:
                resume = token.end()
    return "".join(kept) + text[resume:], cuts


def _past_gap(text: str, at: int) -> int:
    gap = GAP.match(text, at)
    return gap.end() if gap else at


def _items(file: TextIO, text: str, at: int, closer: str) -> Iterator[Value]:
    line = 1 + text.count("\n", 0, at)
    while True:
        start = _past_gap(text, at)
        line += text.count("\n", at, start)
        if closer and text.startswith("]", start):
            if GAP.sub("", text[start:] + file.read(BLOCK)) != closer:
                raise BadFile(f"Line {line}: more follows the end of the list. Keep one list in a file.", line=line)
            return
        end = _end_of_value(text, start)
        if end is not None:
            yield from _decode(line, text[start:end].strip())
            line += text.count("\n", start, end)
            at = end
        elif len(text) - at >= LONGEST_ROW:
            raise too_long(line)
        elif more := file.read(max(BLOCK, len(text) - at)):
            line -= text.count("\n", at, start)  # The gap is read again, since it may end inside a comment.
            text, at = text[at:] + more, 0
        elif closer or start < len(text):
            message = f"Line {line}: the JSON that starts here is never closed. Is the file cut short?"
            raise BadFile(message, code="invalid_json_line", line=line)
        else:
            return


def _end_of_value(text: str, start: int) -> int | None:
    depth = 0
    for token in TOKEN.finditer(text, start):
        mark = text[token.start()]
        if mark in "[{":
            depth += 1
        elif depth == 0 and mark != '"':
            return max(token.start(), start + 1)
        elif mark in "]}":
            depth -= 1
            if depth == 0:
                return token.end()
    return None
