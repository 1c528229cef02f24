"""What a fleet costs to keep, and how it grows.

python benchmarks/footprint.py [start] [in-flight] [growth] [scale]
"""

import statistics
import sys
import time
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import psutil

from benchmarks.rig.load import Load, Mock, timed
from benchmarks.rig.systems import Covey
from benchmarks.rig.trial import trial
from tests.fleets import Fleet, Home
from tests.servers import wait_until


def start():
    """`covey up` with every built-in specialist and Flower, on cached models."""
    with Home() as home:
        print(f"covey --help: {statistics.median(timed(lambda: home.run('--help'), 5)):.0f} ms")
    for idle_seconds in (0, 0, 30):
        began = time.perf_counter()
        with Fleet(light=False) as fleet:
            print(f"covey up: ready in {time.perf_counter() - began:.1f} s")
            if idle_seconds:
                time.sleep(10)
                processes = [top := psutil.Process(fleet.process.pid), *top.children(recursive=True)]
                before = [sum(each.cpu_times()[:2]) for each in processes]
                time.sleep(idle_seconds)
                used = [
                    100 * (sum(each.cpu_times()[:2]) - was) / idle_seconds
                    for each, was in zip(processes, before, strict=True)
                ]
                names = {pid: name for name, pid in fleet.pids.items()}
                shares = ", ".join(
                    f"{names.get(each.pid, 'up')} {share:.2f}" for each, share in zip(processes, used, strict=True)
                )
                memory = sum(each.memory_full_info().pss for each in processes) / 2**20
                print(f"idle: {sum(used):.1f}% of a core ({shares}), {memory:.0f} MB")


def in_flight():
    system = Covey(1, 1000)
    with Mock(60) as mock, system.start(mock), Load(system.url, mock, system.fields, 1000):
        mock.wait_for(1000, 50)
        print(f"1,000 model calls in flight: the worker has {resident(system)[1]:.0f} MB resident")


def growth(total=100_000):
    system = Covey(2, 50)
    with Mock() as mock, system.start(mock), Load(system.url, mock, system.fields, 200, most=total):
        for mark in (total // 10, total // 2, total):
            wait_until(lambda mark=mark: mock.answered >= mark, 900)
            print(f"after {mark:,} tasks, MB in the router and each worker: {[round(n) for n in resident(system)]}")


def scale():
    for processes in (1, 2, 4):
        found = trial(Covey(processes, 50), 0.5, 10)
        print(f"{processes} x 50 slots, 500 ms model: {found['runs_per_second']:.0f} runs/s")


def resident(system):
    return [psutil.Process(child.pid).memory_info().rss / 2**20 for child in system.children]


if __name__ == "__main__":
    for name in sys.argv[1:] or ["start", "in-flight", "growth", "scale"]:
        {"start": start, "in-flight": in_flight, "growth": growth, "scale": scale}[name]()
