"""Finding the part of a request that says what is wanted."""

import re
from dataclasses import dataclass

from covey_router.routing.features import words_of

LONGEST_READ = 320
LONGEST_INSTRUCTION = 160
LONGEST_FOLLOW_UP = 12
LONGEST_FRAGMENT = 4
"""So few words, as in "why?" and "in Spain", bring no subject of their own."""

_LEAD_IN = re.compile(r":\s|\n")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n\s*")
_LINK = re.compile(r"https?://\S+", re.IGNORECASE)
_OPENERS = (
    *("and ", "but ", "also ", "so ", "then ", "what about ", "how about ", "what else ", "same ", "now for "),
    *("only ", "just the ", "except ", "without ", "page ", "which one ", "the first ", "the second ", "the last "),
    *("no i meant ", "sorry i meant ", "i meant ", "i mean ", "not the "),
)
_OPENING = re.compile(rf"^\W*(?:{'|'.join(_OPENERS)})*(?:for |the |an? )*", re.IGNORECASE)
_BACK_REFERENCES = frozenset(
    "it its they them their that those these ones he she his her more again else another shorter longer".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Passage:
    text: str
    weight: float = 1.0


def passages(text: str) -> list[Passage]:
    """The readings of a request. The one that fits an agent best, after weighting, is the one that counts.

    Pasted material is about anything at all, so the instruction before it, or after it, outweighs it.
    """
    text = text.strip()
    if len(text) > 8 * LONGEST_READ:
        text = f"{text[: 4 * LONGEST_READ]} {text[-4 * LONGEST_READ :]}"
    text = _LINK.sub("http link", text)
    lead_in = _LEAD_IN.search(text, 0, LONGEST_INSTRUCTION)
    if lead_in is None and len(text) <= LONGEST_READ:
        return [Passage(text)]
    if lead_in is not None and len(text) <= LONGEST_INSTRUCTION:
        return [Passage(text), Passage(text[: lead_in.start()], 0.9)]
    sentences = _SENTENCE_END.split(text)
    first = text[: lead_in.start()] if lead_in else sentences[0][:LONGEST_INSTRUCTION]
    found = [Passage(first), Passage(text[:LONGEST_READ], 0.5)]
    last = sentences[-1]
    if len(last) <= LONGEST_INSTRUCTION:
        looks_like_instruction = last.endswith("?") or text.endswith(f"\n{last}")
        found.append(Passage(last, 0.9 if looks_like_instruction else 0.5))
    return found


def refers_back(text: str) -> bool:
    """Whether a short text leans on an earlier turn, as "and its family?" does. The cues are English."""
    words = words_of(text[:LONGEST_READ])
    if len(words) > LONGEST_FOLLOW_UP:
        return False
    has_opener = f"{' '.join(words)} ".startswith(_OPENERS)
    return has_opener or not _BACK_REFERENCES.isdisjoint(words)


def without_opener(text: str) -> str:
    """The "kea" of "and the kea?"."""
    return _OPENING.sub("", text.replace(",", "", 1), count=1)


def leans_on_thread(text: str) -> bool:
    """Whether a text that follows another may mean something else after each."""
    return refers_back(text) or len(words_of(text[:LONGEST_READ])) <= LONGEST_FRAGMENT
