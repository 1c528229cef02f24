"""Requests that an operator has sent to the right specialist."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from covey_core.errors import NotFound
from covey_core.tasks import new_id
from covey_store.tables.admin import corrections

c = corrections.c
LONGEST_TEXT = 2000


class Correction(BaseModel):
    id: str
    task_id: str
    text: str
    was: str
    specialist: str
    author: str
    created_at: datetime
    is_follow_up: bool = False
    """Whether the request leaned on its thread. It then holds for that thread alone, and teaches the router nothing."""


def record(
    connection: Connection, task_id: str, text: str, was: str, specialist: str, author: str, is_follow_up: bool = False
) -> Correction:
    """Store a correction. A second one of the same task replaces the first."""
    connection.execute(corrections.delete().where(c.task_id == task_id))
    fields = {"task_id": task_id, "text": text[:LONGEST_TEXT], "was": was, "specialist": specialist, "author": author}
    inserting = corrections.insert().values(id=new_id("corr"), is_follow_up=is_follow_up, **fields)
    row = connection.execute(inserting.returning(corrections))
    return Correction(**row.mappings().one())


def list_corrections(connection: Connection) -> list[Correction]:
    return [Correction(**row) for row in connection.execute(sa.select(corrections).order_by(c.id)).mappings()]


def undo(connection: Connection, id: str) -> None:
    if not connection.execute(corrections.delete().where(c.id == id)).rowcount:
        raise NotFound(f"There is no correction {id[:80]}.")


_VERSION = sa.select(sa.func.count(), sa.func.max(c.id))


def version(connection: Connection) -> tuple[object, ...]:
    """A value that differs after any correction is added or undone."""
    return tuple(connection.execute(_VERSION).one())
