"""The journal, which runs each step once, stores its outcome, and gives that back on every replay.

A resumed task runs its agent's code from the top. Each step gets a key from its place in that code (see `scopes`), and
the journal holds three kinds of entries under such keys:

- A finished step has an outcome, and a digest of its input by which a replay sees that it is still the same step.
- A marker, the key with `:started`, is committed before an unsafe step acts. A marker without its finished step means
  that the step was cut off, and that its outcome is unknown.
- A note is an event of the trace. It has a key only so that a replay does not add it again.

Parallel branches share one journal. Its dicts are therefore copied before they are iterated.
"""

import math
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from sqlalchemy import Connection

from covey_core.context import Approved
from covey_core.errors import CoveyError, Interrupt, Suspended, TaskFailure, ToolError
from covey_core.events import EventType
from covey_core.masking import masked
from covey_core.storable import as_stored
from covey_core.tasks import Error, Route, Usage, Wait
from covey_store.outbox import Step
from covey_store.tasks import effects, lifecycle, queries
from covey_store.tasks.effects import STARTED
from covey_store.tasks.lifecycle import ClaimedTask, Recording
from covey_workers.runtime import digests
from covey_workers.runtime.lease import Diverged, Failed, HandedBack, HandedOff, Lease, Parked
from covey_workers.runtime.observers import Observer, StepActivity, observe_step
from covey_workers.runtime.replay import Recorded, Replay
from covey_workers.runtime.scopes import Scope, current_scope, is_inside
from covey_workers.runtime.step_inputs import StepInputs

_POLL_SECONDS = 0.1
_SECONDS_TO_RETURN = 0.5
"""What a tool that waits in its slot keeps of its time, so that it is refused before it times out."""
_REFUSALS = ("bad_arguments", "bad_private", "command_blocked", "mcp_error", "session_lost")
"""The codes by which Covey's own tools, and its checks of a call, say that nothing was done."""
_STEP_FAILED = "step_failed"
_FROM_A_STEP = "This is the stored error of a finished step."


@dataclass
class Entry:
    """A step under way. Its action may add to what will be stored with it."""

    key: str
    type: str
    data: dict[str, Any]
    """The body of its event in the trace."""
    usage: Usage | None = None
    extra_writes: list[Callable[[Connection], object]] = field(default_factory=list)
    """Further writes for the step's commit. They are made even if the lease is lost, unless the task was erased."""
    settlements: list[Callable[[Connection], object]] = field(default_factory=list)
    """Those that are made even then: what the step has cost."""
    approved: Approved | None = None
    """The edit or the reason that its approver gave. It is stored with the outcome."""
    input: dict[str, Any] | None = None

    @property
    def name(self) -> str:
        return str(self.data.get("tool") or self.data.get("name") or self.type)


Action = Callable[[Entry], Any]


