"""The user's documents: adding, updating, listing and removing them."""

import hashlib
import json
import re
import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote

import sqlalchemy as sa
from pydantic import BaseModel

from covey_core.errors import BadRequest, NotFound
from covey_store.database import Store
from covey_store.tables.columns import now, upsert
from covey_store.tables.knowledge import documents, passages
from covey_toolkit.text.embeddings import get_encoder
from covey_toolkit.text.passages import split_passages

# One document is written in one transaction, which holds up the process's other writes.
MAX_PASSAGES = 10_000
PASSAGES_A_PAGE = 30
_LEAST_SHARED = 0.8
"""The share of a quote's words that a passage must have, since a quote from a table is reworded."""


class Document(BaseModel):
    id: str
    owner: str
    name: str
    title: str
    url: str
    shared: bool
    passages: int
    updated_at: datetime


class Saved(Document):
    change: Literal["added", "updated", "unchanged"]
    notes: list[str] = []
    """What of the file could not be read."""


class StoredPassage(BaseModel):
    position: int
    page: int | None
    text: str


class Excerpt(BaseModel):
    document: Document
    passages: list[StoredPassage]
    quoted: int | None = None
    """The position of the passage that holds the quote, if one does."""


def visible_to(owner: str) -> sa.ColumnElement[bool]:
    return sa.or_(documents.c.owner == owner, documents.c.shared)


def indexed_text(title: str, passage: str) -> str:
    """The text that a passage is found by. It has the title too, which often names the passage's subject."""
    return f"{title}\n{passage}"


def save_document(
    store: Store,
    owner: str,
    name: str,
    text: str,
    *,
    title: str = "",
    url: str = "",
    shared: bool | None = None,
    pages: Sequence[str] = (),
) -> Saved:
    """Add a document, or replace the owner's one of that name. With `shared` unset, it stays as it was.

    `pages` is the text again, page by page, if it has pages.
    """
    parts = enumerate(pages, 1) if pages else [(None, text)]
    paged = [(number, piece) for number, part in parts for piece in split_passages(part)]
    pieces = [piece for _, piece in paged]
    if not pieces:
        raise BadRequest(f"{name} holds no readable text.", code="no_text")
    if len(pieces) > MAX_PASSAGES:
        message = f"{name} makes {len(pieces):,} passages, and the limit is {MAX_PASSAGES:,}. Split it."
        raise BadRequest(message, code="too_large", status=413)
    encoder = get_encoder()
    title = title or name.replace("\\", "/").rpartition("/")[2]
    row = {"title": title, "url": url or f"covey:documents/{quote(name)}", "encoder": encoder.name if encoder else None}
    row["content_hash"] = hashlib.sha256(json.dumps([row, paged if pages else pieces]).encode()).hexdigest()[:32]
    same = store.write(_keep_if_same, owner, name, row["content_hash"], shared)
    if same:
        return same
    vectors = encoder.encode([indexed_text(title, piece) for piece in pieces]) if encoder else None
    embeddings = [None if vectors is None else vectors[n].astype("<f4").tobytes() for n in range(len(pieces))]
    embedded = [
        {"position": n, "text": piece, "page": page, "embedding": embeddings[n]}
        for n, (page, piece) in enumerate(paged)
    ]
    return store.write(_replace, owner, name, row if shared is None else {**row, "shared": shared}, embedded)


def list_documents(connection: sa.Connection, owner: str) -> list[Document]:
    """The owner's own documents and the shared ones, by name."""
    return sorted((Document(**row) for row in _describe(connection, visible_to(owner))), key=lambda each: each.name)


def excerpt(connection: sa.Connection, owner: str, id: str, start: int | None, quote: str) -> Excerpt:
    """A page of passages: from `start`, or else the page that holds the quote."""
    found = _describe(connection, sa.and_(documents.c.id == id, visible_to(owner)))
    if not found:
        raise NotFound(f"You have no document {id[:80]}.")
    p = passages.c
    query = sa.select(p.position, p.page, p.text).where(p.document_id == id).order_by(p.position)
    quoted = _find_quote(quote, {row.position: row.text for row in connection.execute(query)}) if quote else None
    if start is None:
        start = (quoted or 0) // PASSAGES_A_PAGE * PASSAGES_A_PAGE
    rows = connection.execute(query.where(p.position >= start).limit(PASSAGES_A_PAGE)).mappings()
    return Excerpt(document=Document(**found[0]), passages=[StoredPassage(**row) for row in rows], quoted=quoted)


def _find_quote(quote: str, texts: dict[int, str]) -> int | None:
    """The first passage with the quote's words in their order, or else the one that has most of them."""
    wanted = re.findall(r"\w+", quote.casefold())
    words = {position: re.findall(r"\w+", text.casefold()) for position, text in texts.items()}
    if not wanted:
        return None
    for position, own in words.items():
        if " ".join(wanted) in " ".join(own):
            return position
    shared = {position: len(set(wanted).intersection(own)) for position, own in words.items()}
    best = max(shared, key=lambda position: shared[position])
    return best if shared[best] >= _LEAST_SHARED * len(set(wanted)) else None


def remove_document(connection: sa.Connection, owner: str, id: str) -> None:
    if not connection.execute(documents.delete().where(documents.c.id == id, documents.c.owner == owner)).rowcount:
        raise NotFound(f"You have no document {id}. `covey docs list` shows yours.")


def _keep_if_same(
    connection: sa.Connection, owner: str, name: str, content_hash: str | None, shared: bool | None
) -> Saved | None:
    same = sa.and_(documents.c.owner == owner, documents.c.name == name, documents.c.content_hash == content_hash)
    reshared = False
    if shared is not None:
        resharing = documents.update().where(same, documents.c.shared != shared).values(shared=shared, updated_at=now())
        reshared = connection.execute(resharing).rowcount > 0
    found = _describe(connection, same)
    return Saved(**found[0], change="updated" if reshared else "unchanged") if found else None


def _replace(
    connection: sa.Connection, owner: str, name: str, row: dict[str, Any], embedded: list[dict[str, Any]]
) -> Saved:
    new_id = f"doc_{secrets.token_hex(8)}"
    # The upsert locks the document's row, so two uploads of one name cannot mix their passages.
    id = connection.execute(
        upsert(connection, documents)
        .values(id=new_id, owner=owner, name=name, **row)
        .on_conflict_do_update(index_elements=["owner", "name"], set_={**row, "updated_at": now()})
        .returning(documents.c.id)
    ).scalar_one()
    connection.execute(passages.delete().where(passages.c.document_id == id))
    connection.execute(passages.insert(), [{**each, "document_id": id} for each in embedded])
    return Saved(**_describe(connection, documents.c.id == id)[0], change="added" if id == new_id else "updated")


def _describe(connection: sa.Connection, which: sa.ColumnElement[bool]) -> Sequence[sa.RowMapping]:
    count = sa.select(sa.func.count()).where(passages.c.document_id == documents.c.id).scalar_subquery()
    return connection.execute(sa.select(documents, count.label("passages")).where(which)).mappings().all()
