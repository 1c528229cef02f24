import asyncio
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

from covey import AsyncClient
from covey.testing import call, drip, hang, refuse, say
from tests.fleets import WEBHOOK_SECRET
from tests.servers import wait_until

ECHO = {"input": "Hello", "specialist": "echo"}


def test_a_task_is_202_at_once_or_200_when_it_ends_in_time(fleet):
    queued, ended = fleet.http.post("/v1/tasks", json=ECHO), fleet.http.post("/v1/tasks?wait=30", json=ECHO)
    assert (queued.status_code, queued.json()["waiting_for"]["reason"], ended.status_code) == (202, "queue", 200)
    assert fleet.http.get(queued.headers["location"], params={"wait": 30}).json()["result"]["text"] == "Hello"
    assert [event.type for event in fleet.client.trace(ended.json()["id"])] == ["routed", "claimed", "finished"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"input": "  "}, 422, "empty"),
        ({"input": 5}, 422, "`input`"),
        ([], 422, "JSON object"),
        ({"input": "a", "speciallist": "chat"}, 422, "speciallist"),
        ({"input": "a", "specialist": "taxonomi"}, 422, "Did you mean taxonomy?"),
        ({"input": "a", "specialist": "router"}, 422, "no specialist"),
        ({"input": "a", "mode": "loud"}, 422, "hybrid"),
        ({"input": "a", "model": "openai:dear"}, 422, "configured"),
        ({"input": "a", "webhook": "file:///a"}, 422, "webhook"),
        ({"input": "a" * 2**20 + "a"}, 413, "1 MB"),
        ({"images": ["data:image/png;base64,aGVsbG8="]}, 422, "Image 1"),
        ({"images": ["photos/a.jpg"]}, 422, "no file paths"),
    ],
)
def test_bad_input_names_its_cause_and_queues_nothing(fleet, body, status, cause):
    newest = fleet.http.get("/v1/tasks?limit=1").json()["next_cursor"]
    answer = fleet.http.post("/v1/tasks", json=body)
    assert answer.status_code == status
    assert cause in answer.json()["error"]["message"]
    assert fleet.http.get("/v1/tasks?limit=1").json()["next_cursor"] == newest


def test_a_lone_surrogate_and_nan_in_a_body_are_stored(fleet):
    body = b'{"input": "a\\ud800\\u0000", "specialist": "echo", "metadata": {"n": NaN}}'
    task = fleet.http.post("/v1/tasks?wait=30", content=body, headers={"content-type": "application/json"}).json()
    assert (task["result"]["text"], task["metadata"]) == ("a\ufffd\ufffd", {"n": None})


def test_racing_duplicates_make_one_task_and_another_body_is_refused(fleet):
    headers = {"Idempotency-Key": f'"{uuid.uuid4()}"'}
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: fleet.http.post("/v1/tasks", json=ECHO, headers=headers), range(8)))
    assert len({answer.json()["id"] for answer in answers}) == 1
    assert fleet.http.post("/v1/tasks", json=ECHO | {"input": "Other"}, headers=headers).status_code == 422


def test_the_event_stream_resumes_and_the_list_pages(fleet):
    thread = str(uuid.uuid4())
    ids = [fleet.client.ask(f"Turn {n}", specialist="echo", thread_id=thread).id for n in range(3)]
    stream = fleet.http.get(f"/v1/tasks/{ids[0]}/events", headers={"Last-Event-ID": "3"}).text
    assert [line for line in stream.splitlines() if line.startswith(("id:", "event:"))] == ["id: 4", "event: finished"]
    assert [task.id for task in fleet.client.tasks(thread_id=thread, limit="2")] == ids[::-1]
    assert fleet.client.get(ids[1]).result.data["history"] == ["Turn 0", "Turn 0"]
    fleet.run("memory", "delete", "--thread", thread)
    assert fleet.client.ask("Again", specialist="echo", thread_id=thread).result.data["history"] == []


