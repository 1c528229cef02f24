"""Finding names among ordinary words."""

import re
from collections.abc import Container, Iterator

from covey_agents.specialists.birds.checklist.names import Names
from covey_agents.specialists.birds.checklist.species import Match, Meaning
from covey_agents.specialists.birds.checklist.spelling import FUNCTION_WORDS, WORD, fold

LONGEST_NAME = 7
# Looking for typos costs many times an exact look-up, so a long text gets it at its start only.
WORDS_CHECKED_FOR_TYPOS = 80
SHORTEST_MISTYPED_WORD = 8
SHORTEST_EBIRD_CODE = 6

# A name does not run over a comma or a full stop, save in "St. Lucia" and "Mrs. Gould".
_GAP = re.compile(r"[\s_‐‑–-]+")
_CODE = re.compile(r"(?<![\w-])(?P<said>codes?\W{1,3})?(?P<code>[a-z][a-z0-9-]{2,8})(?![\w-])", re.IGNORECASE)


def find_names(names: Names, text: str, ordinary: Container[str] = ()) -> list[Match]:
    """The names in `text`, in its order. Where two overlap, the one of more words wins, and then the surer.

    A word that is `ordinary` is never taken for a slip, nor for a name all by itself.
    """
    found = sorted(_candidates(names, text, ordinary), key=lambda candidate: candidate[0])
    taken = bytearray(len(text))
    kept = []
    for match in [match for _, match in found] + list(_codes(names, text, ordinary)):
        if not any(taken[match.start : match.end]):
            taken[match.start : match.end] = b"\1" * len(match.text)
            kept.append(match)
    return sorted(kept, key=lambda match: match.start)


def _candidates(names: Names, text: str, ordinary: Container[str]) -> Iterator[tuple[tuple[int, int], Match]]:
    """Every run of words that is a name, with a sort key that puts longer and surer ones first."""
    tokens = list(WORD.finditer(text))
    words = [fold(token[0]) for token in tokens]
    for first, word in enumerate(words):
        if word in FUNCTION_WORDS and not (word == "many" and _opens_a_name(names, words[first:])):
            continue
        for last in range(first, min(first + LONGEST_NAME, len(words))):
            if last > first:
                gap = text[tokens[last - 1].end() : tokens[last].start()]
                if not _continues_name(words[last - 1], gap):
                    break
            span = words[first : last + 1]
            if span[-1] in FUNCTION_WORDS or (len(span) > 1 and names.is_one_word(span)):
                continue
            if len(span) == 1 and word in ordinary:
                continue
            meaning, doubt = names.whole(span) or _scientific(names, span, ordinary), 0
            if meaning is None:
                meaning, doubt = names.ending(span), 1
            if meaning is None and last < WORDS_CHECKED_FOR_TYPOS and _may_be_mistyped(names, span, ordinary):
                meaning, doubt = names.mistyped(span), 2
                # A whole name and a short word beside it are not that name mistyped.
                if meaning and any(meaning.species == whole.species for whole in _names_one_word_shorter(names, span)):
                    continue
            if meaning:
                start = tokens[first].start()
                yield (-len(span), doubt), Match(text[start : tokens[last].end()], *meaning, start)


def _opens_a_name(names: Names, words: list[str]) -> bool:
    """Whether the words start with a whole name, as "many-banded aracari" does and "many aracaris" does not."""
    return any(names.whole(words[:size]) for size in range(2, LONGEST_NAME))


def _continues_name(word: str, gap: str) -> bool:
    """Whether a name can go on after this word and the characters that follow it."""
    if word in ("st", "mrs", "mt") and gap.startswith("."):
        gap = " " + gap.removeprefix(".")
    return _GAP.fullmatch(gap) is not None


def _names_one_word_shorter(names: Names, span: list[str]) -> list[Meaning]:
    meanings = [names.whole(span[1:]), names.whole(span[:-1])]
    return [meaning for meaning in meanings if meaning]


def _scientific(names: Names, span: list[str], ordinary: Container[str]) -> Meaning | None:
    """A name in an old genus, or with a third name."""
    genus, *epithets = span
    if not names.latin.is_genus(genus) or len(epithets) not in (1, 2):
        return None
    if any(word in ordinary or word in FUNCTION_WORDS for word in span):
        return None
    binomial = names.whole(span[:2]) or names.latin.inferred(genus, epithets[0])
    if binomial and len(epithets) == 2:
        return names.latin.with_third(binomial, epithets[1])
    return binomial


def _may_be_mistyped(names: Names, span: list[str], ordinary: Container[str]) -> bool:
    if len(span) == 1:
        return len(span[0]) >= SHORTEST_MISTYPED_WORD
    unknown = [word for word in span if not names.knows(word)]
    if len(unknown) > 2 or any(word in ordinary for word in unknown):
        return False
    # "The" and "of" are in names only as in Cock-of-the-rock: never first, and "the" only after "of".
    inner = " ".join(span).replace(" of the ", " ").replace(" of ", " ")
    return FUNCTION_WORDS.isdisjoint(inner.split())


def _codes(names: Names, text: str, ordinary: Container[str]) -> Iterator[Match]:
    """Many codes are ordinary words (SHOW, SNOW, LIST), so a word must be marked as a code to count as one."""
    mixed_case = text != text.upper() or len(WORD.findall(text)) == 1
    speaks_of_codes = re.search(r"\b(?:codes?|ebird)\b", text, re.IGNORECASE) is not None
    for found in _CODE.finditer(text):
        code = found["code"]
        is_ebirds = len(code) >= SHORTEST_EBIRD_CODE and (code[-1].isdecimal() or speaks_of_codes)
        is_marked = found["said"] or (mixed_case and code.isupper()) or is_ebirds
        is_frame = code.lower() in FUNCTION_WORDS or (code.lower() in ordinary and not code.isupper())
        meaning = names.code(code) if is_marked and not is_frame else None
        if meaning:
            yield Match(code, *meaning, found.start("code"))
