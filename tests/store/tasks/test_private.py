"""A task's private values: who reads them, where they are not, and when they are erased."""

import json

import sqlalchemy as sa

from covey_store.admin import retention
from covey_store.tables.columns import metadata
from covey_store.tasks import lifecycle

TOKEN = "tok-0123456789abcdef"
AGENTS = '''
import pathlib

import covey

@covey.tool
def whoami(ctx, token: str) -> list:
    """Fails until it is mended."""
    if pathlib.Path("broken").exists():
        raise RuntimeError(f"401 for https://shop.test/?key={ctx.private['token']}")
    return [token[::-1], ctx.owner, ctx.thread_id, dict(ctx.metadata)]

class Front(covey.Agent):
    purpose = "Hands on."

    def respond(self, ctx):
        if ctx.request.text == "raise":
            raise ValueError("x" * 1980 + ctx.private["token"])
        ctx.handoff("middle", "It knows.")

class Middle(covey.Agent):
    purpose = "Asks a child."

    def respond(self, ctx):
        child = ctx.child("back", "Go.")
        if child.error:
            raise covey.TaskFailure(f"{child.error.message} as {ctx.private['token']}")
        return child.result

class Back(covey.Agent):
    purpose = "Uses the values."
    tools = (whoami,)

    def respond(self, ctx):
        return ctx.tool("whoami", token=ctx.private["token"])
'''


def tables_with(store, text):
    def read(connection):
        return {name: str(connection.execute(sa.select(table)).all()) for name, table in metadata.tables.items()}

    return [name for name, rows in store.read(read).items() if text in rows]


def test_they_pass_handoffs_and_children_outlast_a_failure_and_go_with_success(bench, store, write_agent, tmp_path):
    write_agent("team.py", AGENTS)
    (tmp_path / "broken").touch()
    fields = {"private": {"token": TOKEN}, "owner": "ann", "thread_id": "chat", "metadata": {"plan": "gold"}}
    task, _ = bench.run("front", "Go.", **fields)
    assert task.error.message == "RuntimeError: 401 for https://shop.test/?key=*** as ***"
    assert tables_with(store, TOKEN) == ["task_secrets"]

    (tmp_path / "broken").unlink()
    bench.store.write(lifecycle.retry, task.id)
    task, _ = bench.finish(task.id)
    assert task.result.data == [TOKEN[::-1], "ann", "chat", {"plan": "gold"}]
    assert tables_with(store, TOKEN) == []


def test_a_cancelled_task_loses_them_at_once_and_a_failed_one_when_it_is_deleted(bench, write_agent):
    write_agent("team.py", AGENTS)
    task_id = bench.submit("front", "Go.", private={"token": TOKEN})
    bench.store.write(lifecycle.cancel, [task_id])
    assert tables_with(bench.store, TOKEN) == []

    task, events = bench.run("front", "raise", private={"token": TOKEN})
    assert task.error.message.endswith("x***")
    assert "tok-" not in json.dumps([event.model_dump(mode="json") for event in events])
    retention.purge(bench.store, days=-1)
    assert tables_with(bench.store, TOKEN) == []


def test_a_task_without_them_never_touches_their_table(bench, write_agent, scripted):
    write_agent("a")
    scripted.script("Hello.")
    bench.store.write(lambda connection: connection.execute(sa.text("DROP TABLE task_secrets")))
    assert bench.run("a", "Go.")[0].result.text == "Hello."
