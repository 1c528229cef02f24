"""Child tasks: giving part of the work to another specialist, and waiting for its answer.

A child belongs to one step of its parent. That step makes the child and parks the parent. The child's end wakes the
parent, whose replay comes to the same step, finds the same child, and stores it as the step's result.
"""

from functools import partial
from typing import Any

from covey_core import events, telemetry
from covey_core.errors import ToolError
from covey_core.events import EventType
from covey_core.storable import as_stored, to_json
from covey_core.tasks import Error, Request, Route, Task, Wait
from covey_core.threads import start_detached
from covey_store.tasks import effects, lifecycle, queries
from covey_store.tasks.lifecycle import NewTask
from covey_workers.runtime import digests
from covey_workers.runtime.journal import Entry
from covey_workers.runtime.lease import Failed
from covey_workers.runtime.run import Run

MAX_DEPTH = 4


def run_child(run: Run, specialist: str, request: Request) -> Task:
    """Ask a specialist, as the caller's next step, and return the child task once it has ended."""
    ended = run.journal.step(
        EventType.CHILD_FINISHED,
        events.ChildFinished(specialist=specialist),
        [specialist, request],
        partial(_start_and_wait, run, specialist, request),
        same_as_unversioned=partial(_has_same_request, run, specialist, request),
    )
    return Task.model_validate(ended)


def _start_and_wait(run: Run, specialist: str, request: Request, entry: Entry) -> Task:
    lease = run.lease
    new = _new_child(run, specialist, request, entry.key)
    _check_against_earlier_runs(run, specialist, request, entry.key)
    child_id = lease.write(lifecycle.spawn, lease.fence, new)  # If the step has a child already, this gives its id.
    child = _wait_for(run, specialist, lease.fenced(child_id))
    _pass_on_unknown_outcome(run, child)
    entry.data.update(child=child.id, state=child.state)
    return child


def _check_against_earlier_runs(run: Run, specialist: str, request: Request, key: str) -> None:
    """Fail as diverged if this step's child was asked something else, or if a new child might repeat an earlier one."""
    journal = run.journal

    def is_same_child(other_key: str) -> bool:
        return other_key in journal.replay.children and _has_same_request(run, specialist, request, other_key)

    journal.may_have_doubts = True
    if key not in journal.replay.children:
        journal.before_effect(key, f"a request to {specialist}", is_same_child)
    elif not is_same_child(key):
        journal.diverge(f"step {key} asked {specialist} something else than before")
    journal.replay.enter(key)


def _wait_for(run: Run, specialist: str, child_id: str) -> Task:
    """Return the child if it has ended, and otherwise park. Inside an unsafe step, which cannot park, this polls."""
    lease = run.lease
    read_child = partial(lease.read, queries.get_task, run.task.owner, child_id)
    while True:
        child = read_child()
        if child.state.ended:
            return child
        try:
            run.journal.wait(Wait(reason="child", message=f"It waits for {specialist} ({child_id})."))
        except ToolError:  # The unsafe step has no time left, so nobody will read the child's answer.
            lease.write(lifecycle.cancel, [child_id])
            _pass_on_unknown_outcome(run, read_child())
            raise
        # This task waits in its slot. It lends that to the child, or a pool full of such parents would deadlock.
        if child.state == "queued" and child.queue == run.task.queue:
            lease.write(lifecycle.publish, [child_id])  # The child of a batch's row would wait for the feeder.
            start_detached(partial(run.run_task, child_id, child.queue))


def _new_child(run: Run, specialist: str, request: Request, key: str) -> NewTask:
    task = run.task
    ancestors = [*(task.ancestors or ()), task.id]
    if len(ancestors) > MAX_DEPTH:
        raise ToolError(f"Tasks may be nested {MAX_DEPTH} deep at most.", code="too_deep")
    agent = run.permitted_specialist(specialist)
    inherited_model = None if agent.model else run.request.model
    return NewTask(
        request.model_copy(update={"model": request.model or inherited_model}),
        Route(specialist=specialist, method="delegated", confidence=1, reason=f"Asked by {task.specialist}."),
        agent.queue,
        task.roster,
        owner=task.owner,
        priority=task.priority,
        allowed=task.allowed,
        budget_ids=task.budget_ids,
        inherits_private=task.has_private,
        ancestors=ancestors,
        parent_step=key,
        traceparent=task.traceparent and (telemetry.traceparent.get() or task.traceparent),
    )


def _has_same_request(run: Run, specialist: str, request: Request, key: str) -> bool:
    """Whether the child that an earlier run made at this step was asked just this. True if it made none."""
    asked = run.lease.read(effects.request_of_child, run.task.id, key)
    if asked is None:
        return True
    first_specialist, stored_request = asked
    if first_specialist != specialist:
        return False
    new_request = _new_child(run, specialist, request, key).request
    before = as_stored(digests.project(stored_request))
    now = as_stored(digests.project(new_request))
    if before == now:
        return True
    # Release 0.1.0 listed the results of parallel tool calls in whichever order their threads ended.
    return run.journal.began_unversioned and _with_sorted_lists(before) == _with_sorted_lists(now)


def _with_sorted_lists(request: dict[str, Any]) -> dict[str, Any]:
    """The request, with each list in its context sorted."""
    context = dict(request["context"])
    for name, value in request["context"].items():
        if isinstance(value, list):
            context[name] = sorted(map(to_json, value))
    return request | {"context": context}


def _pass_on_unknown_outcome(run: Run, child: Task) -> None:
    """Fail the parent if the child left an unknown outcome. An agent that could catch it might hide it or ask again."""
    if child.result:
        return
    started = run.lease.read(effects.of_family, child.id)
    error = effects.disclose(started, child.error)
    if error and error.code == effects.UNKNOWN:
        run.journal.interrupt(Failed(Error(code=error.code, message=f"In {child.specialist}: {error.message}")))
