"""XLSX, row by row. Each part of the archive is measured before it is parsed."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any, BinaryIO

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.worksheet._reader import WorkSheetParser

from covey_toolkit.tabular.row import BadFile, Cell, too_large_unpacked

MAX_PART_MEGABYTES = 400
MAX_PART_TAGS = 20_000_000
MAX_ITEMS = 2_000_000
"""An item is what the parser holds at once: a row, a shared string, or the whole of a part that has neither."""
MAX_ITEM_MEGABYTES = 16
MAX_ITEM_TAGS = 500_000

_BLOCK = 2**18
_ITEM_START = re.compile(rb"<(?:\w{1,20}:)?(?:row|si)[\s/>]")

# It warns of every style and extension that it would lose on saving, and nothing is saved here.
warnings.filterwarnings("ignore", module="openpyxl")


def open_xlsx(file: BinaryIO) -> Any:
    """A read-only openpyxl workbook."""
    reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
    reader.archive = _MeasuredArchive(file)
    try:
        reader.read()
    except ValueError as error:  # openpyxl puts a message of its own round the cause.
        raise error.__cause__ or error from None
    return reader.wb


def filled_cells(sheet: Any) -> Iterator[tuple[int, list[Cell]]]:
    """Each row's number and its cells that hold something.

    openpyxl's `iter_rows` is no use here: it makes up every cell and row that lies between two that the file has.
    """
    book = sheet.parent
    with sheet._get_source() as source:
        parser = _Parser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        parser.sheet = sheet
        for line, cells in parser.parse():
            parser.row_dimensions.clear()  # It would keep the height and style of every row.
            yield line, [cell for cell in cells if cell.value is not None]


class _Parser(WorkSheetParser):  # type: ignore[misc]
    sheet: Any

    def parse_cell(self, element: Any) -> Cell:
        """The value of a damaged cell is its error, so that the rows after it are still read."""
        try:
            cell = ReadOnlyCell(self.sheet, **super().parse_cell(element))
            has_format = cell.value is not None and not isinstance(cell.value, str)
            return Cell(cell.column - 1, cell.value, cell.number_format if has_format else None)
        except Exception as error:
            return Cell(self.col_counter - 1, error)


class _MeasuredArchive(zipfile.ZipFile):
    """Refuses a part that is past a limit when it is first opened. Parts that are never read may be of any size."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._measured: set[str] = set()

    def open(self, name: Any, *args: Any, **kwargs: Any) -> IO[bytes]:
        if name not in self._measured:
            if self.getinfo(name).file_size > MAX_PART_MEGABYTES * 2**20:
                raise too_large_unpacked(f"{name} is over {MAX_PART_MEGABYTES} MB")
            with super().open(name) as part:
                _measure(name, part)
            self._measured.add(name)
        return super().open(name, *args, **kwargs)


def _measure(name: str, part: IO[bytes]) -> None:
    tags = items = item_bytes = item_tags = 0
    while block := part.read(_BLOCK):
        if b"<!ENTITY" in block:
            raise BadFile(f"The workbook's {name} declares XML entities, which are not read. Save the sheet as CSV.")
        pieces = _ITEM_START.split(block)
        tags += block.count(b"<")
        items += len(pieces) - 1
        if len(pieces) > 1:
            item_bytes = item_tags = 0
        item_bytes += len(pieces[-1])
        item_tags += pieces[-1].count(b"<")
        if tags > MAX_PART_TAGS:
            raise too_large_unpacked(f"{name} has over {MAX_PART_TAGS:,} XML tags")
        if items > MAX_ITEMS:
            raise too_large_unpacked(f"{name} has over {MAX_ITEMS:,} rows or strings")
        if item_bytes > MAX_ITEM_MEGABYTES * 2**20 or item_tags > MAX_ITEM_TAGS:
            raise too_large_unpacked(
                f"one row or entry of {name} is over {MAX_ITEM_MEGABYTES} MB or {MAX_ITEM_TAGS:,} XML tags"
            )
