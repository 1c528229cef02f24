import os
import signal
import socket

import httpx
import psutil
import pytest
import redis

from covey.fleet.home import find_run
from covey_core.broker.queues import celery_app
from tests.fleets import Fleet, Home
from tests.servers import free_port, wait_until

QUESTION = "What is the scientific name of the kakapo?"
SMALL = {"COVEY_AGENTS": "taxonomy,chat", "COVEY_LEASE_SECONDS": 2}


@pytest.fixture(scope="module")
def fleet():
    with Fleet(light=False, COVEY_EMBEDDED_BROKER="fakeredis", OPENAI_API_KEY="sk-not-for-flower", **SMALL) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def flower(fleet):
    password = (fleet.home / "flower-password").read_text()
    with httpx.Client(base_url=fleet.flower_url, auth=("covey", password), timeout=30, trust_env=False) as http:
        yield http


def ask(fleet, specialist="taxonomy"):
    return fleet.http.post("/v1/tasks?wait=60", json={"input": QUESTION, "specialist": specialist}).json()


def test_it_starts_a_pool_for_each_queue_and_prints_the_addresses(fleet):
    assert set(fleet.pids) == {"broker", "router", "worker-taxonomy", "worker-general", "flower"}
    printed = fleet.process.output.read_text()
    assert fleet.url in printed
    assert fleet.flower_url in printed
    assert (fleet.home / "flower-password").read_text() in printed
    assert "only for trying" in printed


