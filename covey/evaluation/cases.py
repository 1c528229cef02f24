"""Reads a file of requests and expected answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast, get_args

from covey.evaluation.expectations import Expectation
from covey.evaluation.files import open_rows
from covey.evaluation.keys import ADVICE, is_expectation, read_expectations
from covey_core.tasks import AskedEngine
from covey_toolkit.tabular import BadFile, BatchLimits, ReadOptions, Row
from covey_toolkit.tabular.layout import Layout, ReaderOptions, as_text, fold, listed
from covey_toolkit.tabular.sheets import defuse

_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class Case:
    """One request, and all that its answer must meet."""

    line: int
    text: str
    expectations: list[Expectation]
    id: str | None = None
    images: list[str] = field(default_factory=list)
    context: dict[str, Any] = field(default_factory=dict)
    specialist: str | None = None
    engine: AskedEngine | None = None


def read_cases(path: Path, options: ReadOptions | None = None) -> tuple[list[Case], list[str]]:
    """The file's cases, and notes on how it was read. Raises `BadFile`, naming the lines, if any row is bad."""
    reader = ReaderOptions(**dict(options or ReadOptions()))
    limits = BatchLimits.load()
    cases, problems = [], []
    unused: dict[str, None] = {}
    with open_rows(path, reader) as rows:
        for count, row in enumerate(rows, 1):
            limits.check_count(count, row.line)
            try:
                case, other_keys = _read_case(row, reader, path.parent, is_sheet=rows.format == "table")
            except ValueError as problem:
                problems.append(f"Line {row.line}: {problem}")
            else:
                cases.append(case)
                unused |= dict.fromkeys(other_keys)
    if problems:
        shown = "\n".join(problems[:_PROBLEMS_SHOWN])
        raise BadFile(f"Nothing was run, since {len(problems):,} of the rows of {path.name} cannot be used.\n{shown}")
    if not cases:
        raise BadFile(f"{path.name} has no requests.")
    return cases, rows.notes + ([f"Not used, and so not checked: {listed(list(unused))}."] if unused else [])


def _read_case(row: Row, options: ReaderOptions, folder: Path, is_sheet: bool) -> tuple[Case, list[str]]:
    """A row's case, and the keys that it made no use of. Raises `ValueError` for a bad row."""
    if row.problem and not (row.problem.code == "empty_row" and row.context):
        raise ValueError(row.problem.message)
    if row.body is not None:
        raise ValueError("It is a conversation. Give the request's text as `input`.")
    layout = Layout.of(list(row.columns), options)
    used = {*layout.inputs.values(), layout.id, layout.image, layout.specialist}
    if row.context:
        used.add(layout.context)
    cells = {key: value for key, value in row.columns.items() if key not in used}
    if is_sheet:
        cells = {key: _without_apostrophe(cell) for key, cell in cells.items()}
    engine = as_text(_take(cells, "engine")).lower() or None
    if engine and engine not in get_args(AskedEngine):
        raise ValueError(f"Its engine must be one of {listed(get_args(AskedEngine))}.")
    agent = as_text(_take(cells, "agent")) or None
    others = [key for key, value in cells.items() if as_text(value) and not is_expectation(key)]
    expectations = read_expectations({key: value for key, value in cells.items() if is_expectation(key)})
    if not expectations:
        unknown = f" Covey does not know {listed(others)}." if others else ""
        raise ValueError(f"It has no expectation.{unknown} {ADVICE}")
    case = Case(
        line=row.line,
        text=_without_apostrophe(row.text) if is_sheet else row.text,
        expectations=expectations,
        id=row.id,
        images=[_photo(folder, image) if image in row.paths else image for image in row.images],
        context=row.context,
        specialist=row.specialist or agent,
        engine=cast(AskedEngine | None, engine),
    )
    return case, others


def _take(cells: dict[str, Any], name: str) -> Any:
    """Remove and return the cell with this folded heading, if there is one."""
    key = next((key for key in cells if fold(key) == name), None)
    return None if key is None else cells.pop(key)


def _without_apostrophe(cell: str) -> str:
    """A cell without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return cell[1:] if cell.startswith("'") and defuse(cell[1:]) == cell else cell


def _photo(folder: Path, name: str) -> str:
    path = folder / Path(name).expanduser()
    if not path.is_file():
        raise ValueError(f"There is no photo at {path}.")
    return str(path.resolve())
