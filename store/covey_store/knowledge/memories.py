"""What agents have found out for an owner, recalled by meaning."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.context import Finding
from covey_core.errors import NotFound
from covey_core.tasks import Citation, new_id
from covey_store.database import Store
from covey_store.tables.knowledge import memories

m = memories.c
SEARCHED = 5000
"""How many of an owner's latest findings a recall looks through."""
# The least similarity that counts as a match, by embeddings and by words.
_NEAR = 0.4
_NEAR_BY_WORDS = 0.5
_EMBEDDED_CHARACTERS = 1000


def prepared(owner: str, task_id: str, query: str, text: str, citations: Sequence[Citation]) -> dict[str, Any]:
    """A row for `add`. Embedding is too slow to do inside a write."""
    from covey_toolkit.text.embeddings import get_encoder

    encoder = get_encoder()
    vectors = encoder.encode([query, text[:_EMBEDDED_CHARACTERS]]).astype("<f4").tobytes() if encoder else None
    fields = {"owner": owner, "task_id": task_id, "query": query, "text": text, "citations": list(citations)}
    return {"id": new_id("memory"), **fields, "encoder": encoder.name if encoder else None, "embedding": vectors}


def add(connection: Connection, row: dict[str, Any]) -> None:
    """Store a finding. It replaces the owner's earlier one for the same query."""
    connection.execute(memories.delete().where(m.owner == row["owner"], m.query == row["query"]))
    connection.execute(memories.insert(), row)


def recall(store: Store, owner: str, query: str, limit: int) -> list[Finding]:
    """The owner's findings that are nearest to the query, or the latest if it has no search terms."""
    import numpy as np

    from covey_toolkit.text.embeddings import get_encoder
    from covey_toolkit.text.relevance import coverage, terms

    if not terms(query):
        return store.read(list_findings, owner, limit)
    latest = (
        sa.select(m.id, m.query, m.encoder, m.embedding).where(m.owner == owner).order_by(m.id.desc()).limit(SEARCHED)
    )
    encoder = get_encoder()
    asked = encoder.encode([query])[0] if encoder else None
    nearness = {}
    for row in store.read(lambda connection: connection.execute(latest).all()):
        if encoder and asked is not None and row.encoder == encoder.name:
            nearness[row.id] = float((np.frombuffer(row.embedding, "<f4").reshape(2, -1) @ asked).max()) / _NEAR
        else:
            nearness[row.id] = coverage(query, row.query) / _NEAR_BY_WORDS
    best = [id for id in sorted(nearness, key=lambda id: -nearness[id])[:limit] if nearness[id] >= 1]
    found = store.read(
        lambda connection: connection.execute(sa.select(memories).where(m.id.in_(best))).mappings().all()
    )
    return sorted((Finding(**row) for row in found), key=lambda finding: best.index(finding.id))


def list_findings(connection: Connection, owner: str, limit: int, before: str | None = None) -> list[Finding]:
    query = sa.select(memories).where(m.owner == owner)
    if before:
        query = query.where(m.id < before)
    return [Finding(**row) for row in connection.execute(query.order_by(m.id.desc()).limit(limit)).mappings()]


def forget(connection: Connection, owner: str, id: str | None) -> int:
    """Delete one finding, or with no id all of the owner's, and return how many that was."""
    deleting = memories.delete().where(m.owner == owner)
    if id:
        deleting = deleting.where(m.id == id)
    count = connection.execute(deleting).rowcount
    if id and not count:
        raise NotFound(f"There is no memory {id[:80]}.")
    return count
