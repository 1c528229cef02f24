"""Bringing a database to this version's schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

import sqlalchemy as sa

from covey_core.errors import SetupError, Unavailable
from covey_store.database import create_engine, lock_for_writing
from covey_store.tables import admin, batches, checkpoints, columns, fleet, knowledge, tasks

# Importing a module of tables is what adds them to the shared metadata.
_TABLE_MODULES = (admin, batches, checkpoints, fleet, knowledge, tasks)
metadata = columns.metadata

_MIGRATION_LOCK = 0xC0FE


def upgrade(url: str) -> None:
    """Apply the missing revisions, in one transaction. Safe to run from several processes at once."""
    with _connected(url) as connection:
        lock_for_writing(connection)
        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if not _is_current(connection):
            _migrate(connection)
        connection.commit()


def require_current(url: str) -> None:
    with _connected(url) as connection:
        if not _is_current(connection):
            raise SetupError("The database's schema is missing or out of date. Run `covey db upgrade`.")


def _migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "metadata": metadata})
    config.set_main_option("script_location", "covey_migrations:")
    command.upgrade(config, "head")


def _is_current(connection: sa.Connection) -> bool:
    """Whether the schema is this version's. Raises `SetupError` if it is newer.

    Every process asks this as it starts, so it does without Alembic. A revision's file starts with its id.
    """
    known = sorted(
        each.name[:4] for each in (files("covey_migrations") / "versions").iterdir() if each.name[0].isdigit()
    )
    is_versioned = sa.inspect(connection).has_table("alembic_version")
    found = connection.scalar(sa.text("SELECT version_num FROM alembic_version")) if is_versioned else None
    if found is not None and found not in known:
        raise SetupError(
            f"The database has schema {found}, from a newer Covey than this one. It was left untouched: "
            "upgrade Covey, or use another COVEY_HOME or COVEY_DATABASE_URL.",
            code="newer_schema",
        )
    return found == known[-1]


@contextmanager
def _connected(url: str) -> Iterator[sa.Connection]:
    engine = create_engine(url)
    try:
        with engine.connect() as connection:
            yield connection
    except sa.exc.DatabaseError as error:
        cause = str(error.orig).partition("\n")[0]
        shown = engine.url.set(query={})  # The query may hold a password too.
        raise Unavailable(f"Cannot open {shown}: {cause}. Check COVEY_DATABASE_URL.") from None
    finally:
        engine.dispose()
