"""Agents and tools written in Python: in the agents folder, or installed under the entry point `covey.agents`."""

import re
from functools import cache
from importlib.metadata import entry_points
from typing import Any, cast

from covey_agents import user_code
from covey_agents.agent import Agent
from covey_agents.definition import SET_BY_COVEY, Definition
from covey_agents.loading.toolkits import Found, in_namespace, unpacked
from covey_agents.tools.tool import Tool, as_tool
from covey_core.errors import SetupError

ENTRY_POINTS = "covey.agents"


@cache
def installed() -> list[str]:
    """The references of the modules that installed packages offer."""
    return sorted(point.value for point in entry_points(group=ENTRY_POINTS))


def tools_in(reference: str) -> dict[str, Tool]:
    """The tools that a module defines or imports, and those that its agent classes list. Of one name, the last."""
    return {name: _as_tool(found[-1].tool) for name, found in found_in(reference).items()}


def found_in(reference: str) -> dict[str, list[Found]]:
    """All of a module's tools, by name."""
    listed = [_listed(agent_class) for agent_class in _agent_classes(reference).values()]
    return in_namespace(user_code.contents(reference), [each for tools in listed for each in tools])


def given_tools(code: str | None) -> dict[str, Tool]:
    """The tool objects that the class of a Python agent lists, as opposed to the tools that it only names."""
    reference, in_module, name = (code or "").rpartition("::")
    listed = _listed(user_code.contents(reference).get(name)) if in_module else []
    return {each.tool.name: _as_tool(each.tool) for each in listed if each.is_tool}


def written_agents(reference: str) -> list[dict[str, Any]]:
    """The attributes of each agent class in a module, as the keys of an agent file."""
    agents = []
    for name, agent_class in _agent_classes(reference).items():
        written: dict[str, Any] = {"description": agent_class.purpose, "system_prompt": agent_class.purpose}
        for key in Definition.model_fields:
            # A class may keep a graph that its own code runs.
            if key not in (*SET_BY_COVEY, "graph") and hasattr(agent_class, key):
                written[key] = getattr(agent_class, key)
        written["code"] = f"{reference}::{name}"
        written["name"] = vars(agent_class).get("name") or _snake_case(name)
        written["tools"] = _tool_names(name, _listed(agent_class))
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


def _listed(agent_class: object) -> list[Found]:
    try:
        return unpacked(getattr(agent_class, "tools", None) or ())
    except Exception as error:
        raise SetupError(f"A toolkit cannot give its tools: {type(error).__name__}: {error}") from error


def _tool_names(class_name: str, listed: list[Found]) -> list[object]:
    """The name of each tool object. Anything else stays as it is, for the checker to judge."""
    by_name: dict[str, object] = {}
    for each in listed:
        if each.is_tool and by_name.setdefault(each.tool.name, each.holder) is not each.holder:
            raise SetupError(f"{class_name} lists two tools named {each.tool.name}. Rename one.")
    return [each.tool.name if each.is_tool else each.tool for each in listed]


def _as_tool(value: Any) -> Tool:
    try:
        return cast(Tool, as_tool(value))
    except Exception as error:
        raise SetupError(f"The arguments of {value.name} cannot be described: {error}") from error
