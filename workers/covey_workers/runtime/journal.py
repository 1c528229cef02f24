"""Steps: run once, stored, and given back on every replay."""

import logging
import math
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from sqlalchemy import Connection

from covey_core.errors import CoveyError, Interrupt, TaskFailure, ToolError
from covey_core.storable import as_stored
from covey_core.tasks import Error, Route, Usage, Wait
from covey_store.outbox import Step
from covey_store.tables.columns import Record
from covey_store.tasks import effects, lifecycle, queries
from covey_store.tasks.effects import STARTED
from covey_store.tasks.lifecycle import Recording
from covey_workers.runtime import digests
from covey_workers.runtime.interrupts import Diverged, Failed, HandedBack, HandedOff, Parked
from covey_workers.runtime.lease import Lease
from covey_workers.runtime.replay import Recorded, Replay
from covey_workers.runtime.scopes import Scope, current_scope

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_SECONDS_TO_RETURN = 0.5
"""What a tool that waits in its slot keeps of its time, so that it is refused before it times out."""
_REFUSALS = ("bad_arguments", "command_blocked", "mcp_error")
"""The codes by which Covey's own tools, and its checks of a call, say that nothing was done."""
_FROM_A_STEP = "This is the stored error of a finished step."


@dataclass
class Entry:
    """A step under way. Its action may add to what will be stored with it."""

    key: str
    type: str
    data: dict[str, Any]
    usage: Usage | None = None
    also: list[Callable[[Connection], object]] = field(default_factory=list)
    """Further writes for the step's commit, made even if the lease is lost."""

    @property
    def name(self) -> str:
        return str(self.data.get("tool") or self.data.get("name") or self.type)


Action = Callable[[Entry], Any]


