"""The model loop: ask the model, run the tools that it calls, and go round until it answers or a limit is reached."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from covey_agents.definition import Definition
from covey_agents.models import context_size
from covey_agents.output.form import CutShort, Form
from covey_agents.prompt import Prompt, question_of, shortened, warn_of_unfilled_system_prompt
from covey_agents.structured import REPAIRS, mismatch, repair_turns
from covey_agents.tools.images import images_in
from covey_agents.tools.presenting import ui_present
from covey_agents.tools.tool import ToolUse
from covey_core.context import RunContext
from covey_core.errors import TaskFailure, ToolError
from covey_core.messages import Message, ModelReply, ModelRequest, ToolCall

_REPAIRS = 2
"""How many replies in a row may have malformed arguments and be asked again."""
_QUOTED_BYTES = 500
_FREE_TEXT = Form()
_UNPARSED_CALL_MARKS = ("<tool_call>", "[TOOL_CALLS]", "<|python_tag|>", "<function=")


def run_loop(
    ctx: RunContext,
    definition: Definition,
    messages: list[Message] | None = None,
    *,
    stream: bool = True,
    form: Form = _FREE_TEXT,
) -> tuple[str, list[ToolUse]]:
    """The model's answer, and the tool calls that succeeded on the way. Anything else is a named `TaskFailure`.

    `messages` takes the place of the task's history and question. `stream=False` keeps the answer from being sent as
    it is written. With a `form` that has a schema, the answer is a text in which that schema reads a value.
    """
    model, limits, tools = ctx.model_name or "", definition.limits, ctx.tool_schemas()
    if messages is None:
        messages = [*ctx.history(), *question_of(ctx.request)]
    prompt = Prompt.opening(definition, model, messages, ctx.request.context)
    if form.schema:
        prompt.system.content += f"\n\n{form.instructions}"
    warn_of_unfilled_system_prompt(ctx, definition)
    size = context_size(model)
    tally = _Tally(definition)
    uses: list[ToolUse] = []
    repairs = 0
    while True:
        fitted = prompt.fitted(model, size, tools, limits.output_tokens)
        request = ModelRequest(messages=fitted, tools=tools, is_answer=stream and definition.stream)
        # A server that constrains its reply lets the model call no tool, so one that has tools gets a free try first.
        reply = ctx.model(_in_form(request, form, definition, is_constrained=repairs > 0 or not tools))
        calls = reply.message.tool_calls
        if reply.finish == "length" and form.max_tokens and form.max_tokens < limits.output_tokens:
            if calls or form.schema or not reply.text:
                message = f"The request's max_tokens ({form.max_tokens:,}) ran out before {reply.model} had an answer."
                raise TaskFailure(message, code="truncated_answer")
            raise CutShort(reply.text, uses)
        _check_whole(reply, definition)
        if not calls:
            if not (reply.text.strip() or form.schema) and any(use.name == ui_present.name for use in uses):
                return "", uses  # What it presented is the whole answer.
            fault = form.schema.fault_of(reply.text) if form.schema else None
            if not (form.schema and fault):
                return _answer(reply, has_tools=bool(tools)), uses
            if repairs >= REPAIRS:
                raise mismatch(reply.model, fault)
            repairs += 1
            prompt.current += repair_turns(reply.text, fault, form.schema)
            continue
        # Every limit is checked here, straight after the reply that breaks it: a retry forgets the last step, and so
        # asks for that reply again. The tally never shapes the conversation, which must replay the same after a retry.
        if ctx.fresh:
            tally.add(calls)
        conversation = [*prompt.earlier, *prompt.current, reply.message]
        branches = [partial(_dispatch, call, conversation) for call in calls]
        outcomes = ctx.parallel(branches) if len(branches) > 1 else [branches[0](ctx)]
        prompt.current.append(reply.message)
        for call, outcome in zip(calls, outcomes, strict=True):
            shown = shortened(outcome.text, limits.tool_result_bytes)
            images = images_in(outcome.text)
            prompt.current.append(Message(role="tool", tool_call_id=call.id, content=shown, images=images))
            if outcome.use is not None:
                uses.append(outcome.use)
        # Beside a call whose result the model has yet to read, a direct answer would be only part of one.
        if all(outcome.answer for outcome in outcomes):
            return "\n\n".join(outcome.answer for outcome in outcomes), uses


def _in_form(request: ModelRequest, form: Form, definition: Definition, *, is_constrained: bool) -> ModelRequest:
    request.stop = form.stop
    if form.max_tokens and form.max_tokens < definition.limits.output_tokens:
        request.max_output_tokens = form.max_tokens
    if form.is_extraction and definition.temperature is None:
        request.temperature = 0
    if form.schema:
        request.is_answer = False
        request.accepts = form.schema.accepts
        request.output_schema = form.schema.json if is_constrained else None
    return request


class _Outcome(NamedTuple):
    """What to tell the model about a call, the call's record if it succeeded, and its text if that is the answer."""

    text: str
    use: ToolUse | None = None
    answer: str = ""


