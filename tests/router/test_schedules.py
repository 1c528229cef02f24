import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from covey_agents.schedules import Schedule
from tests.fleets import Fleet
from tests.servers import free_port, wait_until

AGENTS = """
import covey

class Ticker(covey.Agent):
    purpose = "Ticks."
    schedules = [
        {"cron": "* * * * * *", "input": "each second"},
        {"cron": "@yearly", "timezone": "Asia/Tokyo", "input": "each year"},
    ]

    def respond(self, ctx):
        return ctx.request.text
"""


def at(text):
    return datetime.fromisoformat(text).timestamp()


def test_a_daily_tick_runs_once_on_the_days_that_the_clocks_change():
    schedule = Schedule(cron="30 2 * * *", timezone="Europe/Berlin", input="go")
    assert schedule.next_tick(at("2027-03-27T12:00Z")) == at("2027-03-28T03:00+02:00")
    first = schedule.next_tick(at("2027-10-30T12:00Z"))
    assert first == at("2027-10-31T02:30+02:00")
    for later in (first, first + 1800, first + 3500):
        assert schedule.next_tick(later) == at("2027-11-01T02:30+01:00")


def test_of_the_ticks_in_an_outage_only_the_latest_is_due():
    schedule = Schedule(cron="0 7 * * 1-5", timezone="America/New_York", input="go")
    assert schedule.latest_tick(at("2020-01-01T00:00Z"), at("2027-01-10T12:00Z")) == at("2027-01-08T07:00-05:00")
    assert schedule.latest_tick(at("2027-01-08T12:00Z"), at("2027-01-10T12:00Z")) is None


@pytest.mark.parametrize("fault", [{"cron": "61 * * * *"}, {"cron": "daily"}, {"timezone": "Mars"}, {"input": " "}])
def test_a_schedule_that_could_not_run_is_refused(fault):
    with pytest.raises(ValidationError):
        Schedule(**{"cron": "0 7 * * *", "input": "go", **fault})


def test_a_task_waits_for_its_run_at_and_so_do_the_later_turns_of_its_thread(fleet):
    moment = datetime.now(UTC) + timedelta(seconds=2)
    first = fleet.client.submit("one", specialist="echo", thread_id="timed", run_at=moment.isoformat())
    second = fleet.client.submit("two", specialist="echo", thread_id="timed")
    distant = fleet.client.submit("three", specialist="echo", thread_id="timed", run_at="2999-01-01T00:00:00")
    assert fleet.client.wait(second.id, 30).result.data == {"history": ["one", "one"]}
    assert fleet.client.get(first.id).started_at >= moment
    wait_until(lambda: fleet.client.get(distant.id).waiting_for.reason == "timer")
    assert fleet.client.cancel(distant.id).started_at is None
    assert fleet.client.ask("late", specialist="echo", run_at="2001-01-01T00:00:00Z").state == "succeeded"


@pytest.mark.full
def test_each_tick_runs_once_with_two_routers_and_the_latest_after_an_outage(write_agent):
    def ticks(text):
        found = fleet.http.get("/v1/tasks", params={"q": text, "limit": 200}).json()["tasks"]
        return [task["metadata"]["tick"] for task in found]

    with Fleet(COVEY_AGENTS_DIR=write_agent("ticker.py", AGENTS).parent, COVEY_AGENTS="ticker") as fleet:
        other = fleet.spawn("router", "--port", port := free_port(), env={"COVEY_BROKER_URL": fleet.broker_url})
        wait_until(lambda: fleet.run("schedules", env={"COVEY_URL": f"http://127.0.0.1:{port}"}, check=False).stdout)
        before = len(ticks("second"))
        wait_until(lambda: len(ticks("second")) > before + 3)
        assert len(set(seen := ticks("second"))) == len(seen)
        assert not ticks("year")
        other.terminate()
        fleet.stop()

        with closing(sqlite3.connect(fleet.home / "covey.db")) as database, database:
            database.execute("UPDATE schedules SET done_until = ?", [time.time() - 5 * 366 * 86400])
        fleet.start()
        [tick] = wait_until(lambda: ticks("year"))
        assert tick.endswith("-12-31T15:00:00Z")
        assert time.time() - at(tick) < 366 * 86400
        wait_until(lambda: fleet.http.get("/v1/schedules").json()["data"][1]["last_state"] == "succeeded")
        assert "-01-01T00:00:00+09:00" in fleet.run("schedules", "--json").stdout
