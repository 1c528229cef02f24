"""How well texts answer a query: by their words (BM25), by their meaning, and by both."""

import math
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covey_toolkit.text.stemming import stem

Scores = NDArray[np.float32]

_TERM_IDS = 2**22  # Terms are hashed, so that counts made at different times can be joined.
_K1, _B = 1.2, 0.75
_UNSEEN_TEXTS = 10
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_STOP_WORDS = """
    a about am an and any are as at be been being but by can could did do does for from had has have he her him his how
    i if in into is it its many me much my of on or our s she should so t than that the their them then there these they
    this those to was we were what when where which who whom whose why will with would you your
"""
_STOPPED = frozenset(_STOP_WORDS.split())


def content_words(text: str) -> list[str]:
    """The words that carry meaning, in lower case."""
    return [word for word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()) if word not in _STOPPED]


def terms(text: str) -> list[str]:
    """The content words without their accents and English endings. `AN_IDENTIFIER` also counts as a whole."""
    found = [stem(word) for word in content_words(text)]
    if "_" in text:
        found += [word.casefold() for word in re.findall(r"\w+", text) if "_" in word.strip("_")]
    return found


def _term_id(term: str) -> int:
    return zlib.crc32(term.encode()) % _TERM_IDS


@dataclass(frozen=True)
class TermCounts:
    """How often each term occurs in each of some texts. `term_ids` and `counts` list one text after another."""

    term_ids: NDArray[np.int32]
    counts: NDArray[np.float32]
    distinct: NDArray[np.int32]
    """For each text, how many entries it has in the other two arrays."""

    def select(self, keep: NDArray[np.bool_]) -> "TermCounts":
        """The counts of the texts for which `keep` is true."""
        entries = np.repeat(keep, self.distinct)
        return TermCounts(self.term_ids[entries], self.counts[entries], self.distinct[keep])

    def followed_by(self, other: "TermCounts") -> "TermCounts":
        return TermCounts(
            np.concatenate([self.term_ids, other.term_ids]),
            np.concatenate([self.counts, other.counts]),
            np.concatenate([self.distinct, other.distinct]),
        )


def count_terms(texts: Sequence[str]) -> TermCounts:
    term_ids: list[int] = []
    counts: list[int] = []
    distinct = []
    for text in texts:
        counted = Counter(map(_term_id, terms(text)))
        term_ids += counted.keys()
        counts += counted.values()
        distinct.append(len(counted))
    return TermCounts(np.array(term_ids, np.int32), np.array(counts, np.float32), np.array(distinct, np.int32))


class Keywords:
    """A BM25 index. Its entries are sorted by term, so that a query finds each of its terms by bisection."""

    def __init__(self, counted: TermCounts) -> None:
        total = len(counted.distinct)
        rows = np.repeat(np.arange(total, dtype=np.int32), counted.distinct)
        by_term = np.argsort(counted.term_ids)
        self._term_ids = counted.term_ids[by_term]
        self._rows = rows[by_term]
        self._counts = counted.counts[by_term]
        lengths = np.bincount(rows, weights=counted.counts, minlength=total).astype(np.float32)
        mean_length = max(lengths.sum() / max(total, 1), 1)
        self._damping = _K1 * (1 - _B + _B * lengths / mean_length)

    def rarities(self, query: str) -> dict[str, float]:
        """Each term's inverse document frequency, as a share of that of a term which no text has."""
        # A few texts say little of which words are common, so they count as some more.
        total = len(self._damping) + _UNSEEN_TEXTS
        counts = {term: len(self._rows[self._entries(_term_id(term))]) for term in terms(query)}
        return {term: round(_rarity(count, total) / _rarity(0, total), 3) for term, count in counts.items()}

    def _entries(self, term_id: int) -> slice:
        return slice(*np.searchsorted(self._term_ids, np.array([term_id, term_id + 1], np.int32)))

    def scores(self, query: str) -> Scores:
        """A score for each text, in the order in which they were counted."""
        total = len(self._damping)
        scores = np.zeros(total, np.float32)
        for term_id in sorted({_term_id(term) for term in terms(query)}):
            entries = self._entries(term_id)
            rows, counts = self._rows[entries], self._counts[entries]
            scores[rows] += _rarity(len(rows), total) * counts * (_K1 + 1) / (counts + self._damping[rows])
        return scores


def _rarity(count: int, total: int) -> float:
    return math.log(1 + (total - count + 0.5) / (count + 0.5))


def keyword_scores(query: str, texts: Sequence[str]) -> Scores:
    return Keywords(count_terms(texts)).scores(query)


def fuse(keywords: Scores, similarities: Scores) -> Scores:
    """Equal shares for words and meaning. A text whose similarity is NaN has no vector, and goes by its words."""
    words = keywords / max(float(keywords.max(initial=0)), 1e-9)
    return np.where(np.isnan(similarities), words, (words + similarities) / 2).astype(np.float32)


def coverage(query: str, text: str) -> float:
    """The share of the query's terms that the text holds."""
    wanted = set(terms(query))
    return len(wanted.intersection(terms(text))) / len(wanted) if wanted else 0.0
