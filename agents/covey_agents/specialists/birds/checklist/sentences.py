"""Finding names among ordinary words."""

import re
from collections.abc import Iterator

from covey_agents.specialists.birds.checklist.names import Names
from covey_agents.specialists.birds.checklist.species import Match
from covey_agents.specialists.birds.checklist.spelling import WORD, fold
from covey_agents.specialists.birds.checklist.synonyms import Meaning

LONGEST_NAME = 7
# Looking for typos costs a hundred times an exact look-up, so a long text gets it at its start only.
WORDS_CHECKED_FOR_TYPOS = 80
SHORTEST_MISTYPED_WORD = 8

FUNCTION_WORDS = frozenset(
    """a about all also am an and any are as at be been between both but by can could did do does each for from give
    had has have how i if in is it its many me more most my no not of on or our please s show so some tell than that
    the their them there these they this those to us versus vs was we were what whats when where which who why with
    would you your""".split()  # noqa: SIM905
)
# A name does not run over a comma or a full stop, save in "St. Lucia" and "Mrs. Gould".
_GAP = re.compile(r"[\s_‐‑–-]+")
_CODE = re.compile(r"(?<![\w-])(?P<said>codes?\W{1,3})?(?P<code>[a-z][a-z0-9-]{2,8})(?![\w-])", re.IGNORECASE)


def find_names(names: Names, text: str) -> list[Match]:
    """The names in `text`, in its order. Where two overlap, the one of more words wins, and then the surer."""
    found = sorted(_candidates(names, text), key=lambda candidate: candidate[0])
    taken = bytearray(len(text))
    kept = []
    for match in [match for _, match in found] + list(_codes(names, text)):
        if not any(taken[match.start : match.end]):
            taken[match.start : match.end] = b"\1" * len(match.text)
            kept.append(match)
    return sorted(kept, key=lambda match: match.start)


def _candidates(names: Names, text: str) -> Iterator[tuple[tuple[int, int], Match]]:
    """Every run of words that is a name, with a sort key that puts longer and surer ones first."""
    tokens = list(WORD.finditer(text))
    words = [fold(token[0]) for token in tokens]
    for first, word in enumerate(words):
        if word in FUNCTION_WORDS:
            continue
        for last in range(first, min(first + LONGEST_NAME, len(words))):
            if last > first:
                gap = text[tokens[last - 1].end() : tokens[last].start()]
                if not _continues_name(words[last - 1], gap):
                    break
            span = words[first : last + 1]
            if span[-1] in FUNCTION_WORDS or (len(span) > 1 and names.is_one_word(span)):
                continue
            meaning, doubt = names.whole(span), 0
            if meaning is None:
                meaning, doubt = names.ending(span), 1
            if meaning is None and last < WORDS_CHECKED_FOR_TYPOS and _may_be_mistyped(names, span):
                meaning, doubt = names.mistyped(span), 2
                # A whole name and a short word beside it are not that name mistyped.
                if meaning and any(meaning.species == whole.species for whole in _names_one_word_shorter(names, span)):
                    continue
            if meaning:
                start = tokens[first].start()
                yield (-len(span), doubt), Match(text[start : tokens[last].end()], *meaning, start)


def _continues_name(word: str, gap: str) -> bool:
    """Whether a name can go on after this word and the characters that follow it."""
    if word in ("st", "mrs", "mt") and gap.startswith("."):
        gap = " " + gap.removeprefix(".")
    return _GAP.fullmatch(gap) is not None


def _names_one_word_shorter(names: Names, span: list[str]) -> list[Meaning]:
    meanings = [names.whole(span[1:]), names.whole(span[:-1])]
    return [meaning for meaning in meanings if meaning]


def _may_be_mistyped(names: Names, span: list[str]) -> bool:
    if len(span) == 1:
        return len(span[0]) >= SHORTEST_MISTYPED_WORD
    unknown = sum(not names.knows(word) for word in span)
    function_words = FUNCTION_WORDS.intersection(span)
    return unknown <= 2 and function_words <= {"of", "the"}


def _codes(names: Names, text: str) -> Iterator[Match]:
    """Many codes are ordinary words (SHOW, SNOW, LIST), so a word must be marked as a code to count as one."""
    mixed_case = text != text.upper()
    for found in _CODE.finditer(text):
        code = found["code"]
        is_marked = found["said"] or (mixed_case and code.isupper())
        meaning = names.code(code) if is_marked else None
        if meaning:
            yield Match(code, *meaning, found.start("code"))
