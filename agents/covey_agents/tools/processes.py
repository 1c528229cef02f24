"""Programs that tools start in the workspace. None outlives its worker, even one that is killed outright."""

import os
import signal
import subprocess
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path

from covey_core.errors import ToolError

_MOST_OUTPUT = 50 * 2**20
_POLL_SECONDS = 0.05
_PASSED_ON = ("PATH", "LANG", "LC_ALL", "TZ", "TMPDIR")
_WATCHDOG = 'read group || exit; read _; kill -s KILL -- "-$group"'
"""Is told a process group, and kills it when its input closes. The system closes that when the worker dies."""


class Process:
    """A program with none of the fleet's variables. When it ends or is closed, its whole process group is killed."""

    def __init__(self, words: list[str], folder: Path) -> None:
        self.wrote_too_much = False
        self._closing = threading.Event()
        self._ended = threading.Event()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - it is read after the program has ended.
        weakref.finalize(self, self._output.close)
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, env={}, process_group=0
        )
        try:
            self._program = subprocess.Popen(
                words,
                cwd=folder,
                env={name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {"HOME": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                process_group=0,
            )
        except (OSError, ValueError) as error:
            self._watchdog.communicate()
            raise ToolError(
                f"Cannot run {words[0]}: {getattr(error, 'strerror', error)}.", code="bad_arguments"
            ) from None
        assert self._watchdog.stdin
        os.write(self._watchdog.stdin.fileno(), f"{self._program.pid}\n".encode())
        threading.Thread(target=self._watch, name="process", daemon=True).start()

    @property
    def exit_code(self) -> int | None:
        """None while it runs, and negative if a signal ended it."""
        return self._program.returncode if self._ended.is_set() else None

    @property
    def output_size(self) -> int:
        return os.fstat(self._output.fileno()).st_size

    def wait(self, seconds: float) -> bool:
        """Whether it has ended, after `seconds` at most."""
        return self._ended.wait(seconds)

    def read(self, start: int, end: int) -> str:
        """The output between two byte offsets."""
        return os.pread(self._output.fileno(), end - start, start).decode(errors="replace")

    def close(self) -> None:
        self._closing.set()
        self._ended.wait(5)

    def _watch(self) -> None:
        while not (self._closing.is_set() or self.wrote_too_much or self._program.returncode is not None):
            with suppress(subprocess.TimeoutExpired):
                self._program.wait(_POLL_SECONDS)
            self.wrote_too_much = self.output_size > _MOST_OUTPUT
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._program.pid, signal.SIGKILL)
        self._watchdog.kill()
        self._watchdog.communicate()
        self._program.wait()
        self._ended.set()
