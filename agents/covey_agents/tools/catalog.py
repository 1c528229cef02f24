"""The tools that come with Covey and need no settings."""

import importlib
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from covey_agents.specialists import registry
from covey_agents.tools.presenting import ui_present, ui_registry_get, ui_registry_list
from covey_agents.tools.tool import Tool, tool
from covey_core.context import RunContext


@tool
def think(thought: str) -> str:
    """Think a step through before acting. It changes nothing and finds nothing out."""
    return "Noted."


@tool
def ask_user(
    ctx: RunContext,
    question: Annotated[str, Field(min_length=1)],
    answer_schema: Annotated[
        dict[str, Any] | None, Field(alias="schema", description="A JSON Schema for the answer, if text will not do.")
    ] = None,
    timeout: Annotated[float | None, Field(description="Seconds after which to go on without an answer.")] = None,
) -> Any:
    """Ask the user for something that only they know or can decide, and wait for their answer."""
    return ctx.ask_user(question, answer_schema, timeout)


@cache
def builtin_tools() -> dict[str, Tool]:
    found = {each.name: each for each in (think, ask_user, ui_present, ui_registry_get, ui_registry_list)}
    for name in registry.TOOL_MODULES:
        module = importlib.import_module(name)
        found |= {each.name: each for each in vars(module).values() if isinstance(each, Tool)}
    return found
