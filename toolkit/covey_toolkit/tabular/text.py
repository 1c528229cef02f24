"""Opens a text file and reads its lines, in bounded memory."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from covey_toolkit.tabular.row import BadFile
from covey_toolkit.text import decoding

LONGEST_ROW = 36 * 2**20
"""Characters: room for the largest photo as a data URL. It bounds the memory that reading takes."""
BLOCK = 2**16
UTF8 = "utf-8-sig"


def open_text(path: Path, encoding: str) -> TextIO:
    """Bytes that the encoding cannot explain become U+FFFD, and every kind of line end becomes a line feed."""
    try:
        if codecs.lookup(encoding).name == "utf-8":
            encoding = UTF8
        return path.open(encoding=encoding, errors="replace")
    except LookupError:
        raise BadFile(f"'{encoding}' is no encoding that Python knows. Try utf-8, cp1252 or shift_jis.") from None


def detect_encoding(path: Path) -> str:
    """Raises `BadFile` if the file is not text."""
    try:
        with path.open("rb") as file:
            return decoding.detect_encoding(file)
    except UnicodeError:
        message = "This is no text file or workbook. Save it as CSV, XLSX or JSONL, or name its --encoding."
        raise BadFile(message) from None


def lines(file: TextIO) -> Iterator[str]:
    """The file's lines. A code fence round them all, as a table copied from a chat has, reads as empty lines."""
    unread = _bounded_lines(file)
    first = next(unread, None)
    if first is None:
        return
    if not first.startswith("```"):
        yield first
        yield from unread
        return
    # The latest line with text waits here, with the blank ones after it, since it may be the closing fence.
    pending = ["\n"]
    for line in unread:
        if line.strip():
            yield from pending
            pending.clear()
        pending.append(line)
    if pending[0].strip() == "```":
        yield "\n"
    else:
        yield from pending


def _bounded_lines(file: TextIO) -> Iterator[str]:
    number = 1
    while line := file.readline(LONGEST_ROW):
        if len(line) == LONGEST_ROW:
            raise too_long(number)
        # Files that were joined end to end keep their byte-order marks, and DOS ends a file with Ctrl-Z.
        yield line.lstrip("\ufeff").rstrip("\x1a") or "\n"
        number += 1


def too_long(line: int) -> BadFile:
    return BadFile(f"The row on line {line} is over {LONGEST_ROW // 2**20} MB long.", code="row_too_large", line=line)
