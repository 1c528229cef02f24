"""Passages that were read, and how well each bears on the question."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey_core.context import Passage
from covey_core.tasks import Citation
from covey_toolkit.text.embeddings import get_encoder
from covey_toolkit.text.passages import split_passages
from covey_toolkit.text.relevance import Scores, coverage, fuse, keyword_scores, terms

# Chosen on RAGTruth's questions, between the passages retrieved for a question and the best of all the others.
_RELEVANT = 0.4
_RELEVANT_BY_WORDS = 0.5

_EMBEDDED_A_PAGE = 8
_KEPT_A_PAGE = 3


@dataclass(frozen=True)
class Evidence:
    url: str
    title: str
    text: str
    score: float
    """Comparable between sources, for one question."""
    relevant: bool
    file: str | None = None
    page: int | None = None
    missing: Sequence[str] = ()
    """For a passage of the owner's documents: the question's words that it has nothing on."""

    def cited(self, n: int, quote: str) -> Citation:
        return Citation(n=n, title=self.title, url=self.url, quote=quote, file=self.file, page=self.page)


def similarities(query: str, texts: Sequence[str]) -> Scores:
    """Cosines, or NaN without an encoder."""
    encoder = get_encoder()
    if encoder is None:
        return np.full(len(texts), np.nan, np.float32)
    return np.asarray(encoder.encode(texts) @ encoder.encode([query])[0], np.float32)


def weigh(query: str, ranked: Sequence[Passage]) -> list[Evidence]:
    """Keep one search's order, and scale its scores by how good its results are in themselves."""
    strengths, relevant = [], []
    for passage in ranked:
        words = coverage(query, f"{passage.title}\n{passage.text}")
        strengths.append(words if passage.similarity is None else (words + passage.similarity) / 2)
        relevant.append(strengths[-1] >= (_RELEVANT_BY_WORDS if passage.similarity is None else _RELEVANT))
    # A cosine may be negative, and a negative scale would turn the order round.
    scale = max(0, *strengths) / max(ranked[0].score, 1e-9) if ranked else 0
    return [
        Evidence(each.url, each.title, each.text, round(each.score * scale, 4), bears, each.file, each.page)
        for each, bears in zip(ranked, relevant, strict=True)
    ]


def best_passages(query: str, title: str, url: str, text: str) -> list[Evidence]:
    """The parts of a page that bear most on the query. With no query, its opening."""
    pieces = split_passages(text)
    if not terms(query):
        return [Evidence(url, title, piece, 1 / rank, True) for rank, piece in enumerate(pieces[:_KEPT_A_PAGE], 1)]
    keywords = keyword_scores(query, pieces)
    shortlist = np.argsort(-keywords, kind="stable")[:_EMBEDDED_A_PAGE]  # Embedding a long page takes seconds.
    cosines = similarities(query, [f"{title}\n{pieces[index]}" for index in shortlist])
    scores = fuse(keywords[shortlist], cosines)
    ranked = [
        Passage(
            document_id=url,
            title=title,
            url=url,
            position=int(shortlist[at]),
            text=pieces[shortlist[at]],
            score=float(scores[at]),
            similarity=None if np.isnan(cosines[at]) else float(cosines[at]),
        )
        for at in np.argsort(-scores, kind="stable")[:_KEPT_A_PAGE]
    ]
    return weigh(query, ranked)


def choose(evidence: Sequence[Evidence], sources: int) -> list[Evidence]:
    """The best passage, then the best of each other source, and last a close rival from a source already taken."""
    by_text: dict[str, Evidence] = {}
    for each in sorted(evidence, key=lambda each: -each.score):
        if each.relevant:
            by_text.setdefault(each.text, each)
    ranked = list(by_text.values())
    leaders: dict[str, Evidence] = {}
    for each in ranked:
        if each.score >= 0.7 * ranked[0].score and len(leaders) < sources:
            leaders.setdefault(each.url, each)
    rivals = [each for each in ranked[:3] if each not in leaders.values() and each.score >= 0.8 * ranked[0].score]
    return sorted([*leaders.values(), *rivals[:1]], key=lambda each: -each.score)
