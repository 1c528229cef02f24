"""Lists of texts that an owner has saved under a name, such as the species of a place."""

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from covey_core.errors import NotFound
from covey_store.tables.columns import upsert
from covey_store.tables.knowledge import saved_lists

s = saved_lists.c


class SavedList(BaseModel):
    name: str
    size: int


def save(connection: Connection, owner: str, name: str, items: list[str]) -> SavedList:
    """Replace the list of this name, in whatever letter case that was written."""
    for other in _spellings(connection, owner, name):
        connection.execute(saved_lists.delete().where(s.owner == owner, s.name == other))
    content = {"items": items, "size": len(items)}
    saving = upsert(connection, saved_lists).values(owner=owner, name=name, **content)
    connection.execute(saving.on_conflict_do_update(index_elements=["owner", "name"], set_=content))
    return SavedList(name=name, size=len(items))


def of_owner(connection: Connection, owner: str) -> list[SavedList]:
    rows = connection.execute(sa.select(s.name, s.size).where(s.owner == owner).order_by(s.name))
    return [SavedList(name=name, size=size) for name, size in rows]


def items_of(connection: Connection, owner: str, name: str) -> list[str]:
    return connection.execute(sa.select(s["items"]).where(_named(connection, owner, name))).scalars().first() or []


def remove(connection: Connection, owner: str, name: str) -> None:
    connection.execute(saved_lists.delete().where(_named(connection, owner, name)))


def _named(connection: Connection, owner: str, name: str) -> sa.ColumnElement[bool]:
    spellings = _spellings(connection, owner, name)
    if not spellings:
        raise NotFound(f"You have no saved list called {name[:80]}.")
    return sa.and_(s.owner == owner, s.name.in_(spellings))


def _spellings(connection: Connection, owner: str, name: str) -> list[str]:
    return [each.name for each in of_owner(connection, owner) if each.name.casefold() == name.casefold()]
