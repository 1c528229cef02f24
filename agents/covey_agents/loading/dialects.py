"""Other spellings of Covey's keys, and what Wingman's and AnkiGen's files have that Covey lacks."""

import re
from pathlib import Path
from typing import Any

from covey_agents.definition import Limits
from covey_agents.loading.sources import read_text

_DEFAULT_CACHE_SECONDS = 3600
_SYNONYMS = {
    "instructions": "system_prompt",
    "thinking_effort": "reasoning_effort",
    "sub_agents": "subagents",
    "custom_prompts": "subject_prompts",
    "max_tokens": "output_tokens",
    "purpose": "description",
}
FOREIGN_KEYS = {
    *("mcp", "mcp_use_global", "tool_hooks", "hooks", "skills", "voice", "browser_profile", "browser_transport"),
    *("retry_attempts", "enable_tracing", "top_p", "frequency_penalty", "presence_penalty", "metadata"),
    *("response_format", "handoffs"),
}
FOREIGN_PROVIDERS = {"codex", "copilot", "xai", "openrouter", "lmstudio", "google"}


def normalize(written: dict[Any, Any], folder: Path) -> tuple[dict[str, Any], dict[str, str], list[str]]:
    """The agent under Covey's keys; each of those keys as the file spelled it; and the keys that were left out."""
    agent: dict[str, Any] = {}
    spelled: dict[str, str] = {}
    left_out = []
    for key, value in written.items():
        own = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", str(key)).lower()
        own = _SYNONYMS.get(own, own)
        if own in FOREIGN_KEYS:
            left_out.append(str(key))
            continue
        is_overridden = key == "thinkingEffort" and own in agent
        if value is None or key == "$schema" or is_overridden:
            continue
        agent[own] = value
        spelled[own] = str(key)

    if "prompt_file" in agent:
        agent["system_prompt"] = read_text(folder / str(agent.pop("prompt_file"))).strip()
    _expand_shorthands(agent)
    if spelled.get("system_prompt") == "instructions":
        # AnkiGen's agents have no description, and only OpenAI's models.
        agent.setdefault("description", str(agent.get("name", "")).replace("_", " "))
        model = agent.get("model")
        if isinstance(model, str) and ":" not in model:
            agent["model"] = f"openai:{model}"
    return agent, spelled, left_out


def _expand_shorthands(agent: dict[str, Any]) -> None:
    """Rewrite, in place, limits given at the top level and the other forms of `prompt_refinement` and `cache`."""
    limits = {}
    for key in Limits.model_fields:
        if key in agent:
            limits[key] = agent.pop(key)
    section = agent.get("limits", {})
    if limits and isinstance(section, dict):
        agent["limits"] = limits | section

    refinement = agent.get("prompt_refinement")
    if isinstance(refinement, dict):
        agent["prompt_refinement"] = refinement.get("enabled", True)

    cache = agent.get("cache")
    if cache is True:
        agent["cache"] = {"ttl": _DEFAULT_CACHE_SECONDS}
    elif isinstance(cache, int | float):
        agent["cache"] = {"ttl": cache} if cache else None
