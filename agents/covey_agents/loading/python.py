"""Agents and tools written in Python: in the agents folder, or installed under the entry point `covey.agents`."""

import re
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from covey_agents import user_code
from covey_agents.agent import Agent
from covey_agents.definition import SET_BY_COVEY, Definition
from covey_agents.tools.tool import Tool, as_tool

ENTRY_POINTS = "covey.agents"


@cache
def installed() -> list[str]:
    """The references of the modules that installed packages offer."""
    return sorted(point.value for point in entry_points(group=ENTRY_POINTS))


def tools_in(reference: str) -> dict[str, Tool]:
    """The tools that a module defines or imports, and those that its agent classes list."""
    values = list(user_code.contents(reference).values())
    for agent_class in _agent_classes(reference).values():
        values.extend(getattr(agent_class, "tools", ()))
    tools = [as_tool(value) for value in values]
    return {tool.name: tool for tool in tools if tool is not None}


def written_agents(reference: str) -> list[dict[str, Any]]:
    """The attributes of each agent class in a module, as the keys of an agent file."""
    agents = []
    for name, agent_class in _agent_classes(reference).items():
        written: dict[str, Any] = {"description": agent_class.purpose, "system_prompt": agent_class.purpose}
        for key in Definition.model_fields:
            if key not in SET_BY_COVEY and hasattr(agent_class, key):
                written[key] = getattr(agent_class, key)
        written["code"] = f"{reference}::{name}"
        written["name"] = vars(agent_class).get("name") or _snake_case(name)
        written["tools"] = [_tool_name(each) for each in written.get("tools", ())]
        agents.append(written)
    return agents


def _agent_classes(reference: str) -> dict[str, type[Agent]]:
    """A module's agent classes that have a purpose, without those that a file only imports to build on."""
    names = user_code.contents(reference)
    is_file = "#" in reference
    classes = {}
    for name, value in names.items():
        if not (isinstance(value, type) and issubclass(value, Agent) and value.purpose):
            continue
        if not is_file or value.__module__ == names["__name__"]:
            classes[name] = value
    return classes


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _tool_name(listed: object) -> object:
    """The name of a tool object. Anything else stays as it is, for the checker to judge."""
    tool = as_tool(listed)
    return tool.name if tool else listed
