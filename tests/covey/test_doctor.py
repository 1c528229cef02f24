"""`covey doctor` on disks. A test cannot fill one, so the system's answers about it are scripted."""

import errno
import os
import shutil
from itertools import takewhile

import pytest
import sqlalchemy as sa

from covey.doctor import examine
from covey_store import schema
from covey_store.database import create_engine


def findings(part):
    return [each for each in takewhile(lambda each: each.part != "broker", examine()) if each.part == part]


@pytest.mark.parametrize(
    ("free", "state", "words"),
    [(0, "failed", "is full"), (50 * 2**20, "warning", "nearly full: 50 MB"), (2**33, "ok", "8.0 GB")],
)
def test_it_says_how_full_the_disk_is(monkeypatch, tmp_path, free, state, words):
    usage = shutil.disk_usage(tmp_path)._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    [disk] = findings("disk")
    assert disk.state == state
    assert words in disk.message
    assert str(tmp_path) in disk.message
    assert list(tmp_path.iterdir()) == []


def test_a_spent_quota_is_a_full_disk(monkeypatch):
    def refuse(_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(os, "fsync", refuse)
    [disk] = findings("disk")
    assert disk.state == "failed"
    assert "is full" in disk.message


@pytest.mark.full
def test_it_names_a_postgres_server_that_has_no_room(configure, postgres):
    schema.upgrade(url := postgres.new_database())
    configure(COVEY_DATABASE_URL=url)
    assert [each.state for each in findings("store")] == ["ok"]

    engine = create_engine(url)
    with engine.begin() as connection:
        body = "BEGIN RAISE disk_full; END"
        connection.execute(sa.text(f"CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS '{body}'"))
        connection.execute(sa.text("CREATE EVENT TRIGGER no_room ON ddl_command_start EXECUTE FUNCTION refuse()"))
    engine.dispose()
    [store] = findings("store")
    assert store.state == "failed"
    assert "disk is full" in store.message
