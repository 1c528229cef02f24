"""`Express` answers and stores what FastAPI's own route does."""

import asyncio
import json
import re

import pytest
import sqlalchemy as sa

from covey_router.app import create_app
from covey_router.http import express
from covey_router.tasks import service as tasks
from covey_store.tables.tasks import tasks as task_table

GOOD = {"input": "Hello", "specialist": "echo"}
RAW = '{"input": "Hi", "specialist": "echo", %s}'
IDS_AND_TIMES = re.compile(r"(task|budget)_[0-9a-f]{8,}|\d{4}-\d\d-\d\dT[\d:.]+Z")


def in_one_message(app):
    """httpx hands an application the body and its end as two messages. A server gives a small body as one."""

    async def joined(scope, receive, send):
        async def receive_whole():
            first = await receive()
            if first.get("more_body"):
                return await receive() | {"body": first["body"]}
            return first

        await app(scope, receive_whole, send)

    return joined


@pytest.fixture
def both_ways(make_service, send, monkeypatch):
    """Sends a request each way. Gives the two outcomes, and whether `Express` answered the first itself."""
    service = make_service()
    fast, stock = create_app(service), create_app(service)
    stock.user_middleware = [each for each in stock.user_middleware if each.cls is not express.Express]
    taken = []
    submit_task = express.submit_task

    def noting(*arguments, **options):
        taken.append(True)
        return submit_task(*arguments, **options)

    monkeypatch.setattr(express, "submit_task", noting)

    def outcome(app, body, query, headers):
        content = body if isinstance(body, str) else json.dumps(body)
        answer = send(
            in_one_message(app),
            "POST",
            f"/v1/tasks{query}",
            content=content,
            headers={"content-type": "application/json", **headers},
        )
        stored = service.store.read(lambda connection: connection.execute(sa.select(task_table)).mappings().all())
        rows = [{name: value for name, value in row.items() if not isinstance(value, float)} for row in stored]
        requests = [asyncio.run(tasks.get_request(service, "local", row["id"])) for row in stored]
        service.store.write(lambda connection: connection.execute(task_table.delete()))
        service._recent.clear()
        assert int(answer.headers.pop("content-length")) == len(answer.content)
        parts = {
            "status": answer.status_code,
            "headers": dict(answer.headers),
            "body": answer.text,
            "rows": rows,
            "requests": requests,
        }
        return {name: IDS_AND_TIMES.sub("*", repr(part)) for name, part in parts.items()}

    def run(body, query="", headers=None):
        return outcome(fast, body, query, headers or {}), outcome(stock, body, query, headers or {}), bool(taken)

    return run


@pytest.mark.parametrize(
    ("body", "query", "headers", "status"),
    [
        (GOOD, "", {}, 202),
        (GOOD, "?wait=0.01", {"idempotency-key": '"k"'}, 202),
        (GOOD | {"priority": "batch", "thread_id": "t", "stream": "true", "budget": {"tokens": 5}}, "", {}, 202),
        (GOOD | {"input": "Łódź \x00 🐦", "metadata": {"a": [1, 2.0, None]}, "context": {"n": 2**70}}, "", {}, 202),
        (RAW % '"input": "The last one counts"', "", {}, 202),
        (RAW % '"context": {"x": NaN, "y": 1e999}', "", {}, 202),
        (GOOD | {"input": ""}, "", {}, 422),
        (GOOD | {"specialist": "nobody"}, "", {}, 422),
        (GOOD | {"metadata": {"a": "b" * 70_000}}, "", {}, 413),
        (GOOD, "", {"idempotency-key": ""}, 400),
    ],
)
def test_a_request_that_express_takes_ends_as_the_stock_way_does(both_ways, body, query, headers, status):
    fast, stock, taken = both_ways(body, query, headers)
    assert taken
    assert fast["status"] == str(status)
    assert fast == stock


@pytest.mark.parametrize(
    ("body", "query", "headers"),
    [
        ("not JSON", "", {}),
        ("", "", {}),
        ([GOOD], "", {}),
        (GOOD | {"unknown": 1}, "", {}),
        (GOOD | {"priority": "urgent"}, "", {}),
        (GOOD | {"input": "\ud800 alone"}, "", {}),
        (RAW % ('"context": {"a": ' + "[" * 60 + "]" * 60 + "}"), "", {}),
        (GOOD, "?wait=-1", {}),
        (GOOD, "", {"content-type": "text/plain"}),
    ],
)
def test_any_other_request_reaches_the_stock_way_whole(both_ways, body, query, headers):
    fast, stock, taken = both_ways(body, query, headers)
    assert not taken
    assert fast == stock
