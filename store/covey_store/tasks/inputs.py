"""Outside input: a step's wait for a typed value from a person. `approvals` and `questions` are its two uses.

A request belongs to one step. The step makes it and parks. Settling it wakes the task, whose replay comes to the same
step and finds the value. A request is announced once, as soon as the task that was submitted, its root, is waiting:
whoever hears of it and reads that task then finds it there.
"""

from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.errors import Conflict
from covey_core.events import ApprovalAsked, EventType, InputAsked
from covey_core.questions import as_text
from covey_core.tasks import Wait, new_id
from covey_store.admin import webhooks
from covey_store.tables.columns import now
from covey_store.tables.tasks import approvals, tasks
from covey_store.tasks import lifecycle
from covey_store.tasks.lifecycle import Fence

_QUOTED = 300
"""How many characters of a question its wait's message has."""

a = approvals.c
t = tasks.c


@dataclass(frozen=True, slots=True)
class InputRequest:
    """A row of `covey_store.tables.tasks.approvals`, with what is needed of the task that asks."""

    id: str
    task_id: str
    root_id: str
    owner: str
    specialist: str
    ancestors: list[str] | None
    tool: str | None
    """None for a question."""
    arguments: dict[str, Any]
    schema: dict[str, Any] | None
    state: str
    """`pending` or `expired`; else `answered` for a question, and `approved` or `refused` for a call."""
    answer: dict[str, Any] | None
    decided_by: str | None
    note: str | None
    created_at: float
    expires_at: float | None
    seconds_left: float | None

    @property
    def value(self) -> Any:
        """The answer to a question, or the edited arguments of a call."""
        return self.answer["value"] if self.answer else None

    @property
    def wait(self) -> Wait:
        """What a task that waits for this shows."""
        until = None if self.expires_at is None else datetime.fromtimestamp(self.expires_at, UTC)
        if self.tool:
            message = f"{self.tool} waits for an operator: covey approvals approve {self.id}"
            return Wait(reason="approval", message=message, until=until, approval_id=self.id)
        question = self.arguments["question"]
        text = as_text(question)
        quoted = text if len(text) <= _QUOTED else text[:_QUOTED] + "…"
        message = f'It asks "{quoted}" To answer: covey answer {self.root_id} ANSWER'
        return Wait(
            reason="input", message=message, until=until, input_id=self.id, question=question, schema=self.schema
        )


_OF_TASK = {name: t[name] for name in ("owner", "specialist", "ancestors")}
_COLUMNS = dict(a.items()) | _OF_TASK | {"seconds_left": (a.expires_at - now()).label("seconds_left")}
_REQUESTS = sa.select(*(_COLUMNS[each.name] for each in fields(InputRequest))).join_from(approvals, tasks)

IS_QUESTION = a.tool.is_(None)
_IN_TIME = sa.and_(a.state == "pending", sa.or_(a.expires_at.is_(None), a.expires_at > now()))
_OF_THIS_LEG = a.step.startswith(sa.cast(t.leg, sa.Text).concat("/"))
IS_OPEN = sa.and_(_IN_TIME, t.finished_at.is_(None), sa.or_(~IS_QUESTION, _OF_THIS_LEG))
"""Someone waits for it. Nobody does for the question of a branch whose sibling has handed the task on."""


def find(connection: Connection, *conditions: sa.ColumnElement[bool]) -> list[InputRequest]:
    """The requests that meet conditions on them and on the tasks that ask, oldest first."""
    query = _REQUESTS.where(*conditions).order_by(a.created_at, a.id)
    return [InputRequest(*row) for row in connection.execute(query)]


