"""A fleet with keys: one owner fills it, and another sees none of it."""

import json
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from covey import Client, CoveyError
from covey.testing import ScriptedModel, call, hang
from covey_core.context import LearnedPhoto
from covey_store.database import Store
from covey_store.knowledge import learned
from tests.conftest import ROSTER
from tests.fleets import WEBHOOK_SECRET, Fleet
from tests.paths import ROOT
from tests.servers import wait_until

MASTER = "the-master-key"
PHOTO = ROOT / "examples/flamingo.jpg"
AGENTS = "echo,launcher,quizzer,chat,research,judge"
VARIABLES = {"COVEY_API_KEY": MASTER, "COVEY_AGENTS_DIR": ROSTER, "COVEY_AGENTS": AGENTS}


@pytest.fixture(scope="module")
def locked():
    more = {"COVEY_WEBHOOK_SECRET": WEBHOOK_SECRET, "COVEY_LOG_LEVEL": "debug", "COVEY_SLOTS": 2, "COVEY_MAX_QUEUED": 5}
    with ScriptedModel() as model, Fleet(**VARIABLES, **more, **model.env) as fleet:
        fleet.model = model
        yield fleet


def client_for(fleet, owner, *flags):
    made = json.loads(fleet.run("keys", "create", "--owner", owner, *flags, "--json").stdout)
    client = Client(fleet.url, made["key"])
    client.key = made
    return client


def test_no_route_gives_anything_without_a_key_or_to_another_owner(locked):
    owner, other = client_for(locked, "one"), client_for(locked, "two")
    document = owner.request(
        "PUT", "/v1/documents", params={"name": "hush.txt"}, content="The hush valve opens at noon."
    ).json()
    task = owner.ask("When does the hush valve open?", specialist="research", engine="direct", thread_id="hush")
    batch = owner.batches.wait(owner.batches.submit(["hush"], name="hush.jsonl", specialist="echo").id, 60)
    waiting = owner.submit("hush", specialist="launcher")
    with closing(Store(f"sqlite:///{locked.home}/covey.db")) as store:
        store.write(learned.add, "one", "an encoder", LearnedPhoto("att_1", "hush", b"1234"))
    values = {
        "label": "hush",
        "task_id": task.id,
        "batch_id": batch.id,
        "file_id": batch.output_file_id,
        "document_id": document["id"],
        "attachment_id": owner.batches.add_photo(PHOTO.read_bytes()),
        "memory_id": owner.request("GET", "/v1/memories").json()["data"][0]["id"],
        "approval_id": wait_until(lambda: (why := owner.get(waiting.id).waiting_for) and why.approval_id),
        "correction_id": locked.http.post(f"/v1/tasks/{task.id}/correction", json={"specialist": "echo"}).json()[
            "correction"
        ]["id"],
        "thread_id": "hush",
        "name": "echo",
        "verdict": "approve",
        "kind": "photos",
        "index": 0,
        "block": 0,
        "seq": 3,
        "user": "hush",
        "owner": "one",
    }
    body = {"input_file_id": batch.input_file_id}
    paths = httpx.get(f"{locked.url}/openapi.json").json()["paths"]
    routes = [
        (method.upper(), path)
        for path, methods in paths.items()
        for method in methods
        if path not in ("/healthz", "/readyz")
    ]
    assert len(routes) > 40
    for method, path in routes:
        url = path.format(**values)
        assert httpx.request(method, locked.url + url).status_code == 401, url
        answer = other.http.request(
            method, url, json=body if path.startswith("/v1/batches") and method == "POST" else None
        )
        if answer.is_success:
            assert "{" not in path or path in ("/v1/models/{name}", "/v1/users/{user}"), url
            assert "hush" not in answer.text, url
            assert not re.search(r"(task|batch|file|doc)_[0-9a-f]{8}", answer.text), url
        assert answer.status_code < 500, url
    assert owner.get(waiting.id).state == "waiting"
    assert len(owner.request("GET", "/v1/photos/learned/hush").json()["data"]) == 1

    asking = owner.wait(owner.submit("Quiz.", specialist="quizzer", thread_id="quiz").id, 30, until_asked=True)
    for stranger in (other, locked.client):
        assert stranger.http.post(f"/v1/tasks/{asking.id}/input", json={"value": "Oslo"}).status_code == 404
    history = [{"role": "user", "content": "Quiz."}, {"role": "assistant", "content": "Which city?"}]
    chat = {"model": "echo", "messages": [*history, {"role": "user", "content": "Oslo"}]}
    for thread_id in ("quiz", None):
        other.request("POST", "/v1/chat/completions", json=chat | {"thread_id": thread_id})
    assert owner.get(asking.id).waiting_for == asking.waiting_for

    assert owner.request("GET", "/v1/memories").json()["data"]
    assert "valve open" not in other.route("When does the hush valve shut?").model_dump_json()
    assert not other.ask("When does the hush valve open?", specialist="research", engine="direct").result.citations
    with pytest.raises(CoveyError, match="no attachment"):
        other.submit(images=[values["attachment_id"]], specialist="echo")


