"""Column types, column definitions and SQL expressions that behave alike on SQLite and PostgreSQL."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from covey_core.storable import clean_text

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_index",
    }
)


class Text(sa.TypeDecorator[str]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else clean_text(value)


# Not JSONB, which reorders keys: a replayed step must read back exactly. The engine's serialiser does the cleaning.
Json = sa.JSON(none_as_null=True)

Time = sa.Double
"""Unix seconds, by the database's clock."""


class now(FunctionElement[float]):
    """The database's clock, the only one that all processes share."""

    type = sa.Double()
    inherit_cache = True


@compiles(now, "postgresql")
def _now_on_postgresql(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


@compiles(now, "sqlite")
def _now_on_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def counter(name: str, kind: Any = sa.Integer) -> sa.Column[Any]:
    """A number that starts at 0."""
    return sa.Column(name, kind, nullable=False, server_default=sa.text("0"))


def flag(name: str) -> sa.Column[bool]:
    """A boolean that starts as false."""
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def timestamp(name: str) -> sa.Column[float]:
    """A time that starts as that of the insert."""
    return sa.Column(name, Time, nullable=False, default=now())


def partial_index(name: str, *columns: str, unique: bool = False) -> sa.Index:
    """An index of the rows whose first column is set."""
    where = sa.text(f"{columns[0]} IS NOT NULL")
    return sa.Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)
