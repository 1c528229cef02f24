"""Finding tasks by the words of their requests, by their ids, or by their metadata."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.questions import as_text
from covey_store.tables.tasks import task_inputs, tasks
from covey_store.tasks.lifecycle import SUMMARY_LENGTH
from covey_toolkit.text.accents import unaccented

SEARCHED_A_PAGE = 50_000
SEARCHED_CHARACTERS = 10_000
_READ_AT_ONCE = 2000
_SHORTEST_ID_PART = 8
_LAST_MESSAGE = {
    "sqlite": "json_extract(task_inputs.request, '$.messages[#-1].content')",
    "postgresql": "task_inputs.request -> 'messages' -> -1 ->> 'content'",
}

t = tasks.c


def find(
    connection: Connection, text: str, metadata: Mapping[str, str], which: Sequence[sa.ColumnElement[bool]], count: int
) -> tuple[list[str], str | None]:
    """The ids of up to `count` tasks with all the words and the metadata, newest first, and where the search gave up.

    No index helps, so it gives up after `SEARCHED_A_PAGE` tasks. Words are compared here, since what the databases
    take to be a letter's other case depends on their locale.
    """
    is_id = sa.select(t.id).where(t.id == text.strip(), *which)
    if text.strip().startswith("task_") and not metadata and connection.scalar(is_id):
        return [text.strip()], None

    words = _folded(text).split()
    summary = task_inputs.c.summary
    start = sa.func.substr(sa.literal_column(_LAST_MESSAGE[connection.dialect.name]), 1, SEARCHED_CHARACTERS)
    longer = sa.case((sa.func.length(summary) >= SUMMARY_LENGTH, start))
    columns = (t.id, summary, longer if words else sa.null(), task_inputs.c.metadata if metadata else sa.null())
    query = sa.select(*columns).join_from(tasks, task_inputs).where(*which).order_by(t.id.desc())
    found: list[str] = []
    last, searched = None, 0
    while searched < SEARCHED_A_PAGE:
        # The bound is repeated on `task_inputs`, so that neither side of the join is read whole.
        older = query.where(t.id < last, task_inputs.c.task_id < last) if last else query
        size = min(_READ_AT_ONCE, SEARCHED_A_PAGE - searched)
        rows = connection.execute(older.limit(size)).all()
        for id, opening, more, own in rows:
            if _has_values(metadata, own or {}) and _has_all(words, id, f"{opening} {more or ''}"):
                found.append(id)
        if len(found) >= count or len(rows) < size:
            return found[:count], None
        last, searched = rows[-1].id, searched + size
    return found, last


def _has_values(wanted: Mapping[str, str], own: Mapping[str, Any]) -> bool:
    """A value that is no text is compared as its JSON, so `7` finds the number too."""
    return all(key in own and as_text(own[key]) == value for key, value in wanted.items())


def _has_all(words: list[str], task_id: str, text: str) -> bool:
    folded = _folded(text)
    return all(word in folded or (len(word) >= _SHORTEST_ID_PART and word in task_id) for word in words)


def _folded(text: str) -> str:
    """The text in lower case, and without accents."""
    return unaccented(text.casefold())
