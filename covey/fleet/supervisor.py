"""Child processes: started with a log each, restarted when they die, and never left behind."""

import json
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from covey.fleet import reaper
from covey_core.errors import SetupError
from covey_core.shutdown import KILL_AFTER_SECONDS

STEADY_SECONDS = 20
LONGEST_PAUSE_SECONDS = 15
MOST_QUICK_DEATHS = 3
LOG_BYTES = 20_000_000


@dataclass(frozen=True)
class Program:
    name: str
    command: list[str]
    # For secrets: a command line can be read by every user of the machine.
    stdin: bytes = b""
    stops_last: bool = False


class Child:
    """One program, through all its restarts."""

    def __init__(self, program: Program, log: Path, environment: Mapping[str, str]) -> None:
        self.program = program
        self.log = log
        self.quick_deaths = 0
        self.restart_at: float | None = None
        self._environment = environment
        self.launch()

    def launch(self) -> None:
        # A session of its own keeps the terminal's Ctrl-C from it, and lets one signal reach whatever it starts.
        with self.log.open("ab") as output:
            self._log_start = output.tell()
            self.process = subprocess.Popen(
                self.program.command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=self._environment,
                start_new_session=True,
            )
        assert self.process.stdin
        with suppress(BrokenPipeError), self.process.stdin as stdin:
            stdin.write(self.program.stdin)
        self._launched_at = time.monotonic()
        self.restart_at = None

    def plan_restart(self) -> None:
        """Set the time of the restart: at once after a first death, and after a doubling pause if it keeps dying."""
        reaper.signal_group(self.process.pid, signal.SIGKILL)
        now = time.monotonic()
        self.quick_deaths = self.quick_deaths + 1 if now - self._launched_at < STEADY_SECONDS else 1
        doublings = min(self.quick_deaths - 1, 10)
        pause = (2**doublings - 1) / 4
        self.restart_at = now + min(pause, LONGEST_PAUSE_SECONDS)

    @property
    def ending(self) -> str:
        status = self.process.returncode
        return f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"

    def log_tail(self) -> str:
        with self.log.open("rb") as log:
            log.seek(max(self._log_start, self.log.stat().st_size - 4000))
            return "\n".join(log.read().decode(errors="replace").strip().splitlines()[-10:])

    def trim_log(self) -> None:
        """Move a long log's text aside. The file is emptied in place, since the child holds it open."""
        with suppress(FileNotFoundError):
            if self.log.stat().st_size > LOG_BYTES:
                shutil.copyfile(self.log, f"{self.log}.1")
                self.log.write_bytes(b"")
                self._log_start = 0


class Supervisor:
    """Keeps programs running. Call `tend` often and `stop` at the end, from one thread at a time."""

    def __init__(self, environment: Mapping[str, str], report: Callable[[str], None]) -> None:
        self._environment = environment
        self._report = report
        self._children: list[Child] = []
        self._reaper: subprocess.Popen[bytes] | None = None

    @property
    def pids(self) -> dict[str, int]:
        return {child.program.name: child.process.pid for child in self._living()}

    def start(self, program: Program, log: Path) -> None:
        self._children.append(Child(program, log, self._environment))
        self._update_reaper()

    def tend(self, *, persist: bool) -> None:
        """Restart what has died. Unless told to `persist`, give up on a child that fails or keeps dying."""
        for child in self._children:
            child.trim_log()
            if child.restart_at is None and child.process.poll() is not None:
                child.plan_restart()
                self._update_reaper()
                name = child.program.name
                if not persist and (child.process.returncode > 0 or child.quick_deaths >= MOST_QUICK_DEATHS):
                    raise SetupError(f"The {name} {child.ending}:\n{child.log_tail()}\nIts log is {child.log}")
                self._report(f"The {name} {child.ending}, and is being restarted. Its log is {child.log}")
            if child.restart_at is not None and time.monotonic() >= child.restart_at:
                child.launch()
                self._update_reaper()

    def stop(self) -> None:
        """End the children. A Ctrl-C meanwhile has the workers hand their tasks back at once; one more kills them."""
        try:
            self._end_children(signal.SIGTERM)
        except KeyboardInterrupt:
            self._end_children(signal.SIGINT)
            raise
        finally:
            for child in self._living():
                if child.process.poll() is None:
                    reaper.signal_group(child.process.pid, signal.SIGKILL)
                    child.process.wait()
            self._children.clear()
            if self._reaper:
                self._reaper.kill()
                self._reaper.communicate()
                self._reaper = None

    def _end_children(self, number: int) -> None:
        def collect() -> None:
            for child in self._children:
                child.process.poll()

        reaper.end_groups(self._stages(), KILL_AFTER_SECONDS, number, collect)

    def _living(self) -> list[Child]:
        return [child for child in self._children if child.restart_at is None]

    def _stages(self) -> list[list[int]]:
        """The children's process groups, in the order in which they are stopped."""
        first = [child.process.pid for child in self._living() if not child.program.stops_last]
        last = [child.process.pid for child in self._living() if child.program.stops_last]
        return [first, last]

    def _update_reaper(self) -> None:
        if self._reaper is None or self._reaper.poll() is not None:
            self._reaper = subprocess.Popen(
                [sys.executable, "-I", "-S", reaper.__file__, str(KILL_AFTER_SECONDS)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        assert self._reaper.stdin
        self._reaper.stdin.write(json.dumps(self._stages()).encode() + b"\n")
