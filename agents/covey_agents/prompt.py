"""Builds the messages for a model, and fits them into its context."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from covey_agents.definition import Definition
from covey_agents.models.tokens import likely_tokens
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.messages import Message
from covey_core.tasks import Request

_SHORTEST_RESULT_BYTES = 400
_MEANT_AS_VARIABLE = re.compile(r"(?<![\\${])\{([^\W\d]\w*)\}")
"""A name in braces, but not `{3}`, `{{name}}` or `${NAME}`, which belong to other languages."""


@dataclass
class Prompt:
    """A conversation in three parts: the system message always stays, `earlier` turns go first when space is short."""

    system: Message
    earlier: list[Message]
    current: list[Message] = field(default_factory=list)
    """The question, and what the model and the tools have said since."""

    @classmethod
    def opening(cls, definition: Definition, model: str, messages: list[Message], context: dict[str, Any]) -> "Prompt":
        """The prompt before the model's first reply. The last message from the user is the question."""
        # Many chat templates allow one system message, at the start, so the caller's join the agent's.
        instructions = [system_prompt(definition, model, context)]
        instructions += [message.content for message in messages if message.role == "system"]
        turns = [_naming_photos(message) for message in messages if message.role != "system"]
        question = max((index for index, message in enumerate(turns) if message.role == "user"), default=0)
        system = Message(role="system", content="\n\n".join(text.strip() for text in instructions))
        return cls(system, turns[:question], turns[question:])

    def fitted(self, model: str, size: int | None, tools: list[dict[str, Any]], output_tokens: int) -> list[Message]:
        """The messages to send: without the oldest turns, and then with shorter tool results, until they fit."""
        if size is None:
            return [self.system, *self.earlier, *self.current]
        fixed = likely_tokens(self.system, json.dumps(tools))
        room = size - min(output_tokens, size // 4) - fixed
        current = _with_shorter_results(self.current, room)
        needed = likely_tokens(*current)
        if fixed + needed > size:
            # Sending it anyway is no way to find out: some servers drop what does not fit and answer the rest.
            raise TaskFailure(
                f"The request needs about {fixed + needed:,} tokens, but {model} reads {size:,}. Shorten it, or choose "
                f'a larger model. If this one reads more, set context_size under [models."{model}"] in covey.toml.',
                code="context_overflow",
            )
        return [self.system, *_latest_turns(self.earlier, room - needed), *current]


def system_prompt(definition: Definition, model: str, context: Mapping[str, Any]) -> str:
    """The agent's prompt for this model's provider, then that of the subject, then the operator's overlay."""
    values = {**definition.variables, **context}
    parts = [filled(template, values) for template in _system_templates(definition, model, values)]
    if definition.overlay:
        parts.append(f"Your operator adds:\n{definition.overlay}")
    return "\n\n".join(part.strip() for part in parts if part)


def _system_templates(definition: Definition, model: str, values: Mapping[str, Any]) -> list[str]:
    by_subject = {subject.lower(): text for subject, text in definition.subject_prompts.items()}
    provider = model.partition(":")[0]
    subject = str(values.get("subject")).lower()
    return [definition.prompt_variants.get(provider, definition.system_prompt), by_subject.get(subject, "")]


def warn_of_unfilled_system_prompt(ctx: RunContext, definition: Definition) -> None:
    values = {**definition.variables, **ctx.request.context}
    for template in _system_templates(definition, ctx.model_name or "", values):
        warn_of_unfilled(ctx, template, values)


def warn_of_unfilled(ctx: RunContext, template: str, values: Mapping[str, Any]) -> None:
    """Add a warning to the result for each `{name}` of the template that has no value."""
    for name in _MEANT_AS_VARIABLE.findall(template):
        if name not in values:
            ctx.warn(
                f"The prompt's {{{name}}} has no value, so the model read it as written. "
                "Give one in the request's `context`, or under `variables` in the agent's file."
            )


def filled(template: str, values: Mapping[str, Any]) -> str:
    """Replace each `{name}` by its value. Other braces stay as they are, so a prompt can hold JSON and code."""

    def value(found: re.Match[str]) -> str:
        given = values.get(found[1], found[0])
        return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False, default=str)

    return re.sub(r"\{(\w+)\}", value, template)


def revision_of(request: Request) -> list[Message]:
    """The rejected draft and the judges' feedback, as the end of the conversation."""
    if request.revision is None:
        return []
    asked = f"Reviewers rejected that answer:\n{request.revision.feedback}\n\nWrite the whole answer again, mended."
    return [Message(role="assistant", content=request.revision.draft), Message(role="user", content=asked)]


def question_of(request: Request) -> list[Message]:
    """The question, with the request's context, and whatever the caller put after it."""
    start = max(index for index, message in enumerate(request.messages) if message.role == "user")
    question, *after = request.messages[start:]
    if request.context:
        context = json.dumps(request.context, ensure_ascii=False, default=str)
        question = question.model_copy(update={"content": f"{question.content}\n\nContext, as JSON:\n{context}"})
    return [question, *(message for message in after if message.role != "system"), *revision_of(request)]


def shortened(text: str, limit: int) -> str:
    """At most `limit` bytes of the text, and a note if that is not all."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    return f"{data[:limit].decode(errors='ignore')}\n[Cut short here. Ask for less to see the rest.]"


def _naming_photos(message: Message) -> Message:
    """Add the photos' references to the text. A model needs them to pass a photo to a tool, even if it can see."""
    if not message.images:
        return message
    names = "\n".join(f"Attached photo: {reference}" for reference in message.images)
    return message.model_copy(update={"content": f"{message.content}\n\n{names}".lstrip()})


def _latest_turns(messages: list[Message], room: int) -> list[Message]:
    """The latest messages that fit in `room` tokens. They start at a user's, so no tool result loses its call."""
    start = len(messages)
    for index in reversed(range(len(messages))):
        room -= likely_tokens(messages[index])
        if room < 0:
            return messages[start:]
        if messages[index].role == "user":
            start = index
    return messages


def _with_shorter_results(messages: list[Message], room: int) -> list[Message]:
    """Shrinks the space for each tool result until all fit, so that long ones lose most and none vanishes."""
    results = [len(message.content.encode(errors="replace")) for message in messages if message.role == "tool"]
    limit = max(results, default=0)
    fitted = messages
    while limit > _SHORTEST_RESULT_BYTES and likely_tokens(*fitted) > room:
        limit = max(_SHORTEST_RESULT_BYTES, limit * 3 // 4)
        fitted = [
            each.model_copy(update={"content": shortened(each.content, limit)}) if each.role == "tool" else each
            for each in messages
        ]
    return fitted
