"""The code behind an agent file."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from covey_agents.definition import Definition
from covey_core.context import RunContext
from covey_core.errors import SetupError, TaskFailure
from covey_core.tasks import Request, Result


@dataclass(frozen=True)
class ToolUse:
    """A tool call that a model made and that succeeded, with its whole result."""

    name: str
    arguments: dict[str, Any]
    result: Any


class Agent:
    """Answers tasks. One instance serves many threads at once, so it keeps nothing about a task on itself.

    The router makes an instance too, to ask for `refusal`: keep a subclass's module quick to import.
    """

    def __init__(self, definition: Definition) -> None:
        self.definition = definition

    def run(self, ctx: RunContext) -> Result:
        return self.converse(ctx) if ctx.engine == "model" else self.direct(ctx)

    def direct(self, ctx: RunContext) -> Result:
        """The answer without a language model: a fixed plan over the agent's tools."""
        raise TaskFailure(f"The {self.definition.name} agent needs a language model.", code="no_model")

    def converse(self, ctx: RunContext) -> Result:
        """The answer with a language model, which drives the agent's tools."""
        from covey_agents.loop import run_loop

        text, uses = run_loop(ctx, self.definition)
        return self.compose(ctx, text, uses)

    def compose(self, ctx: RunContext, text: str, uses: list[ToolUse]) -> Result:
        """Join the model's final text with the data and citations that its tool calls gave."""
        return Result(text=text)

    def refusal(self, request: Request) -> str | None:
        """Why this installation cannot take the request, with the fix. Asked before anything is queued."""
        return None

    def prepare(self) -> list[str]:
        """Download and load what the agent needs, and return what an operator should know. May be called twice."""
        return []


def build_agent(definition: Definition) -> Agent:
    if definition.code is None:
        return Agent(definition)
    try:
        found = pkgutil.resolve_name(definition.code)
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(f"{definition.source}: code: cannot import {definition.code}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise SetupError(f"{definition.source}: code: {definition.code} is not a subclass of covey.Agent.")
    return found(definition)
