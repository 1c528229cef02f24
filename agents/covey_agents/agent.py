"""The base class of an agent's code, and building an agent from its definition.

The router imports this module but runs no agent, so the model loop is imported only where it is used.
"""

import pkgutil
import re
from functools import cached_property
from typing import Any, ClassVar

from pydantic import BaseModel

from covey_agents import user_code
from covey_agents.awaiting.calling import call_with_context
from covey_agents.awaiting.context import awaitable
from covey_agents.definition import SET_BY_COVEY, Definition
from covey_agents.output.form import CutShort, Form
from covey_agents.output.schemas import checked
from covey_agents.specialists import registry
from covey_agents.structured import Schema
from covey_agents.tools.tool import ToolUse as ToolUse
from covey_core.blocks import AnyBlock
from covey_core.context import RunContext
from covey_core.errors import SetupError, TaskFailure, UnsupportedAnswer
from covey_core.messages import Message
from covey_core.storable import as_stored, to_json
from covey_core.tasks import Request, Result

_PLAIN = (str, int, float, list, tuple, dict)
_ANSWERING = ("run", "respond", "converse", "compose")
_BRIEF_BYTES = 2000
_FIGURE = re.compile(r"\d+(?:,\d{3}\b)*(?:\.\d+)?")
_LIST_NUMBER = re.compile(r"^\s*\d+[.)] ", re.MULTILINE)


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
        """Call `respond`, and make a `Result` of what it returns."""
        answer = call_with_context(self.respond, ctx)
        if isinstance(answer, Result):
            return answer
        if answer is None or answer == "":
            raise TaskFailure(f"{type(self).__name__}.respond returned nothing.", code="empty_answer")
        if isinstance(answer, str):
            return Result(text=answer)
        blocks = answer if isinstance(answer, list) else [answer]
        if blocks and all(isinstance(block, AnyBlock) for block in blocks):
            return Result(text="", blocks=blocks)
        return Result(text=to_json(answer), data=answer)

    @awaitable
    def respond(self, ctx: RunContext) -> Any:
        """Override this, sync or async, to return text, JSON data, blocks or a `Result`."""
        if ctx.engine != "model":
            return call_with_context(self.direct, ctx)
        if self.definition.evidence_first:
            from covey_agents.evidence import answer_from_evidence

            return answer_from_evidence(self, ctx)
        if direct := self._instead_of_the_model(ctx):
            return direct.model_copy(update={"engine": "direct"})
        return call_with_context(self.converse, ctx)

    def _instead_of_the_model(self, ctx: RunContext) -> Result | None:
        """The direct answer, if the `auto` engine takes it."""
        if not ctx.request.tries_direct_first or type(self).direct is Agent.direct:
            return None
        if self.answers_in_its_loop and self.form_of(ctx.request) != Form():
            return None  # The model's loop is what gives this agent's answer its schema and its length.
        effects_before = ctx.effects()
        try:
            direct: Result = call_with_context(self.direct, ctx)
        except TaskFailure as failure:
            if failure.code != "no_model" or ctx.effects() != effects_before:
                raise
            return None
        # The model is not told what the plan has done, so it might repeat an unsafe step.
        return direct if self.is_whole(direct) or ctx.effects() != effects_before else None

    @awaitable
    def ask(
        self,
        ctx: RunContext,
        prompt: str | None = None,
        *,
        output_schema: type[BaseModel] | dict[str, Any] | None = None,
        **variables: Any,
    ) -> Any:
        """The model's answer to a template filled from `variables`, the context and `{input}`. It may use the tools.

        It is text or, with an `output_schema`, an instance of that class or data that fit that JSON Schema.
        """
        from covey_agents.loop import run_loop
        from covey_agents.prompt import filled, revision_of, warn_of_unfilled

        values = {**self.definition.variables, **ctx.request.context, "input": ctx.request.text, **variables}
        schema = None
        if "{output_schema}" in (prompt or self.prompt) and output_schema is not None:
            values["output_schema"] = output_schema  # A template's own variable, as it always was.
        elif output_schema is not None:
            schema = Schema(output_schema)
        warn_of_unfilled(ctx, prompt or self.prompt, values)
        question = Message(role="user", content=filled(prompt or self.prompt, values), images=ctx.request.images)
        messages = [*ctx.history(), question, *revision_of(ctx.request)]
        text, _ = run_loop(ctx, self.definition, messages, form=Form(schema))
        return schema.read(text) if schema else text

    def direct(self, ctx: RunContext) -> Result:
        """The answer without a language model: a fixed plan over the agent's tools. It may be async."""
        raise TaskFailure(f"The {self.definition.name} agent needs a language model.", code="no_model")

    def is_whole(self, direct: Result) -> bool:
        """Whether a direct answer answers the whole request, so that the `auto` engine need not ask the model."""
        has_ignored = isinstance(direct.data, dict) and direct.data.get("ignored")
        return not (direct.unanswered or has_ignored)

    @awaitable
    def converse(self, ctx: RunContext) -> Result:
        """The answer with a language model, which drives the agent's tools."""
        from covey_agents.loop import run_loop

        form = self.form_of(ctx.request) if self.answers_in_its_loop else Form()
        try:
            text, uses = run_loop(ctx, self.definition, form=form)
        except CutShort as cut:
            return self.compose(ctx, cut.text, cut.uses).model_copy(update={"truncated": True})
        return self.compose(ctx, text, uses)

    @property
    def answers_in_its_loop(self) -> bool:
        """Whether the model's last reply is the answer as it stands, so that the loop can ask for it in its form."""
        kind = type(self)
        is_plain = all(getattr(kind, name) is getattr(Agent, name) for name in _ANSWERING)
        return is_plain and not self.definition.evidence_first

    def form_of(self, request: Request) -> Form:
        """The form that the answer to this request must take."""
        return Form.of(request, self._own_schema)

    @cached_property
    def _own_schema(self) -> Schema | None:
        """The class itself if it is still the one that the roster recorded, so that its validators apply."""
        recorded, declared = self.definition.output_schema, getattr(type(self), "output_schema", None)
        if recorded is None:
            return None
        if isinstance(declared, type) and issubclass(declared, BaseModel) and declared.model_json_schema() == recorded:
            return Schema(declared)
        return checked(recorded)

    def compose(self, ctx: RunContext, text: str, uses: list[ToolUse]) -> Result:
        """Join the model's final text with the data and citations that its tool calls gave."""
        artifacts = [{"tool": use.name, "artifact": use.artifact} for use in uses if use.artifact is not None]
        return Result(text=text, data={"artifacts": artifacts} if artifacts else None)

    def brief(self, ctx: RunContext, direct: Result) -> Message:
        """With `evidence_first`: what the model is told of the direct answer, in few words."""
        from covey_agents.prompt import shortened

        return Message(role="user", content=shortened(direct.text, _BRIEF_BYTES))

    def verify(self, ctx: RunContext, text: str, direct: Result, uses: list[ToolUse]) -> Result:
        """With `evidence_first`: the model's text as a result, or `UnsupportedAnswer` to give the direct one instead.

        `uses` are the direct plan's tool calls, without their arguments, and then the model's own. This checks only
        that each number in the text was asked or found.
        """
        known = to_json([ctx.request.text, direct.text, direct.data, [use.result for use in uses]])
        if unknown := _figures(text) - _figures(known):
            raise UnsupportedAnswer(f"It gave the number {min(unknown)}, which no tool gave.")
        return direct.model_copy(update={"text": text})

    def blocks_for(self, ctx: RunContext, result: Result) -> list[AnyBlock]:
        """Further blocks that show a result, made from its data, whichever engine gave it."""
        return []

    def suggested_request(self, *, has_model: bool) -> str | None:
        """An example that can be answered as it stands in this installation, for the console to suggest."""
        definition, kind = self.definition, type(self)
        answers_in_code = any(getattr(kind, name) is not getattr(Agent, name) for name in ("run", "respond", "direct"))
        needs_model = not answers_in_code or kind.prompt != Agent.prompt
        if not definition.examples or definition.rules.attachments or (needs_model and not has_model):
            return None
        return definition.examples[0]

    def refusal(self, request: Request) -> str | None:
        """Why this installation cannot take the request, with the fix. Asked before anything is queued."""
        return None

    def prepare(self) -> list[str]:
        """Download and load what the agent needs, and return what an operator should know. May be called twice."""
        return []


