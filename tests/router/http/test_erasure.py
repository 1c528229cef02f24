"""After each kind of erasure, the text is searched for in a dump of the whole database."""

import json
import uuid
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from covey.client import Client
from covey.testing import ScriptedModel, call
from covey_store.database import create_engine
from tests.conftest import ROSTER
from tests.fleets import WEBHOOK_SECRET, Fleet
from tests.paths import ROOT
from tests.servers import wait_until

pytestmark = pytest.mark.full
AGENTS = '''
import covey

@covey.tool
def look_up(what: str) -> str:
    """Look it up."""
    return f"Found {what}."

class Finder(covey.Agent):
    purpose = "Finds."
    tools = [look_up]
    cache = True

class Boss(covey.Agent):
    purpose = "Delegates."
    subagents = ["finder"]

    def respond(self, ctx):
        return ctx.child("finder", ctx.request.text).result
'''


def finding(body):
    last = body["messages"][-1]
    return last["content"] if last["role"] == "tool" else call("look_up", what=last["content"])


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def running(request):
    database = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    variables = {"COVEY_DATABASE_URL": database, "COVEY_AGENTS_DIR": ROSTER, "COVEY_WEBHOOK_SECRET": WEBHOOK_SECRET}
    variables |= {"COVEY_ALLOWED_HOSTS": "127.0.0.1", "COVEY_API_KEY": "operator"}
    with ScriptedModel() as model:
        model.script(finding)
        fleet = Fleet(**model.env, **variables)
        (fleet.folder / ".covey/agents").mkdir(parents=True)
        (fleet.folder / ".covey/agents/team.py").write_text(AGENTS)
        with fleet:
            fleet.engine = create_engine(database or f"sqlite:///{fleet.home}/covey.db")
            yield fleet
            fleet.engine.dispose()


@pytest.fixture
def words():
    return SimpleNamespace(secret=f"hush{uuid.uuid4().hex}", other=f"kept{uuid.uuid4().hex}")


def places(fleet, word):
    """The tables that hold the word, and on SQLite the files whose bytes do."""
    found = set()
    with fleet.engine.connect() as connection:
        for table in sa.inspect(connection).get_table_names():
            rows = connection.exec_driver_sql(f'SELECT * FROM "{table}"')
            if any(word in repr(bytes(cell) if isinstance(cell, memoryview) else cell) for row in rows for cell in row):
                found.add(table)
    return found | {path.name for path in fleet.home.glob("covey.db*") if word.encode() in path.read_bytes()}


def erase(fleet, words, *arguments):
    assert len(places(fleet, words.secret)) > 1
    erased = json.loads(fleet.run("delete", *arguments, "--json").stdout)
    assert places(fleet, words.secret) == set()
    return erased


def test_a_task_goes_with_its_children_its_correction_and_what_later_turns_read_of_it(running, words, site):
    client, options = running.client, {"specialist": "boss", "thread_id": words.other}
    task = client.ask(f"find {words.secret}", **options, metadata={"note": words.secret}, webhook=site.serve("/", ""))
    assert words.secret in task.result.text
    later = client.ask(f"find {words.other}", specialist="finder", thread_id=words.other)
    client.request("POST", f"/v1/tasks/{task.id}/correction", json={"specialist": "echo"})
    wait_until(lambda: site.requests)

    assert later.id in erase(running, words, task.id)["warnings"][0]
    assert running.http.get(f"/v1/tasks/{task.id}").status_code == 404
    assert client.get(later.id).result == later.result
    assert running.run("trace", later.id, "--full").stdout
    assert client.ask("and?", specialist="echo", thread_id=words.other).result.data["history"][0].endswith(words.other)


def test_a_thread_goes_with_its_waiting_tasks_and_their_photos(running, words):
    thread = f"a/{words.secret}"
    photo = ROOT.joinpath("examples/flamingo.jpg").read_bytes() + words.secret.encode()
    running.client.ask(words.secret, specialist="echo", thread_id=thread, images=[photo])
    waiting = running.client.submit(words.secret, specialist="launcher", thread_id=thread)
    running.client.submit(words.secret, specialist="echo", thread_id=thread)
    wait_until(lambda: (why := running.client.get(waiting.id).waiting_for) and why.approval_id)
    assert erase(running, words, "--thread", thread)["deleted"] == 3


@pytest.mark.parametrize("is_thread_ended", [False, True])
def test_a_turn_that_waited_behind_a_task_keeps_neither_its_question_nor_its_history(running, words, is_thread_ended):
    client, context = running.client, {"questions": [f"Is it {words.secret}?"]}
    first = client.submit(words.secret, specialist="quizzer", thread_id=words.other, context=context)
    client.wait(first.id, 30, until_asked=True)
    second = client.submit("next", specialist="finder", thread_id=words.other)
    client.answer(first.id, "Yes")
    assert client.wait(second.id, 30).state == "succeeded"
    if is_thread_ended:
        client.request("DELETE", f"/v1/threads/{words.other}", params={"keep_tasks": True})
    erase(running, words, first.id)
    assert client.get(second.id).result.text == "Found next."


def test_a_batch_goes_with_its_files_and_a_row_cannot_go_alone(running, words):
    batch = running.client.batches.submit([f"zorble {words.secret} {number}" for number in range(3)])
    running.client.batches.wait(batch.id)
    row = running.http.get("/v1/tasks", params={"batch_id": batch.id}).json()["tasks"][0]
    assert running.http.delete(f"/v1/tasks/{row['id']}").status_code == 409
    assert erase(running, words, batch.id)["batches"] == 1


def test_a_user_is_listed_and_erased_by_metadata_and_no_other_is(running, words):
    for user, text in ((words.secret, words.secret), (words.secret, f"{words.secret} again"), ("bo", words.other)):
        running.client.ask(text, specialist="finder", metadata={"user": user})
    listed = running.run("tasks", "--metadata", f"user={words.secret}", "--json").stdout
    assert len(json.loads(listed)) == 2
    assert "--yes" in running.run("delete", "--user", words.secret, check=False).stderr
    assert erase(running, words, "--user", words.secret, "--yes")["deleted"] == 2
    assert "task_inputs" in places(running, words.other)


def test_an_owner_goes_with_documents_findings_and_lists(running, words):
    running.client.ask(words.other, specialist="echo")
    key = json.loads(running.run("keys", "create", "--owner", "ann", "--json").stdout)["key"]
    with Client(running.url, key) as ann:
        ann.request("PUT", "/v1/documents", params={"name": "a.txt"}, content=f"The {words.secret} dam is from 1931.")
        ann.request("PUT", "/v1/lists/places/home", json={"items": [words.secret]})
        ann.ask(f"When is the {words.secret} dam from?", specialist="research", engine="direct")
        ann.ask(words.secret, specialist="boss")
        ann.batches.submit([f"zorble {words.secret}"] * 20)
        ann.submit(words.secret, specialist="sleeper")
        assert ann.http.delete("/v1/owners/local").status_code == 403
    erase(running, words, "--owner", "ann", "--yes")
    assert "task_inputs" in places(running, words.other)
