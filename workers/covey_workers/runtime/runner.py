"""One task's way through a worker: claim it, run its agent, record how the run ended."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from covey_agents.engines import no_model_advice
from covey_agents.loading import python
from covey_agents.teams.orchestration import orchestrate
from covey_core import logs
from covey_core.errors import CoveyError, Interrupt, TaskFailure, ToolError, Unavailable
from covey_core.storable import as_stored
from covey_core.tasks import Error, Request, Result
from covey_store.tables.columns import Record
from covey_store.tasks import effects, lifecycle, queries
from covey_store.tasks.lifecycle import ClaimRequest, Ending, Fence
from covey_workers.runtime import children, experiments
from covey_workers.runtime.context import TaskContext
from covey_workers.runtime.interrupts import Diverged, Failed, HandedBack, HandedOff, Parked
from covey_workers.runtime.journal import Journal, describe, log_surprise
from covey_workers.runtime.run import Run
from covey_workers.worker import Worker

log = logging.getLogger(__name__)

_SUSPECT_WAIT = 2.0


class TaskFailed(Exception):
    """Makes Flower show a failure. It carries the error's code and nothing else: the message may quote a prompt."""


def run_task(worker: Worker, task_id: str, queue: str) -> str:
    """Returns one word for Flower."""
    logs.task_id.set(task_id)
    try:
        with _claimed(worker, task_id, queue) as task:
            ending = _attempt(worker, task) if task else "skipped"
    except (Unavailable, Interrupt):
        return "interrupted"  # The task is still queued, or its lease will run out: either way the sweeper has it.
    log.info("The run ended: %s", ending.code if isinstance(ending, Error) else ending)
    worker.run_ended.set()
    if isinstance(ending, Error):
        raise TaskFailed(ending.code)
    return ending


@contextmanager
def _claimed(worker: Worker, task_id: str, queue: str) -> Iterator[Record | None]:
    def claim(suspect: bool = False) -> Record | None:
        return worker.store.write_batched(
            lifecycle.claim, ClaimRequest(task_id, queue, worker.name, worker.leases.seconds, suspect)
        )

    if worker.leases.stopping.is_set():
        worker.store.write(lifecycle.publish, [task_id], again=True)
        yield None
    elif (task := claim()) or not worker.store.read(queries.is_queued_suspect, task_id):
        yield task
    elif worker.suspect_seat.acquire(blocking=False):
        try:
            yield claim(suspect=True)
        finally:
            worker.suspect_seat.release()
    else:
        worker.store.write(lifecycle.postpone_suspect, task_id, _SUSPECT_WAIT)
        yield None


def _attempt(worker: Worker, task: Record) -> str | Error:
    roster = worker.roster(task.roster)
    definition = roster.agents[task.specialist]
    fence = Fence(task.id, task.attempt, task.ancestors or (), task.specialist)
    with worker.leases.keeping(fence, definition.limits.timeout, task.running_seconds) as lease:
        journal = Journal(lease, task, lambda: python.any_edited(roster.code_of(task.specialist)))
        request = Request.model_validate(task.request, extra="ignore")
        run = Run(worker, task, request, roster, definition, lease, journal, partial(run_task, worker))
        try:
            ending: Result | Interrupt = lease.supervise(partial(journal.root.run, partial(_answer, run)))
        except Diverged as diverged:
            ending = Failed(diverged.error, journal.replay.not_replayed())
        except Interrupt as interrupt:
            ending = interrupt
        except BaseException as error:
            ending = _failure(run, error)
        return _record(run, _in_view_of_effects(run, ending))


def _answer(run: Run) -> Result:
    agent, allowlist = run.lease.retry_during_outage(
        partial(run.worker.load_agent, run.task.roster, run.task.specialist)
    )
    ctx = TaskContext(run, allowlist)
    if ctx.engine == "model" and ctx.model_name is None:
        raise TaskFailure("The model engine was asked for, but no model is configured.", code="no_model")
    result = orchestrate(ctx, agent, run.roster)
    warnings = list(dict.fromkeys([*result.warnings, *run.warnings]))
    # Through JSON here, so that data which cannot be stored fails as the agent's error and not in the final write.
    return Result.model_validate(as_stored(dict(result) | {"engine": ctx.engine, "warnings": warnings}))


def _failure(run: Run, raised: BaseException) -> Failed:
    if isinstance(raised, CoveyError):
        error = Error(code=raised.code, message=raised.message)
    else:
        log_surprise(f"The {run.definition.name} agent, on {run.task.id},", raised)
        error = Error(code="agent_error", message=describe(raised))
    steps = run.journal.replay.failed_steps(error)
    if error.code == "no_model":
        error.message += _what_works_without_a_model(run) + " " + no_model_advice(run.worker.settings)
    return Failed(error, steps)


def _what_works_without_a_model(run: Run) -> str:
    names = [name for name, agent in run.roster.specialists.items() if agent.code and name != run.definition.name]
    return f" These answer without one: {', '.join(names)}." if names else ""


def _in_view_of_effects(run: Run, ending: Result | Interrupt) -> Result | Interrupt:
    """A task neither succeeds nor moves on past an unknown outcome, and one that has had effects does not fall back."""
    if not isinstance(ending, Result | Failed | HandedOff):
        return ending
    started = run.lease.read(effects.of_family, run.task.id) if run.journal.may_have_effects else []
    failure = ending if isinstance(ending, Failed) else None
    error = effects.disclose(started, failure.error if failure else None)
    if error and error.code == effects.UNKNOWN:
        return Failed(error, failure.steps if failure else ())
    if isinstance(ending, Result) and (doubtful := [effect for effect in started if effect.outcome == "failed"]):
        warning = f"{effects.names(doubtful)} failed after it had started, and may have taken effect."
        return ending.model_copy(update={"warnings": [*ending.warnings, warning]})
    if any(effect.is_done for effect in started):
        return ending
    return _or_fallback(run, ending)


def _or_fallback(run: Run, ending: Result | Interrupt) -> Result | Interrupt:
    """In a mode with a fallback, a failed request goes there. A child's failure is its parent's to deal with."""
    fallback = run.roster.mode.fallback
    if fallback and isinstance(ending, Failed) and ending.error.code != "budget_exceeded":
        is_own = not run.task.ancestors and not experiments.is_scoring(run.task.arm)
        if is_own and run.request.engine != "direct":
            with suppress(ToolError):
                reason = f"{run.task.specialist} failed ({ending.error.code}), and the mode falls back on {fallback}."
                return children.handing(run, fallback, reason, "fallback")
    return ending


def _record(run: Run, ending: Result | Interrupt) -> str | Error:
    write, fence = run.lease.write, run.lease.fence
    match ending:
        case Result() if scoring := experiments.scoring_of(run, ending):
            return "succeeded" if write(experiments.finish_and_score, fence, ending, scoring) else "interrupted"
        case Result() if run.lease.write_batched(lifecycle.finish, Ending(fence, ending)):
            return "succeeded"
        case Failed(error, steps) if run.lease.write_batched(lifecycle.finish, Ending(fence, error, steps)):
            return error
        case Parked(wait, seconds) if write(lifecycle.park, fence, wait, seconds):
            return "waiting"
        case HandedBack() if write(lifecycle.hand_back, fence):
            return "handed back"
        case HandedOff(route):
            visited = [*(run.task.visited or ()), run.task.specialist]
            if write(lifecycle.hand_off, fence, route, run.roster.agents[route.specialist].queue, visited):
                return "handed on"
    return "interrupted"
