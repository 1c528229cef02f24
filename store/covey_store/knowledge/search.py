"""Searching an owner's documents by keywords and by meaning."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sqlalchemy import Connection, select

from covey_core.context import Passage
from covey_store.database import Store
from covey_store.knowledge.documents import indexed_text, visible_to
from covey_store.tables.tasks import documents, passages
from covey_toolkit.text.embeddings import Encoder, Vectors, get_encoder
from covey_toolkit.text.relevance import Keywords, count_terms, fuse

_OWNERS_KEPT = 8
_IDS_A_QUERY = 500


class _Row(NamedTuple):
    document_id: str
    content_hash: str
    title: str
    url: str
    position: int
    text: str


@dataclass(frozen=True)
class _Corpus:
    """What one owner can see, a row for each passage. It never changes, so searches need no lock."""

    hashes: dict[str, str]
    rows: list[_Row]
    counts: sparse.csr_array
    keywords: Keywords
    vectors: Vectors
    """NaN for a passage that has no vector from this process's encoder."""


class DocumentIndex:
    """Scores in memory, so both databases rank alike. Each search first asks SQL which documents have changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._corpora: dict[str, _Corpus] = {}
        self._updating = threading.Lock()

    def search(self, owner: str, query: str, limit: int = 10) -> list[Passage]:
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
        scores = fuse(corpus.keywords.scores(query), similarities)
        return [
            Passage(
                **corpus.rows[index]._asdict(),
                score=float(scores[index]),
                similarity=None if np.isnan(similarities[index]) else float(similarities[index]),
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
            changed = [id for id, hash in hashes.items() if old is None or old.hashes.get(id) != hash]
            rows, vectors = [], []
            for start in range(0, len(changed), _IDS_A_QUERY):
                for *row, made_by, embedding in self._store.read(
                    _passages, owner, changed[start : start + _IDS_A_QUERY]
                ):
                    rows.append(_Row(*row))
                    vectors.append(embedding if encoder and made_by == encoder.name else None)
            same = hashes.keys() - changed
            counts = count_terms([indexed_text(row.title, row.text) for row in rows])
            matrix = _matrix(vectors, encoder.dimensions if encoder else 0)
            if old:
                kept = np.flatnonzero([row.document_id in same for row in old.rows])
                rows = [old.rows[index] for index in kept] + rows
                counts = sparse.vstack([old.counts[kept], counts], format="csr")
                matrix = np.concatenate([old.vectors[kept], matrix])
            # A document may have changed between the two reads: what counts is the version that was loaded.
            corpus = _Corpus(
                {row.document_id: row.content_hash for row in rows}, rows, counts, Keywords(counts), matrix
            )
            others = [item for item in self._corpora.copy().items() if item[0] != owner]
            self._corpora = dict([*others, (owner, corpus)][-_OWNERS_KEPT:])
            return corpus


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
        select(*row, document.encoder, passage.embedding)
        .join_from(documents, passages, passage.document_id == document.id)
        .where(document.id.in_(ids), visible_to(owner))
        .order_by(document.name, passage.position)
    )
    return connection.execute(query).all()
