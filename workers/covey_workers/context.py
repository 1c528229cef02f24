"""The run context: what an agent asks for, done over the journal and the store."""

import copy
import queue
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, NoReturn, TypeVar

from covey_agents.engines import choose_engine
from covey_agents.tools import Tool
from covey_core.context import Attachment, Fetched, Memory, Passage, Rate, RunContext
from covey_core.errors import Interrupt, TaskFailure, ToolError
from covey_core.messages import Message, ModelReply, ModelRequest
from covey_core.outbound import get_guard
from covey_core.storable import to_json
from covey_core.tasks import Engine, Request, Result, Task, Wait
from covey_store import attachments, queries, threads
from covey_workers import approving, delegation, errands
from covey_workers.interrupts import Abandoned, Parked
from covey_workers.journal import Entry
from covey_workers.memory import TaskMemory
from covey_workers.model_calls import ModelCall
from covey_workers.run import Run

T = TypeVar("T")

_SHOWN_IN_TRACE = 600
_LARGEST_PHOTO = 25 * 2**20


class TaskContext:
    """Implements `RunContext`, where each method is documented."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._journal = run.journal
        self._lease = run.lease
        self._allowlist = run.worker.allowlist(run.task.roster, run.task.specialist).tools()
        self._tool_results: list[tuple[str, Any]] = []
        self.task_id: str = run.task.id
        self.request: Request = run.request
        self.engine: Engine = choose_engine(run.request.engine, run.model)
        self.model_name = run.model if self.engine == "model" else None

    @property
    def fresh(self) -> bool:
        return self._journal.scope.fresh

    @property
    def memory(self) -> Memory:
        return TaskMemory(self._run)

    def asked(self, request: Request) -> RunContext:
        view = copy.copy(self)
        view.request = request
        return view

    def specialists(self, role: str | None = None) -> dict[str, str]:
        roster, allowed = self._run.roster, self._run.task.allowed
        agents = [roster.with_role(role)] if role else list(roster.specialists.values())
        return {agent.name: agent.description for agent in agents if agent and roster.permits(agent.name, allowed)}

    def step(self, name: str, action: Callable[[], T], *, input: Any = None, safe_to_repeat: bool = True) -> T:
        result: T = self._journal.step("step", {"name": name}, [name, input], lambda _: action(), safe=safe_to_repeat)
        return result

    def parallel(self, branches: Sequence[Callable[[RunContext], T]]) -> list[T]:
        scope = self._journal.scope
        key = scope.next_key()
        mailboxes = [
            errands.start(partial(scope.inside(f"{key}.{number}").run, partial(branch, self)))
            for number, branch in enumerate(branches)
        ]
        outcomes = [mailbox.get() for mailbox in mailboxes]
        if interrupts := [outcome.error for outcome in outcomes if isinstance(outcome.error, Interrupt)]:
            self._journal.interrupt(min(interrupts, key=_urgency))
        return [outcome.unwrap() for outcome in outcomes]

    def model(self, request: ModelRequest) -> ModelReply:
        definition = self._run.definition
        defaults = {
            "model": self.model_name,
            "temperature": definition.temperature,
            "reasoning_effort": definition.reasoning_effort,
            "max_output_tokens": definition.limits.output_tokens,
        }
        filled = request.model_copy(update={k: v for k, v in defaults.items() if getattr(request, k) is None})
        if filled.model is None:
            raise TaskFailure(f"The {definition.name} agent needs a language model.", code="no_model")
        # Only the conversation is the step's input, so a task can be retried after its model was changed.
        call = ModelCall(self._run, filled, self._photo, streamed=filled.is_answer and self.request.stream)
        reply = ModelReply.model_validate(self._journal.step("model_call", {}, request.messages, call.make))
        self._run.warnings.extend(reply.warnings)
        return reply

    def tool(self, name: str, /, **arguments: Any) -> Any:
        told = {"tool": name[:200], "arguments": _brief(arguments)}
        tool = self._allowlist.get(name)
        if tool is None:
            self._journal.step("tool_denied", told, name, partial(self._deny, name))
        assert tool is not None
        action = partial(self._call, tool, arguments)
        gate = partial(approving.gate, self._run, tool, arguments) if tool.needs_approval else None
        result = self._journal.step("tool_call", told, [name, arguments], action, safe=tool.safe_to_repeat, gate=gate)
        self._tool_results.append((name, result))
        return result

    def tool_schemas(self) -> list[dict[str, Any]]:
        return [tool.schema for tool in self._allowlist.values()]

    def tool_results(self) -> list[tuple[str, Any]]:
        return list(self._tool_results)

    def child(self, specialist: str, request: str | Request, *, context: Mapping[str, Any] | None = None) -> Task:
        if isinstance(request, str):
            request = Request(messages=[Message(role="user", content=request)], engine=self.request.engine)
        request = request.model_copy(update={"context": {**request.context, **(context or {})}})
        return delegation.child(self._run, specialist, request)

    def wait(self, seconds: float, reason: str) -> None:
        until = self.step("wait", lambda: self._lease.read(queries.clock) + seconds, input=seconds)
        if (left := until - self._lease.read(queries.clock)) > 0:
            wait = Wait(reason="timer", message=reason, until=datetime.fromtimestamp(until, UTC))
            self._journal.interrupt(Parked(wait, left))

    def handoff(self, specialist: str, reason: str, *, method: str = "handoff") -> NoReturn:
        delegation.hand_off(self._run, specialist, reason, method)

    def progress(self, message: str, *, type: str = "progress", **fields: Any) -> None:
        self._journal.note(type, {"message": message, **fields})

    def history(self) -> list[Message]:
        task, question = self._run.task, self.request.question
        given = [message for message in self.request.messages if message is not question]
        if task.thread_id is None or any(message.role != "system" for message in given):
            return given  # A caller that sends the conversation itself would otherwise have it twice.
        read = partial(self._lease.read, threads.history, task.owner, task.thread_id, task.started_at)
        return given + [Message.model_validate(message) for message in self.step("history", read)]

    def answers(self) -> list[tuple[str, Result]]:
        task = self._run.task
        read = partial(self._lease.read, threads.answers, task.owner, task.thread_id, task.started_at)
        return (
            [(name, Result.model_validate(each)) for name, each in self.step("answers", read)] if task.thread_id else []
        )

    def attachment(self, id: str) -> Attachment:
        kind, _, name = id.partition(":")
        if kind == "dataset":
            stored = self._lease.read(attachments.dataset_id, name)
            found = self._lease.outlasting(partial(self._run.worker.dataset, stored)) if stored else None
        else:
            found = self._lease.read(attachments.get, self._run.task.owner, id)
        if found is None:
            raise ToolError(f"There is no attachment {id[:80]}.", code="no_attachment")
        return found

    def search(self, query: str, limit: int = 10) -> list[Passage]:
        look = partial(self._run.worker.documents.search, self._run.task.owner, query, limit)
        found = self.step("search", partial(self._lease.outlasting, look), input=[query, limit])
        return [Passage.model_validate(passage) for passage in found]

    def fetch(
        self,
        url: str,
        *,
        params: Mapping[str, str | int] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 10,
        max_bytes: int = 5_000_000,
        rate: Rate | None = None,
        trusted: bool = False,
    ) -> Fetched:
        self._journal.scope.check()
        if rate and not (self._run.worker.settings.offline and not trusted):
            timeout -= self.pace(rate, timeout / 2)
        timeout = min(timeout, self.remaining())
        return get_guard().request(
            "GET", url, params=params, headers=headers, timeout=timeout, max_bytes=max_bytes, trusted=trusted
        )

    def pace(self, rate: Rate, patience: float) -> float:
        pause = self._run.worker.limiter.service_turn(rate, patience)
        time.sleep(pause)
        return pause

    def remaining(self) -> float:
        self._journal.scope.check()
        return max(0, self._lease.remaining())

    def _deny(self, name: str, _: Entry) -> NoReturn:
        allowed = f"Its tools are: {', '.join(self._allowlist)}." if self._allowlist else "It has no tools."
        message = f"The {self._run.definition.name} agent may not use a tool named {name[:200]}. {allowed}"
        raise ToolError(message, code="tool_denied")

    def _call(self, tool: Tool, arguments: dict[str, Any], entry: Entry) -> Any:
        outer = self._journal.scope
        scope = outer.inside(outer.path)
        try:
            outcome = errands.start(partial(scope.run, partial(tool.call, self, arguments))).get(timeout=tool.timeout)
        except queue.Empty:
            scope.latched = Abandoned()
            if not tool.safe_to_repeat:
                self._journal.give_up_as_unknown(entry, f"did not end within {tool.timeout:g} s")
            raise ToolError(f"{tool.name} did not end within {tool.timeout:g} s.", code="tool_timeout") from None
        if not tool.safe_to_repeat and getattr(outcome.error, "code", None) == "outcome_unknown":
            self._journal.give_up_as_unknown(entry, "lost its connection")
        entry.data["result"] = _brief(outcome.unwrap())
        return outcome.value

    def _photo(self, reference: str) -> bytes:
        if reference.startswith(attachments.PREFIX):
            return self.attachment(reference).data
        return self.fetch(reference, max_bytes=_LARGEST_PHOTO).body


def _urgency(interrupt: Interrupt) -> float:
    """Of the branches' interrupts, any other outranks a parking, and the shortest wait outranks the longer."""
    if not isinstance(interrupt, Parked):
        return -1
    return float("inf") if interrupt.seconds is None else interrupt.seconds


def _brief(value: Any) -> Any:
    """A value for the trace: itself, or the start of its JSON."""
    text = to_json(value)
    return value if len(text) <= _SHOWN_IN_TRACE else text[:_SHOWN_IN_TRACE] + "…"
