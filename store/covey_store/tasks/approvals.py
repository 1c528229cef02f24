"""Tool calls that wait for a person."""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from covey_core.errors import Conflict, NotFound
from covey_core.events import ApprovalAsked, EventType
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
    """The approval of this step's call, asked for now unless it was before. None if the fence is stale."""
    if not lifecycle.lock_held(connection, fence):
        return None
    own = sa.and_(a.task_id == fence.task_id, a.step == step)
    connection.execute(approvals.update().where(own, a.state == "pending", ~_OPEN).values(state="expired"))
    earlier = connection.execute(_SHOWN.where(own)).first()
    # Code that asks for something else on replay must not run it under the approval of the first call.
    if earlier is None or (earlier.tool, earlier.arguments) != (tool, arguments):
        connection.execute(approvals.update().where(own).values(step=None, state="expired"))
        id = new_id("approval")
        call = {"task_id": fence.task_id, "step": step, "tool": tool, "arguments": arguments}
        connection.execute(approvals.insert().values(id=id, state="pending", expires_at=now() + seconds, **call))
        asked = ApprovalAsked(approval=id, tool=tool, arguments=arguments)
        lifecycle.record(connection, [Recording(fence, EventType.APPROVAL_ASKED, asked)])
    return Approval(**connection.execute(_SHOWN.where(own)).mappings().one())


def use_up(connection: Connection, id: str) -> None:
    """Detach a decision from its step, so that it is good for one call only."""
    connection.execute(approvals.update().where(a.id == id).values(step=None))


def pending(connection: Connection) -> list[Approval]:
    query = _SHOWN.where(_OPEN, tasks.c.finished_at.is_(None)).order_by(a.id)
    return [Approval(**row) for row in connection.execute(query).mappings()]


def decide(connection: Connection, id: str, approved: bool, by: str, note: str | None) -> Approval:
    """Approve or refuse a call, and wake its task. Raises `Conflict` if it is too late."""
    task_id = connection.scalar(sa.select(a.task_id).where(a.id == id))
    if task_id is None:
        raise NotFound(f"There is no approval {id[:80]}.")
    # A decision against the expiry in `ask`: both lock the task first, and each changes only a pending approval. So
    # the worker never takes as expired a call that a person was told is approved.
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
