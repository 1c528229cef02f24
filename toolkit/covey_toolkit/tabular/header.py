"""Tells a header from a row of data by the cells under it, and reads a column's position."""

import re
import statistics
from collections.abc import Sequence

from covey_toolkit.tabular.row import Record

_COMPARED = 20
_TYPED = re.compile(r"[-+(]?[$€£¥]?\d[\d\s.,:/TZ+-]*[%€)]?|true|false", re.IGNORECASE)
_NO_VALUE = re.compile(r"n/?a|tb[acd]|none|null|nil|unknown|x|[-?–]+", re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d")
_POSITION = re.compile(r"(?:[Cc]olumn )?([0-9]{1,5})|([A-Z]{1,2})")


def position_of(name: str | None) -> int | None:
    """The index that `3`, `column 3` or `C` stands for."""
    found = _POSITION.fullmatch((name or "").strip())
    if found is None:
        return None
    if found[1]:
        return int(found[1]) - 1 if int(found[1]) else None
    number = 0
    for letter in found[2]:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def is_header(records: Sequence[Record]) -> bool | None:
    """Whether the first of these records is a header. None if the cells do not tell."""
    first, below = records[0], records[1 : _COMPARED + 1]
    votes = 0
    is_label_over_prose = False
    for index, cell in first.cells.items():
        top = cell.strip()
        column = [text for record in below if (text := record.cells.get(index, "").strip())]
        if not (top and column) or _NO_VALUE.fullmatch(top):
            continue
        votes += _vote(top, column)
        is_label_over_prose |= len(top.split()) <= 2 and statistics.median(len(each.split()) for each in column) >= 4
    if votes:
        return votes > 0
    return True if is_label_over_prose and all(len(cell.split()) <= 3 for cell in first.filled) else None


def first_text_column(records: Sequence[Record]) -> int:
    """The index of the first column that holds neither numbers nor dates."""
    texts = (index for index, cell in records[0].cells.items() if cell.strip() and not _TYPED.fullmatch(cell.strip()))
    return next(texts, 0)


def _vote(top: str, column: list[str]) -> int:
    """1 if the top cell is unlike those under it, and -1 if it is one of them."""
    typed = sum(1 for cell in column if _TYPED.fullmatch(cell))
    if typed < 0.8 * len(column):
        return -1 if top in column else 0
    is_year_over_counts = _YEAR.fullmatch(top) and not any(len(cell) == len(top) for cell in column)
    return 1 if is_year_over_counts or not _TYPED.fullmatch(top) else -1
