"""The events of a task's trace: their types, the fields of each, and each in words.

An agent may add events of other types with `ctx.progress`. Those have a `message`, and any further fields.
"""

import json
from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any, NotRequired

from typing_extensions import TypedDict  # Pydantic cannot read the standard one before Python 3.12.

from covey_core.questions import as_text
from covey_core.tasks import Candidate, Error, Example

_LONGEST_ARGUMENTS = 100
_SHOWN_IN_TRACE = 600
_NEVER_RAN = ("approval_refused", "approval_expired", "already_run", "bad_arguments", "bad_private", "command_blocked")


class EventType(StrEnum):
    """The values are stored, and are part of each step's digest, so they never change."""

    ROUTED = "routed"
    CLAIMED = "claimed"
    STEP = "step"
    STARTED = "started"
    MODEL_CALL = "model_call"
    MODEL_ERROR = "model_error"
    TOOL_CALL = "tool_call"
    TOOL_DENIED = "tool_denied"
    APPROVAL_ASKED = "approval_asked"
    INPUT_ASKED = "input_asked"
    INPUT_RECEIVED = "input_received"
    CHILD_STARTED = "child_started"
    CHILD_FINISHED = "child_finished"
    PROGRESS = "progress"
    WARNING = "warning"
    VERDICT = "verdict"
    REVIEW = "review"
    REVIEWED = "reviewed"
    WAITING = "waiting"
    HANDOFF = "handoff"
    HANDED_BACK = "handed_back"
    LEASE_EXPIRED = "lease_expired"
    RETRIED = "retried"
    FINISHED = "finished"


class NoFields(TypedDict):
    """The body of an event whose type says it all."""


class Routed(TypedDict):
    specialist: str
    queue: str
    method: str
    confidence: float
    reason: str
    candidates: list[Candidate]
    nearest: list[Example]


class Claimed(TypedDict):
    worker: str
    attempt: int


class StepFields(TypedDict, total=False):
    """What the event of any finished step has."""

    seconds: float
    error: Error
    declined: bool
    """The step is not safe to repeat, and said that it had done nothing."""


class Step(StepFields):
    name: str


class Decided(TypedDict, total=False):
    """What the events of a call that needed approval have."""

    approval: str
    decided_by: str | None
    reason: str
    proposed_arguments: Any
    """What the agent asked for, if the approver edited it. `arguments` is what ran."""


class Started(Decided, total=False):
    """An unsafe step is about to act: a `tool` with its `arguments`, or a step with a `name`."""

    name: str
    tool: str
    arguments: Any


class ModelCall(StepFields, total=False):
    model: str
    call: str
    """Identifies the call's live text."""
    cached: bool
    stopped: bool
    """Its task was cancelled, or ran out of time, before the reply was stored. Its tokens may be an estimate."""
    input_tokens: int
    output_tokens: int
    cost: float | None
    finish: str
    calls: list[str]
    """The tools that the reply calls."""
    warnings: list[str]


class ModelError(TypedDict):
    model: str
    error: Error


class ToolCall(StepFields, Decided):
    tool: str
    arguments: Any
    """Cut to the start of its JSON if it is long, as `result` is."""
    result: NotRequired[Any]


class ApprovalAsked(TypedDict):
    approval: str
    tool: str
    arguments: dict[str, Any]


class InputAsked(TypedDict):
    input_id: str
    task: str
    """The task that asks: this one, or a descendant."""
    question: Any
    schema: dict[str, Any] | None


class InputReceived(StepFields, total=False):
    input_id: str
    value: Any
    """Cut to the start of its JSON if it is long."""


class ChildStarted(TypedDict):
    specialist: str
    child: str


class ChildFinished(StepFields):
    specialist: str
    child: NotRequired[str]
    state: NotRequired[str]


class Progress(TypedDict):
    message: str


class Verdict(Progress, total=False):
    """One `judge`'s vote, or else the panel's `verdict`."""

    judge: str
    vote: str
    score: float | None
    verdict: str
    consensus: float | None


class Review(Progress):
    round: int
    rounds: int
    passed: bool
    verdict: str
    consensus: float | None
    feedback: str


class Reviewed(Progress):
    passed: bool
    first_verdict: str | None


class Waiting(Progress):
    reason: str
    position: int | None
    until: datetime | None
    approval_id: str | None


Handoff = TypedDict("Handoff", {"from": str, "to": str, "queue": str, "reason": str})


class Finished(TypedDict):
    state: str
    error: Error | None


