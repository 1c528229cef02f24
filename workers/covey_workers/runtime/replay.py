"""What the earlier runs of a task's leg recorded, and how much of that this run has come past.

It answers two questions. Is it safe to start a new effect, that is an unsafe step or a child? Only once every effect of
the earlier runs has been replayed: otherwise changed code may be about to repeat one under another key. And which steps
must a retry forget, so that it runs them again?
"""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from covey_core.events import EventType
from covey_core.tasks import Error
from covey_store.tasks.effects import RELEASED, STARTED
from covey_workers.runtime.scopes import are_unordered, enclosing, is_inside, part_at_task, precedes, sibling_branch

_WORTH_ASKING_AGAIN = (EventType.MODEL_CALL, EventType.CHILD_FINISHED)
_CHECK_SECONDS = 0.2
_TASK_SECONDS = 10.0
"""How long another asyncio task is given to replay an effect. It may be waiting for the task that asks."""


@dataclass(frozen=True)
class Recorded:
    """An entry of the journal: a finished step, or else a marker or a note, which has no `outcome`."""

    seq: float
    """Its place in the trace. It is infinite for what this run has recorded, which comes after any retry."""
    type: str
    digest: str | None
    outcome: dict[str, Any] | None
    """Holds a `value`, an `error` or a `handoff`."""
    has_input: bool = False

    @property
    def may_have_acted(self) -> bool:
        """Whether it is an unsafe step that failed without saying that it had done nothing."""
        return bool(self.outcome and self.outcome.get("may_have_acted"))

    @property
    def failure(self) -> str | None:
        """The message of the step's error, or of the error of the child that it waited for."""
        outcome = self.outcome or {}
        if "error" in outcome:
            return str(outcome["error"]["message"])
        child = outcome.get("value") if self.type == EventType.CHILD_FINISHED else None
        if not child or child["state"] == "succeeded":
            return None
        return str(child["error"]["message"]) if child["error"] else "was cancelled"


