import asyncio
import threading

from covey_core.errors import Unavailable
from covey_core.periodic import PeriodicJob, run_until_cancelled, start_thread
from tests.servers import wait_until


def test_a_job_on_a_thread_outlives_its_failures_and_reports_an_outage(caplog):
    failures, seen, wake = [Unavailable("Away."), ValueError("Bad.")], [], threading.Event()

    def action():
        if failures:
            wake.set()
            raise failures.pop()
        seen.append("ran")

    start_thread(PeriodicJob("trial", action, None, wake, on_outage=lambda: seen.append("outage")))
    wait_until(lambda: "ran" in seen)
    assert seen == ["outage", "ran"]
    assert [record.getMessage() for record in caplog.records] == ["The job trial failed, and will be run again."]


def test_a_job_on_the_loop_runs_again_when_its_time_comes_or_it_is_woken():
    async def runs_of(seconds, wake):
        runs = asyncio.Queue()
        job = asyncio.create_task(run_until_cancelled(PeriodicJob("trial", lambda: runs.put("ran"), seconds, wake)))
        seen = [await runs.get()]
        if wake:
            wake.set()
        seen.append(await asyncio.wait_for(runs.get(), 10))
        job.cancel()
        return seen

    assert asyncio.run(runs_of(0.01, None)) == ["ran", "ran"]
    assert asyncio.run(runs_of(3600, asyncio.Event())) == ["ran", "ran"]