def test_a_key_is_stored_hashed_bounds_its_specialists_and_can_be_revoked(locked):
    client = client_for(locked, "three", "--specialists", "echo", "--requests-per-minute", 4)
    assert client.route("Tell me a joke about zorbling").specialist == "echo"
    for options in ({"specialist": "chat"}, {"mode": "single"}):
        with pytest.raises(CoveyError, match="may not use"):
            client.submit("Hi", **options)
    answers = [client.http.post("/v1/tasks?wait=30", json={"input": "Hi", "specialist": "echo"}) for _ in range(9)]
    assert any(each.status_code == 429 and each.headers["retry-after"] for each in answers)
    assert not any(client.key["key"].encode() in path.read_bytes() for path in locked.home.glob("covey.db*"))
    locked.run("keys", "revoke", client.key["id"])
    assert client.http.get("/v1/tasks").status_code == 401


def test_a_key_stops_at_its_spending_limit(locked):
    client = client_for(locked, "four", "--max-tokens", 10)
    assert client.ask("Hi", specialist="chat").error.code == "budget_exceeded"


def test_a_full_queue_answers_429(locked):
    locked.model.script(lambda _: hang())
    answer = wait_until(
        lambda: (
            (a := locked.http.post("/v1/tasks", json={"input": "Hi", "specialist": "chat"})).status_code != 202 and a
        )
    )
    for task in list(locked.client.tasks(specialist="chat")):
        locked.client.cancel(task.id)
    wait_until(lambda: locked.http.post("/v1/tasks", json={"input": "Hi", "specialist": "echo"}).is_success)
    assert (answer.status_code, answer.json()["error"]["code"], answer.headers["retry-after"]) == (
        429,
        "queue_full",
        "5",
    )


def test_logs_are_json_with_the_task_id_and_no_prompt_or_secret(locked):
    task = locked.client.ask("fail with this private prompt", specialist="echo")
    log = locked.home / "logs/worker-all.log"
    wait_until(lambda: task.id in log.read_text())
    assert any(json.loads(line).get("task_id") == task.id for line in log.read_text().splitlines() if line)
    assert not re.search(
        f"private prompt|{MASTER}|sk-scripted", "".join(each.read_text() for each in log.parent.iterdir())
    )


@pytest.mark.full
def test_doctor_checks_each_part_and_makes_a_real_tool_round_trip(locked):
    locked.model.script(
        lambda body: body["messages"][-1]["content"] if len(body["messages"]) > 1 else call("get_password")
    )
    checks = {each["part"]: each["state"] for each in json.loads(locked.run("doctor", "--json").stdout)["checks"]}
    assert {checks[part] for part in ("store", "broker", "queue general", "encoder", "model openai:scripted")} == {"ok"}
    broken = locked.run(
        "doctor", check=False, env={"COVEY_BROKER_URL": "redis://127.0.0.1:1", "COVEY_ENCODER": str(locked.folder)}
    )
    assert broken.returncode == 1
    assert "COVEY_BROKER_URL" in broken.stdout
    assert "text features alone" in broken.stdout


@pytest.mark.full
@pytest.mark.timeout(400)
def test_schemathesis_finds_no_server_error(postgres):
    with Fleet(**VARIABLES, COVEY_DATABASE_URL=postgres.new_database()) as fleet:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{fleet.url}/openapi.json",
            "-H",
            f"Authorization: Bearer {MASTER}",
        ]
        command += [
            "--checks",
            "not_a_server_error",
            "--max-examples",
            "15",
            "--seed",
            "1",
            "--phases",
            "coverage,fuzzing",
        ]
        done = subprocess.run(command, cwd=fleet.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-5000:] + fleet.logs()
