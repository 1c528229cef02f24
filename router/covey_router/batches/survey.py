"""One pass over a batch's file, before any of it is run."""

from collections.abc import Callable
from dataclasses import dataclass, field

from covey_core.api.batches import LineError
from covey_toolkit.tabular import BadFile, BatchLimits, Rows

MOST_ERRORS = 100
_MOST_HEADINGS = 1000


@dataclass
class Survey:
    total: int = 0
    headings: dict[str, None] = field(default_factory=dict)
    bad_rows: int = 0
    errors: list[LineError] = field(default_factory=list)
    """Of the first bad rows."""


def survey(rows: Rows, limits: BatchLimits, heartbeat: Callable[[], None] = lambda: None) -> Survey:
    """Count the rows, and collect their headings and problems. `heartbeat` is called every 1,000 rows."""
    found = Survey()
    for row in rows:
        found.total += 1
        limits.check_count(found.total, row.line)
        if len(found.headings) < _MOST_HEADINGS:
            found.headings |= dict.fromkeys(row.columns)
        if row.problem:
            found.bad_rows += 1
            if len(found.errors) < MOST_ERRORS:
                found.errors.append(LineError(code=row.problem.code, message=row.problem.message, line=row.line))
        if found.total % 1000 == 0:
            heartbeat()
    if not found.total:
        raise BadFile("The file has no rows.", code="empty_file")
    return found
