"""How a run ends: what its failure, its unsafe steps and its mode make of the ending, and the write that stores it."""

from contextlib import suppress

from sqlalchemy import Connection

from covey_agents.engines import no_model_advice
from covey_agents.teams.review import case_of
from covey_core.errors import CoveyError, Interrupt, ToolError, Unavailable
from covey_core.masking import masked
from covey_core.messages import Message
from covey_core.tasks import SCORING_ARM, Error, Request, Result, Route
from covey_store.outbox import Outbox
from covey_store.tasks import effects, inputs, lifecycle, queries
from covey_store.tasks.lifecycle import Ending, Fence, NewTask, Recording
from covey_workers.runtime.journal import describe_exception
from covey_workers.runtime.lease import Failed, HandedBack, HandedOff, Parked
from covey_workers.runtime.run import Run


def failure_of(run: Run, raised: BaseException) -> Failed:
    """The ending of a run whose agent raised, with the steps that a retry should run again."""
    if isinstance(raised, CoveyError):
        error = Error(code=raised.code, message=masked(raised.message, run.journal.private))
    else:
        error = Error(code="agent_error", message=describe_exception(raised, run.journal.private))
    steps = run.journal.replay.failed_steps(error)
    if error.code == "no_model":
        error.message += _what_works_without_a_model(run) + " " + no_model_advice(run.worker.settings)
    return Failed(error, steps)


def start_over(run: Run) -> HandedOff | None:
    """A fresh leg for a built-in specialist whose replay diverged, which is what a release with a new plan causes.

    It is given once, and only if no unsafe step has started.
    """
    definition, task = run.definition, run.task
    if not definition.code or definition.has_own_code or definition.graph or task.specialist in (task.visited or ()):
        return None
    if run.lease.read(effects.of_family, task.id):
        return None
    route = run.lease.read(queries.get_task, task.owner, task.id).route
    return HandedOff(route.model_copy(update={"reason": f"{route.reason} An upgrade made it start again."}))


def _what_works_without_a_model(run: Run) -> str:
    names = [name for name, agent in run.roster.specialists.items() if agent.code and name != run.definition.name]
    return f" These answer without one: {', '.join(names)}." if names else ""


def apply_effects_and_fallback(run: Run, ending: Result | Interrupt) -> Result | Interrupt:
    """Correct an ending by the unsafe steps that the task and its descendants have started.

    If one has an unknown outcome, the task fails. If one may have acted before it failed, an answer gets a warning.
    A failure goes to the mode's fallback only if none has had an effect, since the fallback might repeat it.
    """
    if not isinstance(ending, Result | Failed | HandedOff):
        return ending
    if isinstance(ending, Result) and run.journal.has_clean_effects:
        return ending
    started = run.lease.read(effects.of_family, run.task.id) if run.journal.may_have_effects else []
    failure = ending if isinstance(ending, Failed) else None
    error = effects.disclose(started, failure.error if failure else None)
    if error and error.code == effects.UNKNOWN:
        return Failed(error, failure.steps if failure else ())
    doubtful = [effect for effect in started if effect.outcome == "failed"]
    if isinstance(ending, Result) and doubtful:
        warning = f"{effects.names(doubtful)} failed after it had started, and may have taken effect."
        return ending.model_copy(update={"warnings": [*ending.warnings, warning]})
    if failure and not any(effect.is_done for effect in started):
        return _fall_back(run, failure)
    return ending


def _fall_back(run: Run, failure: Failed) -> Failed | HandedOff:
    """Hand a failed request to the mode's fallback, if there is one that may take it."""
    fallback = run.roster.mode.fallback
    if not fallback or failure.error.code == "budget_exceeded" or run.request.engine == "direct":
        return failure
    if run.task.ancestors or _is_scoring(run.task.arm):
        return failure  # A child's failure is its parent's to deal with, and only the panel can score.
    reason = f"{run.task.specialist} failed ({failure.error.code}), and the mode falls back on {fallback}."
    try:
        return HandedOff(run.handoff_route(fallback, reason, "fallback"))
    except ToolError:
        return failure


def record_stopped_calls(run: Run) -> None:
    """Add to the trace and the usage each model call that the end of this run has cut off."""
    for key, call in run.open_calls.copy().items():
        if not run.journal.has_finished(key):
            with suppress(Unavailable):
                run.worker.store.write(_record_unless_finished, key, call.as_stopped(run.lease.fence))


def _record_unless_finished(connection: Connection, key: str, recording: Recording) -> None:
    Outbox.of(connection).flush_events(connection)  # Its own thread may have stored it in this very commit.
    if not queries.has_step(connection, recording.fence.task_id, key):
        lifecycle.record_stopped(connection, recording)


def record(run: Run, ending: Result | Interrupt) -> str:
    """Store the ending, and return its name. That is "interrupted" if this run no longer has the task."""
    lease, fence = run.lease, run.lease.fence
    match ending:
        case Result():
            name = "succeeded"
            stored = _record_result(run, ending)
        case Failed(error, steps):
            name = "failed"
            stored = lease.write_batched(lifecycle.finish, Ending(fence, error, steps))
        case Parked(wait, seconds):
            name = "waiting"
            stored = lease.write(inputs.park, fence, wait, seconds, lease.slept)
        case HandedBack():
            name = "handed back"
            stored = lease.write(lifecycle.hand_back, fence)
        case HandedOff(route):
            name = "handed on"
            queue = run.roster.agents[route.specialist].queue
            stored = lease.write(lifecycle.hand_off, fence, route, queue, run.visited)
        case _:
            return "interrupted"
    return name if stored else "interrupted"


def _record_result(run: Run, result: Result) -> bool:
    scoring = _scoring_task(run, result)
    if scoring:
        return run.lease.write(_finish_and_score, run.lease.fence, result, scoring)
    return run.lease.write_batched(lifecycle.finish, Ending(run.lease.fence, result))


def _is_scoring(arm: str | None) -> bool:
    return arm is not None and arm.endswith(SCORING_ARM)


def _scoring_task(run: Run, result: Result) -> NewTask | None:
    """The task in which the panel scores an experiment's answer. Being apart, it adds to no arm's time or cost."""
    task = run.task
    if task.arm is None or _is_scoring(task.arm):
        return None
    reviewer = run.roster.with_role("reviewer")
    if reviewer is None:
        return None
    # Without the answer's own citations: an arm that cites would otherwise face one more judge than the other.
    case = case_of(run.request, Result(text=result.text), [])
    return NewTask(
        Request(messages=[Message(role="user", content=f"Score the answer of {task.id}.")], context=case),
        Route(specialist=reviewer.name, method="experiment", confidence=1, reason=f"It scores {task.arm}."),
        reviewer.queue,
        task.roster,
        owner=task.owner,
        priority="batch",
        metadata={"scores": task.id},
        arm=task.arm + SCORING_ARM,
    )


def _finish_and_score(connection: Connection, fence: Fence, result: Result, scoring: NewTask) -> bool:
    [finished] = lifecycle.finish(connection, [Ending(fence, result)])
    if finished:
        lifecycle.submit(connection, [scoring])
    return finished
