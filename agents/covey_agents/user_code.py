"""Imports users' Python files, and imports them again after an edit.

A reference names a module: `PATH#DIGEST` for a file, or `package.module[:name]` for an installed one.
"""

import hashlib
import importlib
import os
import pkgutil
import sys
import threading
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from covey_core.errors import SetupError

Stamp = tuple[int, int, int] | None
"""A file's inode, modification time and size; None if it is missing."""


def reference_to(path: Path) -> str:
    """A file's reference. Its digest records which text a roster was made from, and loading ignores it."""
    return f"{path}#{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"


def contents(reference: str) -> dict[str, Any]:
    """The names that a module defines. A file is taken as it is on disk now, just as a new process would take it."""
    path, is_file, _ = reference.rpartition("#")
    try:
        found = _files.load(Path(path)) if is_file else pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        where = f"line {lines[-1]}: " if lines else ""
        raise SetupError(f"{where}{type(error).__name__}: {error}") from error
    if isinstance(found, ModuleType):
        return dict(vars(found))
    return {reference.rpartition(":")[2]: found}


def any_edited(references: Iterable[str]) -> bool:
    """Whether one of these files differs from the text that its reference was made from."""
    for reference in references:
        file, is_file, digest = reference.rpartition("#")
        if not is_file:
            continue
        path = Path(file)
        if not path.exists() or not reference_to(path).endswith(digest):
            return True
    return False


def version(references: Iterable[str]) -> object:
    """A value that changes after an edit to one of these files, or to a module imported from an agents' folder."""
    paths = dict.fromkeys(reference.rpartition("#")[0] for reference in references)
    if not paths:
        return None
    return (_files.generation(), *(_stamp(path) for path in paths if path))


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
