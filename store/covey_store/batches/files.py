"""Uploaded files, kept in chunks so that none is ever whole in memory or holds the write lock for long."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.errors import NotFound
from covey_core.tasks import new_id
from covey_store.database import Store
from covey_store.tables.batches import batches, file_chunks, files
from covey_store.tables.columns import now

CHUNK_BYTES = 2**20
_ABANDONED_AFTER = 3600

f = files.c


@dataclass(frozen=True, slots=True)
class StoredFile:
    """A file's description, without its bytes."""

    id: str
    owner: str
    filename: str
    purpose: str
    state: str
    batch_id: str | None
    """Set on a batch's output, which has no chunks and is written from the batch's tasks when it is read."""
    bytes: int | None
    """None until a batch's output is first measured."""
    created_at: float


def upload(store: Store, owner: str, filename: str, purpose: str, source: IO[bytes]) -> str:
    """Store a file and return its id. No query finds the file until it is whole."""
    file_id = new_id("file")
    store.write(_begin, file_id, owner, filename, purpose)
    size = 0
    for position, data in enumerate(iter(lambda: source.read(CHUNK_BYTES), b"")):
        store.write(_add_chunk, file_id, position, data)
        size += len(data)
    store.write(set_size, file_id, size)
    return file_id


def _begin(connection: Connection, file_id: str, owner: str, filename: str, purpose: str) -> None:
    connection.execute(files.delete().where(f.state == "uploading", f.created_at < now() - _ABANDONED_AFTER))
    values = {"id": file_id, "owner": owner, "filename": filename, "purpose": purpose, "state": "uploading"}
    connection.execute(files.insert().values(values))


def _add_chunk(connection: Connection, file_id: str, position: int, data: bytes) -> None:
    connection.execute(file_chunks.insert(), {"file_id": file_id, "position": position, "data": data})


def set_size(connection: Connection, file_id: str, size: int) -> None:
    connection.execute(files.update().where(f.id == file_id, f.bytes.is_(None)).values(bytes=size, state="ready"))


def add_output(connection: Connection, owner: str, batch_id: str, kind: str) -> str:
    file_id = new_id("file")
    values = {"id": file_id, "owner": owner, "filename": f"{batch_id}_{kind}.jsonl", "batch_id": batch_id}
    connection.execute(files.insert().values(purpose="batch_output", state="ready", **values))
    return file_id


def chunks(store: Store, file_id: str) -> Iterator[bytes]:
    position = 0
    while (data := store.read(_get_chunk, file_id, position)) is not None:
        yield data
        position += 1


def _get_chunk(connection: Connection, file_id: str, position: int) -> bytes | None:
    c = file_chunks.c
    return connection.scalar(sa.select(c.data).where(c.file_id == file_id, c.position == position))


def get(connection: Connection, owner: str, file_id: str, *, lock: bool = False) -> StoredFile:
    query = sa.select(files).where(f.id == file_id, f.owner == owner, f.state == "ready")
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise NotFound(f"There is no file {file_id}.")
    return StoredFile(**row._mapping)


def page(
    connection: Connection, owner: str, *, limit: int, after: str | None, purpose: str | None, newest_first: bool
) -> list[StoredFile]:
    query = sa.select(files).where(f.owner == owner, f.state == "ready")
    if purpose:
        query = query.where(f.purpose == purpose)
    if after:
        query = query.where(f.id < after if newest_first else f.id > after)
    query = query.order_by(f.id.desc() if newest_first else f.id).limit(limit)
    return [StoredFile(**row) for row in connection.execute(query).mappings()]


def delete(connection: Connection, owner: str, file_id: str) -> None:
    """Delete a file. A batch's input is only hidden, since the batch's results are written beside its columns."""
    get(connection, owner, file_id, lock=True)
    b = batches.c
    needed = sa.exists().where(b.status != "failed", sa.or_(b.input_file_id == file_id, b.photos_file_id == file_id))
    connection.execute(files.delete().where(f.id == file_id, ~needed))
    connection.execute(files.update().where(f.id == file_id).values(state="deleted"))
