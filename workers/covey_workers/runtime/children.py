"""Giving work to another specialist: as a child task, or by handing the task itself on."""

from functools import partial
from typing import Any, NoReturn

from covey_agents.definition import Definition
from covey_core.errors import ToolError
from covey_core.storable import as_stored, to_json
from covey_core.tasks import Error, Request, Route, Task, Wait
from covey_store.tasks import effects, lifecycle, queries
from covey_store.tasks.lifecycle import NewTask
from covey_workers.runtime import digests, threads
from covey_workers.runtime.interrupts import Failed, HandedOff
from covey_workers.runtime.journal import Entry
from covey_workers.runtime.run import Run

MAX_DEPTH = 4
MAX_LEGS = 5


def child(run: Run, specialist: str, request: Request) -> Task:
    """The ended child of this step. Until it has ended the step stays unfinished, and each replay looks again."""
    ended = run.journal.step(
        "child_finished",
        {"specialist": specialist},
        [specialist, request],
        partial(_await_child, run, specialist, request),
        same_as_unversioned=partial(_was_asked, run, specialist, request),
    )
    return Task.model_validate(ended)


def _await_child(run: Run, specialist: str, request: Request, entry: Entry) -> Task:
    journal, lease = run.journal, run.lease
    new = _new_child(run, specialist, request, entry.key)
    if entry.key not in journal.replay.children:
        earlier = journal.replay.children
        journal.before_effect(
            entry.key,
            f"a request to {specialist}",
            lambda key: key in earlier and _was_asked(run, specialist, request, key),
        )
    elif not _was_asked(run, specialist, request, entry.key):
        journal.diverge(f"step {entry.key} asked {specialist} something else than before")
    journal.replay.enter(entry.key)
    child_id = lease.fenced(lease.write(lifecycle.spawn, lease.fence, new))

    look = partial(lease.read, queries.get_task, run.task.owner, child_id)
    while not (found := look()).state.ended:
        try:
            journal.wait(Wait(reason="child", message=f"It waits for {specialist} ({child_id})."))
        except ToolError:
            lease.write(lifecycle.cancel, [child_id])
            _pass_on_unknown_outcome(run, look())
            raise
        # This task waits in its slot. It lends that to the child, or a pool full of such parents would deadlock.
        if found.state == "queued" and found.queue == run.task.queue:
            lease.write(lifecycle.publish, [child_id])  # The child of a batch's row would wait for the feeder.
            threads.start(partial(run.run_task, child_id, found.queue))
    _pass_on_unknown_outcome(run, found)
    entry.data |= {"child": found.id, "state": found.state}
    return found


def _new_child(run: Run, specialist: str, request: Request, key: str) -> NewTask:
    task = run.task
    ancestors = [*(task.ancestors or ()), task.id]
    if len(ancestors) > MAX_DEPTH:
        raise ToolError(f"Tasks may be nested {MAX_DEPTH} deep at most.", code="too_deep")
    agent = _reachable(run, specialist)
    return NewTask(
        request.model_copy(update={"model": request.model or (None if agent.model else run.request.model)}),
        Route(specialist=specialist, method="delegated", confidence=1, reason=f"Asked by {task.specialist}."),
        agent.queue,
        task.roster,
        owner=task.owner,
        priority=task.priority,
        allowed=task.allowed,
        budget_ids=task.budget_ids,
        ancestors=ancestors,
        parent_step=key,
    )


def _was_asked(run: Run, specialist: str, request: Request, key: str) -> bool:
    """Whether the child that an earlier run made at this step, if it made one, was asked just this."""
    asked = run.lease.read(effects.request_of_child, run.task.id, key)
    if asked is None:
        return True
    first_specialist, stored = asked
    if first_specialist != specialist:
        return False
    before, now = (
        as_stored(digests.project(each)) for each in (stored, _new_child(run, specialist, request, key).request)
    )
    # Release 0.1.0 listed the results of parallel tool calls in whichever order their threads ended.
    return before == now or (run.journal.began_unversioned and _unordered(before) == _unordered(now))


def _unordered(request: dict[str, Any]) -> dict[str, Any]:
    lists = {name: value for name, value in request["context"].items() if isinstance(value, list)}
    return request | {"context": request["context"] | {name: sorted(map(to_json, lists[name])) for name in lists}}


def _pass_on_unknown_outcome(run: Run, ended: Task) -> None:
    """No agent may catch a child's unknown outcome: it would hide it, or ask again."""
    if ended.result:
        return
    error = effects.disclose(run.lease.read(effects.of_family, ended.id), ended.error)
    if error and error.code == effects.UNKNOWN:
        run.journal.interrupt(Failed(Error(code=error.code, message=f"In {ended.specialist}: {error.message}")))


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
