"""The photos that owners have labelled, kept as embeddings. Those of different encoders are never read together."""

from collections.abc import Collection

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from covey_core.context import LearnedPhoto
from covey_core.errors import NotFound
from covey_store.tables.columns import now, upsert
from covey_store.tables.knowledge import learned_photos

p = learned_photos.c


class Label(BaseModel):
    label: str
    photos: int
    corrections: int
    encoder: str
    owner: str
    shared: bool


class Source(BaseModel):
    photo: str
    """An attachment's id, or the address that it was fetched from."""
    encoder: str
    owner: str
    is_correction: bool
    credit: dict[str, str] | None


def add(connection: Connection, owner: str, encoder: str, photo: LearnedPhoto) -> None:
    """A photo has one label, and only a correction replaces a correction's. It is shared if its label is."""
    same = sa.and_(p.owner == owner, p.photo == photo.photo)
    corrected = connection.scalar(sa.select(p.label).where(same, p.is_correction))
    label = photo.label if photo.is_correction else corrected or photo.label
    shared = connection.scalar(sa.select(sa.exists().where(p.owner == owner, p.label == label, p.shared)))
    marks = {"label": label, "shared": shared, "is_correction": photo.is_correction or corrected is not None}
    row = {"owner": owner, "photo": photo.photo, "encoder": encoder, "credit": photo.credit}
    adding = upsert(connection, learned_photos).values(**row, **marks, embedding=photo.embedding)
    connection.execute(adding.on_conflict_do_nothing())
    connection.execute(learned_photos.update().where(same).values(**marks, updated_at=now()))


def find(connection: Connection, owner: str, encoder: str, photo: str) -> LearnedPhoto | None:
    found = _read(connection, p.owner == owner, p.photo == photo, p.encoder == encoder)
    return found[0] if found else None


def corrected_labels(connection: Connection, owner: str, photos: Collection[str]) -> dict[str, str]:
    """The label of each of these photos that the owner has corrected."""
    query = sa.select(p.photo, p.label).where(p.owner == owner, p.is_correction, p.photo.in_(photos))
    return dict(connection.execute(query.order_by(p.updated_at)).all())


def load(connection: Connection, owner: str, encoder: str) -> list[LearnedPhoto]:
    """The owner's photos and then the shared ones, the newest first. The owner's label for a photo prevails."""
    own = _read(connection, p.owner == owner, p.encoder == encoder)
    shared = _read(connection, p.owner != owner, p.shared, p.encoder == encoder)
    by_photo: dict[str, LearnedPhoto] = {}
    for each in own + shared:
        by_photo.setdefault(each.photo, each)
    return list(by_photo.values())


def revisions(connection: Connection, owner: str) -> dict[str, str]:
    """For each encoder, a text that changes whenever `load` would give something else."""
    summary = sa.select(p.encoder, sa.func.count(), sa.func.max(p.updated_at), sa.func.sum(p.updated_at))
    rows = connection.execute(summary.where(_visible_to(owner)).group_by(p.encoder))
    return {encoder: f"{count} {latest!r} {total:.2f}" for encoder, count, latest, total in rows}


def labels(connection: Connection, owner: str) -> list[Label]:
    corrections = sa.func.count().filter(p.is_correction).label("corrections")
    group = (p.label, p.encoder, p.owner, p.shared)
    counting = sa.select(*group, sa.func.count().label("photos"), corrections).where(_visible_to(owner))
    return [Label(**row) for row in connection.execute(counting.group_by(*group).order_by(*group)).mappings()]


def sources(connection: Connection, owner: str, label: str) -> list[Source]:
    columns = (p.photo, p.encoder, p.owner, p.is_correction, p.credit)
    rows = connection.execute(sa.select(*columns).where(_visible_to(owner), p.label == label).order_by(p.updated_at))
    found = [Source(**row) for row in rows.mappings()]
    if not found:
        raise NotFound(f"Nothing has been learned as {label[:80]}.")
    return found


def share(connection: Connection, owner: str, names: Collection[str] | None, *, shared: bool) -> int:
    """Share the owner's photos with these labels, or all, or stop sharing them. Returns how many there are."""
    changing = learned_photos.update().where(_own(connection, owner, names))
    return connection.execute(changing.values(shared=shared, updated_at=now())).rowcount


def forget(connection: Connection, owner: str, names: Collection[str] | None) -> int:
    return connection.execute(learned_photos.delete().where(_own(connection, owner, names))).rowcount


def _own(connection: Connection, owner: str, names: Collection[str] | None) -> sa.ColumnElement[bool]:
    if names is None:
        return p.owner == owner
    if unknown := set(names).difference(connection.scalars(sa.select(p.label).where(p.owner == owner).distinct())):
        raise NotFound(f"You have taught nothing as {', '.join(sorted(unknown))[:200]}.")
    return sa.and_(p.owner == owner, p.label.in_(names))


def _visible_to(owner: str) -> sa.ColumnElement[bool]:
    return sa.or_(p.owner == owner, p.shared)


def _read(connection: Connection, *conditions: sa.ColumnElement[bool]) -> list[LearnedPhoto]:
    reading = sa.select(p.photo, p.label, p.embedding, p.is_correction).where(*conditions)
    return [LearnedPhoto(*row) for row in connection.execute(reading.order_by(p.updated_at.desc(), p.photo))]
