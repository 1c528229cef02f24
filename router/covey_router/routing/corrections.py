"""Requests that someone has sent to the right specialist, and recognising them again."""

from collections.abc import Collection, Sequence

import numpy as np

from covey_core.tasks import Example
from covey_router.routing.features import Meanings, Spellings, words_of
from covey_router.routing.reading import LONGEST_READ

CLOSE_IN_MEANING = 0.82
CLOSE_IN_SPELLING = 0.6


class Corrections:
    """Of two corrections of one text, the later holds."""

    def __init__(self, corrections: Sequence[tuple[str, str]], meanings: Meanings | None) -> None:
        self._by_words = {_key(text): (text, specialist) for text, specialist in corrections}
        self.pairs = list(self._by_words.values())
        texts = [text[:LONGEST_READ] for text, _ in self.pairs]
        self._meanings = meanings
        self._index = meanings.encode(texts) if meanings else Spellings(texts)

    def find(self, text: str, choices: Collection[str]) -> Example | None:
        """The correction of this text or of a close paraphrase, if its specialist is among the choices."""
        if not self.pairs:
            return None
        if (same := self._by_words.get(_key(text))) and same[1] in choices:
            return Example(text=same[0][:LONGEST_READ], specialist=same[1], similarity=1)
        if isinstance(self._index, Spellings):
            similarities, close = self._index.compare([text[:LONGEST_READ]])[0], CLOSE_IN_SPELLING
        else:
            assert self._meanings
            similarities, close = self._index @ self._meanings.encode([text[:LONGEST_READ]])[0], CLOSE_IN_MEANING
        for at in np.argsort(-similarities)[: np.count_nonzero(similarities >= close)]:
            corrected, specialist = self.pairs[at]
            if specialist in choices:
                similarity = min(1, round(float(similarities[at]), 3))
                return Example(text=corrected[:LONGEST_READ], specialist=specialist, similarity=similarity)
        return None


def _key(text: str) -> str:
    return " ".join(words_of(text)) or text.strip()
