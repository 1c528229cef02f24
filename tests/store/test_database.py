import pytest
import sqlalchemy as sa

from covey_core.errors import SetupError, Unavailable
from covey_store import schema
from covey_store.database import Store
from covey_store.tasks import queries
from tests.store.tasks.moves import look, submit


def failing(times):
    """A store function that meets this many errors of the kind that an outage gives, and then returns its tries."""
    tries = []

    def function(connection):
        tries.append(1)
        if len(tries) <= times:
            raise sa.exc.OperationalError("SELECT 1", None, Exception("the connection was closed"))
        return len(tries)

    return function


@pytest.mark.parametrize(("way", "tries"), [("read", 2), ("write", 3)])
def test_a_passing_error_is_tried_again_and_a_lasting_one_is_an_outage(store, way, tries):
    run = getattr(store, way)
    assert run(failing(tries - 1)) == tries
    with pytest.raises(Unavailable, match="cannot be reached"):
        run(failing(tries))


@pytest.mark.parametrize(("url", "advice"), [("nonsense", "is no URL"), ("mysql:///covey", "must be a postgresql")])
def test_a_bad_url_is_refused_with_advice(url, advice):
    with pytest.raises(SetupError, match=advice):
        Store(url)


def test_a_database_with_no_schema_says_how_to_get_one(tmp_path):
    with pytest.raises(SetupError, match="covey db upgrade"):
        schema.require_current(f"sqlite:///{tmp_path}/empty.db")


def test_a_write_stands_though_its_notifications_cannot_be_sent(sqlite_url, caplog):
    def broken_broker(notifications):
        raise ConnectionError

    store = Store(sqlite_url, on_commit=broken_broker)
    try:
        assert look(store, submit(store)).state == "queued"
    finally:
        store.close()
    assert "could not be sent" in caplog.text


def test_a_closed_store_refuses_writes(sqlite_url):
    store = Store(sqlite_url)
    store.close()
    with pytest.raises(Unavailable, match="stopping"):
        store.write(queries.clock)
