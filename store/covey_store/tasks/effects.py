"""The steps that are not safe to repeat, as the journals of a task and its descendants record them.

Such a step commits a marker, its key with `:started`, before it acts. A marker with no finished step beside it means
that nobody knows whether the step took effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.errors import Conflict
from covey_core.events import EventType
from covey_core.tasks import Error, Request
from covey_store.tables.tasks import events, task_inputs, tasks

STARTED = ":started"
RELEASED = ":child"
"""Ends a key in a task's `failed_steps` whose child a retry lets go, so that the step makes a new one."""
UNKNOWN = "outcome_unknown"

Outcome = Literal["succeeded", "failed", "declined", "unknown"]

e = events.c
t = tasks.c


@dataclass(frozen=True)
class Effect:
    """An unsafe step that was started.

    One that `declined` raised a `ToolError` of its own, and so did nothing. One that `failed` may have acted first.
    """

    name: str
    outcome: Outcome
    task_id: str
    step: str
    via: str
    """The step of the task that was asked about: `step` itself, or the one that made the child that this is under."""

    @property
    def is_done(self) -> bool:
        """Whether it has ended, and running it again could do its work twice."""
        return self.outcome in ("succeeded", "failed")


@dataclass(frozen=True, slots=True)
class Child:
    id: str
    state: str
    parent_step: str
    """The key of the step that made it."""


def of_family(connection: Connection, task_id: str) -> list[Effect]:
    """The effects of a task and of its descendants."""
    found = _of_task(connection, task_id)
    for child in children(connection, task_id):
        found += [replace(effect, via=child.parent_step) for effect in of_family(connection, child.id)]
    return found


def children(connection: Connection, task_id: str) -> list[Child]:
    """The children that a step of this task still owns, oldest first."""
    query = sa.select(t.id, t.state, t.parent_step).where(t.parent_id == task_id, t.parent_step.is_not(None))
    return [Child(*row) for row in connection.execute(query.order_by(t.id))]


def request_of_child(connection: Connection, task_id: str, step: str) -> tuple[str, Request] | None:
    """Whom a step's child was first given to, and what it was asked. None if the step has no child."""
    query = sa.select(t.specialist, t.visited, task_inputs.c.request).join_from(tasks, task_inputs)
    child = connection.execute(query.where(t.parent_id == task_id, t.parent_step == step)).first()
    if child is None:
        return None
    first_specialist = child.visited[0] if child.visited else child.specialist
    return first_specialist, Request.model_validate(child.request)


def _of_task(connection: Connection, task_id: str) -> list[Effect]:
    own = e.task_id == task_id
    query = (
        sa.select(e.step, e.data)
        .where(own, e.type == EventType.STARTED.value, e.step.endswith(STARTED))
        .order_by(e.seq)
    )
    started = {row.step.removesuffix(STARTED): row.data for row in connection.execute(query)}
    if not started:
        return []
    finished = dict(connection.execute(sa.select(e.step, e.data).where(own, e.step.in_(started))).all())
    return [
        Effect(data.get("tool") or data.get("name"), _outcome(finished.get(key)), task_id, step=key, via=key)
        for key, data in started.items()
    ]


def _outcome(finished: dict[str, Any] | None) -> Outcome:
    """How a started step went, given the body of the event that finished it, if there is one."""
    if finished is None:
        return "unknown"
    if finished.get("declined"):
        return "declined"
    return "failed" if "error" in finished else "succeeded"


def names(effects: Sequence[Effect]) -> str:
    return ", ".join(dict.fromkeys(effect.name for effect in effects))


def unknown_outcome(name: str, what_happened: str) -> Error:
    message = (
        f"{name} {what_happened}, and is not safe to repeat. Check whether it took effect "
        "before you retry the task or send it anew: either runs it again."
    )
    return Error(code=UNKNOWN, message=message)


def disclose(effects: Sequence[Effect], error: Error | None) -> Error | None:
    """The error of a task that has ended with these effects: `outcome_unknown` if any is, whatever the cause."""
    unknown = [effect for effect in effects if effect.outcome == "unknown"]
    if not unknown:
        return error
    if error and error.code == UNKNOWN:
        unnamed = [effect for effect in unknown if effect.name not in error.message]
        more = f" The same holds for {names(unnamed)}." if unnamed else ""
        return Error(code=UNKNOWN, message=error.message + more)
    cut_off = unknown_outcome(names(unknown), "was cut off")
    cause = f" The cause was {error.code}: {error.message}" if error else ""
    return Error(code=UNKNOWN, message=cut_off.message + cause)


@dataclass
class RetryPlan:
    """What the retry of a failed task undoes, in that task and in its descendants."""

    reopened: list[str] = field(default_factory=list)
    """The task, and the descendants that go on from where they stopped once their parents ask for them again."""
    forgotten: dict[str, list[str]] = field(default_factory=dict)
    """By task, the keys that its journal loses."""
    released: list[str] = field(default_factory=list)
    """The children that their steps let go."""
    repeated: list[Effect] = field(default_factory=list)
    """The finished effects that may happen again."""

    def refusal(self) -> Conflict:
        steps = ", ".join(f"{each.name} (step {each.step} of {each.task_id})" for each in self.repeated)
        message = (
            f"A retry could repeat what has already run and is not safe to repeat: {steps}. "
            'To run it again all the same, retry with --force, or with {"force": true}.'
        )
        return Conflict(message, code="retry_would_repeat")


def plan_retry(connection: Connection, task_id: str) -> RetryPlan:
    """Work out what a retry of this failed task would undo.

    Steps of unknown outcome run again only if the task's error disclosed them: the person who retries has then seen it.
    """
    error = connection.scalar(sa.select(t.error).where(t.id == task_id))
    plan = RetryPlan()
    _add_to_plan(connection, plan, task_id, rerun_unknown=error["code"] == UNKNOWN)
    return plan


def _add_to_plan(connection: Connection, plan: RetryPlan, task_id: str, *, rerun_unknown: bool) -> None:
    task = connection.execute(sa.select(t.failed_steps, t.error).where(t.id == task_id)).one()
    # Release 0.1.0 left the list of an earlier failure on a task that then lost its worker.
    is_stale = task.error is not None and task.error["code"] == "worker_lost"
    listed = set() if is_stale else set(task.failed_steps or ())
    forgotten = {key for key in listed if not key.endswith(STARTED)}
    for effect in _of_task(connection, task_id):
        if effect.step in forgotten or (effect.outcome == "unknown" and rerun_unknown):
            forgotten.add(effect.step + STARTED)
        if effect.step in forgotten and effect.is_done:
            plan.repeated.append(effect)
    plan.reopened.append(task_id)
    plan.forgotten[task_id] = sorted(forgotten)

    family = children(connection, task_id)
    if not family:
        return
    answered = sa.select(e.step).where(e.task_id == task_id, e.step.in_([child.parent_step for child in family]))
    kept = set(connection.scalars(answered)) - forgotten
    for child in family:
        if child.parent_step + RELEASED in listed:
            plan.released.append(child.id)
            plan.repeated += [effect for effect in of_family(connection, child.id) if effect.is_done]
        elif child.state != "succeeded" and child.parent_step not in kept:
            _add_to_plan(connection, plan, child.id, rerun_unknown=rerun_unknown)
        elif rerun_unknown:
            # This child will not run again, but what it left unknown has now been seen.
            for effect in of_family(connection, child.id):
                if effect.outcome == "unknown":
                    plan.forgotten.setdefault(effect.task_id, []).append(effect.step + STARTED)
