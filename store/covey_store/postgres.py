"""Noticing that a PostgreSQL connection has gone silent, and finding out what became of a commit that got no reply.

TCP keepalives cannot do the first, since a proxy or a frozen server goes on acknowledging them. A time limit on
statements would cut off migrations. So when a connection has been quiet for a while, the server is asked on a new one
whether it is still working on the statement.

Behind a pooler such as PgBouncer, a connection has no session of its own. Nothing is then prepared or set beyond one
transaction, and no session is ever ended from here.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout

log = logging.getLogger(__name__)

T = TypeVar("T")

_POLL_SECONDS = 0.05

# A server that has crashed, or a replica that has taken over, may give a lost transaction's id to another one. These
# two times tell its runs apart: recovery from a crash resets the statistics, even where the postmaster survives.
_SERVER_RUN = "concat(extract(epoch FROM pg_postmaster_start_time()), extract(epoch FROM stats_reset))"
_GET_SERVER_RUN = f"SELECT {_SERVER_RUN} FROM pg_stat_bgwriter"
_GET_SESSION = f"SELECT pid, backend_start, ({_GET_SERVER_RUN}) FROM pg_stat_get_activity(pg_backend_pid())"
_THE_SESSION = "FROM pg_stat_activity WHERE pid = %s AND backend_start = %s"
# A session that has only just gone idle counts as working, since its reply may still be on its way.
_IS_WORKING = f"""
    SELECT wait_event_type IS DISTINCT FROM 'Client' OR clock_timestamp() - state_change < make_interval(secs => %s)
    {_THE_SESSION}
"""
_IS_ANY_WORKING = """
    SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND state = 'active'
    AND clock_timestamp() - query_start > make_interval(secs => %s)
"""
_END_IF_WAITING = f"SELECT pg_terminate_backend(pid) {_THE_SESSION} AND wait_event_type = 'Client'"


@dataclass(frozen=True)
class Session:
    """The server's end of a connection."""

    pid: int
    started_at: datetime
    server_run: str
    is_pooled: bool
    """Whether a pooler stands between, so that `pid` is only the session that served the first statement."""


@dataclass(frozen=True)
class Transaction:
    """What is needed to ask the server about a transaction after its connection has broken."""

    session: Session
    id: int | None
    """None if it has changed nothing."""


class _Connection(psycopg.Connection[Any]):
    """Raises `OperationalError` once the server has been quiet for `quiet_seconds`, unless `keep_waiting()` is true."""

    quiet_seconds: float = math.inf
    keep_waiting: Callable[[], bool] | None = None
    opened_at: float
    session: Session

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        """All of psycopg's waiting for the server goes through here."""
        try:
            return super().wait(self._watched(gen), *args, **kwargs)
        except ConnectionTimeout:
            self.close()
            raise

    def _watched(self, steps: PQGen[T]) -> PQGen[T]:
        """Pass on the steps of one of psycopg's operations, and raise if the socket stays quiet between them.

        psycopg resumes this generator when the socket is ready, and ten times a second when it is not.
        """
        try:
            wanted = next(steps)
            deadline = time.monotonic() + self.quiet_seconds
            overdue = False
            while True:
                ready = yield wanted
                if ready:
                    deadline = time.monotonic() + self.quiet_seconds
                    overdue = False
                elif overdue:  # The socket has had one more look, in case the reply came while the server was asked.
                    raise ConnectionTimeout(f"the connection was silent for {self.quiet_seconds:g} s")
                elif time.monotonic() > deadline:
                    overdue = self.keep_waiting is None or not self.keep_waiting()
                    deadline = time.monotonic() + self.quiet_seconds
                wanted = steps.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result


def _driver_of(connection: sa.Connection) -> _Connection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, _Connection)
    return driver


