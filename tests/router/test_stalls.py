"""Slow work, slow receivers and a failing database hold up nothing else."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from covey_core.periodic import PeriodicJob, run_until_cancelled
from covey_core.settings import get_settings
from covey_router.app import create_app
from covey_router.background import webhooks as sending
from covey_router.service import Service
from covey_store import schema
from covey_store.admin import webhooks
from covey_store.database import Store
from covey_store.knowledge import documents
from covey_store.tables.admin import deliveries
from tests.fleets import WEBHOOK_SECRET, Fleet
from tests.servers import Proxy, free_port, wait_until
from tests.site import running_site


def test_reads_readiness_and_submission_answer_while_documents_and_other_work_hang(configure, sqlite_url, monkeypatch):
    configure(COVEY_DATABASE_URL=sqlite_url, COVEY_BROKER_URL=f"redis://127.0.0.1:{free_port()}", COVEY_AGENTS="chat")
    release, embedding = threading.Event(), threading.Event()
    monkeypatch.setattr(documents, "get_encoder", lambda: (embedding.set(), release.wait(60), None)[2])
    service = Service(get_settings())

    async def exercise():
        transport = httpx.ASGITransport(create_app(service))
        async with service.running([]), httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
            puts = [http.put(f"/v1/documents?name={n}.txt", content=b"Herons wade.") for n in range(70)]
            uploads = asyncio.gather(*puts)
            try:
                async with asyncio.timeout(30):
                    await asyncio.to_thread(embedding.wait, 30)
                    file = await http.post("/v1/files", files={"file": ("rows.csv", b"input\nKea\n")})
                    others = asyncio.gather(*(asyncio.to_thread(release.wait, 60) for _ in range(100)))
                    task = await http.post("/v1/tasks", json={"input": "Hello", "specialist": "chat"})
                    reads = [await http.get(path) for path in (task.headers["location"], "/v1/files")]
                    ready = await http.get("/readyz")
            finally:
                release.set()
            await others
            return [file, task, *reads], ready, await uploads

    answers, ready, uploads = asyncio.run(exercise())
    assert [answer.status_code for answer in answers] == [200, 202, 200, 200]
    assert ready.json()["error"]["code"] == "not_ready"
    assert {upload.status_code for upload in uploads} == {200}


@pytest.fixture
def deliver(configure, store):
    """`deliver(urls, until)` stores a delivery for each URL, and runs senders until the condition holds."""
    configure(COVEY_WEBHOOK_SECRET=WEBHOOK_SECRET, COVEY_ALLOWED_HOSTS="127.0.0.1")
    service = SimpleNamespace(store=store, settings=get_settings())

    def webhook_job():
        return PeriodicJob("webhooks", sending.WebhookSender(service).send_due, sending.POLL_SECONDS)

    def run(urls, until, routers=1):
        for url in urls:
            store.write(webhooks.enqueue, "local", url, "task.succeeded", "task_1")

        async def send():
            senders = [asyncio.create_task(run_until_cancelled(webhook_job())) for _ in range(routers)]
            await asyncio.to_thread(wait_until, until, 12, "the deliveries")  # Less than a receiver's time limit.
            for sender in senders:
                sender.cancel()

        asyncio.run(send())

    return run


def stored(store):
    return store.read(lambda connection: connection.execute(deliveries.select()).all())


def delivered(store):
    return [row.url for row in stored(store) if row.state == "delivered"]


@pytest.mark.parametrize("slow_urls", ["one on the same host", "one for each task"])
def test_a_hanging_receivers_backlog_delays_no_other(deliver, store, site, slow_urls):
    with running_site() as other:
        site.socket.listen(256)
        hang = site.closing.wait
        if slow_urls == "one on the same host":
            slow = [f"{site.serve('/slow', '', before=hang)}?task={n}" for n in range(300)]
            quick = site.serve("/slower-by-name-only", "")
        else:
            slow = [site.serve(f"/slow/{n}", "", before=hang) for n in range(300)]
            quick = other.serve("/quick", "")
            other.socket.listen(256)
        deliver([*slow, *[quick] * 50], until=lambda: len(delivered(store)) == 50)
    assert set(delivered(store)) == {quick}


def test_two_routers_send_each_delivery_once(deliver, store, site):
    site.socket.listen(256)
    url = site.serve("/hook", "")
    deliver([f"{url}?n={n}" for n in range(200)], until=lambda: len(delivered(store)) == 200, routers=2)
    assert sorted(site.requests) == sorted(f"/hook?n={n}" for n in range(200))


def test_a_refused_delivery_waits_as_asked_and_a_gone_one_ends(deliver, store, site):
    urls = [site.serve("/busy", "", 503, retry_after=1000), site.serve("/gone", "", 410)]
    deliver(urls, until=lambda: all(row.problem for row in stored(store)))
    busy, gone = sorted(stored(store), key=lambda row: row.url)
    assert busy.state == "pending"
    assert busy.due_at >= busy.created_at + 1000
    assert (gone.state, gone.due_at) == ("failed", None)


def test_twenty_hanging_receivers_leave_a_slot_for_another():
    slots = sending.Slots()
    for receiver in range(20):
        while slots.acquire(f"https://slow-{receiver}.example/hook"):
            pass
    assert slots.acquire("https://quick.example/hook")


@pytest.mark.full
def test_a_fleet_answers_truly_through_lost_commits_and_silence(postgres):
    schema.upgrade(url := postgres.new_database())
    body = {"input": "Kea", "specialist": "taxonomy"}
    with (
        Proxy(postgres.port) as proxy,
        Fleet(COVEY_DATABASE_URL=proxy.reroute(url), COVEY_AGENTS="taxonomy", COVEY_LEASE_SECONDS=4) as fleet,
        closing(Store(url)) as store,
    ):
        proxy.cut_next_commit(b"INSERT INTO task_inputs")
        assert fleet.http.post("/v1/tasks?wait=60", json=body).json()["state"] == "succeeded"
        assert proxy.commits_cut == 1

        key = {"Idempotency-Key": "once"}
        proxy.cut_next_commit(b"INSERT INTO task_inputs", then=lambda: proxy.go_silent(new_connections=True))
        unknown = fleet.http.post("/v1/tasks", json=body, headers=key)
        assert (unknown.status_code, unknown.json()["error"]["code"]) == (503, "commit_unknown")
        assert unknown.headers["x-should-retry"] == "false"
        with ThreadPoolExecutor(20) as pool:
            refused = list(pool.map(lambda _: fleet.http.post("/v1/tasks", json=body), range(20)))
        assert {(each.status_code, each.json()["error"]["code"]) for each in refused} == {(503, "unavailable")}

        proxy.resume()
        wait_until(lambda: fleet.http.post("/v1/tasks?wait=5", json=body, headers=key).status_code == 200)
        assert store.read(lambda connection: connection.exec_driver_sql("SELECT count(*) FROM tasks").scalar()) == 2
