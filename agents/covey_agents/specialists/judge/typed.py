"""Reading a case out of a request as people type it."""

import re
from typing import Any

from covey_agents.specialists.judge.prose import FENCE

_KEYS = {
    "question": ("question", "q", "prompt", "instruction"),
    "answer": ("answer", "a", "claim", "statement", "response", "reply", "summary", "output"),
    "sources": ("source", "passage", "context", "evidence", "reference", "document", "original"),
    "front": ("front",),
    "back": ("back",),
}
_KEY_OF = {word: key for key, words in _KEYS.items() for word in words}
_LABEL = re.compile(
    rf"(?<![\w/-])\*{{0,8}}(?P<word>{'|'.join(_KEY_OF)})s?(?: text)?(?: ?(?P<n>\d+)| (?P<letter>[AB]))?\**:(?!//)\**",
    re.I,
)
_PAIRS = ({"front", "back"}, {"question", "answer"})
_NEXT_NUMBER = re.compile(r"\n\s*(?:(?:card )?\d+[.):]|card \d+|[-*•])$|\s[|/]$", re.I)
_ASKING = (
    r"(?:fact[- ]?check|check|verify|judge|grade|review|evaluate|assess|rate|score|mark|critique)"
    r"(?=\s*:| (?:this|that|these|the|my|it|if|whether|for)\b)"
    r"|(?:is|are|was) (?:this|that|it|these|the following|my)\b|true or false\b"
)
_OPENING = re.compile(
    rf"^\W*(?:(?:please|can you|could you) )*(?:is it (?:true|correct|right) that\b"
    r"|(?:fact[- ]?check|check|verify) (?:the \w+ )?(?:that|whether|if)\b(?!\s*:)"
    rf"|(?:{_ASKING})[^:?\n]{{0,80}}[:?\n])",
    re.I,
)
_ABOUT_THE_CASE = re.compile(rf"{_ASKING}|\b(?:answers?|claim|sources?|responses?|(?:flash)?card|better)\b", re.I)
_CLOSING = re.compile(
    r"(?<=[\s.,])(?:is|was) (?:this|that|it)(?: \w+)? (?:right|correct|true|accurate|supported)\W*$", re.I
)


def read_typed(text: str) -> dict[str, Any]:
    """The parts that `text` labels, under the keys of a `context`. Unlabelled text is the answer."""
    labels = _labels(text)
    parts: dict[str, list[str]] = {}
    for key, part in _parts(text, labels):
        parts.setdefault(key, []).append(part)
    found: dict[str, Any] = {key: each if key == "sources" else "\n".join(each) for key, each in parts.items()}
    opening = _trim(_OPENING.sub("", text[: labels[0].start()] if labels else text))
    answers = [each for each in parts.get("answer", []) if each]
    numbered_keys = [_KEY_OF[each["word"].lower()] for each in labels if each["n"] or each["letter"]]
    if numbered_keys.count("answer") > 1:
        found["answers"] = answers
        del found["answer"]
    elif not answers and not parts.keys() & {"front", "back"}:
        found["answer"] = opening.removesuffix("?")
    elif "question" not in found and opening.endswith("?") and not _ABOUT_THE_CASE.search(opening):
        found["question"] = opening
    return found


def read_pairs(text: str) -> list[dict[str, Any]]:
    """Each front with its back, or each question with its answer, if the text has several. They share its sources."""
    parts = _parts(text, _labels(text))
    sources = [part for key, part in parts if key == "sources"]
    sides = [(key, _NEXT_NUMBER.sub("", part)) for key, part in parts if key != "sources"]
    pairs = [dict(sides[at : at + 2]) for at in range(0, len(sides), 2)]
    if len(pairs) < 2 or any(pair.keys() not in _PAIRS for pair in pairs):
        return []
    return [pair | {"sources": sources} for pair in pairs]


def _parts(text: str, labels: list[re.Match[str]]) -> list[tuple[str, str]]:
    """Each label's key, and the text that follows it."""
    ends = [label.start() for label in labels[1:]] + [len(text)]
    return [
        (_KEY_OF[label["word"].lower()], _trim(text[label.end() : end]))
        for label, end in zip(labels, ends, strict=False)
    ]


def _labels(text: str) -> list[re.Match[str]]:
    """In mid-sentence ("the main source: coal") a word is a label only if it has a capital, or nothing else has."""
    outside_code = FENCE.sub(lambda block: " " * len(block[0]), text)
    found = list(_LABEL.finditer(outside_code))
    if text.islower():
        return found
    return [label for label in found if label["word"][0].isupper() or _starts_sentence(outside_code, label.start())]


def _starts_sentence(text: str, at: int) -> bool:
    while at and text[at - 1] in " \t\"'”":
        at -= 1
    return at == 0 or text[at - 1] in "\n.?!"


def _trim(part: str) -> str:
    part = _CLOSING.sub("", part).strip()
    quoted = re.fullmatch(r'["“]([^"“”]*)["”][.,]?', part)
    return quoted[1] if quoted else part
