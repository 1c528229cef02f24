"""What a file of requests offers to choose from: its sheets, its encoding and its columns."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from covey_core.api.batches import FileColumn, FileOutline, ReadOptions
from covey_toolkit.tabular.files import read_rows
from covey_toolkit.tabular.row import BadFile, Frame
from covey_toolkit.tabular.table import HEAD
from covey_toolkit.tabular.text import detect_encoding
from covey_toolkit.tabular.workbook import SIGNATURES, open_sheets


def outline(path: Path, name: str, options: ReadOptions) -> FileOutline:
    """As much as can be told, even of a file that cannot be read with these options. A preview says why it cannot."""
    found = FileOutline()
    try:
        with path.open("rb") as raw:
            if raw.read(8).startswith(SIGNATURES):
                found.sheets = list(open_sheets(raw)[0])
            else:
                found.encoding = options.encoding or detect_encoding(path)
        with read_rows(path, options, name=name) as rows:
            if rows.frame:
                found.columns = _columns(rows.frame)
            elif rows.format == "json":
                keys = dict.fromkeys(key for row in islice(rows, HEAD) for key in row.columns)
                found.columns = _named(keys)
    except BadFile as error:
        found.columns = _columns(error.frame) if error.frame else _named(error.keys)
    return found


def _columns(frame: Frame) -> list[FileColumn]:
    if frame.header:
        return _named(frame.headings.values())
    return [FileColumn(heading=f"column {index + 1}", value=str(index + 1)) for index in frame.headings]


def _named(names: Iterable[str]) -> list[FileColumn]:
    return [FileColumn(heading=name, value=name) for name in names]