def _figures(text: str) -> set[str]:
    return {figure.replace(",", "") for figure in _FIGURE.findall(_LIST_NUMBER.sub("", text))}


def build_agent(definition: Definition) -> Agent:
    """The agent's code as it is now, with the prompt and the settings that the definition recorded."""
    kind = agent_class(definition)
    current = declared_attributes(kind) if definition.declared else {}
    edited = {key: value for key, value in definition.declared.items() if current.get(key) != value}
    if edited:
        kind = type(kind.__name__, (kind,), edited)
    try:
        return kind(definition)
    except Exception as error:
        raise SetupError(f"Cannot load {definition.code}: {error}") from error


def agent_class(definition: Definition) -> type[Agent]:
    """Import the class that the definition's `code` names."""
    if definition.code is None:
        return Agent
    code = registry.CLASSES.get(definition.code, definition.code)
    if code.startswith(registry.PREFIX):
        raise SetupError(f"There is no {code}. There are: {', '.join(registry.CLASSES)}.")
    module, in_module, name = code.rpartition("::")
    try:
        found = user_code.contents(module).get(name) if in_module else pkgutil.resolve_name(code)
    except Exception as error:
        raise SetupError(f"Cannot load {code}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise SetupError(f"{code} is not a subclass of covey.Agent." if found else f"{code} is no longer there.")
    return found


def declared_attributes(kind: type[Agent]) -> dict[str, Any]:
    """A class's prompt, and those of its attributes that are keys of an agent file and plain data."""
    keys = {"purpose", "prompt", *Definition.model_fields} - {"tools", *SET_BY_COVEY}
    attributes = {key: getattr(kind, key) for key in sorted(keys) if hasattr(kind, key)}
    return {key: as_stored(value) for key, value in attributes.items() if isinstance(value, _PLAIN)}
