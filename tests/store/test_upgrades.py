"""Tasks that an earlier release left unfinished run to their end on this one."""

import gzip
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from covey_agents.roster import Roster
from covey_core.messages import Message
from covey_store import schema
from covey_store.admin import fleet
from covey_store.tables.tasks import tasks
from covey_store.tasks import approvals, lifecycle, queries
from covey_workers.runtime import digests
from tests.bench import Bench
from tests.store.released import unfinished

DUMPS = sorted(Path(__file__).with_name("released").glob("*.unfinished.sql.gz"))

# For each task: how its answer starts, and the model calls and the tools' effects that are still to come.
EXPECTED = {
    "queued": ("Kea (*Nestor notabilis*)", 0, []),
    "to be routed": ("The Kea is", 3, []),
    "timer": ("A plan.", 0, []),
    "approval": ("A plan.", 0, ["launch"]),
    "in its first review": ("Second draft.", 4, ["read 0", "read 1", "read 2"]),
    "in its second review": ("Second draft.", 1, []),
    "deck under review": ("2 cards", 0, []),
    "mid-loop": ("Done.", 1, []),
    "taxonomy in mid-loop": ("The Kea is", 1, []),
    "research in mid-loop": ("Done.", 1, []),
    "child in mid-loop": ("Done.", 2, []),
    "failed": ("Done.", 1, []),
}
SINCE_0_2_0 = {"research in mid-loop": ("That is not in your documents", 1, [])}


@pytest.fixture(params=DUMPS, ids=lambda path: path.name)
def upgraded(request, tmp_path, configure, scripted):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(gzip.decompress(request.param.read_bytes()).decode())
        old.execute("UPDATE approvals SET expires_at = ?", [time.time() + 600])
        old.execute("UPDATE tasks SET lease_until = 0 WHERE state = 'running'")
        old.commit()
    schema.upgrade(url := f"sqlite:///{tmp_path}/old.db")
    configure(COVEY_DATABASE_URL=url)
    unfinished.write_agents()
    scripted.script(unfinished.answer)
    with Bench() as bench:
        bench.expected = EXPECTED if request.param.name.startswith("0.1.0") else EXPECTED | SINCE_0_2_0
        yield bench


def keep_only(bench, label):
    """Cancel the other tasks, and give this one what the sweeper and a person would."""
    stored = bench.store.read(queries.list_tasks, "local", limit=100).tasks
    [task] = [each for each in stored if each.metadata.get("label") == label]
    bench.store.write(lifecycle.cancel, [each.id for each in stored if each.metadata and each is not task])
    bench.store.write(lifecycle.publish, [each.id for each in stored], again=True)
    bench.store.write(lifecycle.rescue_expired)
    bench.store.write(lifecycle.retry, task.id)
    for approval in bench.store.read(approvals.pending):
        bench.store.write(approvals.decide, approval.id, True, "local", None)
    return task.id


@pytest.mark.parametrize("label", EXPECTED)
def test_an_unfinished_task_ends_with_no_finished_call_repeated(upgraded, scripted, label):
    Path("ledger").touch()
    task, _ = upgraded.finish(keep_only(upgraded, label))
    answer, model_calls, effects = upgraded.expected[label]
    assert task.error is None
    assert task.result.text.startswith(answer)
    assert scripted.count == model_calls
    assert sorted(Path("ledger").read_text().splitlines()) == effects


def test_a_new_field_of_a_message_changes_no_digest(monkeypatch):
    class Later(Message):
        mood: str | None = None

    monkeypatch.setitem(digests._FIELD_NAMES, Later, digests._FIELD_NAMES[Message])
    asked = ["model_call", [Later(role="user", content="Hello")]]
    assert digests.matches("f660ace4e99debb1517d6518", asked)
    assert digests.matches("1:f660ace4e99debb1517d6518", asked)


def test_a_stored_roster_is_read_whatever_another_release_put_in_it(upgraded):
    hash = upgraded.store.read(lambda connection: connection.scalar(sa.select(tasks.c.roster)))
    stored = upgraded.store.read(fleet.get_roster, hash)
    stored["agents"]["taxonomy"] |= {"a_later_key": 1, "reasoning_effort": "a later value"}
    stored["agents"]["taxonomy"]["limits"]["a_later_limit"] = 1
    assert Roster.from_stored(stored | {"a_later_part": 1}).agents["taxonomy"].code == "builtin:taxonomy"


def test_a_new_roster_names_none_of_coveys_modules(bench, scripted):
    bench.submit("taxonomy", "Kea")
    assert "covey_agents" not in str(bench.store.read(fleet.get_roster, bench.store.read(fleet.newest_roster_hash)))
