"""Agents and tools written in Python: in the agents folder, or installed under the entry point `covey.agents`."""

import hashlib
import pkgutil
import re
import sys
import threading
import traceback
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from covey_agents.agent import Agent
from covey_agents.definition import SET_BY_COVEY, Definition
from covey_agents.tools import Tool, as_tool
from covey_core.errors import SetupError

ENTRY_POINTS = "covey.agents"
_loading = threading.RLock()


def reference_to(path: Path) -> str:
    """It holds a digest, so that an edit makes a new roster and every process loads the file again."""
    return f"{path}#{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"


@cache
def installed() -> list[str]:
    return sorted(point.value for point in entry_points(group=ENTRY_POINTS))


def contents(reference: str) -> dict[str, Any]:
    with _loading:
        return _load(reference)


@cache
def _load(reference: str) -> dict[str, Any]:
    path, is_file, digest = reference.rpartition("#")
    try:
        found = _run_file(Path(path), digest) if is_file else pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        raise SetupError(f"{f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {error}") from error
    return dict(vars(found)) if isinstance(found, ModuleType) else {reference.rpartition(":")[2]: found}


def _run_file(path: Path, digest: str) -> ModuleType:
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # Last, so that a file called json.py shadows nothing.
    module = ModuleType(f"covey_user_{path.stem}_{digest}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Not through importlib, whose cached bytecode misses an edit made within a second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def tools_in(reference: str) -> dict[str, Tool]:
    found = [*contents(reference).values()]
    found += [each for _, kind in _agent_classes(reference) for each in getattr(kind, "tools", ())]
    return {tool.name: tool for each in found if (tool := as_tool(each))}


def written_agents(reference: str) -> list[dict[str, Any]]:
    """Each class's attributes, as the keys of an agent file."""
    agents = []
    for name, kind in _agent_classes(reference):
        keys = [key for key in Definition.model_fields if key not in SET_BY_COVEY and hasattr(kind, key)]
        written = {key: getattr(kind, key) for key in keys} | {"code": f"{reference}::{name}"}
        written["name"] = vars(kind).get("name") or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
        written["tools"] = [tool.name if (tool := as_tool(each)) else each for each in written.get("tools", ())]
        agents.append({"description": kind.purpose, "system_prompt": kind.purpose} | written)
    return agents


def _agent_classes(reference: str) -> list[tuple[str, type[Agent]]]:
    """Those with a purpose. One that a file only imports, to build on, is not that file's."""
    found = contents(reference)
    return [
        (name, each)
        for name, each in found.items()
        if isinstance(each, type)
        and issubclass(each, Agent)
        and each.purpose
        and ("#" not in reference or each.__module__ == found["__name__"])
    ]
