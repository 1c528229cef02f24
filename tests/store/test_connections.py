"""The store when its PostgreSQL connections go silent, or break during a commit."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import sqlalchemy as sa

from covey_core.errors import Unavailable
from covey_core.tasks import Budget
from covey_store import schema
from covey_store.database import CommitUnknown, Store
from covey_store.outbox import Outbox
from covey_store.tables.tasks import budgets as budget_rows
from covey_store.tasks import budgets
from tests.servers import Postgres, Proxy, wait_until

LEASE = 2


@pytest.fixture
def proxy(postgres):
    with Proxy(postgres.port) as running:
        yield running


@pytest.fixture
def sent():
    return []


@pytest.fixture
def proxied(postgres, proxy, sent):
    url = postgres.new_database()
    schema.upgrade(url)
    with closing(Store(proxy.reroute(url), on_commit=sent.append, idle_seconds=LEASE)) as store:
        yield store


def add_row(connection):
    """A write that is not safe to repeat."""
    id = budgets.create(connection, Budget(tokens=10))
    Outbox.of(connection).notifications.changed.append(id)
    return id


def rows(connection):
    return connection.scalars(sa.select(budget_rows.c.id)).all()


def is_reachable(store):
    with suppress(Unavailable):
        return store.read(lambda connection: connection.scalar(sa.text("SELECT true")))


@pytest.mark.full
def test_one_silent_connection_is_waited_for_and_the_rest_of_the_pools_are_replaced(proxied, proxy):
    together = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: proxied.read(lambda _: together.wait(30)), range(4)))
    first = proxied.write(add_row)
    proxy.go_silent()
    assert proxied.read(rows) == [first]

    tries = []
    proxied.write(lambda connection: (tries.append(1), add_row(connection)))
    assert len(tries) == 1


@pytest.mark.full
def test_a_write_whose_connection_goes_silent_frees_its_locks_and_happens_once(postgres, proxy):
    url = postgres.new_database()
    schema.upgrade(url)
    sessions = []

    def spend(connection):
        if sessions:  # The first try's lock must be gone by now, not merely due to time out.
            connection.exec_driver_sql("SET LOCAL lock_timeout = 500")
        connection.execute(budget_rows.update().values(tokens=budget_rows.c.tokens + 1))
        sessions.append(connection.scalar(sa.text("SELECT pg_backend_pid()")))
        if len(sessions) == 1:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            proxy.go_silent()

    with closing(Store(proxy.reroute(url), idle_seconds=LEASE)) as store:
        store.write(add_row)
        store.write(spend)
        assert store.read(lambda connection: connection.scalar(sa.select(budget_rows.c.tokens))) == 1
    assert len(set(sessions)) == 2


@pytest.mark.full
def test_while_new_connections_are_silent_too_callers_are_refused_and_then_it_recovers(proxied, proxy):
    first = proxied.write(add_row)
    proxy.go_silent(new_connections=True)
    with ThreadPoolExecutor(40) as pool:
        writes = [pool.submit(proxied.write, add_row) for _ in range(40)]
        assert {type(write.exception(timeout=30)) for write in writes} == {Unavailable}
    with pytest.raises(Unavailable):
        proxied.read(rows)
    proxy.resume()
    wait_until(lambda: is_reachable(proxied))
    assert proxied.read(rows) == [first]


@pytest.mark.full
@pytest.mark.parametrize("way", ["read", "write"])
def test_a_statement_that_takes_longer_than_a_lease_is_left_to_finish(proxied, way):
    tries = []

    def slow(connection):
        tries.append(1)
        return connection.scalar(sa.text(f"SELECT 7 FROM pg_sleep({LEASE + 0.2})"))

    assert getattr(proxied, way)(slow) == 7
    assert len(tries) == 1


@pytest.mark.full
@pytest.mark.parametrize("arrives", [True, False])
def test_a_write_whose_commit_is_cut_happens_once_and_its_notifications_are_sent(proxied, proxy, sent, arrives):
    proxy.cut_next_commit(b"budgets", arrives=arrives)
    id = proxied.write(add_row)
    assert proxy.commits_cut == 1
    assert proxied.read(rows) == [id]
    assert [notifications.changed for notifications in sent] == [[id]]


@pytest.mark.full
def test_a_commit_that_cannot_be_looked_up_is_called_unknown_and_not_sent_again(proxied, proxy):
    proxy.cut_next_commit(b"budgets", then=lambda: proxy.go_silent(new_connections=True))
    with pytest.raises(CommitUnknown, match="may or may not"):
        proxied.write(add_row)
    proxy.resume()
    wait_until(lambda: is_reachable(proxied))
    assert len(proxied.read(rows)) == 1


@pytest.mark.full
def test_a_restarted_server_is_not_trusted_about_a_transaction_id():
    with Postgres() as server, Proxy(server.port) as proxy:
        schema.upgrade(url := server.new_database())
        with closing(Store(proxy.reroute(url), idle_seconds=60)) as store, pytest.raises(CommitUnknown):
            proxy.cut_next_commit(b"budgets", then=server.restart)
            store.write(add_row)


def test_a_full_database_is_named_and_loses_nothing(sqlite_url):
    def overfill(connection):
        connection.exec_driver_sql("PRAGMA max_page_count = 1")  # SQLite takes it as no more pages than it has.
        budgets.create(connection, Budget(tokens=1), "x" * 2**20)

    with closing(Store(sqlite_url)) as store:
        first = store.write(add_row)
        with pytest.raises(Unavailable, match="disk is full"):
            store.write(overfill)
        assert store.read(rows) == [first]
