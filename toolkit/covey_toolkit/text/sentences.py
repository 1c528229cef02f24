"""The sentence splitter that passages, citations and the judge's checks share."""

import re
from collections.abc import Iterator

_ENDING = re.compile(
    r"""
    [.!?] ["”’')\]*_]*+
    (?: \[ [^\]\n]{1,20} \] | [ ] \[ [\d,–\ -]{1,20} \] ){0,20}+  # Citation marks stay with their sentence.
    \s++ (?= [^\w\s]{0,8} (?P<next_letter>\w) )
    | [。！？]
    """,
    re.X,
)
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Fig|Gen|Rev|vs?|ca?|al|approx|e\.g|i\.e)$")
_ABBREVIATION_BEFORE_NUMBER = re.compile(r"\bNo$")
_LOOK_BACK = 12


def split_sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text, 0, len(text))]


def sentence_spans(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Where each sentence of `text[start:end]` starts and ends, without the white space that follows it."""
    for ending in _ENDING.finditer(text, start, end):
        before = text[max(start, ending.start() - _LOOK_BACK) : ending.start()]
        if _ends_sentence(ending, before):
            yield start, ending.start() + len(ending[0].rstrip())
            start = ending.end()
    if rest := text[start:end].rstrip():
        yield start, start + len(rest)


def _ends_sentence(ending: re.Match[str], before: str) -> bool:
    next_letter = ending["next_letter"]
    if next_letter is None:  # Chinese and Japanese stops have no other use.
        return True
    starts_line_or_code = ending[0].endswith("\n") or ending.string[ending.end()] == "`"
    if next_letter.islower() and not starts_line_or_code:
        return False
    if not ending[0].startswith("."):
        return True
    if next_letter.isdigit() and _ABBREVIATION_BEFORE_NUMBER.search(before):
        return False
    is_list_number = before.lstrip("( \t\n").isdigit()
    return not is_list_number and not _ABBREVIATION.search(before)
