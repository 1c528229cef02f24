"""Tools for the folder that an operator names as the workspace.

A blocklist is no sandbox: a command runs with all the rights of the worker's user.
"""

import fnmatch
import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from covey_agents.definition import Definition
from covey_agents.tools.processes import Process
from covey_agents.tools.tool import Tool
from covey_core.context import RunContext
from covey_core.errors import ToolError

TERMINAL = "background_terminal"
WORKSPACE_TOOLS = ("code_search", "git_status", "command_execute", TERMINAL)
MOST_MATCHES = 100
_LARGEST_SEARCHED = 2**20
_KEPT_OUTPUT = 20_000
_SKIPPED_FOLDERS = ("node_modules", "__pycache__")
_OPERATORS = {"|", "||", "&", "&&", ";", ">", ">>", "<", "2>", "2>&1"}
_WRAPPERS = {"env", "nice", "nohup", "time", "timeout", "xargs", "command", "exec", "setsid", "busybox"}
_SCRIPT = re.compile(r"(ba|z|da|k|fi|c)?sh|python[\d.]*|node|deno|perl|ruby|php|pwsh|.+\.(sh|bash|py|js|pl|rb|ps1)")


def workspace_tools(root: Path, agent: Definition) -> dict[str, Tool]:
    def code_search(pattern: str, path: str = ".", glob: str = "*") -> dict[str, Any]:
        """Search the workspace's files for a regular expression. `glob` limits the file names, as in *.py."""
        return _search(root, pattern, path, glob)

    def git_status(ctx: RunContext) -> dict[str, Any]:
        """The workspace's branch, and its changed and untracked files."""
        # A repository's own settings can name a program for git to run, and this tool asks nobody's approval.
        return _run(ctx, root, ["git", "-c", "core.fsmonitor=false", "status", "--short", "--branch"], 30)

    def command_execute(ctx: RunContext, command: str) -> dict[str, Any]:
        """Run one program in the workspace, and give its exit code and output. There is no shell: no pipes or globs."""
        return _run(ctx, root, permitted(command, agent), agent.command_timeout / 1000)

    timeout = agent.command_timeout / 1000 + 10
    return {
        "code_search": Tool("code_search", code_search),
        "git_status": Tool("git_status", git_status),
        "command_execute": Tool(
            "command_execute", command_execute, safe_to_repeat=False, timeout=timeout, needs_approval=True
        ),
    }


def _search(root: Path, pattern: str, path: str, glob: str) -> dict[str, Any]:
    try:
        wanted = re.compile(pattern)
    except re.error as error:
        raise ToolError(f"The pattern is no regular expression: {error}.", code="bad_arguments") from None
    start = (root / path).resolve()
    if not (start.is_relative_to(root) and start.exists()):
        raise ToolError(f"There is no {path} in the workspace.", code="bad_arguments")
    matches: list[str] = []
    for file in _files(root, start):
        if fnmatch.fnmatch(file.name, glob) or fnmatch.fnmatch(file.relative_to(root).as_posix(), glob):
            matches += _matching_lines(root, file, wanted)
        if len(matches) > MOST_MATCHES:
            break
    return {"matches": matches[:MOST_MATCHES], "more": len(matches) > MOST_MATCHES}


def _matching_lines(root: Path, file: Path, wanted: re.Pattern[str]) -> list[str]:
    """Each match as `path:number: line`. A file that is unreadable or is not UTF-8, such as a binary, has none."""
    try:
        lines = file.read_text(encoding="utf-8").splitlines()
    except (OSError, UnicodeError):
        return []
    name = file.relative_to(root)
    return [f"{name}:{n}: {line[:300].strip()}" for n, line in enumerate(lines, 1) if wanted.search(line[:2000])]


def _files(root: Path, start: Path) -> Iterator[Path]:
    """The searchable files at or under `start`."""
    if start.is_file():
        if _is_searchable(root, start):
            yield start
        return
    for folder, folders, names in os.walk(start):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS)
        for name in sorted(names):
            file = Path(folder, name)
            if _is_searchable(root, file):
                yield file


def _is_searchable(root: Path, file: Path) -> bool:
    """False for a large file, a hidden one such as `.env`, and a link that leads out of the workspace."""
    real = file.resolve()
    if not real.is_relative_to(root):
        return False
    if any(part.startswith(".") for part in real.relative_to(root).parts):
        return False
    return real.is_file() and real.stat().st_size <= _LARGEST_SEARCHED


def permitted(command: str, agent: Definition) -> list[str]:
    """Split a command into words, or raise `ToolError` if the agent may not run it."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise ToolError(f"The command cannot be read: {error}.", code="bad_arguments") from None
    if not words or _OPERATORS.intersection(words):
        raise ToolError("Give one program and its arguments. There is no shell.", code="bad_arguments")
    # After a wrapper such as `env`, any word may be the program.
    starts = range(len(words)) if Path(words[0]).name in _WRAPPERS else range(1)
    for at in starts:
        called = [Path(words[at]).name, *words[at + 1 :]]
        for blocked in agent.blocked_commands:
            prefix = blocked.split()
            if prefix and called[: len(prefix)] == prefix:
                raise ToolError(f"This agent may not run {blocked}.", code="command_blocked")
        if not agent.allow_script_execution and (_SCRIPT.fullmatch(called[0]) or words[at].startswith(".")):
            raise ToolError("This agent may not run scripts or interpreters.", code="command_blocked")
    return words


def _run(ctx: RunContext, root: Path, words: list[str], seconds: float) -> dict[str, Any]:
    """Run a program, and give its exit code and the end of its output. Its whole process group is then killed."""
    deadline = time.monotonic() + seconds
    with closing(Process(words, root)) as process:
        while not process.wait(0.1):
            ctx.remaining()  # Raises once the task is cancelled.
            if time.monotonic() > deadline:
                raise ToolError(f"{words[0]} was killed after {seconds:g} s.", code="command_timeout")
    if process.wrote_too_much:
        raise ToolError(f"{words[0]} was killed for writing more than 50 MB.")
    size = process.output_size
    text = process.read(max(0, size - _KEPT_OUTPUT), size)
    if size > _KEPT_OUTPUT:
        text = "[The start is cut.]\n" + text
    return {"exit_code": process.exit_code, "output": text}
