"""`private` by every way in, on a fleet whose tools also have a Celery app of their own."""

import json
import sqlite3
from contextlib import closing

import pytest
import redis

from tests.fleets import Fleet
from tests.servers import Redis, wait_until

pytestmark = pytest.mark.full

TOKEN = "tok-0123456789"
AGENTS = '''
import covey
from celery import Celery, shared_task

app = Celery("shop")
app.conf.task_default_queue = "shop"

@shared_task(name="shop.mail")
def mail():
    pass

@covey.tool
def send_mail() -> str:
    """Queue a mail."""
    mail.delay()
    return "Queued."

class Mirror(covey.Agent):
    purpose = "Shows that it has the values, without showing them."
    tools = (send_mail,)

    def respond(self, ctx):
        if ctx.request.text == "mail":
            return ctx.tool("send_mail")
        if ctx.request.text == "fail":
            raise ValueError(ctx.private["token"])
        if ctx.request.text == "wait":
            ctx.wait(600, "It waits.")
        return " ".join(value[::-1] for value in ctx.private.values())
'''


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    (folder / "shop.py").write_text(AGENTS)
    database = folder.parent / "private.db"
    variables = {"COVEY_AGENTS_DIR": folder, "COVEY_AGENTS": "mirror", "COVEY_DATABASE_URL": f"sqlite:///{database}"}
    with Redis() as theirs, Fleet(**variables, CELERY_BROKER_URL=theirs.url, COVEY_LOG_LEVEL="debug") as fleet:
        fleet.their_broker, fleet.database = theirs.url, database
        yield fleet
        assert TOKEN not in fleet.logs()


def copies(shop):
    with closing(sqlite3.connect(shop.database)) as connection:
        return sum(TOKEN in line for line in connection.iterdump())


def test_rest_the_chat_route_and_the_command_carry_it_and_no_reply_does(shop):
    private = {"token": TOKEN}
    task = shop.client.ask("Go.", specialist="mirror", private=private)
    assert task.result.text == TOKEN[::-1]
    body = {"model": "mirror", "messages": [{"role": "user", "content": "Go."}], "private": private}
    assert shop.http.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]["content"] == TOKEN[::-1]
    (shop.folder / "me.json").write_text(json.dumps(private))
    assert shop.run("ask", "Go.", "--specialist", "mirror", "--private", "@me.json").stdout.strip() == TOKEN[::-1]

    waiting = shop.client.submit("wait", specialist="mirror", private=private)
    shown = [shop.http.get(f"/v1/tasks/{waiting.id}{part}").text for part in ("", "/trace", "/request")]
    assert TOKEN not in "".join(shown)
    shop.client.cancel(waiting.id)
    assert copies(shop) == 0


@pytest.mark.parametrize("private", [TOKEN, [TOKEN], {"token": TOKEN * 10_000}], ids=["text", "list", "large"])
def test_a_bad_value_is_refused_without_being_quoted(shop, private):
    bodies = {"tasks": {"input": "Go."}, "chat/completions": {"messages": [{"role": "user", "content": "Go."}]}}
    for path, body in (bodies | {"batches": {"input_file_id": "file_1"}}).items():
        refusal = shop.http.post(f"/v1/{path}", json=body | {"private": private})
        assert refusal.is_client_error
        assert "`private" in refusal.text
        assert TOKEN not in refusal.text


def test_a_batchs_rows_get_it_and_only_a_row_that_can_be_retried_keeps_it(shop):
    batches, options = shop.client.batches, {"specialist": "mirror", "private": {"token": TOKEN}}
    batch = batches.submit(["fail", "wait"], **options)
    wait_until(lambda: batches.get(batch.id).request_counts.failed)
    assert copies(shop) == 3
    batches.wait(batches.cancel(batch.id).id)
    assert copies(shop) == 0

    batch = batches.wait(batches.submit(["Go.", {"input": "Go.", "private": {"user": "ann"}}, "fail"], **options).id)
    plain, own, failed = batches.results(batch.id)
    assert (plain.task.result.text, own.task.result.text) == (TOKEN[::-1], f"{TOKEN[::-1]} nna")
    assert own.columns == {"input": "Go."}
    assert failed.task.error.message == "ValueError: ***"
    assert copies(shop) == 1


def test_a_tools_own_celery_task_goes_to_its_own_app_and_broker(shop):
    assert shop.client.ask("mail", specialist="mirror").result.text == "Queued."
    with redis.Redis.from_url(shop.their_broker) as theirs:
        assert [json.loads(each)["headers"]["task"] for each in theirs.lrange("shop", 0, -1)] == ["shop.mail"]
        assert [key for key in theirs.scan_iter() if b"shop" not in key] == []
