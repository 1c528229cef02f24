"""Keeps a busy worker's threads on one core, and its child processes off it.

Python runs one thread at a time, and passing its lock to a thread on another core costs more than most of what the
threads then do. So while a worker runs many light tasks, it stays on the quietest core. When its tasks are few, or
heavy enough to be running native code such as a classifier, it has every core again. Linux only.
"""

import _posixsubprocess
import os
import random
import sys
import threading
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CHECK_SECONDS = 1.0
EXEMPT_SECONDS = 10.0
"""How long a thread is left unpinned after it has said that it will start a process."""

_BUSY_RUNS_A_SECOND = 40
_LIGHT_RUN_SECONDS = 0.02
_CROWDED = 0.4
"""How much more of its core others must use than of another core, before a worker moves."""
_FULL = 0.9
_SHARED = 0.25
_SPAWN_EVENTS = frozenset({"subprocess.Popen", "os.system", "os.posix_spawn"})


@dataclass(frozen=True)
class Load:
    """What the worker and the machine did in an interval. CPU use is a share of one core."""

    runs_a_second: float
    own_cpu: float
    cpu_by_core: dict[int, float]
    """Of all processes, this one included."""


def choose_core(current: int | None, load: Load) -> int | None:
    """The core that a worker should keep to, or None for all of them."""
    is_busy = load.runs_a_second >= _BUSY_RUNS_A_SECOND
    is_light = load.own_cpu <= _LIGHT_RUN_SECONDS * load.runs_a_second
    is_measured = any(load.cpu_by_core.values())  # Some sandboxes report nothing but zeros.
    if not (is_busy and is_light and is_measured):
        return None
    used_by_others = dict(load.cpu_by_core)
    if current in used_by_others:
        used_by_others[current] -= load.own_cpu
    # Chance keeps workers that start together from choosing one core, and two that share one from both leaving it.
    quietest = min(used_by_others, key=lambda core: used_by_others[core] + random.uniform(0, 0.1))
    if current not in used_by_others:
        return quietest
    is_crowded = used_by_others[current] - used_by_others[quietest] > _CROWDED
    idlest = min(load.cpu_by_core, key=load.cpu_by_core.__getitem__)
    # Two busy workers on one core each see only half a core of others there, and as much on the next.
    is_starved = load.cpu_by_core[current] > _FULL and used_by_others[current] > _SHARED
    if is_starved and load.cpu_by_core[idlest] < 1 - _SHARED:
        is_crowded, quietest = True, idlest
    return quietest if is_crowded and random.random() < 0.5 else current


@dataclass(frozen=True)
class _Counters:
    """Running totals at one moment."""

    at: float
    runs: int
    own_cpu_seconds: float
    cpu_seconds_by_core: dict[int, float]

    def load_since(self, before: "_Counters") -> Load:
        seconds = self.at - before.at
        cpu_by_core = {
            core: (total - before.cpu_seconds_by_core.get(core, 0)) / seconds
            for core, total in self.cpu_seconds_by_core.items()
        }
        own_cpu = (self.own_cpu_seconds - before.own_cpu_seconds) / seconds
        return Load((self.runs - before.runs) / seconds, own_cpu, cpu_by_core)


class Cores:
    """Measures a worker's load, and pins or unpins it to suit. `adjust` is called from one thread.

    It is an `Observer`.
    """

    def __init__(self) -> None:
        self._runs = 0
        self._pinning = Pinning() if sys.platform == "linux" else None
        self._before: _Counters | None = None

    def count_run(self) -> None:
        self._runs += 1

    def run(self, _: object, /) -> AbstractContextManager[None]:
        return nullcontext()

    model_call = run

    def step(self, _: object, /) -> AbstractContextManager[None]:
        """A step counts as a run does. A graph's runs are few and costly, but each is many light steps."""
        self.count_run()
        return nullcontext()

    def adjust(self) -> None:
        if self._pinning is None:
            return
        now = _Counters(time.monotonic(), self._runs, time.process_time(), _cpu_seconds(self._pinning.allowed))
        if self._before:
            core = choose_core(self._pinning.core, now.load_since(self._before))
            self._pinning.keep_to(core)
        self._before = now


def _cpu_seconds(cores: set[int]) -> dict[int, float]:
    """How long each of these cores has been busy. Empty where /proc/stat cannot be read."""
    names = {f"cpu{core}": core for core in cores}
    seconds = {}
    with suppress(OSError):
        for line in Path("/proc/stat").read_text().splitlines():
            name, *ticks = line.split(maxsplit=4)
            if name in names:
                user, nice, system = map(int, ticks[:3])
                seconds[names[name]] = (user + nice + system) / os.sysconf("SC_CLK_TCK")
    return seconds


class Pinning:
    """Pins this process's threads to a core, except those that are starting a process.

    A child inherits the cores and the scheduler of the thread that starts it, and many programs count their cores
    first thing. So that thread is unpinned beforehand. This covers every way that Python has to start a process, but
    not native code that starts one by itself.
    """

    def __init__(self) -> None:
        self.core: int | None = None
        self.allowed = os.sched_getaffinity(0)
        self._scheduler = os.sched_getscheduler(0)
        self._priority = os.sched_getparam(0)
        self._pid = os.getpid()
        self._watching = False
        self._exempt_until: dict[int, float] = {}
        """By thread id. Without it, a thread could be pinned again just before it starts its process."""
        self._lock = threading.RLock()

    def keep_to(self, core: int | None) -> None:
        """Pin the threads to a core; with None, give them back what the process was started with."""
        if core is None and self.core is None:
            return
        if not self._watching:
            self._watch_for_children()
        with self._lock:
            self.core = core
            now = time.monotonic()
            self._exempt_until = {thread: until for thread, until in self._exempt_until.items() if until > now}
            for thread in map(int, os.listdir("/proc/self/task")):
                if core is None:
                    self._unpin(thread)
                elif thread not in self._exempt_until:
                    self._pin(thread, core)

    def _pin(self, thread: int, core: int) -> None:
        with suppress(OSError):  # The thread has ended, or a sandbox forbids this.
            os.sched_setaffinity(thread, {core})
            # Under this scheduler a woken thread does not interrupt the one whose lock it would only wait for.
            os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))

    def _unpin(self, thread: int) -> None:
        with suppress(OSError):
            os.sched_setaffinity(thread, self.allowed)
            os.sched_setscheduler(thread, self._scheduler, self._priority)

    def _before_starting_child(self) -> None:
        if os.getpid() != self._pid:  # A forked child is unpinned already, and its copy of the lock may be held.
            return
        thread = threading.get_native_id()
        with self._lock:
            self._exempt_until[thread] = time.monotonic() + EXEMPT_SECONDS
            self._unpin(thread)

    def _watch_for_children(self) -> None:
        """Install hooks for the life of the process. No one kind of hook sees every way to start a child."""
        fork_exec = _posixsubprocess.fork_exec

        def on_audit_event(event: str, _: object) -> None:
            if event in _SPAWN_EVENTS:
                self._before_starting_child()

        def unpinned_fork_exec(*arguments: Any) -> int:
            self._before_starting_child()
            return fork_exec(*arguments)

        sys.addaudithook(on_audit_event)
        os.register_at_fork(before=self._before_starting_child)
        # multiprocessing's spawn and forkserver call this directly, with no audit event and no fork hook.
        _posixsubprocess.fork_exec = unpinned_fork_exec
        self._watching = True
