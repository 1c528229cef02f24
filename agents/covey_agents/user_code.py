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
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from covey_core.errors import SetupError

Stamp = tuple[int, int, int] | None
"""A file's inode, modification time and size; None if it is missing."""


def reference_to(path: Path) -> str:
    """A file's reference. Its digest records which text a roster was made from, and loading ignores it."""
    return f"{path}#{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"


def contents(reference: str, roots: Sequence[Path] = ()) -> dict[str, Any]:
    """The names that a module defines. A file is taken as it is on disk now, just as a new process would take it.

    A file imports from its own folder, and from `roots`. If one of these holds its package, relative imports work.
    """
    path, is_file, _ = reference.rpartition("#")
    try:
        found = _files.load(Path(path), roots) if is_file else pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        where = f"line {lines[-1]}: " if lines else ""
        raise SetupError(f"{where}{type(error).__name__}: {error}") from error
    if isinstance(found, ModuleType):
        return dict(vars(found))
    return {reference.rpartition(":")[2]: found}


def top_package(file: Path) -> Path | None:
    """The outermost of the packages that a file is in."""
    packages = list(takewhile(lambda folder: (folder / "__init__.py").exists(), file.parents))
    return packages[-1] if packages else None


def helpers_in(folders: Sequence[Path]) -> list[ModuleType]:
    """The modules that agents' files have imported from these folders."""
    return [module for file, module in _files.helpers() if any(map(Path(file).is_relative_to, folders))]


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
        self._added_to_path: set[str] = set()
        self._helpers: dict[str, tuple[str, ModuleType, Stamp]] = {}
        """By file: the name that it was imported by, the module, and the stamp that the file had."""
        self._modules_seen = 0
        self._generation = 0

    def load(self, path: Path, roots: Sequence[Path]) -> ModuleType:
        with self._lock:
            self.generation()
            stamp = _stamp(path)
            if path not in self._modules or self._modules[path][0] != stamp:
                self._import_from([*roots, path.parent])
                try:
                    self._modules[path] = stamp, _run_file(path, roots)
                finally:
                    self._find_helpers()
            return self._modules[path][1]

    def helpers(self) -> list[tuple[str, ModuleType]]:
        return [(file, module) for file, (_, module, _) in self._helpers.copy().items()]

    def generation(self) -> int:
        """Counts the edits to helper modules. After each, they and all the files are loaded afresh."""
        if len(sys.modules) != self._modules_seen:  # A tool may import a helper when it is called.
            with self._lock:
                self._find_helpers()
        if self._a_helper_changed():
            with self._lock:
                if self._a_helper_changed():
                    for name, _, _ in self._helpers.values():
                        sys.modules.pop(name, None)
                    importlib.invalidate_caches()
                    self._helpers, self._modules = {}, {}
                    self._generation += 1
        return self._generation

    def _import_from(self, folders: Sequence[Path]) -> None:
        """Make imports find these folders' modules, even where another agent's folder has one of the same name."""
        self._folders.update(folders)
        own = list(dict.fromkeys(map(str, folders)))
        # Last, so that a file called json.py shadows nothing.
        missing = [folder for folder in own if folder not in sys.path]
        self._added_to_path.update(missing)
        others = self._added_to_path.difference(own)
        sys.path[:] = sorted([*sys.path, *missing], key=others.__contains__)
        for file, (name, module, _) in self._helpers.items():
            top = name.partition(".")[0]
            places = [folder / top for folder in folders]
            here = [place for place in places if place.with_suffix(".py").exists() or any(place.glob("*.py"))]
            if here and sys.modules.get(name) is module and not file.startswith(tuple(map(str, here))):
                del sys.modules[name]
                sys.modules.pop(top, None)

    def _a_helper_changed(self) -> bool:
        return any(_stamp(file) != stamp for file, (_, _, stamp) in self._helpers.copy().items())

    def _find_helpers(self) -> None:
        modules = sys.modules.copy()
        self._modules_seen = len(modules)
        for folder in self._folders:
            beside = {path.stem for path in folder.glob("*")}
            for name, module in modules.items():
                top = name.partition(".")[0]
                file = getattr(module, "__file__", None) if top in beside else None
                if file and file.startswith(str(folder / top)) and module not in self._helpers.get(file, ()):
                    stamp = self._helpers[file][2] if file in self._helpers else _stamp(file)
                    self._helpers[file] = name, module, stamp


_files = _Files()


def _stamp(path: str | Path) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _run_file(path: Path, roots: Sequence[Path]) -> ModuleType:
    source = path.read_bytes()
    # A graph's saved state names the modules of its classes, so the name must outlast an edit.
    module = ModuleType(f"covey_user_{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    package = top_package(path)
    if package and package.parent in roots:
        module.__package__ = ".".join(path.parent.relative_to(package.parent).parts)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Not through importlib, whose cached bytecode misses an edit made within a second.
    exec(compile(source, path, "exec"), vars(module))
    return module