def test_cancel_stops_waiting_and_running_tasks_and_retry_opens_a_failed_one(fleet):
    before = fleet.model.count
    fleet.model.script(hang(), refuse(401), "Hello.")
    tasks = [fleet.client.submit("Go.", specialist=name) for name in ("sleeper", "chat")]
    fleet.model.wait_for(before + 1)
    assert [fleet.client.cancel(task.id).state for task in tasks] == ["cancelled", "cancelled"]
    assert fleet.http.post(f"/v1/tasks/{tasks[0].id}/retry").status_code == 409
    failed = fleet.client.ask("Go.", specialist="chat")
    assert fleet.run("retry", failed.id).stdout == "Hello.\n"


def test_ask_prints_the_answer_and_trace_draws_its_steps(fleet):
    fleet.model.script(call("get_bird_info", name="Kea"), "It is in Strigopidae.")
    task = json.loads(fleet.run("ask", "Which family is the kea in?", "--json").stdout)
    assert (task["result"]["engine"], task["result"]["data"]["species"][0]["iucn"]) == ("model", "EN")
    assert 'Called get_bird_info(name="Kea")' in fleet.run("trace", task["id"]).stdout
    failed = fleet.run("ask", "fail", "--specialist", "echo", check=False)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "told_to" in failed.stderr


def test_the_async_client_streams_and_runs_batches(fleet):
    async def use():
        async with AsyncClient(fleet.url) as client:
            task = await client.submit("Hi", specialist="chat", stream=True)
            text = [event.text async for event in client.stream(task.id) if event.type == "text"]
            batch = await client.batches.wait((await client.batches.submit(["a", "b"], specialist="echo")).id, 60)
            return "".join(text), [row.task.result.text for row in await client.batches.results(batch.id)]

    fleet.model.script(drip("One two three.", interval=0.2))
    assert asyncio.run(use()) == ("One two three.", ["a", "b"])


def test_metrics_and_stats_count_what_the_workers_did(fleet):
    def samples():
        families = text_string_to_metric_families(fleet.http.get("/metrics").text)
        return {
            (each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples
        }

    before = samples()
    fleet.model.script(say("Hi.").using(30, 4))
    fleet.client.ask("Hi", specialist="chat")
    grown = {key: value - before.get(key, 0) for key, value in samples().items()}
    assert grown["covey_tokens_total", "chat", "input"] == 30
    assert grown["covey_tasks_total", "chat", "succeeded"] == 1
    assert grown["covey_task_seconds_count", "chat"] == 1
    assert samples()["covey_queue_slots", "general"] == 100
    assert json.loads(fleet.run("stats", "--since", "1h", "--json").stdout)["agents"]["chat"]["input_tokens"] >= 30
    assert "chat" in fleet.run("stats").stdout
    assert fleet.http.get("/v1/stats?since=soon").status_code == 422


@pytest.mark.parametrize("headers", [{"Origin": "https://example.org"}, {"Host": "example.org"}, {"Origin": "null"}])
def test_without_a_key_other_sites_are_refused(fleet, headers):
    assert fleet.http.post("/v1/tasks", json=ECHO, headers=headers).status_code == 403
    assert fleet.http.get("/v1/tasks", headers={"Origin": fleet.url}).status_code == 200


def test_an_ended_task_and_batch_send_a_signed_webhook_until_it_is_taken(fleet, site):
    received = []

    def receive(handler):
        body = handler.rfile.read(int(handler.headers["content-length"]))
        received.append((handler.headers["webhook-id"], Webhook(WEBHOOK_SECRET).verify(body, dict(handler.headers))))
        handler.send_response(500 if len(received) == 1 else 204)
        handler.send_header("content-length", "0")
        handler.end_headers()

    site.routes["/hook"] = receive
    task = fleet.client.ask("Hello", specialist="echo", webhook=f"{site.url}/hook")
    wait_until(lambda: received)
    batch = fleet.client.batches.submit(["a"], specialist="echo", webhook=f"{site.url}/hook")
    wait_until(lambda: len(received) == 3)
    told = sorted((event["type"], event["data"]["id"]) for _, event in received)
    assert told == [("batch.completed", batch.id), *[("task.succeeded", task.id)] * 2]
    assert len(dict(received)) == 2