def test_it_listens_only_on_loopback_and_shows_no_password(fleet):
    password = httpx.URL(fleet.broker_url).password
    for process in map(psutil.Process, fleet.pids.values()):
        assert password not in " ".join(process.cmdline())
        assert {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"} <= {"127.0.0.1"}
    assert password not in fleet.logs()
    assert {(fleet.home / name).stat().st_mode & 0o777 for name in ("run.json", "flower-password")} == {0o600}


def test_flower_shows_a_cancelled_task_as_revoked(fleet, flower):
    worker = psutil.Process(fleet.pids["worker-taxonomy"])
    worker.suspend()
    try:
        task = fleet.client.cancel(fleet.client.submit("Kea", specialist="taxonomy").id)
    finally:
        worker.resume()
    wait_until(lambda: flower.get("/api/tasks").json().get(f"{task.id}.1", {}).get("state") == "REVOKED")


def test_flower_shows_tasks_by_specialist_and_failures_as_failures_but_no_secret(fleet, flower):
    answered, failed = ask(fleet), ask(fleet, "chat")
    assert (answered["state"], failed["state"]) == ("succeeded", "failed")

    def seen():
        return {
            (key.partition(".")[0], run["name"], run["state"]) for key, run in flower.get("/api/tasks").json().items()
        }

    wait_until(lambda: seen() >= {(answered["id"], "taxonomy", "SUCCESS"), (failed["id"], "chat", "FAILURE")})

    def queues():
        return {queue["name"] for queue in flower.get("/api/queues/length").json()["active_queues"]}

    wait_until(lambda: queues() == {"taxonomy", "general"})
    workers = flower.get("/api/workers?refresh=1").json()
    assert {name.partition("@")[0] for name in workers} == {"taxonomy", "general"}

    pages = ["/api/tasks", "/api/workers", "/broker", "/metrics", *(f"/worker/{name}" for name in workers)]
    shown = "".join(flower.get(page).raise_for_status().text for page in pages).lower()
    for secret in ("kakapo", "strigops", "sk-not-for-flower", httpx.URL(fleet.broker_url).password):
        assert secret not in shown


@pytest.mark.parametrize("page", ["/", "/tasks", "/api/tasks", "/metrics"])
def test_flower_needs_its_password(flower, page):
    assert flower.get(page, auth=None).status_code == 401
    assert flower.get(page, auth=("covey", "wrong")).status_code == 401


def test_flower_is_read_only(flower):
    assert flower.post("/api/task/send-task/covey.run", json={"args": ["x"]}).status_code == 403
    assert flower.post(f"/api/worker/shutdown/taxonomy@{socket.gethostname()}").status_code == 403


def test_flower_forgets_all_but_its_latest_10000_tasks(fleet, flower):
    app = celery_app(fleet.broker_url)
    with app.connection_for_write() as connection:
        events = app.events.Dispatcher(connection, hostname="flood", buffer_group=["task"], buffer_limit=20_000)
        for number in range(10_100):
            events.send("task-sent", uuid=f"flood-{number}", name="flood")
        events.flush()
    wait_until(lambda: flower.get("/api/task/info/flood-10099").is_success)
    assert flower.get("/api/task/info/flood-0").status_code == 404


def test_a_second_fleet_in_the_home_is_refused_and_disturbs_nothing(fleet):
    second = fleet.run("up", "--port", 0, check=False)
    assert second.returncode != 0
    assert "already running" in second.stderr
    assert fleet.url in second.stderr
    assert find_run(fleet.home).url == fleet.url


def test_a_worker_is_healthy_only_if_it_answers(fleet):
    fleet.run("worker", "--name", "taxonomy", "--ping")
    assert "No worker named" in fleet.run("worker", "--queues", "image", "--ping", check=False).stderr


def test_a_misspelt_queue_is_refused(fleet):
    assert "'taxonmy'" in fleet.run("worker", "--queues", "taxonmy", check=False).stderr


@pytest.mark.parametrize("child", ["worker-taxonomy", "broker", "router"])
def test_a_child_that_dies_is_restarted_and_tasks_flow_again(fleet, child):
    fleet.kill(child)
    fleet.wait_until_ready()
    assert ask(fleet)["state"] == "succeeded"
    assert f"The {child} was ended by signal 9" in fleet.process.output.read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_and_leaves_no_process(number):
    with Fleet(**SMALL) as fleet:
        assert len(fleet.processes()) > 3
        assert fleet.stop(number) == 0
        assert fleet.processes() == []
        assert find_run(fleet.home) is None


@pytest.mark.full
def test_after_kill_9_nothing_is_left_and_it_starts_again_on_its_port_with_its_tasks():
    with Fleet("--port", free_port(), **SMALL) as fleet:
        task, old = ask(fleet), {process.pid for process in fleet.processes()}
        fleet.stop(signal.SIGKILL)
        assert find_run(fleet.home) is None
        fleet.start()
        wait_until(lambda: old.isdisjoint(process.pid for process in fleet.processes()))
        assert fleet.http.get(f"/v1/tasks/{task['id']}").json()["result"] == task["result"]


@pytest.mark.parametrize(("flag", "other"), [("--port", "--flower-port"), ("--flower-port", "--port")])
def test_a_taken_port_is_named_with_the_flag_that_changes_it(flag, other):
    with Home() as home, socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = home.run("up", flag, port, other, 0, check=False)
        assert done.returncode != 0
        assert f"Port {port} is already in use. Choose another with {flag} N" in " ".join(done.stderr.split())


def test_it_will_not_listen_beyond_loopback_without_a_key():
    with Home(**SMALL) as home:
        done = home.run("up", "--host", "0.0.0.0", "--port", 0, "--no-flower", "--single-worker", check=False)
        assert done.returncode != 0
        assert "COVEY_API_KEY" in done.stderr
        assert home.processes() == []


def test_a_redis_that_is_too_old_is_passed_over(tmp_path, monkeypatch):
    from covey.fleet.broker import embedded_broker

    for name, version in {"redis-server": "6.0.16", "valkey-server": "8.1.0"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho Server v={version} sha=0\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert embedded_broker(tmp_path).description == "valkey-server"
    os.remove(tmp_path / "valkey-server")
    assert embedded_broker(tmp_path).description.startswith("fakeredis")


@pytest.mark.full
def test_an_installed_redis_is_used_with_a_password_and_can_be_lost():
    with Fleet(**SMALL) as fleet:
        assert "fakeredis" not in fleet.process.output.read_text()
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", httpx.URL(fleet.broker_url).port, retry=None).ping()
        fleet.kill("broker")
        fleet.wait_until_ready()
        assert ask(fleet)["state"] == "succeeded"
