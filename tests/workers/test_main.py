"""A worker process: its periodic jobs, and its life from start to stop."""

import signal
import threading
from contextlib import ExitStack, closing

import pytest

from covey.fleet.fakeredis_broker import BrokerServer
from covey_core.errors import SetupError
from covey_core.settings import get_settings
from covey_store.admin import fleet
from covey_workers.main import WorkerProcess, serve
from tests.fleets import Home
from tests.servers import wait_until
from tests.workers.maintenance.test_feeder import add_batch, add_worker, released


@pytest.fixture
def broker_url():
    with BrokerServer(0, b"secret") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"redis://:secret@127.0.0.1:{server.server_address[1]}/0"
        server.shutdown()


@pytest.fixture
def jobs_of(bench, broker_url, configure):
    """The jobs, by name, of a new worker on the bench's store. None is running."""
    with ExitStack() as stack:

        def build(name, **variables):
            configure(COVEY_BROKER_URL=broker_url, **variables)
            process = stack.enter_context(closing(WorkerProcess(get_settings(), ["general"], name)))
            return {job.name: job for job in process.jobs()}

        yield build


def test_only_a_worker_that_may_keep_to_one_core_has_the_job_for_it(jobs_of):
    assert jobs_of("pinned").keys() - jobs_of("free", COVEY_KEEP_TO_ONE_CORE="false").keys() == {"cores"}


@pytest.mark.parametrize("job", ["leases", "permits"])
@pytest.mark.parametrize("lease", [1, 15, 120])
def test_renewals_come_several_times_in_a_lease(jobs_of, job, lease):
    assert jobs_of("one", COVEY_LEASE_SECONDS=lease)[job].seconds <= lease / 4


def test_every_job_can_run_before_the_pool_has_started(jobs_of, bench):
    for job in jobs_of("one").values():
        job.action()
    assert [(worker.name, worker.ready) for worker in bench.store.read(fleet.live_workers)] == [("one", False)]


def test_only_the_sweeper_feeds_on_a_timer(jobs_of, bench):
    first, second = jobs_of("first"), jobs_of("second")
    add_worker(bench.store, "other", ["a"], 10)
    add_batch(bench.store, ["a"])
    bench.store.write(fleet.take_lease, "sweeper", "other", 600)
    second["heartbeat"].action()
    second["sweeper"].action()
    assert released(bench.store) == []

    bench.store.write(fleet.take_lease, "sweeper", "other", -1)
    first["heartbeat"].action()
    first["sweeper"].action()
    assert len(released(bench.store)) == 1


def test_a_worker_refuses_a_store_without_tables(configure, tmp_path, broker_url):
    configure(COVEY_DATABASE_URL=f"sqlite:///{tmp_path / 'empty.db'}", COVEY_BROKER_URL=broker_url)
    with pytest.raises(SetupError, match="covey db upgrade"):
        serve(get_settings(), ["general"], name="one")


def test_a_worker_runs_a_task_whose_message_was_lost_and_leaves_the_fleet_when_it_stops(
    bench, broker_url, sqlite_url, write_agent, configure
):
    code = "import covey\nclass Plain(covey.Agent):\n    purpose = 'Answers.'\n    queue = 'own'\n"
    folder = write_agent("plain.py", code + "    def respond(self, ctx):\n        return 'Here.'\n").parent
    variables = {"COVEY_AGENTS_DIR": folder, "COVEY_AGENTS": "plain"}
    configure(**variables)
    task_id = bench.submit("plain", "Where?")  # The bench's messages never reach this broker.
    with Home(COVEY_DATABASE_URL=sqlite_url, COVEY_BROKER_URL=broker_url, **variables) as home:
        worker = home.spawn("worker", "--queues", "general")
        wait_until(lambda: bench.task(task_id).state.ended or worker.poll() is not None)
        assert bench.task(task_id).state == "succeeded", home.logs()
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(30) == 0
    wait_until(lambda: not bench.store.read(fleet.live_workers), timeout=10, what="its report to go")
