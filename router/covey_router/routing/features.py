"""Two measures of how alike texts are: by meaning, and by spelling."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from covey_toolkit.text.embeddings import Encoder, Vectors

Matrix = NDArray[np.float32]

_WORD = re.compile(r"\w+")
_UNRELATED = (
    "the kettle has boiled",
    "how are prime numbers distributed?",
    "cancel my train ticket",
    "she plays the cello",
    "granite is an igneous rock",
    "who scored in the final?",
)


def fold(text: str) -> str:
    """The text in lower case with single spaces, and without lone surrogates, which break the tokenizer."""
    return " ".join(unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).casefold().split())


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


class Meanings:
    """An encoder's vectors, on a scale where unrelated texts score about 0 and equal ones 1."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        probes = encoder.encode(_UNRELATED)
        # Some encoders put all texts in a narrow cone. Thresholds would then mean something else for each of them.
        floor = float((probes @ probes.T)[np.triu_indices(len(probes), 1)].mean())
        centre = probes.mean(axis=0)
        self._centre = centre if floor > 0.2 else np.zeros_like(centre)

    def encode(self, texts: Sequence[str]) -> Vectors:
        return unit(self._encoder.encode([fold(text) for text in texts]) - self._centre)

    def can_read(self, text: str) -> bool:
        return self._encoder.can_read(fold(text))


class Spellings:
    """TF-IDF cosines with a fixed list of texts: half from words and word pairs, half from runs of letters."""

    def __init__(self, texts: Sequence[str]) -> None:
        counted = [_grams(text) for text in texts]
        document_counts = Counter(gram for kinds in counted for kind in kinds for gram in kind)
        self._size = len(texts)
        self._unseen_idf = math.log(1 + self._size) + 1
        self._idf = {gram: self._unseen_idf - math.log(1 + count) for gram, count in document_counts.items()}
        postings = defaultdict(list)
        for row, kinds in enumerate(counted):
            for gram, weight in self._weigh(kinds).items():
                postings[gram].append((row, weight))
        self._postings = {gram: np.array(found, dtype=np.float32) for gram, found in postings.items()}

    def compare(self, texts: Sequence[str]) -> Matrix:
        cosines = np.zeros((len(texts), self._size), dtype=np.float32)
        for row, text in enumerate(texts):
            known = {gram: weight for gram, weight in self._weigh(_grams(text)).items() if gram in self._postings}
            if known:
                postings = [self._postings[gram] for gram in known]
                found = np.concatenate(postings)
                weights = np.repeat(list(known.values()), [len(posting) for posting in postings])
                cosines[row] = np.bincount(found[:, 0].astype(np.intp), found[:, 1] * weights, self._size)
        return cosines

    def _weigh(self, kinds: Sequence[Counter[str]]) -> dict[str, float]:
        weights = {}
        for kind in kinds:
            # Unseen grams count towards the length, so that one known word among strange ones is a weak match.
            raw = {gram: (1 + math.log(count)) * self._idf.get(gram, self._unseen_idf) for gram, count in kind.items()}
            length = math.hypot(*raw.values()) * math.sqrt(len(kinds))
            weights.update({gram: weight / length for gram, weight in raw.items()})
        return weights


def _grams(text: str) -> tuple[Counter[str], Counter[str]]:
    """Counts of the text's words and word pairs, and of its runs of three and four letters."""
    words = words_of(text)
    whole = [f"={word}" for word in words] + [f"={first} {second}" for first, second in pairwise(words)]
    padded = [f" {word} " for word in words]
    runs = [word[start : start + size] for word in padded for size in (3, 4) for start in range(len(word) - size + 1)]
    return Counter(whole), Counter(runs)


def unit(vectors: Vectors) -> Vectors:
    """The vectors scaled to length 1."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9), dtype=np.float32)
