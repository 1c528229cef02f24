"""Graphs' checkpoints. A task keeps only its latest, and a thread those of its last two answers and of its failures.

A checkpoint belongs to the task that wrote it, and is deleted with it. A failed task keeps its own for a retry, but no
other task starts from there.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, bindparam
from sqlalchemy.dialects import postgresql, sqlite

from covey_core.checkpoints import CALL_MARK, ROOT, NewCheckpoint, StoredCheckpoint
from covey_store.bulk import SetStatement
from covey_store.tables.checkpoints import checkpoints
from covey_store.tables.tasks import tasks
from covey_store.tasks.lifecycle import Fence, fence_is_current

c = checkpoints.c
t = tasks.c

_ITSELF = ""
"""The `part` of a checkpoint's own row."""


class Holder(NamedTuple):
    """The run whose checkpoints are meant."""

    fence: Fence
    owner: str
    thread_id: str | None

    def parameters(self, **more: Any) -> dict[str, Any]:
        task, agent = self.fence.task_id, self.fence.specialist
        return {"task": task, "agent": agent, "asker": self.owner, "thread": self.thread_id, **more}


class Saving(NamedTuple):
    """A checkpoint, or writes that follow one."""

    holder: Holder
    namespace: str
    id: str
    writes: Mapping[str, bytes]
    checkpoint: NewCheckpoint | None = None


_OF_AGENT = c.specialist == bindparam("agent")
_IN_NAMESPACE = c.namespace == bindparam("space")
_OF_A_CALL = c.namespace.contains(CALL_MARK)
_OWN = c.task_id == bindparam("task")
_IN_THREAD = sa.and_(t.thread_id == bindparam("thread"), t.owner == bindparam("asker"))
# With `|| ''`, no planner is tempted to walk all the tasks of a state or of a specialist.
_STATE = t.state.concat("")
_ANSWERED = sa.and_(_IN_THREAD, _STATE == "succeeded", t.specialist.concat("") == bindparam("agent"))
_CANNOT_RUN_AGAIN = _STATE.in_(["succeeded", "cancelled"])
_NEWEST_FIRST = (c.step.desc(), c.id.desc())

_HEADS = sa.select(c.namespace, c.id, c.task_id, c.needs_earlier).where(_OF_AGENT, c.part == _ITSELF)
_ALL_OWN = _HEADS.where(_OWN).order_by(*_NEWEST_FIRST)
_ALL_ANSWERED = _HEADS.join_from(checkpoints, tasks).where(_ANSWERED).order_by(t.created_at.desc(), *_NEWEST_FIRST)
_LATEST_OWN = _ALL_OWN.where(_IN_NAMESPACE).limit(1)
_LATEST_ANSWERED = _ALL_ANSWERED.where(_IN_NAMESPACE).limit(1)
_PARTS = (
    sa.select(c.part, c.task_id, c.data)
    .join_from(checkpoints, tasks)
    .where(c.id == bindparam("checkpoint"), _OF_AGENT, _IN_NAMESPACE, sa.or_(_OWN, _ANSWERED))
)


def get(connection: Connection, holder: Holder, namespace: str, id: str | None) -> StoredCheckpoint | None:
    """The checkpoint with this id. Without one, the task's own latest, or else that of the thread's last answer."""
    parameters = holder.parameters(space=namespace)
    if id is None:
        latest = connection.execute(_LATEST_OWN, parameters).first()
        if latest is None and holder.thread_id and CALL_MARK not in namespace:
            latest = connection.execute(_LATEST_ANSWERED, parameters).first()
        if latest is None:
            return None
        id = latest.id
    rows = connection.execute(_PARTS, parameters | {"checkpoint": id}).all()
    itself = next((row for row in rows if row.part == _ITSELF), None)
    if itself is None:
        return None
    return StoredCheckpoint(id, itself.task_id, itself.data, [row.data for row in rows if row.part != _ITSELF])


def index(connection: Connection, holder: Holder) -> list[tuple[str, str]]:
    """The namespace and id of each checkpoint that the task can read, newest first."""
    own = connection.execute(_ALL_OWN, holder.parameters()).all()
    earlier = connection.execute(_ALL_ANSWERED, holder.parameters()).all()
    return [(row.namespace, row.id) for row in [*own, *earlier]]


