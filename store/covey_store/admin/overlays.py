"""An operator's additions to an agent's prompt. Every change is a new version, so none is ever lost."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from covey_core.errors import BadRequest, NotFound
from covey_store.tables.admin import overlays

o = overlays.c
LONGEST_OVERLAY = 20_000


class Overlay(BaseModel):
    version: int
    text: str
    change: str
    author: str
    created_at: datetime


def history(connection: Connection, agent: str) -> list[Overlay]:
    """Newest first. The first is in force."""
    query = sa.select(overlays).where(o.agent == agent).order_by(o.version.desc())
    return [Overlay(**row) for row in connection.execute(query).mappings()]


_NEWEST = sa.select(o.agent, sa.func.max(o.version)).group_by(o.agent)
_IN_FORCE = sa.select(o.agent, o.text).where(sa.tuple_(o.agent, o.version).in_(_NEWEST))


def in_force(connection: Connection) -> dict[str, str]:
    return dict(connection.execute(_IN_FORCE).all())


def refine(connection: Connection, agent: str, feedback: str, author: str) -> None:
    """Add the feedback to the agent's overlay, as one more line."""
    versions = history(connection, agent)
    current = versions[0].text if versions else ""
    line = " ".join(feedback.split())
    text = f"{current}\n- {line}".strip()
    if len(text) > LONGEST_OVERLAY:
        raise BadRequest(f"The overlay would pass {LONGEST_OVERLAY:,} characters. Move it into the agent's file.")
    _add(connection, agent, len(versions) + 1, text, feedback, author)


def roll_back(connection: Connection, agent: str, version: int, author: str) -> None:
    """Put an earlier version's text in force again. Version 0 is the prompt with no overlay."""
    texts = {0: ""} | {each.version: each.text for each in history(connection, agent)}
    if version not in texts:
        raise NotFound(f"The overlay of {agent} has no version {version}; its latest is {len(texts) - 1}.")
    _add(connection, agent, len(texts), texts[version], f"Rolled back to version {version}.", author)


def _add(connection: Connection, agent: str, version: int, text: str, change: str, author: str) -> None:
    connection.execute(overlays.insert().values(agent=agent, version=version, text=text, change=change, author=author))
