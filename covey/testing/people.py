"""Stands in for the people and the clock that a task under test waits for."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from covey_agents.structured import Schema
from covey_core.events import EventType
from covey_core.storable import as_stored
from covey_store.database import Store
from covey_store.tables.tasks import events, tasks
from covey_store.tasks import approvals, inputs, lifecycle, questions
from covey_store.tasks.inputs import IS_OPEN, InputRequest


@dataclass(frozen=True)
class Decision:
    """What an approver says of a call, when that is more than `True` or `False`."""

    approved: bool = True
    arguments: dict[str, Any] | None = None
    """What the call is to run with, in place of its own."""
    reason: str | None = None


Approvals = Sequence[bool | Decision] | Callable[[str, dict[str, Any]], bool | Decision]
"""The decisions to give in turn, or a function from a call's tool and arguments to its decision."""
Answers = Sequence[Any] | Callable[[Any], Any]
"""The answers to give in turn, or a function from a question to its answer."""


class People:
    """The approver and the user of one run."""

    def __init__(self, store: Store, decisions: Approvals, answers: Answers) -> None:
        if isinstance(answers, str | dict) or isinstance(decisions, bool | Decision):
            raise TypeError("`answers` and `approvals` are each a list, even of one, or a function.")
        self._store = store
        self._decisions = decisions if callable(decisions) else deque(decisions)
        self._answers = answers if callable(answers) else deque(answers)

    def are_awaited(self) -> bool:
        return bool(self._store.read(inputs.find, IS_OPEN))

    def respond(self) -> bool:
        """Settle the oldest request for which there is something to say. Returns whether there was one."""
        for request in self._store.read(inputs.find, IS_OPEN):
            if request.tool and self._decisions:
                self._decide(request, request.tool)
                return True
            if not request.tool and self._answers:
                self._answer(request)
                return True
        return False

    def _decide(self, call: InputRequest, tool: str) -> None:
        given = self._decisions(tool, call.arguments) if callable(self._decisions) else self._decisions.popleft()
        if not isinstance(given, bool | Decision):
            raise TypeError(f"The decision on {tool} must be True, False or a Decision, and not {given!r}.")
        decision = given if isinstance(given, Decision) else Decision(given)
        edited = None if decision.arguments is None else _checked(call, decision.arguments)
        self._store.write(approvals.decide, call.id, decision.approved, "test", decision.reason, edited)

    def _answer(self, question: InputRequest) -> None:
        value = self._answers(question.wait.question) if callable(self._answers) else self._answers.popleft()
        self._store.write(questions.answer, question, _checked(question, value))


def _checked(request: InputRequest, value: Any) -> Any:
    try:
        return Schema(request.schema or {}).validate(as_stored(value))
    except ValueError as fault:
        raise ValueError(f"{value!r} does not fit {request.tool or request.wait.question!r}: {fault}.") from None


def skip_timers(connection: sa.Connection) -> bool:
    """End each `ctx.wait` now, by moving the time that its step stored. Returns whether a task was in one."""
    waiting = connection.execute(sa.select(tasks.c.id, tasks.c.waiting_for).where(tasks.c.state == "waiting"))
    sleepers = [task_id for task_id, wait in waiting if wait["reason"] == "timer"]
    for task_id in sleepers:
        own = sa.and_(events.c.task_id == task_id, events.c.type == EventType.STEP.value)
        steps = connection.execute(sa.select(events.c.seq, events.c.data).where(own))
        timers = [seq for seq, data in steps if data["name"] == "wait"]
        connection.execute(events.update().where(own, events.c.seq.in_(timers)).values(outcome={"value": 0}))
        lifecycle.wake(connection, task_id)
    return bool(sleepers)
