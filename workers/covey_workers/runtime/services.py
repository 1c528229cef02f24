"""Waiting for an outside service: for the fleet's turn at it, and for the end of a pause that it asks for."""

import random
import time
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from covey_core.context import Fetched, Rate
from covey_core.errors import TaskFailure
from covey_core.events import EventType
from covey_core.tasks import Priority, Wait
from covey_workers.models.limiter import BOOKS_AHEAD, MustWait
from covey_workers.runtime.run import Run

MAX_RESTARTS = 20
MAX_PAUSES: dict[Priority, int] = {"batch": 200, "interactive": 3}
"""Of those that the service times with `Retry-After`."""
MAX_GUESSED_PAUSES: dict[Priority, int] = {"batch": 5, "interactive": 0}
"""A service that names no time may never relent, so only a batch waits for it."""
_LONGEST_PAUSE: dict[Priority, float] = {"batch": 3600, "interactive": 60}
_FIRST_GUESS = 5


def take_turn(run: Run, rate: Rate, patience: float) -> float:
    """Wait in the slot for a turn that is near, and return the seconds waited. For any other, park the task."""
    scope = run.journal.scope
    caller = f"{run.task.id}:{scope.path}"
    began = time.monotonic()
    while True:
        try:
            pause = run.worker.limiter.service_turn(rate, _longest_wait(run, patience), caller)
        except MustWait as wait:
            if scope.has_had_turn and not scope.unsafe:
                _count_restart(run, rate)
            _wait(run, wait, f"It waits for its turn within the fleet's rate for {rate.service}.")
        else:
            time.sleep(pause)
            scope.has_had_turn = True
            return time.monotonic() - began


def wait_if_refused(run: Run, rate: Rate, reply: Fetched) -> None:
    """Park the task if the service answered 429.

    When it has waited enough, an interactive task gets the reply. A batch's task gets `TaskFailure`, so that a retry of
    the batch finds it. An unsafe step cannot park, and always gets the reply.
    """
    journal, priority = run.journal, run.task.priority
    if reply.status != 429 or journal.scope.unsafe:
        return
    prefix = f"{journal.scope.path}/{rate.service}:paused:"
    pauses = journal.count_notes(prefix)
    seconds = _retry_after(reply)
    most = MAX_PAUSES[priority]
    if seconds is None:
        seconds, most = _FIRST_GUESS * 2**pauses, MAX_GUESSED_PAUSES[priority]
    if pauses < most and seconds <= _LONGEST_PAUSE[priority]:
        message = f"{rate.service} asked for a pause."
        journal.note(EventType.PROGRESS.value, {"message": message}, journal.free_key(prefix))
        # With jitter, or the rows that were refused together would come back together.
        _wait(run, MustWait("cool_down", seconds * random.uniform(1, 1.25)), message)
    elif priority == "batch":
        raise TaskFailure(f"{rate.service} is limiting requests (HTTP 429). Retry later.", code="rate_limited")


def _retry_after(reply: Fetched) -> float | None:
    """The seconds that `Retry-After` asks for, as a number or as a date, and one at least."""
    asked = reply.headers.get("retry-after", "")
    try:
        seconds = float(asked)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(asked).timestamp() - time.time()
        except ValueError:
            return None
    return max(1, seconds)


def _longest_wait(run: Run, patience: float) -> float:
    """How far ahead the caller may book a turn. Half of its time is kept for the call itself."""
    scope = run.journal.scope
    affordable = min(scope.deadline - time.monotonic(), run.lease.remaining()) / 2
    if scope.has_had_turn:  # A step that parks starts again, and would spend its turns on the same calls.
        return affordable
    if run.task.priority == "interactive":
        patience = max(patience, BOOKS_AHEAD["interactive"])
    return min(patience, affordable)


def _count_restart(run: Run, rate: Rate) -> None:
    """Note that a step will repeat calls that it has made. Fail one that needs more turns than it can ever wait for."""
    journal = run.journal
    prefix = f"{journal.scope.path}/{rate.service}:restarted:"
    if journal.count_notes(prefix) >= MAX_RESTARTS:
        raise TaskFailure(
            f"One step calls {rate.service} more often than its rate allows within the step's time. "
            "Give each call a ctx.step of its own.",
            code="rate_limited",
        )
    message = f"The step will start again when {rate.service} has room."
    journal.note(EventType.PROGRESS.value, {"message": message}, journal.free_key(prefix))


def _wait(run: Run, wait: MustWait, message: str) -> None:
    until = datetime.now(UTC) + timedelta(seconds=wait.seconds)
    run.journal.wait(Wait(reason=wait.reason, message=message, until=until), wait.seconds)