class Journal:
    """The journal of one run of a task."""

    def __init__(
        self,
        lease: Lease,
        task: ClaimedTask,
        observers: Sequence[Observer],
        code_was_edited: Callable[[], bool],
        private: Mapping[str, Any],
        inputs: StepInputs,
    ) -> None:
        self.private = private
        """The task's private values, which are masked in every error that is stored."""
        self.root = Scope(str(task.leg))
        self._lease = lease
        self._inputs = inputs
        self._observers = observers
        self._code_was_edited = code_was_edited
        self._retried_at_seq = task.retried_at_seq
        self._recorded: dict[str, Recorded] = {}
        """The entries of this leg, by key."""
        self.effects_of_earlier_legs: set[str | None] = set()
        """The digests of the unsafe steps that other specialists started before they handed the task on."""
        rows = lease.read(queries.get_steps, task.id) if task.attempt > 1 else ()
        for row in rows:
            if is_inside(row.step, self.root.path):
                self._recorded[row.step] = Recorded(row.seq, row.type, row.input_hash, row.outcome, row.has_input)
            elif row.step.endswith(STARTED):
                self.effects_of_earlier_legs.add(row.input_hash)
        children = lease.read(effects.children, task.id) if task.has_children else ()
        steps_with_children = [child.parent_step for child in children if is_inside(child.parent_step, self.root.path)]
        self.replay = Replay(self._recorded, steps_with_children, retried=task.retried_at_seq > 0)
        self.may_have_effects = task.has_children or any(row.step.endswith(STARTED) for row in rows)
        """False if neither this task nor a child of it can have started an unsafe step."""
        self.may_have_doubts = self.may_have_effects
        """False while every effect is an unsafe step of this run, and none of those has failed after acting."""
        self._acting: dict[str, str] = {}
        """The names of the unsafe steps that this run has started and not finished, by key."""

    @property
    def scope(self) -> Scope:
        """The caller's scope. Raises if that scope or the whole run has been interrupted."""
        scope = current_scope.get(self.root)
        self._lease.check()
        scope.check()
        return scope

    @property
    def began_unversioned(self) -> bool:
        """Whether release 0.1.0 ran part of this leg."""
        return any(digests.is_unversioned(step.digest) for step in self._recorded.copy().values())

    def interrupt(self, interrupt: Interrupt) -> NoReturn:
        """Raise an interrupt, and latch it in the caller's scope. One that is latched already comes first."""
        scope = current_scope.get(self.root)
        scope.latched = scope.latched or interrupt
        raise scope.latched

    def step(
        self,
        type: EventType,
        data: Mapping[str, Any],
        input: Any,
        action: Action,
        *,
        safe: bool = True,
        before_start: Action | None = None,
        same_as_unversioned: Callable[[str], bool] | None = None,
    ) -> Any:
        """The stored result of the next step, running `action` first if there is none. It is traced as `type`.

        `before_start` runs before an unsafe step counts as started, and may park the task or fail the step.
        `same_as_unversioned` is given the step's key, and stands in for a digest that release 0.1.0 stored.
        """
        scope = self.scope
        entry = Entry(scope.next_key(), type.value, dict(data))
        recorded = self._recorded.get(entry.key)
        if recorded is None:
            entry.input = self._inputs.to_store(type, input)
            recorded = self._run_step(scope, entry, digests.of_step(type, input), action, safe, before_start)
        else:
            self._check_is_same_step(recorded, entry, input, same_as_unversioned)
        if type is EventType.MODEL_CALL and recorded.has_input and recorded.digest:
            self._inputs.note_stored(recorded.digest, input)
        self.replay.pass_by(entry.key)
        scope.fresh = recorded.seq > self._retried_at_seq
        outcome = recorded.outcome or {}
        scope.approved = Approved(**outcome["approved"]) if "approved" in outcome else None
        if "error" in outcome:
            raise _error_from_stored(outcome["error"])
        if "handoff" in outcome:
            self.interrupt(HandedOff(Route.model_validate(outcome["handoff"])))
        return outcome["value"]

    def note(self, type: str, data: Mapping[str, Any], key: str | None = None) -> None:
        """Add an event to the trace, unless an earlier run did. Agents may name types of their own."""
        scope = self.scope
        if key is None:
            key = scope.note_key(digests.unversioned_digest([type, data.get("message")]))
        if key not in self._recorded:
            self._commit(Entry(key, type, dict(data)), None, None)

    def count_notes(self, prefix: str) -> int:
        """How many notes since the task's latest retry have keys that start so."""
        steps = self._recorded.copy().items()
        return sum(key.startswith(prefix) and step.seq > self._retried_at_seq for key, step in steps)

    def has_notes(self, prefix: str) -> bool:
        return any(key.startswith(prefix) for key in self._recorded.copy())

    def free_key(self, prefix: str) -> str:
        """An unused key for a note: the prefix and a serial number."""
        taken = sum(key.startswith(prefix) for key in self._recorded.copy())
        return f"{prefix}{taken}"

    def finished_since_retry(self) -> dict[str, Recorded]:
        steps = self._recorded.copy().items()
        return {key: step for key, step in steps if step.outcome is not None and step.seq > self._retried_at_seq}

    def started_with(self, digest: str) -> dict[str, Recorded | None]:
        """The unsafe steps of this leg that were started with this input, each with its record if it has finished."""
        started = {}
        for marker_key, marker in self._recorded.copy().items():
            if marker_key.endswith(STARTED) and marker.digest == digest:
                key = marker_key.removesuffix(STARTED)
                started[key] = self._recorded.get(key)
        return started

    def has_finished(self, key: str) -> bool:
        return key in self._recorded

    def wait(self, wait: Wait, seconds: float | None = None) -> None:
        """Park the task until it is woken, or for `seconds` at most.

        A parked task is replayed from the top, which would repeat whatever an unsafe step did before it waited. So
        inside such a step this keeps the slot, and returns after `seconds` or a moment for the caller to look again.
        It raises `ToolError` if the step has too little time left for that.
        """
        scope = self.scope
        if not scope.unsafe:
            self.interrupt(Parked(wait, seconds))
        until = time.monotonic() + (_POLL_SECONDS if seconds is None else seconds)
        deadline = min(scope.deadline, time.monotonic() + self._lease.remaining())
        if until + _SECONDS_TO_RETURN > deadline:
            raise ToolError(
                f"{scope.unsafe} is not safe to repeat, so it cannot wait beyond its timeout ({wait.message}) "
                "Raise the timeout, or wait before the call.",
                code="cannot_wait",
            )
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))
            self.scope.check()

    def before_effect(self, key: str, name: str, is_same: Callable[[str], bool]) -> None:
        """Let a new unsafe step or child start only when those of the earlier runs have been replayed.

        `is_same` tells whether the effect at another key is just what this one would do.
        """
        skipped = self.replay.skipped_effect(key, lambda: self.scope.check())
        if not skipped and self.replay.has_unseen_effects and self._code_was_edited():
            skipped = self.replay.moved_effect(key, is_same)
        if not skipped and self.replay.has_unseen_effects:
            skipped = self.replay.twin_effect(key, is_same, lambda: self.scope.check())
        if skipped:
            self.diverge(f"{name} was about to start at step {key}, but the earlier step {skipped} was left out")
        self.may_have_effects = True

    @property
    def has_clean_effects(self) -> bool:
        """Whether this run knows, without asking the store, that no effect is unknown or has failed."""
        return not (self.may_have_doubts or self._acting)

    def acting_within(self, key: str) -> str | None:
        """The name of an unsafe step that is under way at this key or inside it."""
        for acting_key, name in self._acting.copy().items():
            if acting_key == key or is_inside(acting_key, key):
                return name
        return None

    def give_up_as_unknown(self, name: str, what_happened: str) -> NoReturn:
        """Fail the task as `outcome_unknown`."""
        self.interrupt(Failed(effects.unknown_outcome(name, what_happened)))

    def diverge(self, what_happened: str) -> NoReturn:
        """Fail the task as `replay_diverged`."""
        message = (
            f"On replay, {what_happened}. The agent's code has changed, or it reads the clock, chance or the network "
            "outside ctx.step. A retry runs it again from there, and needs --force if that repeats an unsafe step."
        )
        self.replay.has_diverged = True
        self.interrupt(Diverged(Error(code="replay_diverged", message=message)))

    def _check_is_same_step(
        self, recorded: Recorded, entry: Entry, input: Any, same_as_unversioned: Callable[[str], bool] | None
    ) -> None:
        """Fail as diverged if a replay asks a finished step something else than the first run did."""
        if same_as_unversioned and recorded.type == entry.type and digests.is_unversioned(recorded.digest):
            if not same_as_unversioned(entry.key):
                self.diverge(f"step {entry.key} asked another specialist something else than before")
        elif not digests.matches(recorded.digest, [entry.type, input]):
            self.diverge(f"step {entry.key} is now {entry.name}, with other input than the step had before")

    def _run_step(
        self, scope: Scope, entry: Entry, digest: str, action: Action, safe: bool, before_start: Action | None
    ) -> Recorded:
        """Run a step that has not finished before, and commit its outcome, which may be an error."""
        self._check_may_start(scope, entry, digest)
        with observe_step(self._observers, StepActivity(entry.key, entry.type, entry.name, entry.data)) as activity:
            try:
                if not safe:
                    self._mark_started(entry, digest, before_start)
                inside = scope.inside(entry.key, unsafe=None if safe else entry.name)
                value = inside.run(lambda: action(entry))
                outcome = {"value": as_stored(value)}
            except Suspended:
                self._withdraw_marker(entry.key)
                raise
            except Interrupt as interrupt:
                if safe or not isinstance(interrupt, HandedOff):
                    self.interrupt(interrupt)
                # The unsafe step ended as it meant to, so its outcome is known.
                outcome = {"handoff": as_stored(interrupt.route)}
            except BaseException as error:
                activity.record_error(error, _STEP_FAILED)
                outcome = self._outcome_of_error(entry, error, safe)
        if entry.approved:
            outcome["approved"] = as_stored(entry.approved)
        entry.data["seconds"] = round(activity.seconds, 4)
        recorded = self._commit(entry, digest, outcome)
        self._acting.pop(entry.key, None)
        return recorded

    def _check_may_start(self, scope: Scope, entry: Entry, digest: str) -> None:
        """Interrupt if an earlier run left something else at this key, or if this run should start no more steps."""
        marker = self._recorded.get(entry.key + STARTED)
        if marker:
            is_same_step = marker.digest in (None, digest)  # Release 0.1.0 stored no digest with a marker.
            self.give_up_as_unknown(entry.name if is_same_step else "A step", "was cut off")
        if entry.key in self.replay.children and entry.type != EventType.CHILD_FINISHED:
            self.diverge(f"step {entry.key} had asked another specialist, and now does not")
        if self._lease.stopping.is_set() and not scope.unsafe:
            self.interrupt(HandedBack())
        self._lease.confirm()

    def _outcome_of_error(self, entry: Entry, error: BaseException, safe: bool) -> dict[str, Any]:
        """The outcome to store for a step that raised. For an unsafe one, it says whether the step may have acted."""
        if not safe and getattr(error, "code", None) == effects.UNKNOWN:
            cause = masked(str(error), self.private).rstrip(".")
            self.give_up_as_unknown(entry.name, f"could not tell how it ended ({cause})")
        stored = as_stored(_error_to_store(error, self.private))
        outcome: dict[str, Any] = {"error": stored}
        if entry.key in self._acting:
            if _is_refusal(error):
                entry.data["declined"] = True
            else:
                outcome["may_have_acted"] = self.may_have_doubts = True
                stored["message"] += f" ({entry.name} may have taken effect, and is not safe to repeat.)"
        entry.data["error"] = {"code": stored["code"], "message": stored["message"]}
        return outcome

    def _mark_started(self, entry: Entry, digest: str, before_start: Action | None) -> None:
        """Commit the marker of an unsafe step."""
        self.before_effect(entry.key, entry.name, lambda key: key in self.started_with(digest))
        if before_start:
            before_start(entry)
        # In this order, a tool around this step that times out either sees it under way, or stops it from starting.
        self._acting[entry.key] = entry.name
        self.scope.check()
        marker = Entry(entry.key + STARTED, EventType.STARTED.value, dict(entry.data), extra_writes=entry.extra_writes)
        self._commit(marker, digest, None)

    def _withdraw_marker(self, key: str) -> None:
        """Let an unsafe step that asked to be run again count as not started."""
        if key + STARTED in self._recorded:
            self._lease.fenced(self._lease.write(lifecycle.forget_step, self._lease.fence, key + STARTED))
            del self._recorded[key + STARTED]
            del self._acting[key]

    def _commit(self, entry: Entry, digest: str | None, outcome: dict[str, Any] | None) -> Recorded:
        """Store an entry with its event. If the lease turns out to be lost, this stops the run."""
        lease = self._lease
        step = Step(entry.key, digest, outcome, entry.input)
        recording = Recording(lease.fence, entry.type, entry.data, step, entry.usage)

        def write_once(connection: Connection) -> bool:
            """Safe to send again after a commit whose reply was lost."""
            held = lifecycle.lock_held(connection, lease.fence)
            if held and queries.has_step(connection, lease.fence.task_id, entry.key):
                return True
            lifecycle.record(connection, [recording])
            is_there = held or queries.lock_if_there(connection, lease.fence.task_id)
            for write in entry.settlements + (entry.extra_writes if is_there else []):
                write(connection)
            return held

        if entry.extra_writes or entry.settlements:
            held = lease.write(write_once)
        else:
            held = lease.write_batched(lifecycle.record, recording, write_once)
        lease.fenced(held)
        recorded = Recorded(math.inf, entry.type, digest, outcome, entry.input is not None)
        self._recorded[entry.key] = recorded
        return recorded


