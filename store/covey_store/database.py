"""The `Store`, which runs store functions in transactions, and the engines that it connects with."""

import asyncio
import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import pydantic_core
import sqlalchemy as sa

from covey_core.broker.publisher import Notifications
from covey_core.errors import SetupError, Unavailable
from covey_core.storable import to_json
from covey_store.outbox import Outbox

if TYPE_CHECKING:
    from covey_store.postgres import Watchdog

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Item = TypeVar("Item")
ForMany = Callable[[sa.Connection, Sequence[Item]], Sequence[T]]
"""A write of several items at once, with a result for each."""

_DEFAULT_LEASE_SECONDS = 15
_POOL_SIZE = 5
_SQLITE_LOCK_SECONDS = 30
_POOL_OVERFLOW = 3
_POSTGRES_DISK_FULL = "53100"
_WRITE_TRIES = 3
_LARGEST_GROUP = 200
# After a commit of several writes, the writer pauses for this many seconds, so that the next group can gather.
_PAUSE_PER_WRITE = 0.002
_LONGEST_PAUSE = 0.025
_OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)


class CommitUnknown(Unavailable):
    """The connection broke during COMMIT, and the server could not be asked whether the write took effect."""

    code = "commit_unknown"


def create_engine(url: str) -> sa.Engine:
    """An engine for work outside a `Store`, such as migrations. It too gives up a connection that goes silent."""
    engine = _new_engine(url)
    _watch(engine, None, _DEFAULT_LEASE_SECONDS)
    return engine


def _watch(engine: sa.Engine, writer: sa.Engine | None, lease_seconds: float) -> "Watchdog | None":
    """Put PostgreSQL engines under one watchdog. SQLite needs none."""
    if engine.dialect.name == "sqlite":
        return None
    from covey_store.postgres import Watchdog  # It imports psycopg, which is optional.

    watchdog = Watchdog(lease_seconds)
    watchdog.watch(engine)
    if writer:
        watchdog.watch(writer, is_writer=True)
    return watchdog


def _new_engine(url: str) -> sa.Engine:
    """An engine for either database."""
    try:
        address = sa.make_url(url.replace("postgres://", "postgresql://", 1))
    except (sa.exc.ArgumentError, ValueError):
        raise SetupError("COVEY_DATABASE_URL is no URL. Write it as postgresql://user:password@host/name.") from None
    if address.get_backend_name() != "sqlite" and "@" in f"{address.host}{address.database}":
        raise SetupError("COVEY_DATABASE_URL has an @ out of place. In a password, write it as %40.")
    options: dict[str, Any] = dict(
        hide_parameters=True,  # Errors would otherwise put prompts in logs.
        json_serializer=to_json,
        json_deserializer=pydantic_core.from_json,
        pool_size=_POOL_SIZE,
        max_overflow=_POOL_OVERFLOW,
    )
    if address.get_backend_name() == "sqlite" and address.database:
        try:
            Path(address.database).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        except OSError as error:
            message = f"Cannot make the database's folder: {error.strerror}. Check COVEY_DATABASE_URL and COVEY_HOME."
            raise SetupError(message) from None
        arguments = {"timeout": _SQLITE_LOCK_SECONDS, "isolation_level": None}
        engine = sa.create_engine(address, connect_args=arguments, **options)
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    if address.get_backend_name() != "postgresql":
        raise SetupError("COVEY_DATABASE_URL must be a postgresql:// or sqlite:/// URL.")
    try:
        return sa.create_engine(address.set(drivername="postgresql+psycopg"), **options)
    except ImportError:
        raise SetupError("PostgreSQL needs the postgres extra: pip install '.[postgres]' in Covey's folder.") from None


def _configure_sqlite(connection: Any, _: Any) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _truncate_log(connection: sa.Connection) -> None:
    connection.exec_driver_sql("PRAGMA busy_timeout = 1000")  # It holds up writers for as long as it waits.
    try:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * _SQLITE_LOCK_SECONDS}")


