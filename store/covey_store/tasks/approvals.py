"""Tool calls that wait for an operator."""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from covey_core.errors import NotFound
from covey_store.tables.tasks import approvals, task_inputs
from covey_store.tasks import inputs
from covey_store.tasks.inputs import IS_OPEN, IS_QUESTION, InputRequest
from covey_store.tasks.lifecycle import Fence


class Approval(BaseModel):
    id: str
    task_id: str
    root_id: str = Field(description="The task that was submitted: this one, or its first ancestor.")
    request: str = Field("", description="The start of what that task was asked.")
    owner: str
    specialist: str
    tool: str
    arguments: dict[str, Any]
    arguments_schema: dict[str, Any] | None = Field(description="The JSON Schema that edited arguments must fit.")
    edited_arguments: dict[str, Any] | None = Field(description="What runs in place of `arguments`.")
    state: Literal["pending", "approved", "refused", "expired"]
    decided_by: str | None
    note: str | None
    created_at: datetime
    expires_at: datetime
    seconds_left: float


def ask(
    connection: Connection,
    fence: Fence,
    step: str,
    tool: str,
    arguments: dict[str, Any],
    seconds: float,
    schema: dict[str, Any] | None = None,
) -> InputRequest | None:
    """The request for this step's call, made now unless it was before. None if the fence is stale."""
    return inputs.ask(connection, fence, step, tool=tool, arguments=arguments, schema=schema, seconds=seconds)


def pending(connection: Connection) -> list[Approval]:
    return [_as_approval(connection, request) for request in inputs.find(connection, ~IS_QUESTION, IS_OPEN)]


def get(connection: Connection, id: str) -> InputRequest:
    found = inputs.find(connection, ~IS_QUESTION, approvals.c.id == id)
    if not found:
        raise NotFound(f"There is no approval {id[:80]}.")
    return found[0]


def decide(
    connection: Connection, id: str, approved: bool, by: str, note: str | None, arguments: dict[str, Any] | None = None
) -> Approval:
    """Approve or refuse a call, and wake its task. Raises `Conflict` if it is too late.

    `arguments`, which the caller has checked against the request's schema, take the place of the call's own.
    """
    request = get(connection, id)
    answer = None if arguments is None or arguments == request.arguments else {"value": arguments}
    state = "approved" if approved else "refused"
    return _as_approval(connection, inputs.settle(connection, request, state, by, note=note, answer=answer))


def _as_approval(connection: Connection, request: InputRequest) -> Approval:
    summary = connection.scalar(sa.select(task_inputs.c.summary).where(task_inputs.c.task_id == request.root_id))
    shared = {name: getattr(request, name) for name in Approval.model_fields if hasattr(request, name)}
    return Approval(**shared, request=summary or "", arguments_schema=request.schema, edited_arguments=request.value)
