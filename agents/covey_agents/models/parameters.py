"""The parameters of a model call, and how they are changed when a server objects to one."""

import re
from collections.abc import Collection
from typing import Any

from covey_agents.models.facts import configured_context_size
from covey_agents.models.failures import OVERFLOW, refusal_in
from covey_agents.models.providers import Target
from covey_agents.models.schemas import has_free_keys, response_format
from covey_agents.models.tokens import estimate_tokens
from covey_core.messages import ModelRequest

OTHER_CAP_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}

_ANTHROPIC_EFFORT = {"none": None, "minimal": "low"}
_OLLAMA_TEMPERATURE = 0.2
"""Sent none, Ollama's `/v1` uses 1, at which small models stray from their sources."""
_MOST_STOPS = 4
_SMALLEST_CAP = 256
_OBJECTION = re.compile(
    r"support|unrecogni|unknown|unexpected|not (allowed|permitted)|extra_forbidden|deprecated|invalid.value|may only"
    r"|must be|should be|range"
)
_UNKNOWN_FIELD = re.compile(r"unsupported.parameter|unrecogni|unknown|unexpected|extra_forbidden|not permitted")
_NO_REASONING = re.compile(r"unsupported|not (supported|allowed|permitted)|unrecogni|unknown|extra_forbidden")
_PARAMETER_WORDS = {
    "temperature": ("temperature",),
    "reasoning_effort": ("effort", "thinking", "think value"),
    "response_format": ("response_format", "json_schema", "output_config", "text.format"),
    "stream_options": ("stream_options", "include_usage"),
    "stop": ("'stop'", '"stop"', "`stop`", "stop_sequences", "stop sequence"),
    "include": ("encrypted content", "encrypted_content", "'include'"),
    "cache_control": ("cache_control",),
}
_REASONING_WORDS = ("reasoning_content", "reasoning_details", "extra_content")
_CAP_WORDS = re.compile(r"max_\w*tokens|in the (completion|output)|(completion|output) tokens")
_TOO_LARGE = re.compile(r"too large|greater than|less than|at most|exceed|maximum")


def wanted_parameters(target: Target, request: ModelRequest, stream: bool) -> dict[str, Any]:
    """What to send besides the messages and the tools.

    Two are orders to the transport: `earlier_reasoning`, to send reasoning back, and `cache_control`.
    """
    effort = request.reasoning_effort
    if target.api == "messages" and effort:
        effort = _ANTHROPIC_EFFORT.get(effort, effort)
    temperature = request.temperature
    if temperature is None and target.provider == "ollama":
        temperature = _OLLAMA_TEMPERATURE
    schema = request.output_schema
    if schema and target.api == "messages" and has_free_keys(schema):  # Anthropic closes every object.
        schema = None
    parameters = {
        "temperature": temperature,
        "reasoning_effort": effort,
        target.output_cap_field: _cap_within_context(target, request),
        "stop": request.stop[:_MOST_STOPS] if request.stop else None,  # The reply is cut at the others afterwards.
        "response_format": response_format(schema) if schema else None,
        "stream_options": {"include_usage": True} if stream and target.api == "chat" else None,
        "include": ["reasoning.encrypted_content"] if target.api == "responses" and request.tools else None,
        "cache_control": {"type": "ephemeral"} if target.api == "messages" else None,
        "earlier_reasoning": any(message.tool_calls for message in request.messages) or None,
    }
    return {name: value for name, value in parameters.items() if value is not None}


def _cap_within_context(target: Target, request: ModelRequest) -> int | None:
    """The output cap, less what the prompt leaves no room for: vLLM refuses a request whose two parts do not fit."""
    size = configured_context_size(target.model)
    if size is None or request.max_output_tokens is None:
        return request.max_output_tokens
    # The estimate is a ceiling. A prompt is trimmed to leave a quarter of the context.
    return min(request.max_output_tokens, max(size - estimate_tokens(request), size // 4, 1))


def smaller_cap(error: Exception, cap: int | None) -> int | None:
    """Half the output cap, if the error says that it is too large and half is still of use."""
    refusal = refusal_in(error)
    if cap is None or cap // 2 < _SMALLEST_CAP or refusal is None or refusal.status not in (400, 422):
        return None
    objects = _CAP_WORDS.search(refusal.words) and _TOO_LARGE.search(refusal.words)
    return cap // 2 if objects else None


def refused_parameter(error: Exception, sent: Collection[str]) -> str | None:
    """Which of the parameters that were sent the model objects to, if that is what the error says."""
    refusal = refusal_in(error)
    if refusal is None:
        # LangChain itself objects to some, for the models that it knows.
        words = str(error).lower() if isinstance(error, ValueError | TypeError) else ""
    else:
        words = refusal.words if refusal.status in (400, 422) else ""
    if OVERFLOW.search(words):
        return None
    if refusal and words and refusal.param in sent and refusal.param in _PARAMETER_WORDS:
        return str(refusal.param)
    if any(word in words for word in _REASONING_WORDS):  # A server that misses them speaks of its "thinking" too.
        return "earlier_reasoning" if "earlier_reasoning" in sent and _NO_REASONING.search(words) else None
    for name in sent:
        if name in _PARAMETER_WORDS:
            if any(word in words for word in _PARAMETER_WORDS[name]) and _OBJECTION.search(words):
                return name
        elif name in words and _UNKNOWN_FIELD.search(words):
            return name
    return None