def _is_refusal(error: BaseException) -> bool:
    """Whether a step itself said that it could not do what was asked.

    An error that it only passed on, from `ctx` or from a step inside it, says nothing of what it had done by then.
    """
    if not isinstance(error, ToolError) or _FROM_A_STEP in getattr(error, "__notes__", ()):
        return False
    if error.code in _REFUSALS:
        return True
    innermost_frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    package = innermost_frame.f_globals.get("__package__") or ""
    return not package.startswith("covey_")


def _error_to_store(error: BaseException, private: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(error, CoveyError):
        kind = "ToolError" if isinstance(error, ToolError) else "TaskFailure"
        stored = {"kind": kind, "code": error.code, "message": masked(error.message, private)}
        return {**stored, "raised": error.raised} if error.raised else stored
    return {"kind": "ToolError", "code": _STEP_FAILED, "message": describe_exception(error, private)}


def _error_from_stored(stored: dict[str, Any]) -> CoveyError:
    """The first run raises this too, never the original, so that the agent takes the same path on every replay."""
    kind = ToolError if stored["kind"] == "ToolError" else TaskFailure
    error = kind(stored["message"], code=stored["code"])
    error.raised = stored.get("raised")
    error.add_note(_FROM_A_STEP)
    return error


def describe_exception(error: BaseException, private: Mapping[str, Any]) -> str:
    """An exception's type and text, for a task's trace."""
    # It is cut last, so that no private value is cut in two and then missed.
    return f"{type(error).__name__}: {masked(str(error)[:4000], private)}"[:2000]
