"""A rough cost for a request, before it runs."""

from covey_agents.definition import Definition
from covey_agents.models import price
from covey_core.tasks import Request

_ANSWER_TOKENS = 300
_TOKENS_A_TOOL = 150
_TOOL_RESULT_TOKENS = 800
_PHOTO_TOKENS = 800


def likely_cost(agent: Definition, model: str, request: Request) -> float | None:
    """One call, or two with a tool's result between them. Reviews, judges and subagents come on top."""
    text = len(agent.system_prompt) + sum(len(message.content) for message in request.messages)
    read = text // 4 + _TOKENS_A_TOOL * len(agent.tools) + _PHOTO_TOKENS * len(request.images)
    if agent.tools:
        read = 2 * read + _TOOL_RESULT_TOKENS
    return price(model, read, _ANSWER_TOKENS)
