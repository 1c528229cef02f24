import gzip
import sqlite3
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from covey_agents.roster import Roster
from covey_core.errors import SetupError
from covey_core.tasks import Route
from covey_store import metrics, schema
from covey_store.admin import corrections, fleet, keys, overlays
from covey_store.batches import batches
from covey_store.database import Store
from covey_store.knowledge import documents, memories
from covey_store.tasks import lifecycle, queries
from tests.store.tasks.moves import execute, new_task

FIXTURES = sorted(Path(__file__).with_name("released").glob("*[0-9].sql.gz"))


def test_the_migrations_build_the_declared_schema(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_newer_schema_is_refused_untouched(store, database_url):
    store.write(lambda connection: connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'")))
    for attempt in (schema.upgrade, schema.require_current):
        with pytest.raises(SetupError, match="newer Covey"):
            attempt(database_url)
    assert store.read(lambda connection: connection.scalar(sa.text("SELECT * FROM alembic_version"))) == "9999"


def test_there_is_a_database_of_each_release():
    assert {"0.1.0.sql.gz", f"{version('covey')}.sql.gz"} <= {path.name for path in FIXTURES}


@pytest.mark.parametrize("dump", FIXTURES, ids=lambda path: path.name)
def test_a_database_of_an_earlier_release_opens_whole(dump, tmp_path):
    def counts(tables=None):
        with closing(sqlite3.connect(tmp_path / "old.db")) as old:
            tables = tables or [name for (name,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            return {table: old.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables}

    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript(gzip.decompress(dump.read_bytes()).decode())
    before = counts()
    schema.upgrade(url := f"sqlite:///{tmp_path}/old.db")
    assert counts(before) == before

    with closing(Store(url)) as store:
        tasks = store.read(queries.list_tasks, "local", limit=1000).tasks
        assert len(tasks) == before["tasks"]
        assert {"succeeded", "failed", "cancelled", "waiting"} <= {t.state for t in tasks}
        assert sum(len(store.read(queries.get_events, "local", task.id)[0]) for task in tasks) == before["events"]
        assert all(store.read(queries.get_request, task.id).messages for task in tasks)
        assert any(task.result and "Nestor notabilis" in task.result.text for task in tasks)
        for hash in store.read(lambda connection: connection.scalars(sa.text("SELECT hash FROM rosters")).all()):
            assert Roster.from_stored(store.read(fleet.get_roster, hash)).agents
        assert store.read(batches.page, "local", limit=10)[0].request_counts.completed == 2
        assert store.read(documents.list_documents, "local")
        assert store.read(memories.list_findings, "local", 10)
        assert store.read(keys.list_keys)
        assert store.read(corrections.list_corrections)
        assert store.read(overlays.in_force)
        assert store.read(metrics.all_time)["agent:taxonomy"]["succeeded"] >= 1


def test_earlier_corrections_of_follow_ups_are_marked_as_such(store, database_url):
    for method in ("thread", "classifier"):
        task = replace(new_task(), route=Route(specialist="a", method=method, confidence=1, reason="A test."))
        store.write(lifecycle.submit, [task])
        store.write(corrections.record, task.id, method, "a", "b", "local")
    for undoing in (
        "DROP TABLE schedules",
        "ALTER TABLE tasks DROP COLUMN traceparent",
        "ALTER TABLE cached_replies DROP COLUMN owner",
        "DROP INDEX tasks_in_threads",
        "ALTER TABLE events DROP COLUMN input",
        "DROP TABLE learned_photos",
        "DROP TABLE saved_lists",
        "ALTER TABLE passages DROP COLUMN page",
        "ALTER TABLE corrections DROP COLUMN is_follow_up",
        "UPDATE alembic_version SET version_num = '0007'",
    ):
        execute(store, sa.text(undoing))
    schema.upgrade(database_url)
    marked = {each.text: each.is_follow_up for each in store.read(corrections.list_corrections)}
    assert marked == {"thread": True, "classifier": False}
