"""One measurement of one system."""

import statistics
import time
from collections import Counter

from benchmarks.rig.load import Caller, Load, Mock, question, right_answer, timed
from tests.servers import wait_until

WARM_UP = 4
IDLE_RUNS = 30


def trial(system, model_seconds, seconds):
    """Its steady rate under load, counted in its own store; and, with no model time, its latency when idle."""
    with Mock(model_seconds) as mock, system.start(mock):
        with Load(system.url, mock, system.fields, system.outstanding) as load:
            wait_until(lambda: mock.answered >= 50, what="the first answers")
            time.sleep(WARM_UP)
            stored, used, started = system.stored(), system.cpu_seconds(), time.perf_counter()
            time.sleep(seconds)
            runs, took = system.stored() - stored, time.perf_counter() - started
            cpu = {part: 1000 * (now - used[part]) / runs for part, now in system.cpu_seconds().items()}
            memory = sum(system.megabytes().values())
        wait_until(lambda: mock.answered >= load.sent and system.stored() >= load.sent, 120, "the last answers")
        assert Counter(system.answers()) == Counter(map(right_answer, range(load.sent))), "a stored answer is wrong"
        found = {"runs_per_second": runs / took, "cpu_ms": sum(cpu.values()), "megabytes": memory}
        found |= {f"cpu_ms_{part}": each for part, each in cpu.items()}
        if not model_seconds:
            time.sleep(2)  # Until its workers have noticed that the load is gone.
            caller, body = Caller(system.url), {"input": question(0), **system.fields}
            found["idle_ms"] = statistics.median(
                timed(lambda: caller.send("POST", "/v1/tasks?wait=30", body), IDLE_RUNS)
            )
        return found
