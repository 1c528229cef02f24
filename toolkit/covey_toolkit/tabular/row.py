"""The rows that every format is read into, with their errors and limits."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import Field

from covey_core.errors import BadRequest
from covey_core.settings import Section

log = logging.getLogger(__name__)

Format = Literal["openai", "json", "table", "text"]

MAX_ROW_NESTING = 100
"""Well inside the 200 levels that can be read back from the store."""

_NO_PATH = re.compile(r"https?://|data:|att_[0-9a-f]{64}$", re.I)


class BadFile(BadRequest):
    """The file as a whole cannot be read, or can be read in more than one way."""

    code = "invalid_file"
    frame: "Frame | None" = None
    """The table's headings, if it was read that far."""
    keys: Sequence[str] = ()
    """Likewise, the keys of a JSON file's first objects."""

    def __init__(self, message: str, *, code: str | None = None, line: int | None = None) -> None:
        super().__init__(message, code=code)
        self.line = line


def too_large_unpacked(cause: str) -> BadFile:
    return BadFile(f"The workbook is too large once unpacked: {cause}. Save the sheet as CSV.", code="file_too_large")


class BatchLimits(Section):
    """`[batch]`: how large one batch may be."""

    table = "batch"

    max_rows: int = Field(50_000, gt=0)
    max_megabytes: float = Field(200, gt=0)

    def check_size(self, size: int) -> None:
        if size > self.max_megabytes * 2**20:
            raise BadRequest(
                f"The file is over the limit of {self.max_megabytes:g} MB. "
                "Split it, or raise COVEY_BATCH_MAX_MEGABYTES.",
                code="file_too_large",
                status=413,
            )

    def check_count(self, count: int, line: int | None = None) -> None:
        if count > self.max_rows:
            raise BadFile(
                f"There are more than {self.max_rows:,} rows, the limit for one batch. "
                "Split them, or raise COVEY_BATCH_MAX_ROWS.",
                code="too_many_tasks",
                line=line,
            )


@dataclass(frozen=True)
class Problem:
    """Why one row cannot be run."""

    code: str
    message: str


ROW_TOO_LARGE = "row_too_large"
TOO_DEEP = Problem(ROW_TOO_LARGE, f"It is nested more than {MAX_ROW_NESTING} deep.")


class Cell(NamedTuple):
    """A workbook's cell that holds something."""

    column: int
    """From 0."""
    value: object
    """An exception if the cell is damaged."""
    number_format: str | None = None


class Record(NamedTuple):
    """A line of a table, or several if a cell has line breaks."""

    line: int
    cells: dict[int, str]
    """By the index of their column, in order. A workbook leaves out its empty cells."""
    problem: Problem | None = None
    place: int = 0
    """The number of its row when a spreadsheet opens the file."""
    typed: Sequence[Cell] = ()
    """A workbook's cells with their types."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells.values() if cell.strip()]


@dataclass
class Frame:
    """What a table has besides its rows, so that it can be written back as it was."""

    headings: dict[int, str]
    header: Record | None = None
    titles: Sequence[Record] = ()
    delimiter: str | None = None
    sheet: str | None = None


@dataclass
class Row:
    line: int
    """Where it starts in the file, counted as an editor or a spreadsheet does."""
    id: str | None = None
    text: str = ""
    images: list[str] = field(default_factory=list)
    """As the file has them: URLs, attachment ids or paths. Nothing here opens them."""
    specialist: str | None = None
    context: dict[str, Any] = field(default_factory=dict)
    body: dict[str, Any] | None = None
    """A Chat Completions request, in place of the four fields above."""
    columns: dict[str, Any] = field(default_factory=dict)
    """The user's own cells, by heading."""
    problem: Problem | None = None
    private: dict[str, Any] = field(default_factory=dict, repr=False)
    """A JSON row's `private` object, which is no column."""
    names: list[str] = field(default_factory=list)
    """The cells of its columns of names, if those hold the requests. `text` is the first of them."""
    record: Record | None = field(default=None, repr=False, compare=False)
    """Where a table has it."""

    @property
    def paths(self) -> list[str]:
        """Those of `images` that only the machine which has the file can open."""
        return [image for image in self.images if not _NO_PATH.match(image)]


def read_alone(line: int, read: Callable[..., Row], *args: Any) -> Row:
    """The row that `read` makes. If it raises, a row with that problem, so that the rest of the file is still read."""
    try:
        return read(*args)
    except Exception as error:
        log.exception("The row on line %d cannot be read.", line)
        return Row(line, problem=Problem("invalid_row", f"It cannot be read ({type(error).__name__})."))


@dataclass
class Rows:
    """An open file. It can be iterated once."""

    format: Format
    rows: Iterator[Row]
    notes: list[str] = field(default_factory=list)
    """Choices made in reading it that its owner should hear of."""
    frame: Frame | None = None

    def __iter__(self) -> Iterator[Row]:
        return self.rows
