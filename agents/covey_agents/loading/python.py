"""Agents and tools written in Python: in the agents folder, or installed under the entry point `covey.agents`."""

import hashlib
import importlib
import os
import pkgutil
import re
import sys
import threading
import traceback
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from covey_agents.agent import Agent
from covey_agents.definition import SET_BY_COVEY, Definition
from covey_agents.tools.tool import Tool, as_tool
from covey_core.errors import SetupError

ENTRY_POINTS = "covey.agents"

Stamp = tuple[int, int, int] | None


def reference_to(path: Path) -> str:
    """Names a file, with a digest that records which text a roster was made from. Loading ignores that."""
    return f"{path}#{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"


@cache
def installed() -> list[str]:
    return sorted(point.value for point in entry_points(group=ENTRY_POINTS))


def contents(reference: str) -> dict[str, Any]:
    """The names that a module defines. A file is taken as it is on disk now, just as a new process would take it."""
    path, is_file, _ = reference.rpartition("#")
    try:
        found = _files.load(Path(path)) if is_file else pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        raise SetupError(f"{f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {error}") from error
    return dict(vars(found)) if isinstance(found, ModuleType) else {reference.rpartition(":")[2]: found}


def any_edited(references: Iterable[str]) -> bool:
    """Whether one of these files differs from the text that its reference was made from."""
    files = [(reference, Path(reference.rpartition("#")[0])) for reference in references if "#" in reference]
    return any(not path.exists() or not reference_to(path).endswith(reference[-12:]) for reference, path in files)


def version(references: Iterable[str]) -> object:
    """Differs after an edit to one of these files, or to a module that was imported from an agents' folder."""
    paths = dict.fromkeys(reference.rpartition("#")[0] for reference in references)
    return (_files.generation(), *(_stamp(path) for path in paths if path)) if paths else None


class _Files:
    """The agents' files that this process has run, and the helper modules that they imported from their folders."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._modules: dict[Path, tuple[Stamp, ModuleType]] = {}
        self._folders: set[Path] = set()
        self._helpers: dict[str, tuple[str, Stamp]] = {}
        self._modules_seen = 0
        self._generation = 0

    def load(self, path: Path) -> ModuleType:
        with self._lock:
            self.generation()
            stamp = _stamp(path)
            if path not in self._modules or self._modules[path][0] != stamp:
                self._folders.add(path.parent)
                try:
                    self._modules[path] = stamp, _run_file(path)
                finally:
                    self._find_helpers()
            return self._modules[path][1]

    def generation(self) -> int:
        """Counts the edits to helper modules. After each, they and all the files are loaded afresh."""
        if len(sys.modules) != self._modules_seen:  # A tool may import a helper when it is called.
            with self._lock:
                self._find_helpers()
        if self._a_helper_changed():
            with self._lock:
                if self._a_helper_changed():
                    for name in self._helpers:
                        sys.modules.pop(name, None)
                    importlib.invalidate_caches()
                    self._helpers, self._modules = {}, {}
                    self._generation += 1
        return self._generation

    def _a_helper_changed(self) -> bool:
        return any(_stamp(file) != stamp for file, stamp in self._helpers.copy().values())

    def _find_helpers(self) -> None:
        modules = sys.modules.copy()
        self._modules_seen = len(modules)
        for folder in self._folders:
            beside = {path.stem for path in folder.glob("*")}
            for name, module in modules.items():
                top = name.partition(".")[0]
                file = getattr(module, "__file__", None) if top in beside else None
                if file and file.startswith(str(folder / top)) and name not in self._helpers:
                    self._helpers[name] = file, _stamp(file)


_files = _Files()


def _stamp(path: str | Path) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _run_file(path: Path) -> ModuleType:
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # Last, so that a file called json.py shadows nothing.
    source = path.read_bytes()
    module = ModuleType(f"covey_user_{path.stem}_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Not through importlib, whose cached bytecode misses an edit made within a second.
    exec(compile(source, path, "exec"), vars(module))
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
