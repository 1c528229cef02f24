"""Keeping a busy worker's threads on one core.

Python runs one thread at a time, and handing that turn to a thread on another core costs more than most of what the
threads then do. So while a worker runs many light tasks, it stays on the quietest core. When its tasks are few, or
heavy enough to be running native code such as a classifier, it has every core again. Linux only.
"""

import os
import random
import sys
import time
from contextlib import suppress
from pathlib import Path

LOOK_SECONDS = 1.0
_BUSY_RUNS_A_SECOND = 40
_LIGHT_RUN_SECONDS = 0.02
_CROWDED = 0.4
"""How much more of its core others must use than of another core, before a worker moves."""


class Cores:
    def __init__(self) -> None:
        self.runs = 0
        self._allowed = os.sched_getaffinity(0) if sys.platform == "linux" else set()
        self._core: int | None = None
        self._before = self._reading()

    def settle(self) -> None:
        if self._core is None and self.runs == self._before[1]:
            self._before = (time.monotonic(), *self._before[1:])
            return None
        before, self._before = self._before, (now := self._reading())
        seconds, runs, own = (after - was for after, was in zip(now[:3], before[:3], strict=True))
        others = {core: (busy - before[3].get(core, 0)) / seconds for core, busy in now[3].items()}
        if runs < _BUSY_RUNS_A_SECOND * seconds or own > _LIGHT_RUN_SECONDS * runs or not any(others.values()):
            return self._move(None)
        if self._core in others:
            others[self._core] -= own / seconds
        quietest = min(others, key=lambda core: others[core] + random.uniform(0, 0.1))
        # By lot, or two workers that share a core would both leave it.
        if self._core not in others or (others[self._core] - others[quietest] > _CROWDED and random.random() < 0.5):
            self._move(quietest)
        return None

    def _reading(self) -> tuple[float, float, float, dict[int, float]]:
        busy = {}
        with suppress(OSError):
            for name, *ticks in map(str.split, Path("/proc/stat").read_text().splitlines()):
                if name[3:].isdecimal() and name.startswith("cpu") and int(name[3:]) in self._allowed:
                    busy[int(name[3:])] = sum(map(int, ticks[:3])) / os.sysconf("SC_CLK_TCK")
        return time.monotonic(), self.runs, time.process_time(), busy

    def _move(self, core: int | None) -> None:
        if core != self._core and sys.platform == "linux":
            self._core = core
            for thread in map(int, os.listdir("/proc/self/task")):
                with suppress(OSError):
                    os.sched_setaffinity(thread, self._allowed if core is None else {core})
                    # As a batch, a thread that is woken does not interrupt the one whose turn it would only wait for.
                    os.sched_setscheduler(thread, os.SCHED_OTHER if core is None else os.SCHED_BATCH, os.sched_param(0))
