"""`background_terminal`: starts, reads and stops a process that ends with its task."""

import itertools
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from covey_agents.definition import Definition
from covey_agents.tools.host import ToolHost
from covey_agents.tools.processes import Process
from covey_agents.tools.tool import Tool
from covey_agents.tools.workspace import TERMINAL, permitted
from covey_core.errors import ToolError

_LONGEST_WAIT_MS = 120_000
_SHOWN_BYTES = 8000


class _TerminalTool(Tool):
    def for_call(self, arguments: dict[str, Any]) -> Tool:
        """Only a start needs approval, or is unsafe to repeat."""
        return self if arguments.get("command") else replace(self, needs_approval=False, safe_to_repeat=True)


def terminal_tool(root: Path, agent: Definition, host: ToolHost) -> Tool:
    """The tool for one run. A process that an earlier run lost is warned of at once, whether or not it is read."""
    starting = threading.Lock()
    for earlier in _session_ids(host):
        if not host.held(_key(earlier)):
            _report_loss(earlier, host)

    def background_terminal(
        command: str | None = None,
        session_id: str | None = None,
        stop: bool = False,
        wait_ms: Annotated[int, Field(ge=0, le=_LONGEST_WAIT_MS)] = 1000,
        offset: Annotated[int, Field(ge=0)] = 0,
    ) -> dict[str, Any]:
        """Run a program in the workspace while you do other things. It is stopped when this task ends.

        Give `command` to start one. There is no shell: no pipes or globs. Give its `session_id` to read its output,
        and `stop` too to end it. A call waits up to `wait_ms` for the program to end. Give the last `next_offset` as
        `offset` to read only what is new.
        """
        if bool(command) == bool(session_id) or (command and stop):
            message = "Give either a command to start, or the session_id of one to read or stop."
            raise ToolError(message, code="bad_arguments")
        if not session_id:
            with starting:
                session_id = _start(permitted(command or "", agent), root, host)
        process = host.held(_key(session_id))
        if not isinstance(process, Process):
            return _report_loss(session_id, host)
        was_running = process.exit_code is None
        if stop:
            process.close()
        deadline = time.monotonic() + wait_ms / 1000
        while time.monotonic() < deadline and not process.wait(0.05):
            host.check()
        report = _report(process, offset, was_stopped=stop and was_running)
        if report["exit_code"] is not None:
            host.record(f"ended {_key(session_id)}", f"The background process {session_id} has ended")
        return {"session_id": session_id, **report}

    timeout = _LONGEST_WAIT_MS / 1000 + 10
    return _TerminalTool(TERMINAL, background_terminal, safe_to_repeat=False, timeout=timeout, needs_approval=True)


def _key(session_id: str) -> str:
    return f"terminal {session_id}"


def _session_ids(host: ToolHost) -> list[str]:
    """Those of the processes that this task has started, in any run."""
    ids = (f"term-{number}" for number in itertools.count(1))
    return list(itertools.takewhile(lambda each: host.has_record(_key(each)), ids))


def _start(words: list[str], root: Path, host: ToolHost) -> str:
    session_id = f"term-{len(_session_ids(host)) + 1}"
    host.hold(_key(session_id), Process(words, root), through_waits=True)
    host.record(_key(session_id), f"Started {words[0]} in the background, as {session_id}")
    return session_id


def _report(process: Process, offset: int, *, was_stopped: bool) -> dict[str, Any]:
    """The process's state, and the end of its output since `offset`."""
    exit_code = process.exit_code  # First, so that the output of one that has ended is whole.
    end = process.output_size
    start = min(end, max(offset, end - _SHOWN_BYTES))
    output = process.read(start, end)
    if start > offset:
        output = f"[{start - offset:,} earlier bytes are cut.]\n{output}"
    if process.wrote_too_much:
        output += "\n[It was killed for writing more than 50 MB.]"
    status = "running" if exit_code is None else "stopped" if was_stopped else "exited"
    return {"status": status, "exit_code": exit_code, "next_offset": end, "output": output}


def _report_loss(session_id: str, host: ToolHost) -> dict[str, Any]:
    if not host.has_record(_key(session_id)):
        raise ToolError(f"This task has started no process with the session_id {session_id}.", code="bad_arguments")
    if host.has_record(f"ended {_key(session_id)}"):
        return {"session_id": session_id, "status": "exited", "exit_code": None, "output": "[Its output is gone.]"}
    message = (
        f"The background process {session_id} was lost, with its output: its worker stopped, or the task was resumed "
        "elsewhere or retried. It was killed if it was still running, and it was not started again."
    )
    host.record(f"lost {_key(session_id)}", message, is_warning=True)
    return {"session_id": session_id, "status": "lost", "exit_code": None, "output": message}
