"""A home's run files: which fleet is running in it, and where.

They are guarded by `flock`, which the kernel releases however its holder dies, so none can be stale.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from covey_core.errors import SetupError

RUN_FILE = "run.json"
UP_LOCK = "up.lock"


@dataclass(frozen=True)
class Run:
    """What `covey up` tells other commands about itself."""

    pid: int
    url: str
    broker_url: str
    flower_url: str | None
    children: dict[str, int]
    ready: bool


def make_home(home: Path) -> None:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "logs").mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot write in {home}: {error.strerror}. Set COVEY_HOME to another folder.") from None


def private(path: str, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


@contextmanager
def file_lock(lock: Path) -> Iterator[None]:
    """Run the block in one process at a time."""
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def read_run(home: Path) -> Run | None:
    """The fleet that is answering in this home, if there is one."""
    try:
        with (home / RUN_FILE).open() as file:
            is_stale = _try_lock(file, fcntl.LOCK_SH)
            return None if is_stale else Run(**json.load(file))
    except (FileNotFoundError, NotADirectoryError):
        return None


def find_run(home: Path) -> Run | None:
    """As `read_run`, but a fleet that is starting or stopping is waited for."""
    while (run := read_run(home)) is None and _is_home_locked(home):
        time.sleep(0.05)
    return run


class HomeLock:
    """Held by the one `covey up` of a home, which publishes its addresses through it."""

    def __init__(self, home: Path) -> None:
        self._path = home / RUN_FILE
        self._published: Run | None = None
        self._run_file: IO[str] | None = None
        self._file = (home / UP_LOCK).open("a")
        # A command that is looking for the fleet holds the lock for an instant.
        deadline = time.monotonic() + 1
        while not _try_lock(self._file, fcntl.LOCK_EX):
            run = read_run(home)
            if run or time.monotonic() > deadline:
                self._file.close()
                where = f" at {run.url} (process {run.pid})" if run else ""
                raise SetupError(
                    f"A fleet is already running in {home}{where}. Stop it, or give this one another COVEY_HOME."
                )
            time.sleep(0.02)
        self.follows_a_crash = self._path.exists()

    def publish(self, run: Run) -> None:
        """Replace the run file with a new one, which is locked before anyone can read it."""
        if run == self._published:
            return
        draft = self._path.with_suffix(".new")
        file = open(draft, "w", opener=private)  # noqa: SIM115 - it stays open, to keep its lock
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump(asdict(run), file)
        file.flush()
        draft.replace(self._path)
        if self._run_file:
            self._run_file.close()
        self._run_file = file
        self._published = run

    def withdraw(self) -> None:
        self._path.unlink(missing_ok=True)
        if self._run_file:
            self._run_file.close()
        self._run_file = None
        self._published = None

    def close(self) -> None:
        self.withdraw()
        self._file.close()


def _is_home_locked(home: Path) -> bool:
    try:
        with (home / UP_LOCK).open() as file:
            return not _try_lock(file, fcntl.LOCK_SH)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
