"""Requests that someone has sent to the right specialist, and recognising them again."""

from collections.abc import Collection, Sequence

import numpy as np

from covey_core.tasks import Example
from covey_router.routing.features import Matrix, Meanings, Spellings, words_of
from covey_router.routing.reading import LONGEST_READ

CLOSE_IN_MEANING = 0.82
CLOSE_IN_SPELLING = 0.6


class Corrections:
    """An index of (text, specialist) corrections. Of two corrections of one text, the later is kept."""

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
        same = self._by_words.get(_key(text))
        if same and same[1] in choices:
            return Example(text=same[0][:LONGEST_READ], specialist=same[1], similarity=1)
        similarities, threshold = self._compare(text[:LONGEST_READ])
        close_count = np.count_nonzero(similarities >= threshold)
        for index in np.argsort(-similarities)[:close_count]:
            corrected, specialist = self.pairs[index]
            if specialist in choices:
                similarity = min(1, round(float(similarities[index]), 3))
                return Example(text=corrected[:LONGEST_READ], specialist=specialist, similarity=similarity)
        return None

    def _compare(self, text: str) -> tuple[Matrix, float]:
        """The text's similarity to each correction, and the similarity from which it is a paraphrase."""
        if isinstance(self._index, Spellings):
            return self._index.compare([text])[0], CLOSE_IN_SPELLING
        assert self._meanings
        return self._index @ self._meanings.encode([text])[0], CLOSE_IN_MEANING


def _key(text: str) -> str:
    return " ".join(words_of(text)) or text.strip()
