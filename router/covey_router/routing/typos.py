"""Correcting typos, which an encoder reads as unrelated words."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

from covey_router.routing.features import fold, words_of

SHORTEST_CORRECTED = 5
# In a shorter word, one wrong letter makes another real word too often: "trade" and "trace".
SHORTEST_WITH_A_WRONG_LETTER = 8

_LETTERS = re.compile(r"[^\W\d_]{4,}")


class Speller:
    """Corrects typos to words of the examples, since those decide a route. A real word is never changed."""

    def __init__(self, texts: Iterable[str], is_word: Callable[[str], bool]) -> None:
        self._is_word = is_word
        self._counts = Counter(word for text in texts for word in words_of(text))
        by_initial = defaultdict(list)
        for word, _ in self._counts.most_common():
            if len(word) >= SHORTEST_CORRECTED:
                by_initial[word[0]].append(word)
        self._by_initial = dict(by_initial)

    def correct(self, text: str) -> str:
        return _LETTERS.sub(lambda found: self._correct_word(found[0]), fold(text))

    def _correct_word(self, word: str) -> str:
        if word in self._counts or self._is_word(word):
            return word
        known = self._by_initial.get(word[0], [])
        for near, _, _ in process.extract(word, known, scorer=OSA.distance, score_cutoff=1):
            inflected = word[:-1] == near[:-1] or word[:-1] == near or word == near[:-1]
            wrong_letter = len(word) == len(near) and sorted(word) != sorted(near)
            if not inflected and (not wrong_letter or len(word) >= SHORTEST_WITH_A_WRONG_LETTER):
                return near
        return word
