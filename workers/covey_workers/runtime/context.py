"""The run context: what an agent asks for, done over the journal and the store."""

import copy
import inspect
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel

from covey_agents.allowlist import Allowlist
from covey_agents.engines import choose_engine
from covey_agents.tools import calls
from covey_agents.tools.calls import Origin
from covey_agents.tools.tool import Tool
from covey_core import events
from covey_core.checkpoints import Checkpoints
from covey_core.context import (
    Approved,
    Attachment,
    Fetched,
    Learned,
    Memory,
    Passage,
    Rate,
    RunContext,
    ToolOutput,
)
from covey_core.errors import Interrupt, NotFound, TaskFailure, ToolError
from covey_core.events import EventType
from covey_core.http.guard import get_guard
from covey_core.masking import masked_data
from covey_core.messages import Message, ModelReply, ModelRequest, ToolCall
from covey_core.storable import as_stored, to_json
from covey_core.tasks import Engine, Request, Result, Route, Task, Wait
from covey_core.threads import TimedOut, run_detached, start_detached
from covey_store.knowledge import attachments, lists
from covey_store.tasks import effects, queries, threads
from covey_workers.models.calls import ModelCall
from covey_workers.runtime import children, inputs, services
from covey_workers.runtime.checkpoints import TaskCheckpoints
from covey_workers.runtime.hosting import TaskHost
from covey_workers.runtime.journal import Entry
from covey_workers.runtime.knowledge import TaskLearned, TaskMemory
from covey_workers.runtime.lease import Abandoned, HandedOff
from covey_workers.runtime.limits import CallLimits
from covey_workers.runtime.run import Run
from covey_workers.runtime.scopes import Scope, current_scope, precedes, sort_key, urgency

T = TypeVar("T")

LARGEST_TOOL_RESULT = 5 * 2**20
_LARGEST_PHOTO = 25 * 2**20


