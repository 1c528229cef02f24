"""Bytes into lines of text."""

import codecs
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

from covey_toolkit.tabular.row import BadFile

LONGEST_ROW = 36 * 2**20
"""Characters: room for the largest photo as a data URL. It bounds the memory that reading takes."""
BLOCK = 2**16
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
UTF8 = "utf-8-sig"


def open_text(path: Path, encoding: str) -> TextIO:
    """Bytes that the encoding cannot explain become U+FFFD, and every kind of line end becomes a line feed."""
    try:
        return path.open(encoding=UTF8 if codecs.lookup(encoding).name == "utf-8" else encoding, errors="replace")
    except LookupError:
        raise BadFile(f"'{encoding}' is no encoding that Python knows. Try utf-8, cp1252 or shift_jis.") from None


def detect_encoding(path: Path) -> str:
    """Judged on the first block that is not plain UTF-8, since the only accent may come on the last line."""
    with path.open("rb") as file:
        start = file.read(4)
        if marked := next((name for mark, name in MARKS.items() if start.startswith(mark)), None):
            return marked
        file.seek(0)
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        accents = 0
        while block := file.read(BLOCK):
            text = decoder.decode(block, final=len(block) < BLOCK)
            faults = text.count("\ufffd") - block.count("\ufffd".encode())
            accents += len(text) - len(text.encode("ascii", "ignore")) - faults
            if faults > accents or block.count(0) > len(block) / 8:
                return _guess(block)
    return UTF8


def _guess(block: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(block)
    # A few accents fit a dozen code pages equally well, and Excel's Western one is by far the likeliest of them.
    western = any("cp1252" in match.could_be_from_charset for match in matches)
    letters = sum(byte > 127 for byte in block) / len(block)
    if 0 not in block and (western or letters < 0.05):
        return "cp1252"
    if best := matches.best():
        return best.encoding
    raise BadFile("This is no text file or workbook. Save it as CSV, XLSX or JSONL, or name its --encoding.")


def lines(file: TextIO) -> Iterator[str]:
    """A code fence round the whole, as a table copied from a chat has, reads as empty lines."""
    found = _bounded_lines(file)
    first = next(found, "")
    if not first.startswith("```"):
        yield from chain([first] if first else [], found)
        return
    held = ["\n"]
    for line in found:
        if line.strip():
            yield from held
            held.clear()
        held.append(line)
    yield from ["\n"] if held[0].strip() == "```" else held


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