def ask(
    connection: Connection,
    fence: Fence,
    step: str,
    *,
    tool: str | None,
    arguments: dict[str, Any],
    schema: dict[str, Any] | None,
    seconds: float | None,
) -> InputRequest | None:
    """This step's request, made now unless it was before. None if the fence is stale."""
    root_id = fence.ancestors[0] if fence.ancestors else fence.task_id
    # Ask against the root's `park`: both lock the root, so the second sees the first and announces the request.
    root_state = connection.scalar(sa.select(t.state).where(t.id == root_id).with_for_update(key_share=True))
    if not lifecycle.lock_held(connection, fence):
        return None
    own = sa.and_(a.task_id == fence.task_id, a.step == step)
    connection.execute(approvals.update().where(own, a.state == "pending", ~_IN_TIME).values(state="expired"))
    # Code that asks for something else on replay must not be given the value that was meant for the first request.
    for earlier in find(connection, own):
        if (earlier.tool, earlier.arguments) == (tool, arguments) and (tool or earlier.schema == schema):
            return earlier
    connection.execute(approvals.update().where(own).values(step=None, state="expired"))

    place = {"id": new_id("approval" if tool else "input"), "task_id": fence.task_id, "root_id": root_id, "step": step}
    asked = {"tool": tool, "arguments": arguments, "schema": schema}
    expires_at = None if seconds is None else now() + seconds
    connection.execute(approvals.insert().values(state="pending", expires_at=expires_at, **place, **asked))
    [request] = find(connection, own)
    _add_event(connection, fence.task_id, request)
    if root_state == "waiting":
        _announce(connection, root_id)
    return request


def park(connection: Connection, fence: Fence, wait: Wait, seconds: float | None, slept: float) -> bool:
    """`lifecycle.park`, for a task that may have asked for input, or whose descendants may have."""
    if wait.reason == "input":  # Of several branches' questions, the oldest is the one that is shown and answered.
        questions = find(connection, a.task_id == fence.task_id, IS_QUESTION, IS_OPEN)
        wait = questions[0].wait if questions else wait
    parked = lifecycle.park(connection, fence, wait, seconds, slept)
    if parked and not fence.ancestors:
        _announce(connection, fence.task_id)
    return parked


def settle(connection: Connection, request: InputRequest, state: str, by: str, **columns: Any) -> InputRequest:
    """Store what a person said, and wake the task that asked. Raises `Conflict` if it is too late."""
    # Settling against the expiry in `ask`: both lock the task first, and each changes only a pending request. So the
    # worker never takes as expired what a person was told is accepted.
    task = connection.execute(sa.select(t.state, t.finished_at).where(t.id == request.task_id).with_for_update()).one()
    if task.finished_at is not None:
        raise Conflict(f"Its task has ended: it is {task.state}.")
    settling = approvals.update().where(a.id == request.id, _IN_TIME).values(state=state, decided_by=by, **columns)
    changed = connection.execute(settling).rowcount
    [settled] = find(connection, a.id == request.id)
    if not changed:
        raise Conflict(f"It is already {'expired' if settled.state == 'pending' else settled.state}.")
    lifecycle.wake(connection, request.task_id)
    return settled


def use_up(connection: Connection, id: str) -> None:
    """Detach a request from its step, which then asks anew if it runs again."""
    connection.execute(approvals.update().where(a.id == id).values(step=None))


def _announce(connection: Connection, root_id: str) -> None:
    """If the locked root is waiting, tell its webhook and its trace of the requests that they have not heard of."""
    requests = find(connection, a.root_id == root_id, IS_OPEN, ~a.announced)
    if not requests:
        return
    root = connection.execute(sa.select(t.state, t.webhook).where(t.id == root_id)).one()
    if root.state != "waiting":  # It was woken as it parked, and its next park announces them.
        return
    for request in requests:
        connection.execute(approvals.update().where(a.id == request.id).values(announced=True))
        if request.task_id != root_id and not request.tool:
            _add_event(connection, root_id, request)
        if root.webhook:
            details = request.wait.model_dump(include={"reason", "approval_id", "input_id"}, exclude_none=True)
            webhooks.enqueue(connection, request.owner, root.webhook, "task.waiting", root_id, details)


def _add_event(connection: Connection, task_id: str, request: InputRequest) -> None:
    if request.tool:
        call = ApprovalAsked(approval=request.id, tool=request.tool, arguments=request.arguments)
        lifecycle.add_event(connection, task_id, EventType.APPROVAL_ASKED, call)
    else:
        question = request.arguments["question"]
        asked = InputAsked(input_id=request.id, task=request.task_id, question=question, schema=request.schema)
        lifecycle.add_event(connection, task_id, EventType.INPUT_ASKED, asked)
