"""The tools that come with Covey and need no settings."""

import importlib
from functools import cache

from covey_agents.specialists import registry
from covey_agents.tools.tool import Tool, tool


@tool
def think(thought: str) -> str:
    """Think a step through before acting. It changes nothing and finds nothing out."""
    return "Noted."


@cache
def builtin_tools() -> dict[str, Tool]:
    found = {think.name: think}
    for name in registry.TOOL_MODULES:
        module = importlib.import_module(name)
        found |= {each.name: each for each in vars(module).values() if isinstance(each, Tool)}
    return found