class Journal:
    """The journal of one run of a task."""

    def __init__(self, lease: Lease, task: Record, code_was_edited: Callable[[], bool]) -> None:
        self._code_was_edited = code_was_edited
        self.root = Scope(str(task.leg))
        self._lease = lease
        self._retried_at_seq = task.retried_at_seq
        leg = f"{task.leg}/"
        rows = lease.read(queries.get_steps, task.id) if task.attempt > 1 else ()
        self._recorded = {
            row.step: Recorded(row.seq, row.type, row.input_hash, row.outcome)
            for row in rows
            if row.step.startswith(leg)
        }
        self.effects_of_earlier_legs = {
            row.input_hash for row in rows if row.step.endswith(STARTED) and not row.step.startswith(leg)
        }
        """The digests of the unsafe steps that other specialists started before they handed the task on."""
        children = lease.read(effects.children, task.id) if task.has_children else ()
        steps_with_children = [child.parent_step for child in children if child.parent_step.startswith(leg)]
        self.replay = Replay(self._recorded, steps_with_children, retried=task.retried_at_seq > 0)
        self.may_have_effects = task.has_children or any(row.step.endswith(STARTED) for row in rows)
        """False if neither this task nor a child of it can have started an unsafe step."""
        self._acting: dict[str, str] = {}
        """The names of the unsafe steps that this run has started and not finished, by key."""

    @property
    def scope(self) -> Scope:
        """The caller's scope, once it is clear that the run may go on there."""
        scope = current_scope.get(self.root)
        self._lease.check()
        scope.check()
        return scope

    @property
    def began_unversioned(self) -> bool:
        """Whether release 0.1.0 ran part of this leg."""
        return any(digests.is_unversioned(step.digest) for step in self._recorded.copy().values())

    def interrupt(self, interrupt: Interrupt) -> NoReturn:
        """Unwind the caller's scope, for good."""
        scope = current_scope.get(self.root)
        scope.latched = scope.latched or interrupt
        raise scope.latched

    def step(
        self,
        type: str,
        data: dict[str, Any],
        input: Any,
        action: Action,
        *,
        safe: bool = True,
        gate: Action | None = None,
        same_as_unversioned: Callable[[str], bool] | None = None,
    ) -> Any:
        """The stored result of the next step, running `action` first if there is none. It is traced as `type`.

        `gate` runs before a step that is not safe to repeat counts as started, and may park the task or fail the step.
        `same_as_unversioned` is given the step's key, and stands in for a digest that release 0.1.0 stored.
        """
        scope = self.scope
        key = scope.next_key()
        recorded = self._recorded.get(key)
        if recorded is None:
            recorded = self._run(scope, Entry(key, type, data), digests.digest([type, input]), action, safe, gate)
        elif same_as_unversioned and recorded.type == type and digests.is_unversioned(recorded.digest):
            if not same_as_unversioned(key):
                self.diverge(f"step {key} asked another specialist something else than before")
        elif not digests.matches(recorded.digest, [type, input]):
            self.diverge(f"step {key} is now {Entry(key, type, data).name}, with other input than the step had before")
        self.replay.pass_by(key)
        scope.fresh = recorded.seq > self._retried_at_seq
        outcome = recorded.outcome or {}
        if "error" in outcome:
            raise _revive(outcome["error"])
        if "handoff" in outcome:
            self.interrupt(HandedOff(Route.model_validate(outcome["handoff"])))
        return outcome["value"]

    def note(self, type: str, data: dict[str, Any], key: str | None = None) -> None:
        """Add an event to the trace, unless an earlier run did."""
        scope = self.scope
        key = key or scope.note_key(digests.unversioned_digest([type, data.get("message")]))
        if key not in self._recorded:
            self._commit(Entry(key, type, data), None, None)

    def count_notes(self, prefix: str) -> int:
        """How many notes since the task's latest retry have keys that start so."""
        steps = self._recorded.copy().items()
        return sum(key.startswith(prefix) and step.seq > self._retried_at_seq for key, step in steps)

    def free_key(self, prefix: str) -> str:
        return f"{prefix}{sum(key.startswith(prefix) for key in self._recorded.copy())}"

    def finished_since_retry(self) -> dict[str, Recorded]:
        steps = self._recorded.copy().items()
        return {key: step for key, step in steps if step.outcome is not None and step.seq > self._retried_at_seq}

    def started_with(self, digest: str) -> dict[str, Recorded | None]:
        """The unsafe steps of this leg that were started with this input, each with its record if it has finished."""
        markers = [
            key for key, step in self._recorded.copy().items() if key.endswith(STARTED) and step.digest == digest
        ]
        return {key: self._recorded.get(key) for key in (marker.removesuffix(STARTED) for marker in markers)}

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
        if until + _SECONDS_TO_RETURN > min(scope.deadline, time.monotonic() + self._lease.remaining()):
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
        if not skipped and self.replay.has_passed_unseen and self._code_was_edited():
            skipped = self.replay.moved_effect(is_same)
        if skipped:
            self.diverge(f"{name} was about to start at step {key}, but the earlier step {skipped} was left out")
        self.may_have_effects = True

    def acting_within(self, key: str) -> str | None:
        """The name of an unsafe step that is under way at this key or inside it."""
        return next((name for inner, name in self._acting.copy().items() if f"{inner}/".startswith(f"{key}/")), None)

    def give_up_as_unknown(self, name: str, what_happened: str) -> NoReturn:
        self.interrupt(Failed(effects.unknown_outcome(name, what_happened)))

    def diverge(self, what_happened: str) -> NoReturn:
        message = (
            f"On replay, {what_happened}. The agent's code has changed, or it reads the clock, chance or the network "
            "outside ctx.step. A retry runs it again from there, and needs --force if that repeats an unsafe step."
        )
        self.interrupt(Diverged(Error(code="replay_diverged", message=message)))

    def _run(
        self, scope: Scope, entry: Entry, digest: str, action: Action, safe: bool, gate: Action | None
    ) -> Recorded:
        if marker := self._recorded.get(entry.key + STARTED):
            self.give_up_as_unknown(entry.name if marker.digest in (None, digest) else "A step", "was cut off")
        if entry.key in self.replay.children and entry.type != "child_finished":
            self.diverge(f"step {entry.key} had asked another specialist, and now does not")
        if self._lease.stopping.is_set() and not scope.unsafe:
            self.interrupt(HandedBack())
        self._lease.confirm()
        started = time.monotonic()
        try:
            if not safe:
                self._mark_started(entry, digest, gate)
            inside = scope.inside(entry.key, unsafe=None if safe else entry.name)
            outcome = {"value": as_stored(inside.run(lambda: action(entry)))}
        except Interrupt as interrupt:
            if safe or not isinstance(interrupt, HandedOff):
                self.interrupt(interrupt)
            outcome = {"handoff": as_stored(interrupt.route)}  # The step ended as it meant to, so its outcome is known.
        except BaseException as error:
            if not safe and getattr(error, "code", None) == effects.UNKNOWN:
                self.give_up_as_unknown(entry.name, f"could not tell how it ended ({str(error).rstrip('.')})")
            outcome = {"error": as_stored(_preserve(error))}
            if entry.key in self._acting and _is_refusal(error):
                entry.data["declined"] = True
            elif entry.key in self._acting:
                outcome["may_have_acted"] = True
                outcome["error"]["message"] += f" ({entry.name} may have taken effect, and is not safe to repeat.)"
            entry.data["error"] = {name: outcome["error"][name] for name in ("code", "message")}
        entry.data["seconds"] = round(time.monotonic() - started, 4)
        recorded = self._commit(entry, digest, outcome)
        self._acting.pop(entry.key, None)
        return recorded

    def _mark_started(self, entry: Entry, digest: str, gate: Action | None) -> None:
        self.before_effect(entry.key, entry.name, lambda key: key in self.started_with(digest))
        if gate:
            gate(entry)
        # In this order, a tool around this step that times out either sees it under way, or stops it from starting.
        self._acting[entry.key] = entry.name
        self.scope.check()
        self._commit(Entry(entry.key + STARTED, "started", dict(entry.data), also=entry.also), digest, None)

    def _commit(self, entry: Entry, digest: str | None, outcome: dict[str, Any] | None) -> Recorded:
        lease = self._lease
        recording = Recording(lease.fence, entry.type, entry.data, Step(entry.key, digest, outcome), entry.usage)

        def write_once(connection: Connection) -> bool:
            held = lifecycle.lock_held(connection, lease.fence)
            if held and queries.has_step(connection, lease.fence.task_id, entry.key):
                return True
            lifecycle.record(connection, [recording])
            for further in entry.also:
                further(connection)
            return held

        lease.fenced(
            lease.write(write_once) if entry.also else lease.write_batched(lifecycle.record, recording, write_once)
        )
        recorded = self._recorded[entry.key] = Recorded(math.inf, entry.type, digest, outcome)
        return recorded


