"""Finds tools among a module's values, where they stand alone, in lists or in LangChain toolkits."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from covey_agents.tools.tool import Tool

_COLLECTIONS = (list, tuple, set, frozenset)


class Found(NamedTuple):
    """A tool, or whatever was listed in the place of one."""

    tool: Any
    holder: object
    """What identifies it: the tool itself, or its toolkit, which makes new objects each time that it is asked."""

    @property
    def is_tool(self) -> bool:
        return _is_tool(self.tool)


def unpacked(listed: Any) -> list[Found]:
    """The tools in a tool, a toolkit, or any nesting of lists of them."""
    if _is_langchain(listed, "BaseToolkit"):
        return [Found(tool, listed) for tool in listed.get_tools()]
    if _is_tool(listed) or isinstance(listed, str) or not isinstance(listed, Iterable):
        return [Found(listed, listed)]
    return [found for each in listed for found in unpacked(each)]


def in_namespace(names: Mapping[str, Any], listed: Iterable[Found] = ()) -> dict[str, list[Found]]:
    """The tools of a module, by name. `listed` are those of its agent classes.

    A list or a toolkit gives only the names that no tool has by itself, since it often holds the same tools again.
    """
    alone = [Found(value, value) for value in names.values() if _is_tool(value)]
    in_lists: list[Found] = []
    in_toolkits: list[Found] = []
    for value in names.values():
        with suppress(Exception):  # No agent may need this toolkit. One that does is told that its tool is missing.
            if _is_langchain(value, "BaseToolkit"):
                in_toolkits += unpacked(value)
            elif issubclass(type(value), _COLLECTIONS) and _is_tool(next(iter(value), None)):
                in_lists += unpacked(value)
    for each in listed:
        (alone if each.tool is each.holder else in_toolkits).append(each)
    return _by_name(in_toolkits) | _by_name(in_lists) | _by_name(alone)


def _by_name(found: list[Found]) -> dict[str, list[Found]]:
    grouped: dict[str, list[Found]] = {}
    for each in found:
        if each.is_tool:
            grouped.setdefault(each.tool.name, []).append(each)
    return grouped


def _is_tool(value: object) -> bool:
    return issubclass(type(value), Tool) or _is_langchain(value, "BaseTool")


def _is_langchain(value: object, kind: str) -> bool:
    """Asks the value's type: `isinstance` would make a lazy proxy, such as a Celery task, load what it stands for."""
    langchain = sys.modules.get("langchain_core.tools.base")
    return hasattr(langchain, kind) and issubclass(type(value), getattr(langchain, kind))
