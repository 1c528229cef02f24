"""Cutting plain text or Markdown into blocks, sentences, and passages small enough to embed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from markdown_it import MarkdownIt

from covey_toolkit.text.sentences import sentence_spans

Kind = Literal["heading", "prose", "table", "code"]

PASSAGE_CHARS = 1000  # About what the encoder reads of a text.
_SHORT_CHARS = 300
_SENTENCE_CHARS = 600

# Indented text is prose far more often than code, in text files and PDFs.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "inline", "reference"])
_KINDS: dict[str, Kind] = {"heading_open": "heading", "paragraph_open": "prose", "table_open": "table", "fence": "code"}


@dataclass(frozen=True)
class Block:
    """A heading, a paragraph or list item, a table or fenced code, at `text[start:end]`."""

    kind: Kind
    start: int
    end: int


def blocks(text: str) -> list[Block]:
    lines = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", text)), len(text)]
    found = []
    for token in _MARKDOWN.parse(text):
        if token.type in _KINDS and token.map:
            start, end = lines[token.map[0]], lines[token.map[1]]
            found.append(Block(_KINDS[token.type], start, start + len(text[start:end].rstrip())))
    return found


def sentences(text: str, block: Block) -> Iterator[tuple[int, int]]:
    """Where the sentences of a block start and end. One that runs on is cut at a line's or a word's end."""
    for start, end in sentence_spans(text, block.start, block.end):
        while end - start > _SENTENCE_CHARS:
            cut = _break_between(text, start + _SENTENCE_CHARS // 2, start + _SENTENCE_CHARS)
            yield start, cut
            start = cut
        yield start, end


def _break_between(text: str, earliest: int, latest: int) -> int:
    """The position after the last line end in the range, or else after the last space, or else its end."""
    for separator in ("\n", " "):
        position = text.rfind(separator, earliest, latest)
        if position >= 0:
            return position + 1
    return latest


def split_passages(text: str) -> list[str]:
    """Each passage is its section's heading, if any, and then a stretch of the text as it was written.

    A table or code block that is cut has its header or fence repeated, so that each part can be read alone.
    """
    passages: list[str] = []
    heading = ""
    run: list[Block] = []

    def close() -> None:
        if run:
            passages.append(heading + text[run[0].start : run[-1].end])
            run.clear()

    found = blocks(text)
    has_body = any(block.kind != "heading" for block in found)
    for block in found:
        size = block.end - block.start
        if block.kind == "heading" and has_body and size <= _SHORT_CHARS:
            close()
            heading = text[block.start : block.end] + "\n\n"
        elif size > PASSAGE_CHARS:
            close()
            passages += [heading + part for part in _parts(text, block)]
        else:
            if run and _starts_new_passage(block, run):
                close()
            run.append(block)
    close()
    return passages


def _starts_new_passage(block: Block, run: list[Block]) -> bool:
    limit = PASSAGE_CHARS * 1.5 if block.kind == "code" else PASSAGE_CHARS
    if block.end - run[0].start > limit:
        return True
    # Two full paragraphs are two subjects.
    shorter = min(block.end - block.start, run[-1].end - run[0].start)
    return block.kind == "prose" and shorter > _SHORT_CHARS


def _parts(text: str, block: Block) -> list[str]:
    """Cut a block that is too long for one passage into parts of about equal size."""
    lines = text[block.start : block.end].splitlines(keepends=True)
    head = tail = ""
    if block.kind == "table":
        head, pieces = "".join(lines[:2]), lines[2:]
    elif block.kind == "code":
        fence = "~~~" if lines[0].lstrip().startswith("~") else "```"
        head, tail = lines[0], f"\n{fence}"
        is_closed = lines[-1].strip().startswith(fence)
        pieces = lines[1:-1] if is_closed else lines[1:]
    else:
        starts = [start for start, _ in sentences(text, block)]
        pieces = [text[start:end] for start, end in pairwise([*starts, block.end])]
    size = block.end - block.start
    even = size / (size // PASSAGE_CHARS + 1)
    parts = [""]
    for piece in pieces:
        for start in range(0, len(piece), 2 * PASSAGE_CHARS):
            if len(parts[-1]) >= even:
                parts.append("")
            parts[-1] += piece[start : start + 2 * PASSAGE_CHARS]
    return [head + part.rstrip() + tail for part in parts]
