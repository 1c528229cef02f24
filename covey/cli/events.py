"""A trace's events, in words."""

import json
from typing import TYPE_CHECKING, Any

from covey.output import money

if TYPE_CHECKING:
    from covey_core.tasks import Event

_LONGEST_ARGUMENTS = 100
_FIXED = {
    "lease_expired": "Its worker went silent, so it was queued again",
    "handed_back": "Its worker is stopping, so it was queued again",
    "retried": "Retried",
}


def describe(event: "Event") -> str:
    told = event.model_extra or {}
    error = told.get("error")
    return _what(event.type, told) + (f" ({error['code']}: {error['message']})" if error else "")


def _what(kind: str, told: dict[str, Any]) -> str:
    match kind, told:
        case "routed", {"specialist": specialist, "method": method, "confidence": confidence}:
            return f"Routed to {specialist} ({method}, {confidence:.0%})"
        case "claimed", {"worker": worker, "attempt": attempt}:
            return f"Claimed by {worker}" + (f", run {attempt}" if attempt > 1 else "")
        case "model_call", {"model": model, "input_tokens": read, "output_tokens": written}:
            spent = "from the cache" if told.get("cached") else money(told.get("cost"))
            return f"Asked {model}: {read:,} tokens in, {written:,} out, {spent}"
        case "model_call" | "model_error", _:
            return f"{told.get('model', 'The model')} failed"
        case "tool_call", {"tool": tool}:
            return f"Called {tool}({_arguments(told.get('arguments'))})"
        case "tool_denied", {"tool": tool}:
            return f"Denied the tool {tool}"
        case "started", _:
            return f"Started {told.get('tool') or told.get('name')}, which is not safe to repeat"
        case "step", {"name": name}:
            return f"Step: {name}"
        case "handoff", {"to": to, "reason": reason}:
            return f"Handed to {to}: {reason}"
        case "child_started", {"specialist": specialist}:
            return f"Asked {specialist}"
        case "child_finished", {"specialist": specialist}:
            return f"Heard from {specialist}: {told.get('state', 'refused')}"
        case "approval_asked", {"tool": tool}:
            return f"Asked for approval of {tool}({_arguments(told.get('arguments'))})"
        case "finished", {"state": state}:
            return str(state).capitalize()
    return str(told.get("message") or _FIXED.get(kind, kind))


def _arguments(arguments: Any) -> str:
    if isinstance(arguments, dict):
        arguments = ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
    text = str(arguments or "")
    return text if len(text) <= _LONGEST_ARGUMENTS else text[:_LONGEST_ARGUMENTS] + "…"
