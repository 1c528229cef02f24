"""XLS, XLSB and ODS, read in a process of their own with limits on its memory and time.

Calamine allocates the whole rectangle between a sheet's first cell and its last, and aborts the process if it cannot.
This file is also that process's script. It imports nothing of Covey's, so that it starts quickly.
"""

import io
import pickle
import subprocess
import sys
from typing import Any, BinaryIO

MAX_MEGABYTES = 512
MAX_SECONDS = 60

SheetRows = list[tuple[int, dict[int, Any]]]
"""Each filled row's number, and its values by the index of their column."""


def read_sheets(file: BinaryIO) -> list[tuple[str, bool, SheetRows]]:
    """Each sheet's name, whether it is visible, and its rows.

    Raises `MemoryError` past either limit, and `ValueError` if the file is damaged.
    """
    file.seek(0)
    command = [sys.executable, "-P", __file__]
    try:
        done = subprocess.run(command, input=file.read(), capture_output=True, timeout=MAX_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise MemoryError from None
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode < 0 or "MemoryError" in complaint:  # Calamine aborts, and Python raises.
        raise MemoryError
    if done.returncode:
        raise ValueError(complaint.rpartition("\n")[2])
    sheets: list[tuple[str, bool, SheetRows]] = pickle.loads(done.stdout)
    return sheets


def _filled_rows(sheet: Any) -> SheetRows:
    rows = []
    for line, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
        if filled := {index: value for index, value in enumerate(values) if value != ""}:
            rows.append((line, filled))
    return rows


def _main() -> None:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if sys.platform == "linux":  # No other system enforces a limit on a process's memory.
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEGABYTES * 2**20, MAX_MEGABYTES * 2**20))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = [
        (each.name, each.visible == SheetVisibleEnum.Visible, _filled_rows(book.get_sheet_by_name(each.name)))
        for each in book.sheets_metadata
    ]
    pickle.dump(sheets, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
