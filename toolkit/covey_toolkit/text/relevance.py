"""How well texts answer a query: by their words (BM25), by their meaning, and by both."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import snowballstemmer
from numpy.typing import NDArray
from scipy import sparse

Scores = NDArray[np.float32]

_COLUMNS = 2**22  # Terms are hashed, so that counts made at different times can be stacked.
_K1, _B = 1.2, 0.75
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_STOP_WORDS = """
    a about am an and any are as at be been being but by can could did do does for from had has have he her him his how
    i if in into is it its many me much my of on or our s she should so t than that the their them then there these they
    this those to was we were what when where which who whom whose why will with would you your
"""
_STOPPED = frozenset(_STOP_WORDS.split())


@lru_cache(maxsize=200_000)
def _stem(word: str) -> str:
    plain = "".join(char for char in unicodedata.normalize("NFKD", word) if not unicodedata.combining(char))
    return str(snowballstemmer.stemmer("english").stemWord(plain))  # A stemmer cannot be shared between threads.


def content_words(text: str) -> list[str]:
    """The words that carry meaning, in lower case."""
    return [word for word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()) if word not in _STOPPED]


def terms(text: str) -> list[str]:
    """The content words without their accents and English endings. `AN_IDENTIFIER` also counts as a whole."""
    identifiers = (
        [word.casefold() for word in re.findall(r"\w+", text) if "_" in word.strip("_")] if "_" in text else []
    )
    return [_stem(word) for word in content_words(text)] + identifiers


def _column(term: str) -> int:
    return zlib.crc32(term.encode()) % _COLUMNS


def count_terms(texts: Sequence[str]) -> sparse.csr_array:
    """A row for each text, and a column for each term."""
    columns: list[int] = []
    counts: list[int] = []
    starts = [0]
    for text in texts:
        counted = Counter(map(_column, terms(text)))
        columns += counted
        counts += counted.values()
        starts.append(len(columns))
    parts = (np.array(counts, np.float32), np.array(columns, np.int32), np.array(starts, np.int32))
    return sparse.csr_array(parts, shape=(len(texts), _COLUMNS))


class Keywords:
    """BM25 over the rows of `count_terms`."""

    def __init__(self, counts: sparse.csr_array) -> None:
        entries = counts.tocoo()
        by_term = np.argsort(entries.col)
        self._columns, self._rows, self._counts = entries.col[by_term], entries.row[by_term], entries.data[by_term]
        lengths = counts.sum(axis=1)
        self._damping = _K1 * (1 - _B + _B * lengths / max(lengths.sum() / max(len(lengths), 1), 1))

    def scores(self, query: str) -> Scores:
        total = len(self._damping)
        scores = np.zeros(total, np.float32)
        for column in sorted({_column(term) for term in terms(query)}):
            start, end = np.searchsorted(self._columns, np.array([column, column + 1], self._columns.dtype))
            rows, counts = self._rows[start:end], self._counts[start:end]
            rarity = np.log(1 + (total - len(rows) + 0.5) / (len(rows) + 0.5))
            scores[rows] += rarity * counts * (_K1 + 1) / (counts + self._damping[rows])
        return scores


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
