"""A run's lease: store outages, renewal, and a worker that stops."""

import threading
from pathlib import Path

import pytest
import sqlalchemy as sa

from covey.testing import call, hang, refuse, say
from covey_agents.models import warm
from covey_store import schema
from covey_store.tables.tasks import tasks
from covey_store.tasks import lifecycle
from tests.bench import Bench, of_type
from tests.servers import Proxy, wait_until


class Outage:
    """Makes every statement of a store fail as it does when the database is away."""

    def __init__(self, store):
        self.is_on = False
        self.refused = 0
        for engine in (store.engine, store._reader):
            sa.event.listen(engine, "before_cursor_execute", self._refuse)

    def _refuse(self, *_):
        if self.is_on:
            self.refused += 1
            raise sa.exc.OperationalError("", None, OSError("The database is away."))


@pytest.fixture
def thinking(bench, scripted, write_agent):
    """`thinking(**agent keys)` starts a task whose model answers once the returned event is set."""

    def start(**keys):
        warm(scripted.env["COVEY_MODEL"])  # Or the imports of a first call could use up a short timeout.
        write_agent("thinker", **keys)
        answer = threading.Event()
        scripted.script(say("First.").after(answer), "Second.")
        task_id = bench.submit("thinker", "Go.")
        slot = bench.deliver_in_background()
        scripted.wait_for(1)
        return task_id, slot, answer

    return start


def column(bench, task_id, name):
    return bench.store.read(lambda connection: connection.scalar(sa.select(tasks.c[name]).where(tasks.c.id == task_id)))


def test_a_finished_step_survives_an_outage_that_outlasts_the_deadline(bench, scripted, thinking):
    outage = Outage(bench.store)
    task_id, slot, answer = thinking(timeout=2)
    outage.is_on = True
    answer.set()
    slot.join(2.5)
    assert slot.is_alive()
    outage.is_on = False
    slot.join(30)
    assert bench.task(task_id).result.text == "First."
    assert scripted.count == 1


def test_a_worker_that_stops_during_an_outage_frees_the_slot_and_leaves_the_task_to_be_rescued(bench, thinking):
    outage = Outage(bench.store)
    task_id, slot, answer = thinking()
    outage.is_on = True
    answer.set()
    wait_until(lambda: outage.refused)
    bench.worker.leases.stopping.set()
    slot.join(30)
    assert not slot.is_alive()
    outage.is_on = False
    bench.worker.leases.stopping.clear()
    bench.crash(task_id)
    assert bench.finish(task_id)[0].result.text == "Second."


def test_a_message_that_arrives_during_an_outage_leaves_its_task_queued(bench, scripted):
    outage = Outage(bench.store)
    task_id = bench.submit("chat", "Hello")
    outage.is_on = True
    assert bench.deliver() == "interrupted"
    outage.is_on = False
    assert bench.task(task_id).state == "queued"


@pytest.mark.full
def test_a_finished_step_survives_a_network_that_goes_silent(postgres, configure, scripted):
    url = postgres.new_database()
    schema.upgrade(url)
    with Proxy(postgres.port) as proxy:
        configure(COVEY_DATABASE_URL=proxy.reroute(url), COVEY_LEASE_SECONDS=4)
        with Bench() as bench:
            answer = threading.Event()
            scripted.script(say("First.").after(answer), "Second.")
            task_id = bench.submit("chat", "Go.")
            slot = bench.deliver_in_background()
            scripted.wait_for(1)
            proxy.go_silent()
            answer.set()
            slot.join(60)
            assert bench.task(task_id).result.text == "First."
            assert len(of_type(bench.events(task_id), "model_call")) == 1


def test_tending_renews_a_lease_and_lets_the_run_go_on(bench, thinking):
    task_id, slot, answer = thinking()
    before = column(bench, task_id, "lease_until")
    bench.worker.leases.tend()
    assert column(bench, task_id, "lease_until") > before
    answer.set()
    slot.join(30)
    assert bench.task(task_id).result.text == "First."


def test_a_call_that_a_stopping_worker_cuts_is_no_crash_and_is_made_again(bench, scripted):
    scripted.script(hang(), "Done.")
    task_id = bench.submit("chat", "Go.")
    slot = bench.deliver_in_background()
    scripted.wait_for(1)
    bench.worker.leases.hand_back_all()
    slot.join(30)
    assert bench.events(task_id)[-1].type == "handed_back"
    assert column(bench, task_id, "crashes") == 0
    assert bench.finish(task_id)[0].result.text == "Done."


def test_an_unsafe_call_that_a_stopping_worker_cuts_has_an_unknown_outcome(bench, scripted, write_agent):
    tool = """
        import threading, pathlib, covey

        @covey.tool(safe_to_repeat=False)
        def pay() -> None:
            pathlib.Path("paying").touch()
            threading.Event().wait(30)
    """
    write_agent("tools.py", tool)
    write_agent("payer", tools=["pay"])
    scripted.script(call("pay"))
    task_id = bench.submit("payer", "Go.")
    slot = bench.deliver_in_background()
    wait_until(Path("paying").exists)
    bench.worker.leases.hand_back_all()
    slot.join(30)
    assert bench.finish(task_id)[0].error.code == "outcome_unknown"


def test_a_stopping_worker_hands_a_task_back_instead_of_waiting_to_try_a_model_again(bench, scripted):
    def fail_while_stopping(_):
        bench.worker.leases.stopping.set()
        return refuse(500)

    scripted.script(fail_while_stopping)
    bench.submit("chat", "Go.")
    assert bench.deliver() == "handed back"
    assert scripted.count == 1


def test_a_stopping_worker_claims_nothing_and_sends_the_message_again(bench, scripted):
    task_id = bench.submit("chat", "Go.")
    bench.worker.leases.stopping.set()
    assert bench.deliver() == "skipped"
    assert [message.task_id for message in bench.messages] == [task_id]


def test_a_task_that_was_in_two_crashes_waits_while_another_such_task_runs(bench, scripted):
    answer = threading.Event()
    scripted.script(say("First.").after(answer), "Second.")
    first, second = bench.submit("chat", "Go."), bench.submit("chat", "Go.")
    bench.store.write(lambda connection: connection.execute(tasks.update().values(crashes=lifecycle.MAX_CRASHES - 1)))
    slot = bench.deliver_in_background()
    scripted.wait_for(1)
    bench.deliver()
    assert bench.task(second).waiting_for.reason == "isolation"
    answer.set()
    slot.join(30)
    assert bench.task(first).result.text == "First."
    assert not bench.worker.suspect_lock.locked()
