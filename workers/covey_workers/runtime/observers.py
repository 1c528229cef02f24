"""Observers, which are told of each run, step and model call that a worker makes, and the one that writes the log."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from covey_core import logs
from covey_core.errors import CoveyError, Interrupt
from covey_core.messages import Message, ModelReply
from covey_core.tasks import Usage

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Activity:
    """What an observer is told. These fields are filled in when the activity ends."""

    seconds: float = 0
    interrupted: bool = False
    """It was stopped before it had an outcome: for instance the task parked, or was cancelled."""
    error_code: str | None = None
    exception: BaseException | None = None
    """What it raised, if that is no error of Covey's. Its text may quote a prompt, so it must not be exported."""

    def record_error(self, error: BaseException, default_code: str) -> None:
        """Record that the activity failed. `default_code` is for an error that has no code of its own."""
        if isinstance(error, CoveyError):
            self.error_code = error.code
        else:
            self.error_code = default_code
            self.exception = error


@dataclass
class RunActivity(Activity):
    """One attempt at a task, from its claim until its ending is stored. A task that parks has several."""

    task_id: str
    specialist: str
    attempt: int
    traceparent: str | None = None
    retry: int = 0
    """Differs for each retry of the task."""
    ending: str = "interrupted"
    """`succeeded`, `failed`, `waiting`, `handed on`, `handed back` or `interrupted`."""


@dataclass
class StepActivity(Activity):
    """One step whose action is run. `name` is that of its tool, or the one given to `ctx.step`, or else its type."""

    key: str
    type: str
    name: str
    data: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The body of its event, which may quote a prompt."""


@dataclass
class ModelCallActivity(Activity):
    """One request to a provider. A step makes several if it retries or falls back, and none for a cached reply."""

    model: str
    usage: Usage | None = None
    messages: Sequence[Message] = field(default=(), repr=False)
    reply: ModelReply | None = field(default=None, repr=False)
    private: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """To be masked in whatever is exported of those two."""


class Observer(Protocol):
    """Each hook gives a context manager, which is entered before the activity and left after it, on the same thread.

    No hook is called for a step that is replayed. A hook never sees an exception pass: it reads the activity's fields
    as it is left. What it raises is logged, and changes nothing for the task. Hooks are called from many threads at
    once and the task waits for them, so they must be quick.
    """

    def run(self, run: RunActivity, /) -> AbstractContextManager[object]: ...

    def step(self, step: StepActivity, /) -> AbstractContextManager[object]: ...

    def model_call(self, call: ModelCallActivity, /) -> AbstractContextManager[object]: ...


A = TypeVar("A", bound=Activity)


class Observation(Generic[A]):
    """A context manager that times an activity, records how it ended, and calls one hook of each observer around it."""

    def __init__(
        self,
        observers: Iterable[Observer],
        hook: Callable[[Observer, A], AbstractContextManager[object]],
        activity: A,
    ) -> None:
        self._observers = observers
        self._hook = hook
        self._activity = activity
        self._entered: list[AbstractContextManager[object]] = []

    def __enter__(self) -> A:
        for observer in self._observers:
            try:
                manager = self._hook(observer, self._activity)
                manager.__enter__()
            except BaseException as error:
                _log_observer_failure(error)
            else:
                self._entered.append(manager)
        self._started = time.monotonic()
        return self._activity

    def __exit__(self, _type: object, raised: BaseException | None, _traceback: object) -> None:
        self._activity.seconds = time.monotonic() - self._started
        if isinstance(raised, Interrupt):
            self._activity.interrupted = True
        elif raised is not None:
            self._activity.record_error(raised, CoveyError.code)
        for manager in reversed(self._entered):
            try:
                manager.__exit__(None, None, None)
            except BaseException as error:
                _log_observer_failure(error)


def observe_run(observers: Iterable[Observer], run: RunActivity) -> Observation[RunActivity]:
    return Observation(observers, lambda observer, run: observer.run(run), run)


def observe_step(observers: Iterable[Observer], step: StepActivity) -> Observation[StepActivity]:
    return Observation(observers, lambda observer, step: observer.step(step), step)


def observe_model_call(observers: Iterable[Observer], call: ModelCallActivity) -> Observation[ModelCallActivity]:
    return Observation(observers, lambda observer, call: observer.model_call(call), call)


def _log_observer_failure(error: BaseException) -> None:
    extra = logs.action("observer_failed", **logs.error_fields(error))
    log.warning("An observer raised %s.", type(error).__name__, extra=extra)


class LogObserver:
    """Logs the end of each run at `info`, of each step and model call at `debug`, and any exception at `warning`."""

    @contextmanager
    def run(self, run: RunActivity) -> Iterator[None]:
        yield
        if run.exception:
            _log_exception("run_raised", f"The {run.specialist} agent", run.exception)
        if log.isEnabledFor(logging.INFO):
            fields = {"specialist": run.specialist, "attempt": run.attempt, "ending": run.ending}
            log.info("The run ended: %s", run.error_code or run.ending, extra=_ended("run_ended", run, **fields))

    @contextmanager
    def step(self, step: StepActivity) -> Iterator[None]:
        yield
        if step.exception:
            _log_exception("step_raised", f"Step {step.key}", step.exception)
        if log.isEnabledFor(logging.DEBUG):
            # Without its name, which a model or an agent may have made from a prompt.
            log.debug("Step %s ended.", step.key, extra=_ended("step_ended", step, step=step.key, type=step.type))

    @contextmanager
    def model_call(self, call: ModelCallActivity) -> Iterator[None]:
        yield
        if log.isEnabledFor(logging.DEBUG):
            usage = call.usage.model_dump(exclude={"model_calls"}) if call.usage else {}
            extra = _ended("model_call_ended", call, model=call.model, **usage)
            log.debug("A call to %s ended.", call.model, extra=extra)


def _ended(action: str, activity: Activity, **fields: object) -> dict[str, object]:
    if activity.interrupted:
        fields["interrupted"] = True
    return logs.action(action, **fields, code=activity.error_code, seconds=round(activity.seconds, 4))


def _log_exception(action: str, subject: str, error: BaseException) -> None:
    log.warning("%s raised %s.", subject, type(error).__name__, extra=logs.action(action, **logs.error_fields(error)))