def _dispatch(call: ToolCall, conversation: list[Message], ctx: RunContext) -> _Outcome:
    if call.malformed is not None:
        written = shortened(call.malformed, _QUOTED_BYTES)
        return _Outcome(f"Error: the arguments were not a valid JSON object. Call the tool again. You wrote: {written}")
    try:
        output = ctx.call_tool(call, conversation)
    except ToolError as error:
        return _Outcome(_after_approval(ctx, f"Error ({error.code}): {error.message}"))
    result = output.result
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, separators=(",", ":"))
    edited = ctx.approved.arguments if ctx.approved else None
    arguments = call.arguments if edited is None else edited
    use = None if output.is_error else ToolUse(call.name, arguments, result, artifact=output.artifact)
    return _Outcome(_after_approval(ctx, text or "(empty)"), use, text if output.is_answer else "")


def _after_approval(ctx: RunContext, outcome: str) -> str:
    """A call's outcome, after any edit or reason of its approver: the model would think that its own call had run."""
    return f"{ctx.approved.describe()}\n\n{outcome}" if ctx.approved else outcome


def _check_whole(reply: ModelReply, definition: Definition) -> None:
    if reply.finish == "length":
        is_blank = not reply.text and not reply.message.tool_calls
        advice = "They all went on reasoning. Lower reasoning_effort" if is_blank else "Ask for a shorter one"
        raise TaskFailure(
            f"The answer of {reply.model} was cut off after {reply.output_tokens:,} tokens. {advice}, or "
            f"raise limits.output_tokens ({definition.limits.output_tokens:,}) in the {definition.name} agent's file.",
            code="truncated_answer",
        )
    if reply.finish == "filtered":
        said = f" It said: {shortened(reply.text, _QUOTED_BYTES)}" if reply.text else ""
        raise TaskFailure(
            f"{reply.model} declined, or its provider withheld the answer.{said}", code="content_filtered"
        )


def _answer(reply: ModelReply, *, has_tools: bool) -> str:
    text = reply.text.strip()
    if not text:
        raise TaskFailure(f"{reply.model} gave an empty answer. Retry, or choose another model.", code="empty_answer")
    if has_tools and text.startswith(_UNPARSED_CALL_MARKS):
        raise TaskFailure(
            f"{reply.model} wrote a tool call that its server passed on as text. Start the server with the tool-call "
            "parser for this model (vLLM: --tool-call-parser; llama.cpp: --jinja).",
            code="malformed_tool_call",
        )
    return text


@dataclass
class _Tally:
    """What the loop has used of its agent's limits."""

    definition: Definition
    model_calls: int = 0
    malformed_in_a_row: int = 0
    tool_calls: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, calls: list[ToolCall]) -> None:
        """Count a reply that calls tools, before they run, and fail the task if it breaks a limit."""
        limits = self.definition.limits
        self.model_calls += 1
        broken = next((call for call in calls if call.malformed is not None), None)
        self.malformed_in_a_row = self.malformed_in_a_row + 1 if broken else 0
        if broken and self.malformed_in_a_row > _REPAIRS:
            raise TaskFailure(
                f"The model wrote arguments for {broken.name} that were no JSON object, {_REPAIRS + 1} times in a row. "
                "Choose a model that is better at calling tools.",
                code="malformed_tool_call",
            )
        for call in calls:
            if call.malformed is not None:
                continue
            key = (call.name, json.dumps(call.arguments, sort_keys=True))
            self.tool_calls[key] += 1
            if self.tool_calls[key] > limits.identical_calls:
                problem = f"The model kept calling {call.name} with the same arguments"
                raise self._failure(problem, "identical_calls", "loop_detected")
        if self.tool_calls.total() > limits.tool_calls:
            raise self._failure("The model asked for too many tool calls", "tool_calls", "limit_exceeded")
        if self.model_calls >= limits.model_calls:
            raise self._failure("The model used all its calls without answering", "model_calls", "limit_exceeded")

    def _failure(self, problem: str, limit: str, code: str) -> TaskFailure:
        value = getattr(self.definition.limits, limit)
        return TaskFailure(f"{problem} (limits.{limit} is {value} for the {self.definition.name} agent).", code=code)
