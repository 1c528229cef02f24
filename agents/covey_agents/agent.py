"""The code behind an agent file."""

import asyncio
import inspect
import pkgutil
from dataclasses import dataclass
from typing import Any, ClassVar

from covey_agents.definition import Definition
from covey_core.context import RunContext
from covey_core.errors import SetupError, TaskFailure
from covey_core.messages import Message
from covey_core.storable import to_json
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

    purpose: ClassVar[str] = ""
    """Makes a subclass an agent in its own right. Its other class attributes are the keys of an agent file."""
    prompt: ClassVar[str] = "{input}"
    """The template that `ask` fills."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition

    def run(self, ctx: RunContext) -> Result:
        answer = self.respond(ctx)
        if inspect.iscoroutine(answer):
            answer = asyncio.run(answer)
        if isinstance(answer, Result):
            return answer
        if answer is None or answer == "":
            raise TaskFailure(f"{type(self).__name__}.respond returned nothing.", code="empty_answer")
        return Result(text=answer) if isinstance(answer, str) else Result(text=to_json(answer), data=answer)

    def respond(self, ctx: RunContext) -> Any:
        """Override this, sync or async, to return text, JSON data or a `Result`."""
        return self.converse(ctx) if ctx.engine == "model" else self.direct(ctx)

    def ask(self, ctx: RunContext, prompt: str | None = None, **variables: Any) -> str:
        """The model's answer to a template filled from `variables`, the context and `{input}`. It may use the tools."""
        from covey_agents.loop import run_loop
        from covey_agents.prompt import filled, revision_of

        values = {**self.definition.variables, **ctx.request.context, "input": ctx.request.text, **variables}
        question = Message(role="user", content=filled(prompt or self.prompt, values), images=ctx.request.images)
        return run_loop(ctx, self.definition, [*ctx.history(), question, *revision_of(ctx.request)])[0]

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
    from covey_agents.files.python import contents

    module, in_module, name = definition.code.rpartition("::")
    try:
        found = contents(module)[name] if in_module else pkgutil.resolve_name(definition.code)
        if isinstance(found, type) and issubclass(found, Agent):
            return found(definition)
    except Exception as error:
        raise SetupError(f"Cannot load {definition.code}: {error}") from error
    raise SetupError(f"{definition.code} is not a subclass of covey.Agent.")