_LOCK_HELD = SetStatement(
    {"task_id": sa.Text, "attempt": sa.Integer},
    lambda given: sa.select(t.id, t.attempt).where(fence_is_current(given)).with_for_update(key_share=True, of=tasks),
)
_IS_OLDER = c.id < bindparam("checkpoint")
# Writes may come before their checkpoint does, so only those of older ones go. Checkpoints come in order.
_IS_REPLACED = sa.or_(_IS_OLDER, sa.and_(c.part == _ITSELF, c.id != bindparam("checkpoint")))
_DROP_OWN = checkpoints.delete().where(
    _OWN,
    _OF_AGENT,
    sa.or_(
        sa.and_(bindparam("is_whole", type_=sa.Boolean), _IN_NAMESPACE, _IS_REPLACED),
        sa.and_(bindparam("is_root", type_=sa.Boolean), _OF_A_CALL, _IS_OLDER),
    ),
)
_DROP_EARLIER_TURNS = checkpoints.delete().where(
    c.task_id.in_(sa.select(t.id).where(_IN_THREAD, _CANNOT_RUN_AGAIN, t.id != bindparam("kept"))),
    _OF_AGENT,
    sa.or_(_IN_NAMESPACE, _OF_A_CALL),
)


@cache
def _upsert(dialect: str) -> sa.Executable:
    insert = sqlite.insert(checkpoints) if dialect == "sqlite" else postgresql.insert(checkpoints)
    changed = {name: insert.excluded[name] for name in ("step", "needs_earlier", "data")}
    return insert.on_conflict_do_update(index_elements=list(checkpoints.primary_key), set_=changed)


def save(connection: Connection, savings: Sequence[Saving]) -> list[bool]:
    """Write checkpoints and writes, and drop what they replace. Saving one twice does no harm.

    Returns whether each was written, which it is not if its fence is stale.
    """
    fences = [(each.holder.fence.task_id, each.holder.fence.attempt) for each in savings]
    # Save against rescue or cancel: the task stays locked until the commit, so a later run sees all or nothing of this.
    locked = _LOCK_HELD(connection, [{"task_id": id, "attempt": attempt} for id, attempt in sorted(set(fences))])
    held = {(row.id, row.attempt) for row in locked}
    written = [fence in held for fence in fences]
    current = [each for each, is_held in zip(savings, written, strict=True) if is_held]
    rows = [row for each in current for row in _rows(each)]
    if rows:
        connection.execute(_upsert(connection.dialect.name), rows)
    _drop_replaced(connection, [(each.holder, each.checkpoint) for each in current if each.checkpoint])
    return written


def _rows(saving: Saving) -> list[dict[str, Any]]:
    fence, new = saving.holder.fence, saving.checkpoint
    key = {"task_id": fence.task_id, "specialist": fence.specialist, "namespace": saving.namespace, "id": saving.id}
    if new:
        return [key | {"part": _ITSELF, "step": new.step, "needs_earlier": new.needs_earlier, "data": new.data}]
    return [
        key | {"part": part, "step": None, "needs_earlier": False, "data": data} for part, data in saving.writes.items()
    ]


def _drop_replaced(connection: Connection, saved: Sequence[tuple[Holder, NewCheckpoint]]) -> None:
    own = []
    for holder, new in saved:
        parameters = holder.parameters(space=new.namespace)
        own.append(parameters | dict(checkpoint=new.id, is_whole=not new.needs_earlier, is_root=new.namespace == ROOT))
        if new.is_first and holder.thread_id and CALL_MARK not in new.namespace:
            # The last answer's state stays, since this task may yet fail.
            last = connection.execute(_LATEST_ANSWERED, parameters).first()
            if last and not last.needs_earlier:
                connection.execute(_DROP_EARLIER_TURNS, parameters | {"kept": last.task_id})
    if own:
        connection.execute(_DROP_OWN, own)


def forget(connection: Connection, task_ids: Collection[str]) -> None:
    """Delete these tasks' checkpoints. One that can still run keeps its own, or it would repeat its calls."""
    ended = sa.select(t.id).where(t.id.in_(task_ids), _CANNOT_RUN_AGAIN)
    connection.execute(checkpoints.delete().where(c.task_id.in_(ended)))
