"""Searching an owner's documents by keywords and by meaning."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from covey_core.context import Passage
from covey_store.database import Store
from covey_store.knowledge.documents import indexed_text, visible_to
from covey_store.tables.knowledge import documents, passages
from covey_toolkit.text.embeddings import Encoder, Vectors, get_encoder
from covey_toolkit.text.relevance import Keywords, TermCounts, count_terms, fuse

_OWNERS_KEPT = 8
_IDS_A_QUERY = 500
_LEAST_SCORE = 1e-6


class _Row(NamedTuple):
    document_id: str
    content_hash: str
    title: str
    url: str
    position: int
    text: str
    file: str
    page: int | None


@dataclass(frozen=True)
class _Corpus:
    """What one owner can see, a row for each passage. It never changes, so searches need no lock."""

    hashes: dict[str, str]
    rows: list[_Row]
    counts: TermCounts
    keywords: Keywords
    vectors: Vectors
    """NaN for a passage that has no vector from this process's encoder."""


class DocumentIndex:
    """Scores in memory, so both databases rank alike. Each search first asks SQL which documents have changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._corpora: dict[str, _Corpus] = {}
        self._updating = threading.Lock()

    def names(self, owner: str) -> list[str]:
        query = select(documents.c.name).where(visible_to(owner)).order_by(documents.c.name)
        return self._store.read(lambda connection: list(connection.scalars(query)))

    def search(self, owner: str, query: str, limit: int = 10, names: Collection[str] | None = None) -> list[Passage]:
        """With `names`, only the documents of those names are searched, and an empty query gives their openings."""
        hashes = self._store.read(_hashes, owner)
        if not hashes:
            self._corpora.pop(owner, None)
            return []
        encoder = get_encoder()
        corpus = self._corpora.get(owner)
        if corpus is None or corpus.hashes != hashes:
            corpus = self._update(owner, encoder)
        if encoder:
            similarities = corpus.vectors @ encoder.encode([query])[0]
        else:
            similarities = np.full(len(corpus.rows), np.nan, np.float32)
        keywords = corpus.keywords.scores(query)
        if names is None:
            scores = fuse(keywords, similarities)
        else:
            is_named = np.array([row.file in names for row in corpus.rows], bool)
            found = fuse(keywords * is_named, similarities) if query else np.ones_like(keywords)
            scores = np.maximum(found, _LEAST_SCORE) * is_named
        rarities = corpus.keywords.rarities(query)
        return [
            Passage(
                **corpus.rows[index]._asdict(),
                score=float(scores[index]),
                similarity=None if np.isnan(similarities[index]) else float(similarities[index]),
                rarities=rarities,
            )
            for index in np.argsort(-scores, kind="stable")[: max(limit, 0)]
            if scores[index] > 0
        ]

    def _update(self, owner: str, encoder: Encoder | None) -> _Corpus:
        with self._updating:
            old = self._corpora.get(owner)
            hashes = self._store.read(_hashes, owner)  # Another thread may have done the work meanwhile.
            if old and old.hashes == hashes:
                return old
            corpus = self._load(owner, hashes, old, encoder)
            others = [item for item in self._corpora.copy().items() if item[0] != owner]
            newest_last = [*others, (owner, corpus)]
            self._corpora = dict(newest_last[-_OWNERS_KEPT:])
            return corpus

    def _load(self, owner: str, hashes: dict[str, str], old: _Corpus | None, encoder: Encoder | None) -> _Corpus:
        """Read the documents that are new or changed, and take the rest from `old`."""
        changed = [id for id, hash in hashes.items() if old is None or old.hashes.get(id) != hash]
        rows, embeddings = [], []
        for start in range(0, len(changed), _IDS_A_QUERY):
            stored = self._store.read(_passages, owner, changed[start : start + _IDS_A_QUERY])
            for *row, made_by, embedding in stored:
                rows.append(_Row(*row))
                embeddings.append(embedding if encoder and made_by == encoder.name else None)
        counts = count_terms([indexed_text(row.title, row.text) for row in rows])
        vectors = _matrix(embeddings, encoder.dimensions if encoder else 0)
        if old:
            unchanged = hashes.keys() - changed
            keep = np.array([row.document_id in unchanged for row in old.rows], bool)
            rows = [*compress(old.rows, keep), *rows]
            counts = old.counts.select(keep).followed_by(counts)
            vectors = np.concatenate([old.vectors[keep], vectors])
        # A document may have changed between the two reads: what counts is the version that was loaded.
        loaded_hashes = {row.document_id: row.content_hash for row in rows}
        return _Corpus(loaded_hashes, rows, counts, Keywords(counts), vectors)


def _matrix(embeddings: list[bytes | None], dimensions: int) -> Vectors:
    missing = np.full(dimensions, np.nan, "<f4").tobytes()
    joined = b"".join(each if each and len(each) == len(missing) else missing for each in embeddings)
    return np.frombuffer(joined, "<f4").reshape(len(embeddings), dimensions)


def _hashes(connection: Connection, owner: str) -> dict[str, str]:
    query = select(documents.c.id, documents.c.content_hash).where(visible_to(owner)).order_by(documents.c.id)
    return dict(connection.execute(query).all())


def _passages(connection: Connection, owner: str, ids: list[str]) -> Sequence[Any]:
    document, passage = documents.c, passages.c
    row = (document.id, document.content_hash, document.title, document.url, passage.position, passage.text)
    query = (
        select(*row, document.name, passage.page, document.encoder, passage.embedding)
        .join_from(documents, passages, passage.document_id == document.id)
        .where(document.id.in_(ids), visible_to(owner))
        .order_by(document.name, passage.position)
    )
    return connection.execute(query).all()