def lock_for_writing(connection: sa.Connection) -> None:
    """Take SQLite's write lock now. A transaction that starts by reading cannot wait for it later."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")


@dataclass(eq=False)
class _Write:
    """A write that waits for the writer thread, which sets its `result` or `error` and then calls `done`."""

    function: ForMany[Any, Any]
    item: Any
    done: Callable[["_Write"], object]
    result: Any = None
    error: Exception | None = None

    def outcome(self) -> Any:
        if self.error:
            raise self.error
        return self.result


def _run_each(connection: sa.Connection, actions: Sequence[Callable[[sa.Connection], T]]) -> list[T]:
    """The `ForMany` of writes that share no statement."""
    return [action(connection) for action in actions]


def _run_by_function(connection: sa.Connection, group: Sequence[_Write]) -> None:
    """Call each of the group's functions once, with all of its items, and give each write its result."""
    by_function: dict[ForMany[Any, Any], list[_Write]] = {}
    for write in group:
        by_function.setdefault(write.function, []).append(write)
    for function, writes in by_function.items():
        results = function(connection, [write.item for write in writes])
        for write, result in zip(writes, results, strict=True):
            write.result = result


class Store:
    """Runs store functions, each in one short transaction. Raises `Unavailable` while the database is away.

    One thread does all of a process's writing and commits whatever is waiting together. That spares PostgreSQL most
    of its commits, and SQLite its lock contention. A write function may therefore be run twice, the first time
    rolled back: it must do nothing but SQL, and be quick.

    A write that raises has changed nothing, unless it raises `CommitUnknown`. A caller that sends a write again after
    `Unavailable` must therefore make sure that running it twice does no harm.

    `idle_seconds` is the length of a lease. A PostgreSQL connection that goes silent is given up well within it.
    """

    def __init__(
        self,
        url: str,
        *,
        on_commit: Callable[[Notifications], None] | None = None,
        idle_seconds: float = _DEFAULT_LEASE_SECONDS,
    ) -> None:
        self.engine = _new_engine(url)
        self._reader = _new_engine(url)
        self._watchdog = _watch(self._reader, self.engine, idle_seconds)
        self._read_threads = ThreadPoolExecutor(_POOL_SIZE + _POOL_OVERFLOW, "store-reader")
        if self._reader.dialect.name != "sqlite":
            self._reader.update_execution_options(isolation_level="AUTOCOMMIT")
        self._on_commit = on_commit
        self._closed = False
        self._waiting: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._keep_writing, name="store-writer", daemon=True)
        self._writer.start()

    def read(self, function: Callable[Concatenate[sa.Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Return `function(connection, *args, **kwargs)`. Its statements may each see a later state of the store."""
        # The first try may only find that a restart of the server has closed the pooled connection.
        with suppress(*_OUTAGES), self._reader.connect() as connection:
            return function(connection, *args, **kwargs)
        try:
            with self._reader.connect() as connection:
                return function(connection, *args, **kwargs)
        except _OUTAGES as error:
            raise _unavailable(error) from None

    def write(self, function: Callable[Concatenate[sa.Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Return `function(connection, *args, **kwargs)` once its transaction has committed."""
        result: T = self.write_batched(_run_each, lambda connection: function(connection, *args, **kwargs))
        return result

    def write_batched(self, function: ForMany[Item, T], item: Item) -> T:
        """Write one item and return its result. Items that wait for the same function go to it in one call."""
        mailbox: queue.SimpleQueue[_Write] = queue.SimpleQueue()
        self._enqueue(_Write(function, item, mailbox.put))
        result: T = mailbox.get().outcome()
        return result

    def write_unawaited(
        self, function: Callable[Concatenate[sa.Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Queue a write and return at once, ignoring any failure. It is for a caller that is being torn down."""
        self._enqueue(_Write(_run_each, lambda connection: function(connection, *args, **kwargs), lambda _: None))

    async def aread(
        self, function: Callable[Concatenate[sa.Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """`read` for a coroutine. It has threads of its own, so no slow work in the process keeps it waiting."""
        reading = partial(self.read, function, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._read_threads, reading)

    async def awrite(
        self, function: Callable[Concatenate[sa.Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """`write` for a coroutine."""
        result: T = await self.awrite_batched(_run_each, lambda connection: function(connection, *args, **kwargs))
        return result

    async def awrite_batched(self, function: ForMany[Item, T], item: Item) -> T:
        """`write_batched` for a coroutine. Cancelling the coroutine does not take the write back."""
        loop = asyncio.get_running_loop()
        written = asyncio.Event()
        write = _Write(function, item, lambda _: loop.call_soon_threadsafe(written.set))
        self._enqueue(write)
        await written.wait()
        result: T = write.outcome()
        return result

    def empty_log(self) -> None:
        """Empty SQLite's write-ahead log, which still holds what has been deleted. A long read may put that off."""
        if self._watchdog is None:
            self.read(_truncate_log)

    def close(self) -> None:
        """Refuse new writes, give the queued ones a few seconds to commit, and close the connections."""
        self._closed = True
        self._waiting.put(None)
        self._writer.join(timeout=5)
        if self._watchdog:
            self._watchdog.close()
        self.engine.dispose()
        self._reader.dispose()

    def _enqueue(self, write: _Write) -> None:
        if self._closed:
            raise Unavailable("This process is stopping.")
        self._waiting.put(write)

    def _keep_writing(self) -> None:
        """The writer thread. It ends at the None that `close` queues."""
        while True:
            taken = self._take_waiting()
            group = [write for write in taken if write is not None]
            if group:
                self._write_group(group)
            for write in group:
                with suppress(RuntimeError):  # Its event loop has closed.
                    write.done(write)
            if None in taken:
                return
            # A commit costs much the same for one write as for fifty. A lone writer is never kept waiting.
            if 1 < len(group) < _LARGEST_GROUP:
                time.sleep(min(_PAUSE_PER_WRITE * len(group), _LONGEST_PAUSE))

    def _take_waiting(self) -> list[_Write | None]:
        """Wait for one write, and take those that are queued behind it too."""
        taken = [self._waiting.get()]
        for _ in range(min(self._waiting.qsize(), _LARGEST_GROUP)):
            taken.append(self._waiting.get())
        return taken

    def _write_group(self, group: list[_Write], *, tries: int = _WRITE_TRIES) -> None:
        """Commit the writes together, leaving each with its result or its error."""
        try:
            notifications = self._write_in_transaction(group)
        except Unavailable as error:  # There is no connection, or the commit's outcome is unknown.
            for write in group:
                write.error = error
        except Exception as error:
            is_outage = isinstance(error, _OUTAGES)
            if len(group) > 1:  # They are tried one by one, so that a bad write fails alone.
                for write in group:
                    self._write_group([write], tries=tries - 1)
            elif is_outage and tries > 1:  # It may have met only a deadlock or a stale connection.
                self._write_group(group, tries=tries - 1)
            else:
                group[0].error = _unavailable(error) if is_outage else error
        else:
            self._notify(notifications)

    def _notify(self, notifications: Notifications) -> None:
        if self._on_commit and notifications != Notifications():
            try:
                self._on_commit(notifications)
            except Exception:  # The writes stand all the same, and the sweeper sends what was not sent.
                log.exception("A commit's notifications could not be sent.")

    def _write_in_transaction(self, group: list[_Write]) -> Notifications:
        try:
            connection = self.engine.connect()
        except _OUTAGES as error:
            raise _unavailable(error) from None
        with connection:
            outbox = Outbox.open(connection)
            lock_for_writing(connection)
            if self._watchdog:
                self._watchdog.begin(connection)
            _run_by_function(connection, group)
            outbox.flush(connection)
            self._commit(connection)
        return outbox.notifications

    def _commit(self, connection: sa.Connection) -> None:
        """Commit. If the connection breaks meanwhile, ask the server whether the transaction took effect."""
        if self._watchdog is None:
            connection.commit()
            return
        transaction = self._watchdog.transaction_of(connection)
        try:
            connection.commit()
        except sa.exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
            committed = self._watchdog.has_committed(transaction)
            if committed is None:
                log.warning("The store was lost during a commit, which may or may not have taken effect.")
                raise CommitUnknown(
                    "The store was lost while it was saving this, so it may or may not have been saved. Look before "
                    "you send it again. A task sent again with the same Idempotency-Key is made only once."
                ) from None
            if not committed:
                raise


def is_disk_full(error: Exception) -> bool:
    """Whether a database error says that the disk has no room."""
    cause = getattr(error, "orig", error)
    is_sqlite_full = getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return is_sqlite_full or getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL


def _unavailable(error: Exception) -> Unavailable:
    """Log a database error, and return what callers are told of it."""
    cause = str(getattr(error, "orig", error)).partition("\n")[0]
    log.warning("The store cannot be reached: %s", cause)
    if is_disk_full(error):
        return Unavailable("The store's disk is full. Free some space on it; `covey doctor` says more.")
    return Unavailable("The store cannot be reached. Try again shortly; `covey doctor` says more.")
