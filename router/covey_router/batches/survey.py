"""One pass over a batch's file, before any of it is run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from covey_core.api.batches import BatchOptions, LineError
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
    requests: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The length and the place of each row that would be paid for, by a hash of its request."""

    def sample(self, count: int) -> dict[str, Any]:
        """The places of rows that run from short to long as the file's do, with the size of the whole."""
        by_length = [place for _, place in sorted(self.requests.values())] or list(range(1, self.total + 1))
        count = min(count, len(by_length))
        places = [by_length[(2 * each + 1) * len(by_length) // (2 * count)] for each in range(count)]
        return {"places": sorted(places), "rows": self.total, "requests": len(self.requests)}


def survey(
    rows: Rows, limits: BatchLimits, options: BatchOptions, heartbeat: Callable[[], None] = lambda: None
) -> Survey:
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
        else:
            asked = repr((row.text, row.images, row.context, row.body, row.private, row.specialist))
            found.requests.setdefault(hash(asked) if options.adds_columns else found.total, (len(asked), found.total))
        if found.total % 1000 == 0:
            heartbeat()
    if not found.total:
        raise BadFile("The file has no rows.", code="empty_file")
    return found
