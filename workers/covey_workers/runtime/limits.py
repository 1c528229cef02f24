"""Limits on a task's calls: those that a Python agent states, and those on repeating an unsafe call."""

import threading
from typing import Any

from covey_agents.definition import Definition
from covey_core.errors import ToolError
from covey_core.events import EventType
from covey_core.tasks import Error
from covey_workers.runtime import digests
from covey_workers.runtime.journal import Journal
from covey_workers.runtime.lease import Failed

_LIMIT_OF = {EventType.MODEL_CALL: "model_calls", EventType.TOOL_CALL: "tool_calls"}


class CallLimits:
    """Counts the calls of one leg since its latest retry. A replayed call counts once, as it did when it was made."""

    def __init__(self, definition: Definition, journal: Journal) -> None:
        self._definition = definition
        self._journal = journal
        self._lock = threading.Lock()
        finished = journal.finished_since_retry() if definition.stated_limits else {}
        self._calls = {key: (step.type, step.digest) for key, step in finished.items()}

    def count(self, type: EventType, input: Any) -> None:
        """Count the caller's next step, and fail the task instead if that would be one too many."""
        if not self._definition.stated_limits:
            return
        key = self._journal.scope.position
        if self._journal.has_finished(key):
            return
        call = (type, digests.of_step(type, input))
        with self._lock:
            earlier = list(self._calls.values())
            of_same_type = sum(earlier_type == type for earlier_type, _ in earlier)
            self._check(_LIMIT_OF[type], of_same_type, "limit_exceeded")
            if type == EventType.TOOL_CALL:
                self._check("identical_calls", earlier.count(call), "loop_detected")
            self._calls[key] = call

    def refuse_repeat(self, name: str, arguments: dict[str, Any]) -> None:
        """Refuse an unsafe call that this task has made before, unless the agent's code or its limits allow that."""
        digest = digests.of_step(EventType.TOOL_CALL, [name, arguments])
        earlier = self._journal.started_with(digest).values()
        if any(step and step.may_have_acted for step in earlier):
            message = f"{name} already failed with these arguments, and may have taken effect. It is not run again."
            raise ToolError(message, code="already_run")
        is_model_driven = not self._definition.has_own_code
        if is_model_driven and digest in self._journal.effects_of_earlier_legs:
            message = f"{name} already ran with these arguments, before the request was handed on. It is not run again."
            raise ToolError(message, code="already_run")
        # A retry renews the other limits, but these calls have had their effects.
        most = self._definition.limits.identical_calls
        is_limited = is_model_driven or "identical_calls" in self._definition.stated_limits
        if is_limited and len(earlier) >= most:
            message = f"{name} is not safe to repeat, and was called so before (limits.identical_calls is {most})."
            error = Error(code="loop_detected", message=message)
            self._journal.interrupt(Failed(error, self._journal.replay.failed_steps(error)))

    def _check(self, limit: str, used: int, code: str) -> None:
        most = getattr(self._definition.limits, limit)
        if limit in self._definition.stated_limits and used >= most:
            message = f"The {self._definition.name} agent asked for one call too many (limits.{limit} is {most})."
            self._journal.interrupt(Failed(Error(code=code, message=message)))
