"""Evidence first: the direct plan runs before the model, and its answer stands in for a model's that fails a check."""

import re
from typing import Protocol

from covey_agents.awaiting.calling import call_with_context
from covey_agents.definition import Definition
from covey_agents.loop import run_loop
from covey_agents.prompt import question_of
from covey_agents.tools.tool import ToolUse
from covey_core.context import RunContext
from covey_core.errors import TaskFailure, UnsupportedAnswer
from covey_core.messages import Message
from covey_core.tasks import Result

_BAD_REPLIES = (
    UnsupportedAnswer.code,
    "content_filtered",
    "context_overflow",
    "empty_answer",
    "limit_exceeded",
    "loop_detected",
    "malformed_tool_call",
    "truncated_answer",
)
"""The failures that are the model's answer's. One of its provider's, or of a budget, still fails the task."""

# A small model that is offered tools calls them again, unless it is told in just this way that they have been called.
_WITH_FINDINGS = (
    "{question}\n\nThe tools have already been called, and gave this response:\n{findings}\n\n"
    "Answer my question from this response, in plain words."
)
_ABOUT_AN_ERROR = re.compile(
    r"\berror\b|\b(?:bad|invalid|missing|unexpected|extra)\b.{0,20}\b(?:argument|parameter|input)s?\b"
    r"|\b(?:function|tool) call",
    re.IGNORECASE,
)


class EvidenceAgent(Protocol):
    """The part of `Agent` that this module uses."""

    definition: Definition

    def direct(self, ctx: RunContext) -> Result: ...

    def is_whole(self, direct: Result) -> bool: ...

    def brief(self, ctx: RunContext, direct: Result) -> Message: ...

    def verify(self, ctx: RunContext, text: str, direct: Result, uses: list[ToolUse]) -> Result: ...


def answer_from_evidence(agent: EvidenceAgent, ctx: RunContext) -> Result:
    """The model's answer if it keeps to what the tools found, and otherwise the direct answer with a warning."""
    earlier = len(ctx.tool_results())
    direct: Result = call_with_context(agent.direct, ctx)
    if ctx.request.tries_direct_first and agent.is_whole(direct):
        return direct.model_copy(update={"engine": "direct"})
    found = [ToolUse(name, {}, result, is_planned=True) for name, result in ctx.tool_results()[earlier:]]
    findings = agent.brief(ctx, direct)
    question, *after = question_of(ctx.request)
    content = _WITH_FINDINGS.format(question=question.content, findings=findings.content).lstrip()
    question = question.model_copy(update={"content": content, "images": findings.images or question.images})
    try:
        text, uses = run_loop(ctx, agent.definition, [*ctx.history(), question, *after], stream=False)
        _require_an_answer(text, agent.definition, content)
        answer = agent.verify(ctx, text, direct, [*found, *uses])
    except TaskFailure as failure:
        if failure.code not in _BAD_REPLIES:
            raise
        warning = f"This is the direct answer, since the model's was not used. {failure.message}"
        return direct.model_copy(update={"engine": "direct", "warnings": [*direct.warnings, warning]})
    return answer.model_copy(update={"engine": "model"})


def _require_an_answer(text: str, definition: Definition, shown: str) -> None:
    """Refuse a text that speaks of the tools or their errors, unless the question or the findings do so too."""
    for name in definition.tools:
        if "_" in name and name in text and name not in shown:
            raise UnsupportedAnswer(f"It spoke of calling {name}, in place of answering.")
    if "tools have already been called" in text:
        raise UnsupportedAnswer("It said its instructions back.")
    if _ABOUT_AN_ERROR.search(text) and not _ABOUT_AN_ERROR.search(shown):
        raise UnsupportedAnswer("It replied to an error, and not to the request.")
