"""Sends cases to a fleet, a few at a time, and checks each answer."""

import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from covey.client import Client
from covey.client.wire import TaskOptions
from covey.evaluation.cases import Case
from covey_core.errors import BadRequest, CoveyError, Forbidden, NotFound
from covey_core.tasks import AskedEngine, Task

METADATA_KEY = "evaluation"
"""Marks the tasks of an evaluation, so that an export leaves them out."""


@dataclass(frozen=True)
class RunOptions:
    specialist: str | None = None
    """For the cases that name none."""
    engine: AskedEngine | None = None
    model: str | None = None
    concurrency: int = 4
    timeout: float = 600
    """Seconds from a request's submission until it is cancelled."""


@dataclass(frozen=True)
class Outcome:
    case: Case
    task: Task | None
    """None if the fleet refused the request."""
    faults: list[str]


def run_cases(client: Client, cases: Sequence[Case], options: RunOptions) -> Generator[Outcome, None, None]:
    """Each case's outcome. If the run is interrupted, the tasks that it has under way are cancelled."""
    unsent = deque(cases)
    running: deque[tuple[Case, Task, float]] = deque()
    try:
        while unsent or running:
            if unsent and len(running) < options.concurrency:
                case = unsent.popleft()
                try:
                    task = client.submit(case.text, **_task_options(case, options))
                except (BadRequest, Forbidden, NotFound) as error:
                    yield Outcome(case, None, [f"It was refused ({error.code}): {error.message}"])
                else:
                    running.append((case, task, time.monotonic() + options.timeout))
            else:
                outcome = _finish(client, *running[0])
                running.popleft()
                yield outcome
    finally:
        with suppress(CoveyError):
            for _, task, _ in running:
                client.cancel(task.id)


def _task_options(case: Case, options: RunOptions) -> TaskOptions:
    needs_panel = any(each.kind == "approved" for each in case.expectations)
    return {
        "specialist": case.specialist or options.specialist,
        "engine": options.engine or (None if options.model else case.engine),
        "model": options.model,
        "images": case.images,
        "context": case.context,
        "review": {"rounds": 1} if needs_panel else None,  # The panel judges the first draft, and nothing is revised.
        "priority": "batch",
        "metadata": {METADATA_KEY: True},
    }


def _finish(client: Client, case: Case, task: Task, deadline: float) -> Outcome:
    with suppress(TimeoutError):
        client.wait(task.id, deadline - time.monotonic())
    task = client.get(task.id)
    if not task.state.ended:
        cause = f" {task.waiting_for.message}" if task.waiting_for else ""
        return Outcome(case, client.cancel(task.id), [f"It had no answer within --timeout, and was cancelled.{cause}"])
    if task.error:
        return Outcome(case, task, [f"The task failed ({task.error.code}): {task.error.message}"])
    if task.result is None:
        return Outcome(case, task, ["The task was cancelled."])
    faults = [expectation.fault(task.result) for expectation in case.expectations]
    return Outcome(case, task, [fault for fault in faults if fault])
