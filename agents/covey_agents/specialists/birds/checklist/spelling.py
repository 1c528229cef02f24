"""Reducing a name to what stays the same however it is written."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

WORD = re.compile(r"[^\W_]+(?:['’‘ʻʼ`´\u0300-\u036f]+[^\W_]*)*")
FUNCTION_WORDS = frozenset(
    """a about all also am an and any are as at be been between both but by can could did do does each for from give
    had has have how i if in is it its many me more most my no not of on or our please s show so some tell than that
    the their them there these they this those to us versus vs was we were what whats when where which who why with
    would you your""".split()  # noqa: SIM905
)
_NOT_PLAIN = re.compile(r"['’‘ʻʼ`´\u0300-\u036f]")
_VARIANTS = (("gray", "grey"), ("colour", "color"), ("mousta", "musta"), ("sulph", "sulf"))
_ABBREVIATIONS = {"saint": "st", "mount": "mt", "gt": "great", "lsr": "lesser"}
_PLURALS = (("geese", "goose"), ("mice", "mouse"), ("men", "man"), ("ies", "y"), ("s", ""), ("es", ""))


@lru_cache(maxsize=50_000)
def fold(word: str) -> str:
    """One word without case, accents or apostrophes, and with one spelling for British and American."""
    word = _NOT_PLAIN.sub("", unicodedata.normalize("NFKD", _NOT_PLAIN.sub("", word).casefold()))
    for variant, kept in _VARIANTS:
        word = word.replace(variant, kept)
    return _ABBREVIATIONS.get(word, word)


def words_of(name: str) -> list[str]:
    return [fold(word) for word in WORD.findall(name)]


@lru_cache(maxsize=20_000)  # The editions repeat nearly all of each other's names.
def key_of(name: str) -> str:
    """Checklists disagree on Scrub Robin, Scrub-Robin and Scrubrobin, so a key has no gaps at all."""
    return "".join(words_of(name))


def singular_keys(words: Sequence[str]) -> Iterator[str]:
    """The key of the words as they stand, then of each singular that they might be the plural of."""
    key = "".join(words)
    yield key
    for plural, singular in _PLURALS:
        if key.endswith(plural):
            yield key.removesuffix(plural) + singular
    if "birdsof" in key:
        yield key.replace("birdsof", "birdof")
