"""The part of a passage that answers a question: a verbatim quote, and the same made fit to read."""

import re
import textwrap
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from covey_agents.specialists.research.evidence import similarities
from covey_toolkit.text.passages import Block, Kind, blocks, sentences
from covey_toolkit.text.relevance import fuse, keyword_scores, terms

_CODE_SPAN = re.compile(r"(`+[^`]+`+)")
_IMAGE = re.compile(r"!\[[^\]]*\]\([^)]*\)")
_LINK = re.compile(r"\[([^\]]+)\]\((?:[^()\s]|\([^()]*\))*\)")
# A source's own footnote numbers would be taken for the answer's.
_NOISE = re.compile(r"\\?\[(?:\d+|[a-z]|note \d+|citation needed|edit)\\?\]|\*\*|</?su[bp]>|\\(?=[*_\[\]#<>])")
_SHORT_CELL = 3
_OF_SEVERAL = re.compile(r"\b(?:and|or|vs|versus|than|between|compar\w+|from \d+ to)\b", re.IGNORECASE)
_LINE_MARK = re.compile(r"^[ \t]*(?:>[ \t]*)*(?:[-*+] |#+ )?", re.M)


@dataclass(frozen=True)
class Excerpt:
    text: str
    quote: str
    """One unbroken stretch of the passage, holding all that `text` says."""


@dataclass(frozen=True)
class _Unit:
    """A sentence, a table row or a code block."""

    block: Block
    start: int
    end: int
    shown: str

    @property
    def kind(self) -> Kind:
        return self.block.kind


def excerpt(query: str, passage: str, size: int) -> Excerpt:
    """The `size` best units of a passage, in the order in which they were written. Empty if it is all markup."""
    found = blocks(passage)
    body = [block for block in found if block.kind != "heading"] or found
    units = [unit for block in body for unit in _units(passage, block) if unit.shown]
    if not units:
        return Excerpt("", "")
    chosen = set(_best(query, units, size))
    if any(units[at].kind == "table" for at in chosen) and (rows := rows_asked(query, passage)):
        chosen = {at for at in chosen if units[at].kind != "table"}
        chosen.update([at for at, unit in enumerate(units) if unit.shown in rows][:size])
    for at in sorted(chosen):
        chosen.update(_companions(units, at))
    order = sorted(chosen)
    text = units[order[0]].shown
    for before, at in pairwise(order):
        if units[before].kind == units[at].kind == "prose":
            is_item = passage[units[at].start : units[at].end].lstrip().startswith(("- ", "* ", "+ "))
            if is_item:
                text += "\n- "
            else:
                text += " " if at == before + 1 else " … "
        else:
            text += "\n\n"
        text += units[at].shown
    start, end = units[order[0]].start, units[order[-1]].end
    return Excerpt(text, passage[start:end].strip())


def units_of(passage: str) -> list[str]:
    """A passage's headings, sentences, table rows and code blocks, as they are shown."""
    return [unit.shown for block in blocks(passage) for unit in _units(passage, block) if unit.shown]


def rows_asked(query: str, passage: str) -> list[str] | None:
    """The table rows that have every label and short value of the table which the query names.

    None if it names fewer than two, or asks of several rows.
    """
    rows = [unit.shown for block in blocks(passage) if block.kind == "table" for unit in _units(passage, block)]
    cells = {cell for row in rows for cell in re.split(r"[;:] ", row) if len(cell.split()) <= _SHORT_CELL}
    named = set(terms(query)).intersection(terms(" ".join(cells)))
    if len(named) < 2 or _OF_SEVERAL.search(query):
        return None
    return [row for row in rows if named.issubset(terms(row))]


def _best(query: str, units: list[_Unit], size: int) -> list[int]:
    if len(units) == 1 or not terms(query):
        return list(range(min(size, len(units))))
    texts = [unit.shown for unit in units]
    scores = fuse(keyword_scores(query, texts), similarities(query, texts))
    best, *others = map(int, np.argsort(-scores, kind="stable"))
    # Sentences of the best one's paragraph give it context. Any other unit must score nearly as well as it.
    paragraph = units[best].block if units[best].kind == "prose" else None
    return [best, *(at for at in others if units[at].block == paragraph or scores[at] > 0.8 * scores[best])][:size]


def _companions(units: list[_Unit], at: int) -> list[int]:
    """The units to show with this one: a code block goes with the sentence that introduces it."""
    if units[at].kind == "code" and at and units[at - 1].kind == "prose":
        return [at - 1]
    if units[at].kind != "prose" or at + 1 == len(units):
        return []
    introduces_next = units[at + 1].kind == "code" or units[at].shown.endswith(":")
    return [at + 1] if introduces_next else []


def _units(passage: str, block: Block) -> list[_Unit]:
    written = passage[block.start : block.end]
    if block.kind == "code":
        # The fences stay out of the quote, since those of a long block that was cut are not the author's.
        opening, _, rest = written.partition("\n")
        fence = "~~~" if "~~~" in opening else "```"
        code = re.sub(rf"(^|\n)[ >]*{fence}+$", "", rest)
        start = block.start + len(opening) + 1
        shown = f"{opening[opening.index(fence) :]}\n{textwrap.dedent(code)}\n{fence}"
        return [_Unit(block, start, start + len(code), shown)] if code.strip() else []
    if block.kind != "table":
        return [_Unit(block, start, end, _plain(passage[start:end])) for start, end in sentences(passage, block)]
    header, _, *rows = re.finditer(r".+", written)
    return [_Unit(block, block.start + row.start(), block.start + row.end(), _row(header[0], row[0])) for row in rows]


def _row(header: str, row: str) -> str:
    names, cells = (
        [_plain(cell) for cell in re.split(r"(?<!\\)\|", line.strip().strip("|"))] for line in (header, row)
    )
    pairs = [f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=False) if cell]
    if len(pairs) > 1 and cells[0].startswith("`"):  # A setting or a command needs no label.
        pairs = [f"{cells[0]} — {cells[1] if len(cells) == 2 else '; '.join(pairs[1:])}"]
    return "; ".join(pairs).replace("\\|", "|")


def _plain(text: str) -> str:
    parts = _CODE_SPAN.split(_LINK.sub(r"\1", _IMAGE.sub("", _LINE_MARK.sub("", text))))
    parts[::2] = [_NOISE.sub("", part) for part in parts[::2]]
    return " ".join("".join(parts).split())
