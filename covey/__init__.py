"""Covey: a self-hosted fleet of specialist AI agents.

The names here and in `covey.testing` are public, and keep working in later releases. Every other module is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covey.client import AsyncClient, Client
    from covey_agents.agent import Agent
    from covey_agents.awaiting.context import AsyncContext
    from covey_agents.structured import structured
    from covey_agents.tools.tool import tool
    from covey_core.api.batches import Batch
    from covey_core.blocks import Audio, Chart, Figure, Figures, Images, Medium, Series, Table
    from covey_core.context import RunContext
    from covey_core.errors import CoveyError, TaskFailure, ToolError
    from covey_core.messages import Message, ModelRequest
    from covey_core.tasks import Citation, Event, Request, Result, Route, Task

__all__ = [
    "Agent",
    "AsyncClient",
    "AsyncContext",
    "Audio",
    "Batch",
    "Chart",
    "Citation",
    "Client",
    "CoveyError",
    "Event",
    "Figure",
    "Figures",
    "Images",
    "Medium",
    "Message",
    "ModelRequest",
    "Request",
    "Result",
    "Route",
    "RunContext",
    "Series",
    "Table",
    "Task",
    "TaskFailure",
    "ToolError",
    "structured",
    "tool",
]

# Imported on first use, so that `covey --help` pays for none of them.
_HOMES = {
    "covey.client": ("AsyncClient", "Client"),
    "covey_agents.agent": ("Agent",),
    "covey_agents.awaiting.context": ("AsyncContext",),
    "covey_agents.structured": ("structured",),
    "covey_agents.tools.tool": ("tool",),
    "covey_core.api.batches": ("Batch",),
    "covey_core.blocks": ("Audio", "Chart", "Figure", "Figures", "Images", "Medium", "Series", "Table"),
    "covey_core.context": ("RunContext",),
    "covey_core.errors": ("CoveyError", "TaskFailure", "ToolError"),
    "covey_core.messages": ("Message", "ModelRequest"),
    "covey_core.tasks": ("Citation", "Event", "Request", "Result", "Route", "Task"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'covey' has no attribute {name!r}")