class Replay:
    """The progress of one run through the recorded steps. All the run's threads share it."""

    def __init__(self, recorded: dict[str, Recorded], children: Iterable[str], *, retried: bool) -> None:
        """`children` are the keys of the steps that have made a child, whether or not that has ended."""
        self.recorded = recorded
        self.children = frozenset(children)
        self._retried = retried
        self._passed: set[str] = set()
        """The finished steps whose results this run has been given."""
        self._entered: set[str] = set()
        """The steps that this run has come to, and found to be what they were."""
        started = {key.removesuffix(STARTED) for key in recorded if key.endswith(STARTED)}
        self._effects_ahead = started | self.children
        """The effects of the earlier runs that this run has yet to come to."""
        self._passed_unseen: set[str] = set()
        """The effects inside finished steps, which this run has passed without seeing them asked for."""
        self._running_branches: set[str] = set()
        self.has_diverged = False
        self._progress = threading.Condition()

    def enter(self, key: str) -> None:
        """Note that this run has come to an unfinished step, and asks of it what the earlier run did."""
        with self._progress:
            self._entered.add(key)
            self._effects_ahead.discard(key)
            self._progress.notify_all()

    def pass_by(self, key: str) -> None:
        """Note that this run was given a finished step's result. The steps inside it are passed with it."""
        with self._progress:
            self._passed.add(key)
            self._entered.add(key)
            inside = {ahead for ahead in self._effects_ahead if is_inside(ahead, key)}
            self._passed_unseen |= inside
            self._effects_ahead -= {key, *inside}
            self._progress.notify_all()

    @property
    def has_unseen_effects(self) -> bool:
        return bool(self._passed_unseen or self._effects_ahead)

    def moved_effect(self, new_key: str, is_same: Callable[[str], bool]) -> str | None:
        """An effect in a finished step or a keyed scope that is the same as a new one: changed code may have moved it.

        That step then counts as not replayed, so that a forced retry runs it again as it is now written.
        """
        with self._progress:
            unseen = self._passed_unseen | {key for key in self._effects_ahead if are_unordered(key, new_key)}
        for key in sorted(unseen):
            if is_same(key):
                with self._progress:
                    self._passed.difference_update(enclosing(key))
                return key
        return None

    def start_branches(self, paths: Iterable[str]) -> None:
        with self._progress:
            self._running_branches.update(paths)

    def end_branch(self, path: str) -> None:
        with self._progress:
            self._running_branches.discard(path)
            self._progress.notify_all()

    def skipped_effect(self, key: str, check: Callable[[], None]) -> str | None:
        """An earlier run's unsafe step or child that this run, now at `key`, has gone past without replaying.

        Changed code may have moved it to `key`, where it would happen again. One in a sibling branch may still be
        replayed, so this waits for that branch, calling `check` meanwhile: the answer does not depend on timing.
        """
        with self._progress:
            while True:
                ahead = [effect for effect in self._effects_ahead if not are_unordered(key, effect)]
                if self._retried:  # The step that a retry runs again may stand before effects that are kept.
                    ahead = [effect for effect in ahead if not precedes(key, effect)]
                if not ahead:
                    return None
                skipped = [effect for effect in ahead if sibling_branch(key, effect) not in self._running_branches]
                if skipped:
                    return min(skipped)
                self._progress.wait(_CHECK_SECONDS)
                check()

    def twin_effect(self, key: str, is_same: Callable[[str], bool], check: Callable[[], None]) -> str | None:
        """An earlier run's effect that is the same as the new one at `key`, and that its asyncio task does not replay.

        If the tasks were made from another list than before, the new effect is that one under another key.
        """
        with self._progress:
            ahead = [effect for effect in self._effects_ahead if part_at_task(key, effect)]
        if self._retried:
            ahead = [effect for effect in ahead if not precedes(key, effect)]
        twins = set(filter(is_same, ahead))
        give_up = time.monotonic() + _TASK_SECONDS
        with self._progress:
            while left := twins & self._effects_ahead:
                if self.has_diverged or time.monotonic() > give_up:
                    return min(left)
                self._progress.wait(_CHECK_SECONDS)
                check()
        return None

    def missed_in_group(self, key: str, seconds: float) -> str | None:
        """An earlier run's effect that this run does not come to within `seconds`, in a scope beside that of `key`."""

        def missed() -> list[str]:
            return [ahead for ahead in self._effects_ahead if ahead != key and _group(ahead) == _group(key)]

        with self._progress:
            self._progress.wait_for(lambda: not missed(), seconds)
            return min(missed(), default=None)

    def in_group(self, key: str) -> dict[str, Recorded]:
        """What is recorded in the scopes beside that of `key`."""
        return {other: step for other, step in self.recorded.copy().items() if _group(other) == _group(key)}

    def not_replayed(self) -> list[str]:
        """What a retry after a divergence forgets: all that this run could not replay, and the children made there."""

        def is_kept(key: str) -> bool:
            return any(path in self._passed for path in enclosing(key))

        steps = [key for key, step in self.recorded.copy().items() if step.outcome is not None and not is_kept(key)]
        children = [key + RELEASED for key in self.children if key not in self._entered and not is_kept(key)]
        return sorted(steps + children)

    def failed_steps(self, error: Error) -> list[str]:
        """What a retry should run again: the steps that gave this error, or else those that failed last of all.

        If none failed, the agent itself objected to the last answer that it got, so that is asked for again. A tool
        call that succeeded is never among them.
        """
        passed = self._passed.copy()
        failures: dict[str, str] = {}
        for key in passed:
            message = self.recorded[key].failure
            if message:
                failures[key] = message
        successes = passed - set(failures)
        last_failures = {key for key in failures if not any(precedes(key, other) for other in successes)}
        causes = {key for key, message in failures.items() if message in error.message}
        if causes:
            # Branches that failed beside the cause would fail the retry next.
            keys = causes | {key for key in last_failures if all(sibling_branch(cause, key) for cause in causes)}
        elif last_failures:
            keys = last_failures
        else:
            answers = [key for key in successes if self.recorded[key].type in _WORTH_ASKING_AGAIN]
            keys = {key for key in answers if not any(_ends_before(key, other) for other in successes)}
        return sorted(keys | self._causes_inside(keys))

    def _causes_inside(self, keys: set[str]) -> set[str]:
        """The steps inside these whose errors these passed on. An earlier run may have been the one to see them."""
        causes = set()
        for inner, step in self.recorded.copy().items():
            if not step.failure:
                continue
            for outer in keys.intersection(enclosing(inner)):
                if step.failure in (self.recorded[outer].failure or ""):
                    causes.add(inner)
        return causes


def _group(key: str) -> str:
    return key.rsplit("/", 2)[0]


def _ends_before(first: str, second: str) -> bool:
    return precedes(first, second) or is_inside(first, second)
