"""Giving work to another specialist: as a child task, or by handing the task itself on."""

from typing import NoReturn

from covey_agents.definition import Definition
from covey_core.errors import ToolError
from covey_core.tasks import Request, Route, Task, Wait
from covey_store import lifecycle, queries
from covey_store.lifecycle import NewTask
from covey_workers.interrupts import HandedOff, Parked
from covey_workers.journal import Entry
from covey_workers.run import Run

MAX_DEPTH = 4
MAX_LEGS = 5


def child(run: Run, specialist: str, request: Request) -> Task:
    """The ended child of this step. Until it has ended the step stays unfinished, and each replay looks again."""
    task, lease = run.task, run.lease

    def look(entry: Entry) -> Task:
        ancestors = [*(task.ancestors or ()), task.id]
        if len(ancestors) > MAX_DEPTH:
            raise ToolError(f"Tasks may be nested {MAX_DEPTH} deep at most.", code="too_deep")
        agent = _reachable(run, specialist)
        new = NewTask(
            request.model_copy(update={"model": request.model or (None if agent.model else run.request.model)}),
            Route(specialist=specialist, method="delegated", confidence=1, reason=f"Asked by {task.specialist}."),
            agent.queue,
            task.roster,
            owner=task.owner,
            priority=task.priority,
            allowed=task.allowed,
            budget_ids=task.budget_ids,
            ancestors=ancestors,
            parent_step=entry.key,
        )
        found = lease.read(queries.get_task, task.owner, lease.fenced(lease.write(lifecycle.spawn, lease.hold, new)))
        if not found.state.ended:
            run.journal.interrupt(Parked(Wait(reason="child", message=f"It waits for {specialist} ({found.id}).")))
        entry.data |= {"child": found.id, "state": found.state}
        return found

    return Task.model_validate(run.journal.step("child_finished", {"specialist": specialist}, request, look))


def hand_off(run: Run, specialist: str, reason: str, method: str) -> NoReturn:
    run.journal.scope.check()
    run.journal.interrupt(handing(run, specialist, reason, method))


def handing(run: Run, specialist: str, reason: str, method: str) -> HandedOff:
    """Raises `ToolError` if the task may not go there."""
    _reachable(run, specialist)
    visited = [*(run.task.visited or ()), run.task.specialist]
    if specialist in visited or len(visited) >= MAX_LEGS:
        path = " -> ".join([*visited, specialist])
        raise ToolError(f"The request cannot be handed on again ({path}).", code="handoff_refused")
    return HandedOff(Route(specialist=specialist, method=method, confidence=1, reason=reason))


def _reachable(run: Run, specialist: str) -> Definition:
    if specialist not in run.roster.agents:
        known = ", ".join(run.roster.specialists)
        raise ToolError(f"There is no specialist {specialist}. There are: {known}.", code="unknown_specialist")
    if not run.roster.permits(specialist, run.task.allowed):
        raise ToolError(f"This key or mode may not use the specialist {specialist}.", code="forbidden")
    return run.roster.agents[specialist]
