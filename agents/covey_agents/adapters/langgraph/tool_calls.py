"""A graph's call of a LangChain tool, as a step."""

import asyncio
import dataclasses
import itertools
import zlib
from collections.abc import Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from covey_agents.adapters.langgraph import stored
from covey_agents.adapters.langgraph.invocation import SCRATCHPAD, Invocation, enclosing_tool, has_answers, off_loop
from covey_agents.adapters.langgraph.model_calls import unreplayed
from covey_agents.tools.injection import Injection
from covey_agents.tools.tool import Tool
from covey_core.errors import CoveyError, Suspended, TaskFailure, ToolError
from covey_core.storable import to_json

Method = Callable[..., Any]

_SHOWN = 500
_ANY_ARGUMENTS = {"type": "object"}


def run(invocation: Invocation, method: Method, tool: BaseTool, named: dict[str, Any]) -> Any:
    return _ToolCall(invocation, method, tool, named).make()


async def arun(invocation: Invocation, method: Method, tool: BaseTool, named: dict[str, Any]) -> Any:
    return await off_loop(_ToolCall(invocation, method, tool, named, asyncio.get_running_loop()).make)


class _ToolCall:
    """One call. With a `loop`, the tool's method is async, and runs there."""

    def __init__(
        self,
        invocation: Invocation,
        method: Method,
        tool: BaseTool,
        named: dict[str, Any],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self._invocation = invocation
        self._method = method
        self._tool = tool
        self._named = named
        self._loop = loop
        self._call_id: str | None = named.get("tool_call_id")
        given = named["tool_input"]
        visible = {self._text_name(): given}
        if isinstance(given, dict):
            private = Injection(tool).from_private(invocation.ctx.private) if invocation.ctx.private else {}
            # A call with an id is a model's, which may not set these. A node's own code may.
            given = named["tool_input"] = given | private if self._call_id else private | given
            visible = {key: value for key, value in tool._filter_injected_args(given).items() if key not in private}
        self._injected = {key: given[key] for key in given.keys() - visible.keys()} if isinstance(given, dict) else {}
        self._arguments = to_jsonable_python(visible, fallback=lambda value: type(value).__name__, bytes_mode="base64")
        self._call = invocation.name_call(named.get("metadata"), [tool.name, self._call_id, self._arguments])
        self._results: list[Any] = []
        """The tool's own result, if it ran in this run."""
        self._error: Exception | None = None
        self._interrupts = 0

    def make(self) -> Any:
        """The tool's result, from the journal if the call was made before."""
        invocation, call = self._invocation, self._call
        tool = self._as_covey_tool()
        earlier = invocation.earlier_effect(call)
        try:
            if earlier:
                kept, approved = earlier.result
            else:
                with invocation.making(call, is_unsafe=not tool.safe_to_repeat):
                    if not tool.safe_to_repeat and invocation.host.is_new():
                        self._require_same_course()
                        invocation.save()
                    kept = invocation.host.tool(tool, self._arguments)
                    approved = invocation.ctx.approved
        except Suspended as suspended:
            raise suspended.reason from None
        except CoveyError as failure:
            if failure.raised is None and isinstance(failure, ToolError) and self._call_id:
                return self._message(failure.message, status="error")  # A refusal, which the model should read.
            error = stored.exception_of(failure, self._error, invocation.mask)
            raise error from error.__cause__
        if not tool.safe_to_repeat:
            invocation.add_effect(call, tool.name, (kept, approved))
        result = self._restore(kept)
        if approved and isinstance(result, ToolMessage) and isinstance(result.content, str):
            return result.model_copy(update={"content": f"{approved.describe()}\n{result.content}"})
        return result

    def _require_same_course(self) -> None:
        """Fail before a new effect if the node, run again, has not come the way that it came before."""
        invocation, name = self._invocation, self._tool.name
        if invocation.skips_effect(self._call, name):
            message = (
                f"Its node was tried again, and was about to call {name} with other arguments than before. That is "
                "not safe to repeat. Move the call to a node of its own, or give the node no retry policy."
            )
            invocation.host.fail(TaskFailure(message, code="replay_diverged"))
        if has_answers() and (left_out := unreplayed(invocation)):
            message = (
                f"After the answer, the node asked its model something else than before the question, so {name} might "
                "act on a text that nobody has seen. Move the model call to a node before the one that interrupts. "
                "A retry goes on with the new text."
            )
            invocation.host.fail(TaskFailure(message, code="replay_diverged"), left_out)

    def _as_covey_tool(self) -> Tool:
        theirs, definition = self._tool, self._invocation.definition
        metadata = theirs.metadata or {}
        needs_approval = definition.approvals.get(theirs.name, bool(metadata.get("needs_approval")))
        parameters = convert_to_openai_tool(theirs)["function"].get("parameters") if needs_approval else None
        return Tool(
            theirs.name,
            self._run,
            safe_to_repeat=bool(metadata.get("safe_to_repeat")) and not needs_approval,
            timeout=metadata.get("timeout") or definition.limits.timeout + 1,
            needs_approval=needs_approval,
            description=theirs.description,
            parameters=parameters or _ANY_ARGUMENTS,
        )

    def _run(self, arguments: dict[str, Any]) -> Any:
        """The step's action: run the tool, with an approver's arguments if they differ, and return what to store."""
        named = dict(self._named)
        if arguments != self._arguments:
            named["tool_input"] = arguments | self._injected
        token = enclosing_tool.set(self._call)
        try:
            result = self._run_own_method(self._with_own_counters(named))
        except ParentCommand as command:
            return self._kept(command.args[0]) | {"for_parent": True}
        except GraphBubbleUp as pause:
            raise Suspended(pause) from None
        except CoveyError:
            raise
        except Exception as error:
            self._error = error
            raise self._failure(error) from None
        finally:
            enclosing_tool.reset(token)
        text = result.content if isinstance(result, ToolMessage) else result
        if isinstance(text, str) and not self._interrupts and result == self._restore(text):
            return text
        return self._kept(result)

    def _run_own_method(self, named: dict[str, Any]) -> Any:
        tool, invocation = self._tool, self._invocation
        if self._loop:
            return invocation.wait_for(self._method(tool, **named), self._loop)
        try:
            return self._method(tool, **named)
        except NotImplementedError:
            is_only_async = getattr(tool, "func", None) is None and type(tool)._arun is not BaseTool._arun
            if invocation.shape.is_async or not is_only_async:
                raise
        return invocation.wait_for(vars(BaseTool.arun)["__wrapped__"](tool, **named))

    def _with_own_counters(self, named: dict[str, Any]) -> dict[str, Any]:
        """The call's arguments, with a config in which skipping this call on a replay disturbs no other.

        LangGraph finds a subgraph's checkpoints, and an interrupt's answer, by how many came before it in the node.
        So the tool's subgraphs get numbers of their own, and its interrupts are counted, to be made again on a replay.
        """
        config = ensure_config(named.get("config"))
        shared = config["configurable"].get(SCRATCHPAD)
        if shared is None:
            return named

        def count_interrupt() -> int:
            self._interrupts += 1
            return int(shared.interrupt_counter())

        numbers = itertools.count((zlib.crc32(self._call.name.encode()) + 1) * 1000)
        own = dataclasses.replace(shared, interrupt_counter=count_interrupt, subgraph_counter=numbers.__next__)
        config["configurable"][SCRATCHPAD] = own
        given = named["tool_input"]
        if isinstance(given, dict):
            runtimes = {key: value for key, value in given.items() if isinstance(value, ToolRuntime)}
            given = given | {key: dataclasses.replace(value, config=config) for key, value in runtimes.items()}
        return named | {"config": config, "tool_input": given}

    def _failure(self, error: Exception) -> CoveyError:
        """The step's error. Bad arguments and a `ToolException` say that the tool did nothing."""
        raised = stored.describe(error, self._invocation.mask)
        message = f"{type(error).__name__}: {raised['text']}"[:2000]
        if isinstance(error, ValidationError) and error.title == self._tool.get_input_schema().__name__:
            failure = ToolError(f"Bad arguments for {self._tool.name}: {raised['text']}", code="bad_arguments")
        elif isinstance(error, ToolException):
            failure = ToolError(message).with_traceback(error.__traceback__)
        else:
            failure = ToolError(message, code="step_failed")
        failure.raised = raised
        return failure

    def _kept(self, result: Any) -> dict[str, Any]:
        """Any result but plain text, as it is stored. It starts with what the trace shows."""
        self._results.append(result)
        content = result.content if isinstance(result, ToolMessage) else result
        shown = to_json(to_jsonable_python(content, fallback=str, bytes_mode="base64"))[:_SHOWN]
        return {"content": shown, "interrupts": self._interrupts, "packed": stored.pack(result)}

    def _restore(self, kept: str | dict[str, Any]) -> Any:
        if isinstance(kept, str):
            return self._message(kept) if self._call_id is not None else kept
        if self._results:
            [result] = self._results
        else:
            result = stored.unpack(kept["packed"], self._tool.name)
            for _ in range(kept["interrupts"]):
                interrupt(None)  # It has its answer, and only moves the node's count on.
        if kept.get("for_parent"):
            raise ParentCommand(result)
        return result

    def _message(self, text: str, **fields: Any) -> ToolMessage:
        return ToolMessage(text, tool_call_id=self._call_id, name=self._tool.name, **fields)

    def _text_name(self) -> str:
        """The argument that a call with a bare text fills."""
        return next(iter(self._tool.args), "input")