class Watchdog:
    """Makes and watches the connections of the engines that it is given, which all lead to one database."""

    def __init__(self, lease_seconds: float) -> None:
        self._quiet_seconds = lease_seconds / 4
        self._connect_seconds = min(5, max(2, math.ceil(self._quiet_seconds)))
        self._writer_settings = {
            # A process that freezes inside a transaction would otherwise keep its tasks' rows from their rescue.
            "idle_in_transaction_session_timeout": str(int(lease_seconds * 1000)),
            # Writes find their rows by key. A plan prepared while a table was nearly empty would go on scanning it.
            **dict.fromkeys(("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit"), "off"),
        }
        self._parameters: dict[str, Any] = {}
        self._last_silence = -math.inf
        self._unreachable = threading.Lock()
        """Held while new connections time out. Callers then fail at once, and one thread tries again for them."""
        self._closed = False

    def watch(self, engine: sa.Engine, *, is_writer: bool = False) -> None:
        sa.event.listen(engine, "do_connect", partial(self._connect_for_pool, is_writer))
        sa.event.listen(engine, "checkout", self._refuse_stale)

    def close(self) -> None:
        self._closed = True

    def begin(self, connection: sa.Connection) -> None:
        """Give a writer's transaction its settings, if its connection cannot keep them."""
        if _driver_of(connection).session.is_pooled:
            connection.exec_driver_sql(self._setting_all(is_local=True))

    def _setting_all(self, *, is_local: bool) -> str:
        calls = (f"set_config('{name}', '{value}', {is_local})" for name, value in self._writer_settings.items())
        return f"SELECT {', '.join(calls)}"

    def transaction_of(self, connection: sa.Connection) -> Transaction:
        """Identify the connection's transaction for `has_committed`. Call this just before the commit."""
        transaction_id = connection.exec_driver_sql("SELECT txid_current_if_assigned()").scalar()
        return Transaction(_driver_of(connection).session, transaction_id)

    def has_committed(self, transaction: Transaction) -> bool | None:
        """Whether a transaction whose connection broke during COMMIT took effect. None if the server cannot say."""
        if transaction.id is None:
            return True
        session = transaction.session
        deadline = time.monotonic() + self._quiet_seconds
        try:
            with self._asking() as ask:
                if ask(_GET_SERVER_RUN) != session.server_run:
                    return None
                while (status := ask("SELECT txid_status(%s::bigint)", transaction.id)) == "in progress":
                    if time.monotonic() > deadline:
                        return None
                    if not session.is_pooled:
                        ask(_END_IF_WAITING, session.pid, session.started_at)  # Or its COMMIT could still arrive.
                    time.sleep(_POLL_SECONDS)
        except psycopg.Error:
            return None
        return {"committed": True, "aborted": False}.get(status)

    def _connect_for_pool(
        self, is_writer: bool, _dialect: Any, _record: Any, _args: Any, parameters: dict[str, Any]
    ) -> _Connection:
        """Open a connection for an engine's pool, noting its session so that the server can be asked about it."""
        self._parameters = parameters | {"connect_timeout": self._connect_seconds, "autocommit": True}
        connection = self._connect()
        [(pid, started_at, server_run)] = connection.execute(_GET_SESSION).fetchall()
        is_pooled = pid != connection.info.backend_pid  # A pooler makes that number up.
        session = Session(pid, started_at, server_run, is_pooled)
        if session.is_pooled:
            connection.prepare_threshold = None
        elif is_writer:
            connection.execute(self._setting_all(is_local=False))
        connection.session = session
        connection.autocommit = False
        connection.quiet_seconds = self._quiet_seconds
        connection.keep_waiting = lambda: self._check_quiet_session(session)
        return connection

    def _refuse_stale(self, connection: _Connection, _record: Any, _proxy: Any) -> None:
        """Make the pool replace a connection from before the last silence, since it has likely gone silent too."""
        if connection.opened_at < self._last_silence:
            raise sa.exc.DisconnectionError

    def _check_quiet_session(self, session: Session) -> bool:
        """Whether the server is working on its statement. If not, the session is ended, which frees its locks."""
        try:
            with self._asking() as ask:
                if session.is_pooled:
                    if ask(_IS_ANY_WORKING, self._quiet_seconds / 2):
                        return True
                elif ask(_IS_WORKING, self._quiet_seconds / 2, session.pid, session.started_at):
                    return True
                else:
                    ask(_END_IF_WAITING, session.pid, session.started_at)
        except psycopg.Error as error:
            log.warning("PostgreSQL cannot be asked about a quiet connection: %s", str(error).partition("\n")[0])
        self._last_silence = time.monotonic()
        return False

    @contextmanager
    def _asking(self) -> Iterator[Callable[..., Any]]:
        """A function that runs a query on a new connection, and returns its first value or None."""
        with self._connect() as connection:

            def ask(query: str, *values: Any) -> Any:
                row = connection.execute(query, values, prepare=False).fetchone()
                return row[0] if row else None

            yield ask

    def _connect(self) -> _Connection:
        if self._unreachable.locked():
            raise ConnectionTimeout("the server does not answer new connections")
        try:
            connection = _Connection.connect(**self._parameters)
        except ConnectionTimeout:
            if self._unreachable.acquire(blocking=False):
                threading.Thread(target=self._wait_for_server, name="store-reconnect", daemon=True).start()
            raise
        connection.opened_at = time.monotonic()
        connection.quiet_seconds = self._connect_seconds
        return connection

    def _wait_for_server(self) -> None:
        """Try to connect until the server accepts or refuses. A refusal is quick, so callers may meet it themselves."""
        try:
            while not self._closed:
                try:
                    psycopg.connect(**self._parameters).close()
                except ConnectionTimeout:
                    continue
                except psycopg.Error:
                    pass
                return
        finally:
            self._unreachable.release()
