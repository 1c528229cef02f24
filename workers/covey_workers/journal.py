"""Steps: run once, stored, and given back on every replay."""

import hashlib
import logging
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from sqlalchemy import Connection

from covey_core import errors
from covey_core.errors import CoveyError, Interrupt, TaskFailure, ToolError
from covey_core.storable import as_stored, to_json
from covey_core.tasks import Error, Usage
from covey_store import lifecycle, queries
from covey_store.lifecycle import Recording
from covey_store.outbox import Step
from covey_workers.interrupts import Doomed, HandedBack
from covey_workers.leases import Lease
from covey_workers.scopes import Scope, current_scope

log = logging.getLogger(__name__)

_STARTED = ":started"
_WORTH_ASKING_AGAIN = ("model_call", "child_finished")


@dataclass
class Entry:
    """A step under way. Its action may add to what will be stored with it."""

    key: str
    type: str
    data: dict[str, Any]
    usage: Usage | None = None
    also: list[Callable[[Connection], object]] = field(default_factory=list)
    """Further writes for the step's commit, made even if the lease is lost."""


Action = Callable[[Entry], Any]


@dataclass(frozen=True)
class _Finished:
    seq: float
    type: str
    input_hash: str | None
    outcome: dict[str, Any] | None


class Journal:
    def __init__(self, lease: Lease, leg: int, retried_at_seq: int) -> None:
        self.root = Scope(str(leg))
        self._lease = lease
        self._retried_at_seq = retried_at_seq
        stored = lease.read(queries.get_steps, lease.hold.task_id) if lease.hold.attempt > 1 else ()
        self._finished = {row.step: _Finished(row.seq, row.type, row.input_hash, row.outcome) for row in stored}
        self._visited: list[str] = []

    @property
    def scope(self) -> Scope:
        """The caller's scope, once it is clear that the run may go on there."""
        scope = current_scope.get(self.root)
        self._lease.check()
        scope.check()
        return scope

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
    ) -> Any:
        """The stored result of the next step, running `action` first if there is none. It is traced as `type`.

        `gate` runs before a step that is not safe to repeat counts as started, and may park the task or fail the step.
        """
        scope = self.scope
        key, digest = scope.next_key(), _digest([type, input])
        finished = self._finished.get(key) or self._run(scope, Entry(key, type, data), digest, action, safe, gate)
        if finished.input_hash != digest:
            self._diverge(key, finished)
        self._visited.append(key)
        scope.fresh = finished.seq > self._retried_at_seq
        assert finished.outcome is not None
        if "error" in finished.outcome:
            raise _revive(finished.outcome["error"])
        return finished.outcome["value"]

    def note(self, type: str, data: dict[str, Any], key: str | None = None) -> None:
        """Add an event to the trace, unless an earlier run did."""
        scope = self.scope
        key = key or scope.note_key(_digest([type, data.get("message")]))
        if key not in self._finished:
            self._commit(Entry(key, type, data), None, None)

    def count_notes(self, prefix: str) -> int:
        """How many notes since the task's latest retry have keys that start so."""
        steps = self._finished.copy().items()
        return sum(key.startswith(prefix) and step.seq > self._retried_at_seq for key, step in steps)

    def free_key(self, prefix: str) -> str:
        return f"{prefix}{sum(key.startswith(prefix) for key in self._finished.copy())}"

    def failed_steps(self, error: Error) -> list[str]:
        """What a retry should run again: the steps that gave this error, or else those that failed last of all.

        If none failed, the agent itself objected to the last answer that it got, so that is asked for again. A tool
        call that succeeded is never among them.
        """
        failures = {key: (self._finished[key].outcome or {}).get("error") for key in self._visited}
        keys = {key for key, failure in failures.items() if failure and failure["message"] == error.message}
        for key in () if keys else reversed(self._visited):
            if not failures[key]:
                if not keys and self._finished[key].type in _WORTH_ASKING_AGAIN:
                    keys.add(key)
                break
            keys.add(key)
        return [name for key in sorted(keys) for name in (key, key + _STARTED)]

    def _run(
        self, scope: Scope, entry: Entry, digest: str, action: Action, safe: bool, gate: Action | None
    ) -> _Finished:
        if self._lease.stopping.is_set() and not scope.unsafe:
            self.interrupt(HandedBack())
        self._lease.confirm()
        started = time.monotonic()
        try:
            if not safe:
                self._mark_started(entry, gate)
            outcome = {"value": as_stored(scope.inside(entry.key, unsafe=not safe).run(lambda: action(entry)))}
        except Interrupt as interrupt:
            self.interrupt(interrupt)
        except BaseException as error:
            outcome = {"error": as_stored(_preserve(error))}
            entry.data["error"] = {name: outcome["error"][name] for name in ("code", "message")}
        entry.data["seconds"] = round(time.monotonic() - started, 4)
        return self._commit(entry, digest, outcome)

    def _mark_started(self, entry: Entry, gate: Action | None) -> None:
        if entry.key + _STARTED in self._finished:
            self.give_up_as_unknown(entry, "was cut off")
        if gate:
            gate(entry)
        self._commit(Entry(entry.key + _STARTED, "started", dict(entry.data), also=entry.also), None, None)

    def give_up_as_unknown(self, entry: Entry, what_happened: str) -> NoReturn:
        name = entry.data.get("tool") or entry.data.get("name")
        message = (
            f"{name} {what_happened}, and is not safe to repeat. Check whether it took effect; "
            "retrying the task runs it again."
        )
        self.interrupt(Doomed(Error(code="outcome_unknown", message=message), [entry.key + _STARTED]))

    def _diverge(self, key: str, finished: _Finished) -> NoReturn:
        message = (
            f"On replay, step {key} ({finished.type}) was asked with other input than before. Read the clock, chance "
            "and the network inside ctx.step. Retrying the task runs it again from there."
        )
        later = [name for name, step in self._finished.copy().items() if step.seq >= finished.seq]
        self.interrupt(Doomed(Error(code="replay_diverged", message=message), [key + _STARTED, *later]))

    def _commit(self, entry: Entry, digest: str | None, outcome: dict[str, Any] | None) -> _Finished:
        lease = self._lease
        recording = Recording(lease.hold, entry.type, entry.data, Step(entry.key, digest, outcome), entry.usage)

        def write_once(connection: Connection) -> bool:
            held = lifecycle.lock_held(connection, lease.hold)
            if held and queries.has_step(connection, lease.hold.task_id, entry.key):
                return True
            lifecycle.record(connection, [recording])
            for further in entry.also:
                further(connection)
            return held

        lease.fenced(
            lease.write(write_once) if entry.also else lease.write_among(lifecycle.record, recording, write_once)
        )
        finished = self._finished[entry.key] = _Finished(float("inf"), entry.type, digest, outcome)
        return finished


def _digest(value: Any) -> str:
    return hashlib.blake2b(to_json(value).encode(), digest_size=12).hexdigest()


def _preserve(error: BaseException) -> dict[str, str]:
    if isinstance(error, CoveyError):
        kind = "ToolError" if isinstance(error, ToolError) else "TaskFailure"
        return {"kind": kind, "code": error.code, "message": error.message}
    log_surprise("A step", error)
    return {"kind": "ToolError", "code": "step_failed", "message": describe(error)}


def _revive(stored: dict[str, str]) -> ToolError | TaskFailure:
    """The first run raises this too, never the original, so that the agent takes the same path on every replay."""
    error: ToolError | TaskFailure = getattr(errors, stored["kind"])(stored["message"], code=stored["code"])
    return error


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:2000]


def log_surprise(what: str, error: BaseException) -> None:
    """Where it was raised, without its message, which may quote a prompt. The task's trace has that."""
    log.warning("%s raised %s at\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