class TaskContext:
    """Implements `RunContext`, where each method is documented."""

    def __init__(self, run: Run, allowlist: Allowlist) -> None:
        self._run = run
        self._journal = run.journal
        self._lease = run.lease
        self._allowlist = allowlist.tools(run.resources)
        self._limits = CallLimits(run.definition, run.journal)
        self.task_id: str = run.task.id
        self.request: Request = run.request
        self.owner: str = run.task.owner
        self.private: Mapping[str, Any] = copy.deepcopy(run.journal.private) if run.journal.private else {}
        self.engine: Engine = choose_engine(run.request.engine, run.model)
        self.model_name = run.model if self.engine == "model" else None

    @property
    def thread_id(self) -> str | None:
        return self._root.thread_id if self._run.task.ancestors else self._run.task.thread_id

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self._root.metadata

    @cached_property
    def _root(self) -> Task:
        return self._lease.read(queries.get_task, self.owner, self._run.task.root_id)

    @property
    def learned(self) -> Learned:
        return TaskLearned(self._run)

    @property
    def route(self) -> Route:
        return self._lease.read(queries.get_task, self.owner, self.task_id).route

    @property
    def fresh(self) -> bool:
        return self._journal.scope.fresh

    @property
    def memory(self) -> Memory:
        return TaskMemory(self._run)

    @property
    def checkpoints(self) -> Checkpoints:
        return TaskCheckpoints(self._run)

    @property
    def approved(self) -> Approved | None:
        return self._journal.scope.approved

    @property
    def host(self) -> TaskHost:
        """For the adapters of other frameworks."""
        return TaskHost(self._run, self._limits, self._run_tool, self._deny_tool)

    def asked(self, request: Request) -> RunContext:
        view = copy.copy(self)
        view.request = request
        return view

    def specialists(self, role: str | None = None) -> dict[str, str]:
        roster, allowed = self._run.roster, self._run.task.allowed
        agents = [roster.with_role(role)] if role else list(roster.specialists.values())
        return {agent.name: agent.description for agent in agents if agent and roster.permits(agent.name, allowed)}

    def step(self, name: str, action: Callable[[], T], *, input: Any = None, safe_to_repeat: bool = True) -> T:
        if inspect.iscoroutinefunction(action):
            raise TypeError(f"The action of the step {name} must be a plain function. Make async work a tool.")
        body = events.Step(name=name)
        result: T = self._journal.step(EventType.STEP, body, [name, input], lambda _: action(), safe=safe_to_repeat)
        return result

    def parallel(self, branches: Sequence[Callable[[RunContext], T]]) -> list[T]:
        scope = self._journal.scope
        key = scope.next_key()
        if self._journal.has_finished(key):
            self._journal.diverge(f"step {key} was one step, and is now a group of parallel branches")
        scopes = [scope.inside(f"{key}.{number}") for number in range(len(branches))]
        self._journal.replay.start_branches(each.path for each in scopes)
        mailboxes = []
        for branch_scope, branch in zip(scopes, branches, strict=True):
            mailboxes.append(start_detached(partial(self._run_branch, branch_scope, branch)))
        outcomes = [mailbox.get() for mailbox in mailboxes]
        for branch_scope in scopes:
            scope.tool_results += branch_scope.tool_results
        interrupts = [outcome.error for outcome in outcomes if isinstance(outcome.error, Interrupt)]
        if interrupts:
            self._journal.interrupt(min(interrupts, key=urgency))
        return [outcome.unwrap() for outcome in outcomes]

    def keyed(self, key: str) -> AbstractContextManager[None]:
        return self._journal.scope.keyed(key).entered()

    def task_scope(self, name: str) -> Callable[[], None]:
        return current_scope.get(self._journal.root).reserve_task(name)

    def model(self, request: ModelRequest) -> ModelReply:
        definition = self._run.definition
        defaults = {
            "model": self.model_name,
            "temperature": definition.temperature,
            "reasoning_effort": definition.reasoning_effort,
            "max_output_tokens": definition.limits.output_tokens,
        }
        missing = {name: value for name, value in defaults.items() if getattr(request, name) is None}
        filled = request.model_copy(update=missing)
        if "output_tokens" in definition.stated_limits:
            filled.max_output_tokens = min(filled.max_output_tokens or 0, definition.limits.output_tokens)
        if filled.model is None:
            raise TaskFailure(f"The {definition.name} agent needs a language model.", code="no_model")
        self._limits.count(EventType.MODEL_CALL, request.messages)
        call = ModelCall(self._run, filled, self._photo, streamed=filled.is_answer and self.request.stream)
        # Only the conversation is the step's input, so a task can be retried after its model was changed.
        stored = self._journal.step(EventType.MODEL_CALL, events.ModelCall(), request.messages, call.make)
        reply = ModelReply.model_validate(stored)
        self._run.warnings.extend(reply.warnings)
        return reply

    def tool(self, name: str, /, **arguments: Any) -> Any:
        call_id = f"{self.task_id}/{self._journal.scope.position}"
        return self._tool_step(name, arguments, Origin(self, call_id)).result

    def call_tool(self, call: ToolCall, messages: Sequence[Message] = ()) -> ToolOutput:
        return self._tool_step(call.name, call.arguments, Origin(self, call.id, messages, is_from_model=True))

    def warn(self, message: str) -> None:
        self._run.warnings.append(message)

    def _tool_step(self, name: str, arguments: dict[str, Any], origin: Origin) -> ToolOutput:
        if name not in self._allowlist:
            self._deny_tool(name, arguments, self._allowlist)
        tool = self._allowlist[name].for_call(arguments).called_from(origin)
        result = self._run_tool(name, tool, arguments)
        output = calls.from_stored(result) if tool.takes_origin else ToolOutput(result)
        self._journal.scope.tool_results.append((name, output.result))
        return output

    def _run_tool(self, name: str, tool: Tool, arguments: dict[str, Any]) -> Any:
        self._limits.count(EventType.TOOL_CALL, [name, arguments])
        return self._journal.step(
            EventType.TOOL_CALL,
            self._tool_event(name, arguments),
            [name, arguments],
            partial(self._call_tool, tool, arguments),
            safe=tool.safe_to_repeat,
            before_start=partial(self._before_unsafe_call, tool, arguments),
        )

    def _deny_tool(self, name: str, arguments: dict[str, Any], allowed: Collection[str]) -> None:
        """Take a step that raises `ToolError`."""
        body = self._tool_event(name, arguments)
        self._journal.step(EventType.TOOL_DENIED, body, name, partial(self._deny, name, allowed))

    def _tool_event(self, name: str, arguments: dict[str, Any]) -> events.ToolCall:
        private = self._journal.private
        shown = masked_data(as_stored(arguments), private) if private else arguments
        return events.ToolCall(tool=name[:200], arguments=events.abridged(shown, to_json(shown)))

    def tool_schemas(self) -> list[dict[str, Any]]:
        return [tool.schema for tool in self._allowlist.values()]

    def tool_results(self) -> list[tuple[str, Any]]:
        return self._journal.scope.earlier_tool_results()

    def effects(self, child: Task | None = None) -> list[str]:
        position = self._journal.scope.position
        if child:
            found = self._lease.read(effects.of_family, child.id)
        elif self._journal.may_have_effects:
            # The store also has what an earlier run did after this point, which a replay must not see.
            stored = self._lease.read(effects.of_family, self.task_id)
            found = [effect for effect in stored if precedes(effect.via, position)]
        else:
            found = []
        found.sort(key=lambda effect: sort_key(effect.via))
        return [effect.name for effect in found if effect.outcome != "declined"]

    def child(self, specialist: str, request: str | Request, *, context: Mapping[str, Any] | None = None) -> Task:
        if isinstance(request, str):
            request = Request(messages=[Message(role="user", content=request)], engine=self.request.engine)
        request = request.model_copy(update={"context": {**request.context, **(context or {})}})
        return children.run_child(self._run, specialist, request)

    def ask_user(
        self, question: Any, schema: dict[str, Any] | type[BaseModel] | None = None, timeout: float | None = None
    ) -> Any:
        return inputs.ask_user(self._run, question, schema, timeout)

    def wait(self, seconds: float, reason: str) -> None:
        until = self.step("wait", lambda: self._lease.read(queries.clock) + seconds, input=seconds)
        left = until - self._lease.read(queries.clock)
        if left > 0:
            wait = Wait(reason="timer", message=reason, until=datetime.fromtimestamp(until, UTC))
            self._journal.wait(wait, left)

    def handoff(self, specialist: str, reason: str, *, method: str = "handoff") -> NoReturn:
        self._journal.scope.check()
        route = self._run.handoff_route(specialist, reason, method)
        self._journal.interrupt(HandedOff(route))

    def progress(self, message: str, *, type: str = EventType.PROGRESS.value, **fields: Any) -> None:
        self._journal.note(type, {"message": message, **fields})

    def history(self) -> list[Message]:
        task, question = self._run.task, self.request.question
        given = [message for message in self.request.messages if message is not question]
        if task.thread_id is None or any(message.role != "system" for message in given):
            return given  # A caller that sends the conversation itself would otherwise have it twice.
        read = partial(self._lease.read, threads.history, task.owner, task.thread_id, self._thread_as_of)
        return given + [Message.model_validate(message) for message in self.step("history", read)]

    def answers(self) -> list[tuple[str, Result]]:
        task = self._run.task
        if not task.thread_id:
            return []
        read = partial(self._lease.read, threads.answers, task.owner, task.thread_id, self._thread_as_of)
        return [(name, Result.model_validate(result)) for name, result in self.step("answers", read)]

    @property
    def _thread_as_of(self) -> float:
        return self._run.request.thread_as_of or self._run.task.started_at

    def attachment(self, id: str) -> Attachment:
        kind, _, name = id.partition(":")
        if kind == "dataset":
            stored = self._lease.read(attachments.dataset_id, name)
            found = self._lease.retry_during_outage(partial(self._run.worker.dataset, stored)) if stored else None
        else:
            found = self._lease.read(attachments.get, self._run.task.owner, id)
        if found is None:
            raise ToolError(f"There is no attachment {id[:80]}.", code="no_attachment")
        return found

    def saved_lists(self) -> list[str]:
        return [each.name for each in self._lease.read(lists.of_owner, self.owner)]

    def saved_list(self, name: str) -> list[str]:
        try:
            return self._lease.read(lists.items_of, self.owner, name)
        except NotFound as error:
            raise ToolError(error.message, code="no_list") from None

    def documents(self) -> list[str]:
        names = partial(self._run.worker.documents.names, self.owner)
        return self.step("documents", partial(self._lease.retry_during_outage, names))

    def search(self, query: str, limit: int = 10, *, documents: Sequence[str] | None = None) -> list[Passage]:
        search = partial(self._run.worker.documents.search, self.owner, query, limit, documents)
        asked = [query, limit] if documents is None else [query, limit, documents]
        found = self.step("search", partial(self._lease.retry_during_outage, search), input=asked)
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
        will_be_refused = self._run.worker.settings.offline and not trusted
        if rate and not will_be_refused:
            self.pace(rate, timeout / 2)
        timeout = min(timeout, self.remaining())
        reply = get_guard().request(
            "GET", url, params=params, headers=headers, timeout=timeout, max_bytes=max_bytes, trusted=trusted
        )
        if rate:
            services.wait_if_refused(self._run, rate, reply)
        return reply

    def pace(self, rate: Rate, patience: float) -> float:
        return services.take_turn(self._run, rate, patience)

    def remaining(self) -> float:
        self._journal.scope.check()
        return max(0, self._lease.remaining())

    def _deny(self, name: str, tools: Collection[str], _: Entry) -> NoReturn:
        allowed = f"Its tools are: {', '.join(tools)}." if tools else "It has no tools."
        message = f"The {self._run.definition.name} agent may not use a tool named {name[:200]}. {allowed}"
        raise ToolError(message, code="tool_denied")

    def _before_unsafe_call(self, tool: Tool, arguments: dict[str, Any], entry: Entry) -> None:
        self._limits.refuse_repeat(tool.name, arguments)
        if tool.needs_approval:
            inputs.require_approval(self._run, tool, arguments, entry)

    def _run_branch(self, scope: Scope, branch: Callable[[RunContext], T]) -> T:
        try:
            return scope.run(partial(branch, self))
        finally:
            self._journal.replay.end_branch(scope.path)

    def _call_tool(self, tool: Tool, arguments: dict[str, Any], entry: Entry) -> Any:
        """Run a tool on a thread of its own, for at most its timeout."""
        if entry.approved and entry.approved.arguments is not None:
            arguments = entry.approved.arguments
        outer = self._journal.scope
        scope = outer.inside(outer.path, deadline=time.monotonic() + tool.timeout)
        try:
            result = run_detached(lambda: scope.run(partial(tool.call, self, arguments)), tool.timeout)
        except TimedOut:  # From this wait, or from an async tool's wait for the event loop: either may end first.
            scope.latched = Abandoned()  # The tool's thread may go on, but can start no further step.
            unsafe_step = self._journal.acting_within(entry.key)
            if unsafe_step:
                self._journal.give_up_as_unknown(unsafe_step, f"did not end within {tool.timeout:g} s")
            raise ToolError(f"{tool.name} did not end within {tool.timeout:g} s.", code="tool_timeout") from None
        # A text is measured before it is encoded, which would copy it.
        text = result if isinstance(result, str) and len(result) > LARGEST_TOOL_RESULT else to_json(result)
        if len(text) > LARGEST_TOOL_RESULT:
            message = f"{tool.name} ran, but its result is over the limit of 5 MB and was not kept."
            raise ToolError(message, code="result_too_large")
        if isinstance(result, ToolOutput):
            entry.data["result"] = events.abridged(result.result, to_json(result.result))
            return calls.to_stored(result)
        entry.data["result"] = events.abridged(result, text)
        return result

    def _photo(self, reference: str) -> bytes:
        if reference.startswith(attachments.PREFIX):
            return self.attachment(reference).data
        return self.fetch(reference, max_bytes=_LARGEST_PHOTO).body
