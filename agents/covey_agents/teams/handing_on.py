"""Passing on a request that the router sent to the wrong specialist."""

from contextlib import suppress

from covey_agents.definition import Definition
from covey_core.context import RunContext
from covey_core.errors import ToolError

_GUESSES = ("classifier", "thread", "model", "handoff")
"""The methods of routing that may be wrong. A caller's, a rule's or a correction's choice stands."""


def hand_on(ctx: RunContext, definition: Definition, reason: str) -> None:
    """Hand the task to the first of the agent's `hands_on_to` that may have it. Returns if the task must stay."""
    if not definition.hands_on_to or ctx.route.method not in _GUESSES:
        return
    for name in definition.hands_on_to:
        with suppress(ToolError):  # It is not in the fleet, not this key's, or has had the task already.
            ctx.handoff(name, f"{reason} So {definition.name} handed it on to {name}.")
