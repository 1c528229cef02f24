"""One task's way through a worker: claim it, run its agent, record how the run ended."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from covey_agents import user_code
from covey_agents.adapters.langgraph.agent import GraphAgent
from covey_agents.roster import Roster
from covey_agents.teams.orchestration import orchestrate
from covey_core import logs
from covey_core.errors import CoveyError, Interrupt, TaskFailure, Unavailable
from covey_core.storable import as_stored
from covey_core.tasks import Request, Result
from covey_store.tasks import lifecycle, private, queries
from covey_store.tasks.lifecycle import ClaimedTask, ClaimRequest, Fence
from covey_workers.runtime import endings
from covey_workers.runtime.context import TaskContext
from covey_workers.runtime.journal import Journal
from covey_workers.runtime.lease import Diverged, Failed, Parked
from covey_workers.runtime.observers import RunActivity, observe_run
from covey_workers.runtime.run import Run
from covey_workers.runtime.step_inputs import StepInputs
from covey_workers.worker import Worker

_SUSPECT_WAIT_SECONDS = 2.0


class TaskFailed(Exception):
    """Makes Flower show a failure. It carries the error's code and nothing else: the message may quote a prompt."""


def run_task(worker: Worker, task_id: str, queue: str) -> str:
    """Handle one message of the broker. Returns how the run ended, for Flower to show, or raises `TaskFailed`."""
    logs.task_id.set(task_id)
    try:
        with _claim(worker, task_id, queue) as task:
            activity = _attempt(worker, task) if task else None
    except (Unavailable, Interrupt):
        return "interrupted"  # The task is still queued, or its lease will run out: either way the sweeper has it.
    worker.run_ended.set()
    if activity is None:
        return "skipped"
    if activity.ending == "failed":
        raise TaskFailed(activity.error_code)
    return activity.ending


def _attempt(worker: Worker, task: ClaimedTask) -> RunActivity:
    activity = RunActivity(task.id, task.specialist, task.attempt, task.traceparent, task.retried_at_seq)
    with observe_run(worker.observers, activity), _open_run(worker, task) as run:
        resources = run.resources  # Made here, before the agent's thread can ask for it.
        ending = _supervise_agent(run, activity)
        endings.record_stopped_calls(run)
        resources.close(is_parked=isinstance(ending, Parked))
        ending = endings.apply_effects_and_fallback(run, ending)
        activity.ending = endings.record(run, ending)
        activity.interrupted = activity.ending == "interrupted"
        if isinstance(ending, Failed) and not activity.interrupted:
            activity.error_code = ending.error.code
    return activity


@contextmanager
def _claim(worker: Worker, task_id: str, queue: str) -> Iterator[ClaimedTask | None]:
    """Claim the task, or give None if it is not to run here and now.

    A suspect is a task that has been in two crashes. A process runs one at a time, so a third crash blames no other.
    """

    def claim(suspect: bool) -> ClaimedTask | None:
        request = ClaimRequest(task_id, queue, worker.name, worker.leases.seconds, suspect)
        return worker.store.write_batched(lifecycle.claim, request)

    if worker.leases.stopping.is_set():
        worker.store.write(lifecycle.publish, [task_id], again=True)
        yield None
        return
    task = claim(suspect=False)
    if task or not worker.store.read(queries.is_queued_suspect, task_id):
        yield task
        return
    is_only_suspect = worker.suspect_lock.acquire(blocking=False)
    if not is_only_suspect:
        worker.store.write(lifecycle.postpone_suspect, task_id, _SUSPECT_WAIT_SECONDS)
        yield None
        return
    try:
        yield claim(suspect=True)
    finally:
        worker.suspect_lock.release()


@contextmanager
def _open_run(worker: Worker, task: ClaimedTask) -> Iterator[Run]:
    """Read the task's roster and journal, and keep its lease renewed until the block ends."""
    roster = worker.roster(task.roster)
    definition = roster.agents[task.specialist]
    fence = Fence(task.id, task.attempt, task.ancestors or (), task.specialist)
    with worker.leases.keeping(fence, definition.limits.timeout, task.running_seconds) as lease:
        # If they have been erased, the family has ended since the claim.
        values = lease.fenced(lease.read(private.of_task, task.root_id)) if task.has_private else {}
        inputs = StepInputs(values, is_on=worker.settings.store_prompts)
        was_edited = partial(_code_was_edited, roster, task.specialist)
        journal = Journal(lease, task, worker.observers, was_edited, values, inputs)
        request = Request.model_validate(task.request, extra="ignore")
        yield Run(worker, task, request, roster, definition, lease, journal, partial(run_task, worker))


def _code_was_edited(roster: Roster, specialist: str) -> bool:
    return user_code.any_edited(roster.code_of(specialist))


def _supervise_agent(run: Run, activity: RunActivity) -> Result | Interrupt:
    """Run the agent on a thread of its own, until it returns or raises, or the run is interrupted."""
    try:
        return run.lease.supervise(lambda: run.journal.root.run(partial(_run_agent, run)))
    except Diverged as diverged:
        return endings.start_over(run) or Failed(diverged.error, run.journal.replay.not_replayed())
    except Interrupt as interrupt:
        return interrupt
    except BaseException as error:
        if not isinstance(error, CoveyError):
            activity.exception = error
        return endings.failure_of(run, error)


def _run_agent(run: Run) -> Result:
    load_agent = partial(run.worker.load_agent, run.task.roster, run.task.specialist)
    agent, allowlist = run.lease.retry_during_outage(load_agent)
    run.resources.restore_warnings()
    ctx = TaskContext(run, allowlist)
    if ctx.engine == "model" and ctx.model_name is None and not isinstance(agent, GraphAgent):
        raise TaskFailure("The model engine was asked for, but no model is configured.", code="no_model")
    result = orchestrate(ctx, agent, run.roster)
    engine = result.engine if "engine" in result.model_fields_set else ctx.engine
    warnings = list(dict.fromkeys([*result.warnings, *run.warnings, *run.request.warnings]))
    # Through JSON here, so that data which cannot be stored fails as the agent's error and not in the final write.
    stored = as_stored(dict(result) | {"engine": engine, "warnings": warnings})
    return Result.model_validate(stored)
