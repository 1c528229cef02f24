"""Cutting plain text or Markdown into blocks, sentences, and passages small enough to embed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from markdown_it import MarkdownIt

Kind = Literal["heading", "prose", "table", "code"]

PASSAGE_CHARS = 1000  # About what the encoder reads of a text.
_SHORT_CHARS = 300
_SENTENCE_CHARS = 600

# Indented text is prose far more often than code, in text files and PDFs.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "inline", "reference"])
_KINDS: dict[str, Kind] = {"heading_open": "heading", "paragraph_open": "prose", "table_open": "table", "fence": "code"}
_SENTENCE_END = re.compile(r"[.!?][\"”’')*_]*(?:\[[^\]\n]{1,20}\])*\s+(?=[\"“‘(`*\[]*(\w))|[。！？]")
_ABBREVIATION = re.compile(
    r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|No|Fig|Gen|Rev|vs?|ca?|al|approx|e\.g|i\.e)$|^\s*\d+$"
)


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
    cuts = [block.start]
    for match in _SENTENCE_END.finditer(text, block.start, block.end):
        goes_on = match[1] and match[1].islower() and not match[0].endswith("\n") and text[match.end()] != "`"
        if not goes_on and not _ABBREVIATION.search(
            text[max(cuts[-1], match.start() - 12) : match.start()].lstrip("(")
        ):
            cuts.append(match.end())
    for start, end in pairwise([*cuts, block.end]):
        while end - start > _SENTENCE_CHARS:
            window = (start + _SENTENCE_CHARS // 2, start + _SENTENCE_CHARS)
            cut = text.rfind("\n", *window) + 1 or text.rfind(" ", *window) + 1 or window[1]
            yield start, cut
            start = cut
        if text[start:end].strip():
            yield start, start + len(text[start:end].rstrip())


def split_passages(text: str) -> list[str]:
    """Each passage is its section's heading, if any, and then a stretch of the text as it was written.

    A table or code block that is cut has its header or fence repeated, so that each part can be read alone.
    """
    passages: list[str] = []
    heading, run = "", list[Block]()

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
            if run and block.end - run[0].start > PASSAGE_CHARS * (1.5 if block.kind == "code" else 1):
                close()
            elif run and block.kind == "prose" and min(size, run[-1].end - run[0].start) > _SHORT_CHARS:
                close()  # Two full paragraphs are two subjects.
            run.append(block)
    close()
    return passages


def _parts(text: str, block: Block) -> list[str]:
    lines = text[block.start : block.end].splitlines(keepends=True)
    head = tail = ""
    if block.kind == "table":
        head, pieces = "".join(lines[:2]), lines[2:]
    elif block.kind == "code":
        tail = "\n" + ("~~~" if lines[0].lstrip().startswith("~") else "```")
        head, pieces = lines[0], lines[1:-1] if lines[-1].strip().startswith(tail[1:]) else lines[1:]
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
