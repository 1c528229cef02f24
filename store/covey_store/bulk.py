"""Statements that work on many rows at once.

The rows travel as one JSON parameter. So a statement has one text however many there are, is compiled and prepared
once, and takes one round trip.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.storable import to_json

Given = Any
"""The rows' columns, by name: a `ColumnCollection`."""


class SetStatement:
    """A statement over a list of rows. `build` makes it from their columns, once for each dialect."""

    def __init__(self, columns: Mapping[str, Any], build: Callable[[Given], sa.Executable]) -> None:
        """`columns` are the names and types of each row's fields. A field that a row lacks is NULL."""
        self._for_dialect = cache(lambda dialect: build(_rows(dialect, columns).c))

    def __call__(
        self, connection: Connection, rows: Sequence[Mapping[str, Any]], **more: Any
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        return connection.execute(self._for_dialect(connection.dialect.name), {"given_rows": to_json(rows), **more})


def inserting(table: sa.Table, names: Sequence[str], **computed: Callable[[Given], Any]) -> SetStatement:
    """An INSERT of the named columns from the given rows, and of `computed` columns from expressions over them."""

    def build(given: Given) -> sa.Executable:
        values = {name: given[name] for name in names} | {name: make(given) for name, make in computed.items()}
        return table.insert().from_select(list(values), sa.select(*values.values()))

    return SetStatement({name: table.c[name].type for name in names}, build)


def _rows(dialect: str, columns: Mapping[str, Any]) -> sa.FromClause:
    """The JSON parameter `given_rows` as a table."""
    text = sa.bindparam("given_rows", type_=sa.Text)
    if dialect == "postgresql":
        typed = [sa.column(name, kind) for name, kind in columns.items()]
        return sa.func.json_to_recordset(sa.cast(text, sa.JSON)).table_valued(*typed).render_derived("given", True)
    each = sa.func.json_each(text).table_valued("value")
    fields = [sa.func.json_extract(each.c.value, sa.literal_column(f"'$.{name}'")).label(name) for name in columns]
    return sa.select(*fields).subquery("given")
