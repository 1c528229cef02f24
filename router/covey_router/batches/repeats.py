"""In a batch that adds columns, a request is paid for once: in that batch, and if it may reuse, in any."""

import hashlib
from dataclasses import replace
from functools import cache

from sqlalchemy import Connection

from covey_agents.engines import choose_model
from covey_agents.roster import SINGLE, Roster
from covey_core.api.batches import BatchOptions
from covey_core.settings import Settings
from covey_core.storable import to_json
from covey_core.tasks import Result
from covey_router.tasks.intake import Admitted
from covey_store.batches import repeats

REUSED = "reused"
"""The route's method of a row that took an earlier batch's answer."""


def keys_of(rows: list[Admitted], roster: Roster, settings: Settings) -> dict[int, str]:
    """By line, a hash of all that each row's answer depends on. A row that has failed already has none."""

    @cache
    def answerer(name: str) -> list[object]:
        agent = roster.agents.get(name)
        return [name, to_json(agent), agent and choose_model(None, agent, settings)]

    keys = {}
    for task in (row.task for row in rows):
        if task.line and not task.error:
            asked = task.request.model_dump(exclude_defaults=True)
            parts = [task.owner, task.private, asked, answerer(task.route.specialist)]
            keys[task.line] = hashlib.sha256(to_json(parts).encode()).hexdigest()
    return keys


def without_repeats(
    connection: Connection, batch_id: str, rows: list[Admitted], keys: dict[int, str], options: BatchOptions
) -> list[Admitted]:
    """The rows that need a task. Those that an earlier batch has answered are tasks that have succeeded already."""
    lines = {row.task.line for row in rows if _may_reuse(row, options)}
    reusable = {line: key for line, key in keys.items() if line in lines}
    earlier = repeats.earlier_results(connection, set(reusable.values())) if reusable else {}
    repeating = repeats.add(connection, batch_id, keys)
    firsts = [row for row in rows if row.task.line not in repeating]
    return [_answered(row, earlier.get(reusable.get(row.task.line or 0, ""))) for row in firsts]


def _may_reuse(row: Admitted, options: BatchOptions) -> bool:
    """By default only a plain model call is reused: a specialist's tools may find something new, or have to act."""
    if options.sample:
        return False
    return row.task.specialist == SINGLE if options.reuse is None else options.reuse


def _answered(row: Admitted, result: Result | None) -> Admitted:
    if result is None:
        return row
    reason = "An earlier batch answered the same request, with the same fields, agent and model."
    route = row.task.route.model_copy(update={"method": REUSED, "reason": reason})
    return replace(row, task=replace(row.task, result=result, route=route, private=None, first_stop=None))
