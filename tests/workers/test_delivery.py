"""The broker is only a wake-up call: what is sent, and what happens when it is lost."""

import base64
import json
import signal

import psutil
import pytest
import redis

from benchmarks.drill import MUST_BE_ZERO, drill
from benchmarks.drilling.ledger import Ledger
from covey import Client
from covey.fleet.ports import is_listening
from covey_core.broker.publisher import Dispatch, Notifications, Publisher
from covey_core.broker.queues import broker_url, celery_app, redis_list
from covey_core.settings import get_settings
from tests.bench import of_type
from tests.fleets import Fleet, Home
from tests.servers import Redis, free_port, wait_until


def test_celery_is_told_to_reconnect_for_ever_time_out_and_hold_one_message_a_slot():
    conf = celery_app("redis://127.0.0.1:1").conf
    assert conf.broker_connection_max_retries is None
    assert conf.broker_transport_options["socket_timeout"]
    assert (conf.worker_prefetch_multiplier, conf.task_acks_late, conf.accept_content) == (1, True, ["json"])


@pytest.mark.full
@pytest.mark.parametrize("fast", [None, "true", "false"])
def test_a_message_holds_only_the_tasks_id_whatever_the_retired_fast_setting_says(configure, tmp_path, fast):
    configure(COVEY_BROKER_FAST=fast)
    (tmp_path / "covey.toml").write_text("[broker]\nfast = false\n")
    with Redis() as server:
        configure(COVEY_BROKER_URL=server.url)
        publisher = Publisher(broker_url(get_settings()))
        publisher.send(Notifications(dispatches=[Dispatch("task_1", 2, "image", "batch", "birds")]))
        publisher.close()
        assert publisher.depth("image", "batch") == 1
        message = json.loads(publisher.redis.rpop(redis_list("image", "batch")))
    arguments, keywords, _ = json.loads(base64.b64decode(message["body"]))
    assert (arguments, keywords) == (["task_1"], {})
    assert message["headers"]["id"] == "task_1.2"
    assert message["headers"]["eta"] is None


@pytest.mark.full
def test_submission_is_202_without_the_broker_and_503_without_the_store(postgres):
    port, url = free_port(), postgres.new_database()
    with Redis() as broker, Home(COVEY_DATABASE_URL=url, COVEY_BROKER_URL=broker.url, COVEY_AGENTS="taxonomy") as home:
        home.run("db", "upgrade")
        broker.kill()
        home.spawn("router", "--port", port)
        client = Client(f"http://127.0.0.1:{port}")
        wait_until(lambda: is_listening(port))
        task = client.submit("Kea", specialist="taxonomy")
        assert task.waiting_for.reason == "no_worker"
        assert client.http.get("/readyz").status_code == 503
        postgres.stop()
        try:
            assert client.http.post("/v1/tasks", json={"input": "Kea"}).status_code == 503
        finally:
            postgres.start()
        broker.start()
        home.spawn("worker")
        assert client.wait(task.id, 60).state == "succeeded"


@pytest.fixture
def routed_only():
    """A real Redis and a router, with no worker yet."""
    with Redis() as broker, Home(COVEY_BROKER_URL=broker.url, COVEY_AGENTS="taxonomy", COVEY_SLOTS=1) as home:
        home.run("db", "upgrade")
        home.spawn("router", "--port", port := free_port())
        wait_until(lambda: is_listening(port))
        with Client(f"http://127.0.0.1:{port}") as client:
            yield home, broker, client


@pytest.mark.full
def test_an_interactive_task_overtakes_those_of_a_batch_in_a_worker_that_never_forks(routed_only):
    home, broker, client = routed_only
    priorities = ["batch", "batch", "batch", "interactive"]
    ids = [client.submit("Kea", specialist="taxonomy", priority=each).id for each in priorities]
    with redis.Redis.from_url(broker.url) as lists:
        wait_until(lambda: len(lists.keys("taxonomy*")) == 2)  # The rest of a backlog waits in SQL.
    worker = home.spawn("worker")
    started = {task_id: client.wait(task_id, 60).started_at for task_id in ids}
    assert sorted(ids, key=started.get) == [ids[-1], *ids[:-1]]
    assert psutil.Process(worker.pid).children() == []


@pytest.mark.full
def test_a_broker_that_hangs_holds_up_no_submission_and_one_that_is_emptied_loses_no_row(routed_only):
    home, broker, client = routed_only
    broker.process.send_signal(signal.SIGSTOP)
    try:
        accepted = client.http.post("/v1/tasks", json={"input": "Kea", "specialist": "taxonomy"})
    finally:
        broker.process.send_signal(signal.SIGCONT)
    assert accepted.status_code == 202

    batch = client.batches.submit(["Kea"] * 40)
    home.spawn("worker")
    wait_until(lambda: client.batches.get(batch.id).request_counts.completed)
    with redis.Redis.from_url(broker.url) as lists:
        lists.flushall()
    assert client.batches.wait(batch.id).request_counts.completed == 40
    assert client.wait(accepted.json()["id"], 60).state == "succeeded"


@pytest.mark.full
def test_a_task_that_kills_its_worker_fails_and_those_beside_it_do_not(tmp_path):
    (tmp_path / "poison.py").write_text(
        "import os, pathlib, threading, covey\n"
        "class Poison(covey.Agent):\n"
        "    purpose = 'Ends its process.'\n"
        "    def respond(self, ctx):\n"
        "        threading.Event().wait(0.7 if ctx.request.text == 'die' else 2)\n"
        f"        return os.kill(os.getpid(), {int(signal.SIGKILL)}) if ctx.request.text == 'die' else 'Alive.'\n"
    )
    with Fleet(COVEY_AGENTS_DIR=tmp_path, COVEY_AGENTS="poison", COVEY_LEASE_SECONDS=1) as fleet:
        ids = [fleet.client.submit(text, specialist="poison").id for text in ("live", "die", "live")]
        tasks = [fleet.client.wait(each, 120) for each in ids]
        assert [task.error.code if task.error else task.result.text for task in tasks] == [
            "Alive.",
            "worker_lost",
            "Alive.",
        ]
        assert len(of_type(fleet.client.trace(ids[0]), "lease_expired")) == 2


@pytest.mark.full
@pytest.mark.timeout(400)
@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_short_drill_loses_nothing_and_repeats_no_finished_step_and_no_effect(kind):
    found = drill(210, kind, lease=2, rounds=1)
    assert {name: found[name] for name in MUST_BE_ZERO} == dict.fromkeys(MUST_BE_ZERO, 0)
    assert found["leases expired"] > 0
    assert found["retries after outcome_unknown"] > 0
    assert found["retries refused, and then forced"] > 0


@pytest.mark.parametrize(
    ("entries", "count"),
    [
        ("approval payment approval payment", "effects repeated without a person's word"),
        ("approval payment approval payment word", "effects repeated without a person's word"),
        ("approval payment word approval payment", "effects repeated on a person's word"),
        ("payment approval", "effects without their approval"),
        ("approval", "effects missing"),
    ],
)
def test_the_drills_ledger_counts_each_kind_of_fault(tmp_path, entries, count):
    ledger = Ledger(tmp_path / "ledger")
    ledger.write("word", 2)  # Another request's word allows nothing here.
    for entry in entries.split():
        ledger.write(entry, 1)
    found = ledger.audit(paying={1}, needing_approval={1})
    assert {name: value for name, value in found.items() if value and name != "effects"} == {count: 1}
