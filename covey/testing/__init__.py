"""Testing agents with no key and no cost: a scripted language model, and the real runner in the test's own process."""

import importlib
from typing import TYPE_CHECKING, Any

from covey.testing.replies import Reply, call, disconnect, drip, hang, raw, refuse, say, together
from covey.testing.server import Received, ScriptedModel

if TYPE_CHECKING:
    from covey.testing.people import Decision
    from covey.testing.runs import AgentRun, check_replay, run_agent

__all__ = [
    "AgentRun",
    "Decision",
    "Received",
    "Reply",
    "ScriptedModel",
    "call",
    "check_replay",
    "disconnect",
    "drip",
    "hang",
    "raw",
    "refuse",
    "run_agent",
    "say",
    "together",
]

# Imported on first use, so that a process that only serves a scripted model loads no worker.
_HOMES = {"AgentRun": "runs", "Decision": "people", "check_replay": "runs", "run_agent": "runs"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
