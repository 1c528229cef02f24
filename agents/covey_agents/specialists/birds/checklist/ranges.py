"""Where each species lives, from an AviList file that the operator imports. The packaged checklist has no ranges."""

from collections import defaultdict
from pathlib import Path

from covey_core.errors import BadRequest
from covey_toolkit.tabular import ReadOptions, read_rows

DATASET = "avilist"


def read_ranges(path: Path, sheet: str | None = None) -> dict[str, str]:
    """By scientific name. A species with subspecies has its range on their rows, so those are joined."""
    own: dict[str, str] = {}
    parts: dict[str, list[str]] = defaultdict(list)
    with read_rows(path, ReadOptions(column="Scientific_name", sheet=sheet)) as rows:
        for row in rows:
            cells = {heading.lower(): " ".join(str(cell).split()) for heading, cell in row.columns.items()}
            words, where = row.text.split(), cells.get("range", "")
            if where in ("", "NA"):
                continue
            if len(words) == 2:
                own[" ".join(words)] = where
            elif len(words) == 3:
                parts[" ".join(words[:2])].append(where)
    ranges = {name: "; ".join(dict.fromkeys(found)) for name, found in parts.items()} | own
    if not ranges:
        raise BadRequest(f"{path} has no ranges. Import an AviList file that has the column Range.")
    return ranges
