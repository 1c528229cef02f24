"""What a worker reports to the fleet, and what its pool does with a message."""

import pytest

from covey_store.admin import fleet
from covey_workers.pool import Pool
from covey_workers.presence import Presence

AGENT = """
import covey

class Boxed(covey.Agent):
    purpose = "Answers."
    queue = "sandbox"

    def prepare(self):
        {prepare}

    def respond(self, ctx):
        return "Here."
"""


def reports(bench):
    return bench.store.read(fleet.live_workers)


@pytest.mark.parametrize(
    ("prepared", "consuming", "ready"), [(True, True, True), (True, False, False), (False, True, False)]
)
def test_a_worker_is_ready_once_it_is_prepared_and_consuming(bench, prepared, consuming, ready):
    presence = Presence(bench.worker, ["general"])
    presence.consuming = consuming
    if prepared:
        presence.prepare(False)
    presence.beat()
    assert [report.ready for report in reports(bench)] == [ready]


def test_one_worker_sweeps_and_another_takes_over_when_it_leaves(bench):
    first = Presence(bench.worker, ["general"])
    first.beat()
    bench.worker.name = "second"
    second = Presence(bench.worker, ["general"])
    second.beat()
    assert (first.is_sweeper, second.is_sweeper) == (True, False)

    first.leave()
    second.consuming = True
    second.prepare(False)  # A change makes it report at its next beat.
    second.beat()
    assert (first.is_sweeper, second.is_sweeper) == (False, True)


def test_a_stopping_worker_does_not_report_again(bench):
    presence = Presence(bench.worker, ["general"])
    presence.beat()
    bench.worker.leases.stopping.set()
    presence.leave()
    presence.beat()
    assert reports(bench) == []


@pytest.mark.parametrize(
    ("prepare", "warnings"),
    [
        ("return []", []),
        ("return ['It has no data.']", ["It has no data."]),
        ("raise OSError('no weights')", ["It could not be loaded: no weights"]),
    ],
)
def test_what_an_agent_says_as_it_loads_is_reported_and_the_worker_is_ready(bench, write_agent, prepare, warnings):
    write_agent("boxed.py", AGENT.format(prepare=prepare))
    presence = Presence(bench.worker, ["sandbox"])
    presence.consuming = True
    presence.prepare(True)
    presence.beat()
    assert [(report.ready, report.warnings) for report in reports(bench)] == [(True, {"boxed": warnings})]


def test_a_missing_agents_folder_is_logged(bench, tmp_path, caplog):
    bench.worker.settings = bench.worker.settings.model_copy(update={"agents_dir": tmp_path / "gone"})
    Presence(bench.worker, ["general"]).prepare(True)
    assert "does not exist" in caplog.text


@pytest.fixture
def general_pool(bench):
    return Pool(bench.worker, Presence(bench.worker, ["general"]), on_message=lambda: None)


@pytest.fixture
def boxed_task(bench, write_agent):
    write_agent("boxed.py", AGENT.format(prepare="return []"))
    return bench.submit("boxed", "Where?")


def test_the_general_pool_runs_a_message_from_a_queue_that_it_covers(bench, general_pool, boxed_task):
    general_pool.handle(boxed_task, "sandbox")
    assert bench.task(boxed_task).state == "succeeded"


def test_the_general_pool_sends_a_message_again_when_the_queues_own_worker_has_come(bench, general_pool, boxed_task):
    Presence(bench.worker, ["sandbox"]).beat()
    assert general_pool.handle(boxed_task, "sandbox") == "left to its own pool"
    assert [(message.queue, message.number) for message in bench.messages] == [("sandbox", 1), ("sandbox", 2)]


def test_a_message_that_cannot_be_sent_again_leaves_its_task_queued(bench, general_pool, boxed_task):
    Presence(bench.worker, ["sandbox"]).beat()
    bench.store.close()
    assert general_pool.handle(boxed_task, "sandbox") == "interrupted"
    assert bench.task(boxed_task).state == "queued"