def _is_refusal(error: BaseException) -> bool:
    """Whether a step itself said that it could not do what was asked.

    An error that it only passed on, from `ctx` or from a step inside it, says nothing of what it had done by then.
    """
    if not isinstance(error, ToolError) or _FROM_A_STEP in getattr(error, "__notes__", ()):
        return False
    *_, (raised_in, _) = traceback.walk_tb(error.__traceback__)
    return error.code in _REFUSALS or not (raised_in.f_globals.get("__package__") or "").startswith("covey_")


def _preserve(error: BaseException) -> dict[str, str]:
    if isinstance(error, CoveyError):
        kind = "ToolError" if isinstance(error, ToolError) else "TaskFailure"
        return {"kind": kind, "code": error.code, "message": error.message}
    log_surprise("A step", error)
    return {"kind": "ToolError", "code": "step_failed", "message": describe(error)}


def _revive(stored: dict[str, str]) -> CoveyError:
    """The first run raises this too, never the original, so that the agent takes the same path on every replay."""
    kind = ToolError if stored["kind"] == "ToolError" else TaskFailure
    error = kind(stored["message"], code=stored["code"])
    error.add_note(_FROM_A_STEP)
    return error


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:2000]


def log_surprise(what: str, error: BaseException) -> None:
    """Where it was raised, without its message, which may quote a prompt. The task's trace has that."""
    log.warning("%s raised %s at\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
