"""Tool calls that wait for a person."""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from covey_core.errors import Conflict, NotFound
from covey_core.tasks import new_id
from covey_store.tables.columns import now
from covey_store.tables.tasks import approvals, tasks
from covey_store.tasks import lifecycle
from covey_store.tasks.lifecycle import Fence, Recording

a = approvals.c
_SHOWN = sa.select(approvals, tasks.c.owner, tasks.c.specialist, (a.expires_at - now()).label("seconds_left")).join(
    tasks
)
_OPEN = sa.and_(a.state == "pending", a.expires_at > now())


class Approval(BaseModel):
    id: str
    task_id: str
    owner: str
    specialist: str
    tool: str
    arguments: dict[str, Any]
    state: Literal["pending", "approved", "refused", "expired"]
    decided_by: str | None
    note: str | None
    created_at: datetime
    expires_at: datetime
    seconds_left: float


def ask(
    connection: Connection, fence: Fence, step: str, tool: str, arguments: dict[str, Any], seconds: float
) -> Approval | None:
    """The approval of this step's call, asked for now unless it was before. None if the hold is lost."""
    if not lifecycle.lock_held(connection, fence):
        return None
    own = sa.and_(a.task_id == fence.task_id, a.step == step)
    connection.execute(approvals.update().where(own, a.state == "pending", ~_OPEN).values(state="expired"))
    earlier = connection.execute(_SHOWN.where(own)).first()
    # Code that asks for something else on replay must not run it under the approval of the first call.
    if earlier is None or (earlier.tool, earlier.arguments) != (tool, arguments):
        connection.execute(approvals.update().where(own).values(step=None, state="expired"))
        id, call = new_id("approval"), {"tool": tool, "arguments": arguments}
        placed = {"task_id": fence.task_id, "step": step, "expires_at": now() + seconds}
        connection.execute(approvals.insert().values(id=id, state="pending", **placed, **call))
        lifecycle.record(connection, [Recording(fence, "approval_asked", {"approval": id, **call})])
    return Approval(**connection.execute(_SHOWN.where(own)).mappings().one())


def use_up(connection: Connection, id: str) -> None:
    connection.execute(approvals.update().where(a.id == id).values(step=None))


def pending(connection: Connection) -> list[Approval]:
    query = _SHOWN.where(_OPEN, tasks.c.finished_at.is_(None)).order_by(a.id)
    return [Approval(**row) for row in connection.execute(query).mappings()]


def decide(connection: Connection, id: str, approved: bool, by: str, note: str | None) -> Approval:
    task_id = connection.scalar(sa.select(a.task_id).where(a.id == id))
    if task_id is None:
        raise NotFound(f"There is no approval {id[:80]}.")
    # The task is locked before the approval, as `ask` does.
    task = connection.execute(
        sa.select(tasks.c.state, tasks.c.finished_at).where(tasks.c.id == task_id).with_for_update()
    ).one()
    if task.finished_at is not None:
        raise Conflict(f"Its task has ended: it is {task.state}.")
    decision = {"state": "approved" if approved else "refused", "decided_by": by, "note": note}
    changed = connection.execute(approvals.update().where(a.id == id, _OPEN).values(decision)).rowcount
    approval = Approval(**connection.execute(_SHOWN.where(a.id == id)).mappings().one())
    if not changed:
        raise Conflict(f"It is already {'expired' if approval.state == 'pending' else approval.state}.")
    lifecycle.wake(connection, task_id)
    return approval