BODIES: dict[EventType, type] = {
    EventType.ROUTED: Routed,
    EventType.CLAIMED: Claimed,
    EventType.STEP: Step,
    EventType.STARTED: Started,
    EventType.MODEL_CALL: ModelCall,
    EventType.MODEL_ERROR: ModelError,
    EventType.TOOL_CALL: ToolCall,
    EventType.TOOL_DENIED: ToolCall,
    EventType.APPROVAL_ASKED: ApprovalAsked,
    EventType.INPUT_ASKED: InputAsked,
    EventType.INPUT_RECEIVED: InputReceived,
    EventType.CHILD_STARTED: ChildStarted,
    EventType.CHILD_FINISHED: ChildFinished,
    EventType.PROGRESS: Progress,
    EventType.WARNING: Progress,
    EventType.VERDICT: Verdict,
    EventType.REVIEW: Review,
    EventType.REVIEWED: Reviewed,
    EventType.WAITING: Waiting,
    EventType.HANDOFF: Handoff,
    EventType.HANDED_BACK: NoFields,
    EventType.LEASE_EXPIRED: NoFields,
    EventType.RETRIED: NoFields,
    EventType.FINISHED: Finished,
}


def describe(type: str, fields: Mapping[str, Any]) -> str:
    """A stored event as one line for a person. It never raises, whatever an agent has put into the fields."""
    try:
        words = _what_happened(type, fields)
    except (TypeError, ValueError):
        words = str(fields.get("message") or type)
    match fields.get("error"):
        case {"code": code, "message": message}:
            return f"{words} ({code}: {message})"
    return words


def abridged(value: Any, as_json: str) -> Any:
    """A value for the trace: itself, or the start of its JSON."""
    return as_json[:_SHOWN_IN_TRACE] + "…" if is_abridged(as_json) else value


def is_abridged(as_json: str) -> bool:
    return len(as_json) > _SHOWN_IN_TRACE


def money(dollars: float | None) -> str:
    """A cost for a person to read. A small one keeps four decimals."""
    if dollars is None:
        return "cost unknown"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:.2f}"


def _what_happened(type: str, fields: Mapping[str, Any]) -> str:
    match type, fields:
        case EventType.ROUTED, {"specialist": specialist, "method": method, "confidence": confidence}:
            return f"Routed to {specialist} ({method}, {confidence:.0%})"
        case EventType.CLAIMED, {"worker": worker, "attempt": attempt}:
            return f"Claimed by {worker}" + (f", run {attempt}" if attempt > 1 else "")
        case EventType.STEP, {"name": name}:
            return f"Step: {name}"
        case EventType.STARTED, {"tool": name} | {"name": name}:
            return f"Started {name}, which is not safe to repeat"
        case EventType.MODEL_CALL, {"stopped": True, "model": model, "input_tokens": read, "output_tokens": written}:
            cost = money(fields.get("cost"))
            return f"Asked {model}, and stopped it: about {read:,} tokens in, {written:,} out, {cost}"
        case EventType.MODEL_CALL, {"model": model, "input_tokens": read, "output_tokens": written}:
            cost = "from the cache" if fields.get("cached") else money(fields.get("cost"))
            return f"Asked {model}: {read:,} tokens in, {written:,} out, {cost}"
        case EventType.MODEL_CALL | EventType.MODEL_ERROR, _:
            return f"{fields.get('model', 'The model')} failed"
        case EventType.TOOL_CALL, {"tool": tool, "error": {"code": code}} if code in _NEVER_RAN:
            return f"Did not call {tool}({_arguments(fields)})"
        case EventType.TOOL_CALL, {"tool": tool, "proposed_arguments": _, "decided_by": approver}:
            return f"Called {tool}({_arguments(fields)}), as edited by {approver}"
        case EventType.TOOL_CALL, {"tool": tool}:
            return f"Called {tool}({_arguments(fields)})"
        case EventType.TOOL_DENIED, {"tool": tool}:
            return f"Denied the tool {tool}"
        case EventType.APPROVAL_ASKED, {"tool": tool}:
            return f"Asked for approval of {tool}({_arguments(fields)})"
        case EventType.INPUT_ASKED, {"question": question}:
            return f"Asked the user: {_short(as_text(question))}"
        case EventType.INPUT_RECEIVED, {"value": value}:
            return f"The user answered: {_short(as_text(value))}"
        case EventType.INPUT_RECEIVED, _:
            return "Got no answer"
        case EventType.CHILD_STARTED, {"specialist": specialist}:
            return f"Asked {specialist}"
        case EventType.CHILD_FINISHED, {"specialist": specialist}:
            return f"Heard from {specialist}: {fields.get('state', 'refused')}"
        case EventType.HANDOFF, {"to": to, "reason": reason}:
            return f"Handed to {to}: {reason}"
        case EventType.HANDED_BACK, _:
            return "Its worker is stopping, so it was queued again"
        case EventType.LEASE_EXPIRED, _:
            return "Its worker went silent, so it was queued again"
        case EventType.RETRIED, _:
            return "Retried"
        case EventType.FINISHED, {"state": state}:
            return str(state).capitalize()
    return str(fields.get("message") or type)


def _arguments(fields: Mapping[str, Any]) -> str:
    arguments = fields.get("arguments") or ""
    if isinstance(arguments, dict):
        arguments = ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
    return _short(str(arguments))


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_ARGUMENTS else text[:_LONGEST_ARGUMENTS] + "…"
