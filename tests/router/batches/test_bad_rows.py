"""The router's work on a batch, run in this process on a real store."""

import io
import json

import pytest
import sqlalchemy as sa

from covey_core.api.batches import NewBatch
from covey_core.settings import get_settings
from covey_router.batches import results, sheet, work
from covey_router.service import Service
from covey_store.batches import batches, files
from covey_store.tables.tasks import tasks

PICKY = """
    import sys

    import covey
    from covey_core.errors import Unavailable

    class Picky(covey.Agent):
        purpose = "Repeats a text."

        def refusal(self, request):
            if request.text == "exit":
                sys.exit(1)
            if request.text == "outage":
                raise Unavailable("Its own service is down.")
            if request.text == "bug":
                raise KeyError("bug")

        def respond(self, ctx):
            return ctx.request.text
"""


@pytest.fixture
def service(configure, sqlite_url, write_agent, tmp_path):
    write_agent("picky.py", PICKY)
    # There is no broker, so the rows stay queued.
    configure(COVEY_DATABASE_URL=sqlite_url, COVEY_AGENTS="picky", COVEY_BROKER_URL=f"unix://{tmp_path}/none")
    service = Service(get_settings())
    yield service
    service.store.close()


def take_in(service, *lines):
    content = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    file_id = files.upload(service.store, "me", "rows.jsonl", "batch", io.BytesIO(content.encode()))
    batch_id = service.store.write(batches.create, "me", NewBatch(input_file_id=file_id, specialist="picky"))
    work._Job(service, service.store.read(batches.get, "me", batch_id), "test").run()
    return service.store.read(batches.get, "me", batch_id)


def lines_of(service, batch):
    return [json.loads(line) for line in b"".join(results.as_jsonl(service.store, batch)).splitlines()]


def outcomes(service, batch):
    found = [line["task"] or line for line in lines_of(service, batch)]
    return [each["error"]["code"] if each["error"] else each["state"] for each in found]


def execute(service, statement):
    service.store.write(lambda connection: connection.execute(statement))


@pytest.mark.parametrize("text", ["bug", "exit", "outage"])
def test_a_row_on_which_an_agents_refusal_raises_fails_alone(service, text):
    batch = take_in(service, {"input": "a"}, {"input": text}, {"input": "c"})
    assert outcomes(service, batch) == ["queued", "internal", "queued"]


def test_a_row_that_the_store_refuses_fails_alone(service):
    refuse = "CREATE TRIGGER refuse BEFORE INSERT ON {} WHEN NEW.custom_id = 'b' BEGIN SELECT RAISE(ABORT, 'no'); END"
    execute(service, sa.text(refuse.format(tasks.name)))
    batch = take_in(service, *({"id": name, "input": name} for name in "abc"))
    assert outcomes(service, batch) == ["queued", "internal", "queued"]
    assert [line["custom_id"] for line in lines_of(service, batch)] == ["a", "b", "c"]


def test_a_result_that_cannot_be_read_back_spoils_no_other(service):
    batch = take_in(service, *({"input": name} for name in "abc"))
    too_deep = {"text": "b", "engine": "direct", "data": {"a": json.loads("[" * 220 + "]" * 220)}}
    execute(service, tasks.update().where(tasks.c.line == 2).values(state="succeeded", finished_at=1, result=too_deep))
    assert outcomes(service, batch) == ["queued", "internal", "queued"]
    assert b"".join(sheet.as_sheet(service.store, batch, "csv")).count(b"unreadable") == 1
    assert b"".join(results.as_openai_file(service.store, batch, answered=False)).count(b'"internal"') == 1


@pytest.mark.parametrize("depth", [300, 5000])
def test_a_deep_row_in_openais_format_fails_alone(service, depth):
    line = '{"custom_id": "%s", "body": {"messages": [{"role": "user", "content": "a"}], "context": {"a": %s}}}'
    batch = take_in(service, line % ("a", "1"), line % ("b", "[" * depth + "]" * depth), line % ("c", "1"))
    assert outcomes(service, batch) == ["queued", "row_too_large", "queued"]


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_odd_values_are_stored_and_exported(service, form):
    odd = ['"\\ud800\\u0000"', "1e999", "9" * 400, "9" * 5000, "[" * 90 + "]" * 90, "[" * 900 + "]" * 900]
    rows = [f'{{"input": "a", "id": {each}, "\\ud800": {each}, "context": {{"a": {each}}}}}' for each in odd]
    batch = take_in(service, *rows)
    assert outcomes(service, batch) == [*["queued"] * 3, "invalid_json_line", "queued", "row_too_large"]
    assert b"".join(sheet.as_sheet(service.store, batch, form))


def test_a_batch_can_be_retried_only_if_a_row_failed_in_running(fleet):
    def ended(*rows):
        return fleet.client.batches.wait(fleet.client.batches.submit(list(rows), specialist="echo").id)

    bad_in_the_file, failed_in_running = ended("one", ""), ended("one", "fail")
    assert (bad_in_the_file.request_counts.failed, bad_in_the_file.can_retry) == (1, False)
    assert (failed_in_running.request_counts.failed, failed_in_running.can_retry) == (1, True)


def test_the_outline_of_json_that_names_no_request_has_its_keys(fleet):
    content = b'{"title": "x", "body": "hello"}\n{broken\n'
    file = fleet.http.post("/v1/files", files={"file": ("rows.jsonl", content)}, data={"purpose": "batch"}).json()
    columns = fleet.http.get(f"/v1/files/{file['id']}/outline").json()["columns"]
    assert [column["value"] for column in columns] == ["title", "body"]
