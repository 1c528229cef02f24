"""The steps of an agent from another framework, which brings its own models and tools."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NoReturn

from covey_agents.adapters.host import Send
from covey_agents.tools.tool import Tool
from covey_core import events
from covey_core.errors import CoveyError
from covey_core.events import EventType
from covey_core.messages import ModelReply, ModelRequest
from covey_core.tasks import Error
from covey_workers.models.calls import HostedModelCall
from covey_workers.runtime.lease import Failed
from covey_workers.runtime.limits import CallLimits
from covey_workers.runtime.run import Run

_REPLAY_SECONDS = 2.0
"""How long a new unsafe call waits for those that run beside it to be replayed."""


@dataclass(frozen=True)
class TaskHost:
    """Implements `Host`, where each method is documented."""

    run: Run
    limits: CallLimits
    run_tool: Callable[[str, Tool, dict[str, Any]], Any]
    deny_tool: Callable[[str, dict[str, Any], Collection[str]], None]

    def call(self, group: str, name: str) -> AbstractContextManager[None]:
        scope = self.run.journal.scope.keyed(group).keyed(name)
        scope.rewind()
        return scope.entered()

    def model(self, request: ModelRequest, send: Send) -> ModelReply:
        self.limits.count(EventType.MODEL_CALL, request.messages)
        call = HostedModelCall(self.run, request, send, streamed=request.is_answer)
        body = events.ModelCall(model=request.model or "")
        reply = ModelReply.model_validate(
            self.run.journal.step(EventType.MODEL_CALL, body, request.messages, call.make)
        )
        self.run.warnings.extend(reply.warnings)
        return reply

    def tool(self, tool: Tool, arguments: dict[str, Any]) -> Any:
        definition, journal = self.run.definition, self.run.journal
        if definition.states_tools and tool.name not in definition.tools:
            self.deny_tool(tool.name, arguments, definition.tools)
        key = journal.scope.position
        if not tool.safe_to_repeat and not journal.has_finished(key):
            self._require_replayed(key, tool.name)
        return self.run_tool(tool.name, tool, arguments)

    def is_new(self) -> bool:
        return not self.run.journal.has_finished(self.run.journal.scope.position)

    def replies_in_group(self) -> dict[str, ModelReply]:
        journal = self.run.journal
        return {
            key: ModelReply.model_validate(step.outcome["value"])
            for key, step in journal.replay.in_group(journal.scope.position).items()
            if step.type == EventType.MODEL_CALL and step.outcome and "value" in step.outcome
        }

    def fail(self, error: CoveyError, forget: Collection[str] = ()) -> NoReturn:
        journal, stored = self.run.journal, Error(code=error.code, message=error.message)
        journal.interrupt(Failed(stored, list(forget) or journal.replay.failed_steps(stored)))

    def _require_replayed(self, key: str, name: str) -> None:
        """Fail if an earlier run made an unsafe call in this group that this run does not: it may be the same one.

        Calls are found by what they ask, so one whose arguments hold the time or a random id looks new on a replay.
        """
        journal = self.run.journal
        missed = journal.replay.missed_in_group(key, _REPLAY_SECONDS)
        if missed is None:
            return
        if not journal.has_finished(missed):
            journal.give_up_as_unknown("A step", "was cut off")
        message = (
            f"On replay, {name} was about to start, but an earlier call at the same place was left out, and is not "
            "safe to repeat. The code has changed, or it reads the clock, chance or the network outside a tool. "
            "A retry needs --force, and may repeat that call."
        )
        journal.interrupt(Failed(Error(code="replay_diverged", message=message), [missed]))
