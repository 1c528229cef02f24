"""JSON values into rows: OpenAI's request lines, or Covey's own."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from covey_core.api.batches import ENDPOINT
from covey_toolkit.tabular.json_values import Value
from covey_toolkit.tabular.layout import Layout, ReaderOptions, as_text
from covey_toolkit.tabular.row import BadFile, Problem, Row, Rows, read_alone

HEAD = 20


def read_objects(values: Iterator[Value], options: ReaderOptions) -> Rows:
    head = list(islice(values, HEAD))
    objects = [_split_private(one.value)[0] for one in head if isinstance(one.value, dict)]
    if any(_is_envelope(one) for one in objects):
        return Rows("openai", _openai_rows(chain(head, values)))

    @lru_cache(maxsize=64)
    def layout_of(keys: tuple[str, ...]) -> Layout | BadFile:
        try:
            return Layout.of(keys, options)
        except BadFile as error:
            return error

    # The file is refused as a whole only if none of its first objects can be read.
    layouts = [layout_of(tuple(one)) for one in objects if not _is_conversation(one)]
    errors = [layout for layout in layouts if isinstance(layout, BadFile)]
    if errors and len(errors) == len(objects):
        errors[0].keys = list(dict.fromkeys(key for one in objects for key in one))
        raise errors[0]
    notes = [note for layout in layouts if isinstance(layout, Layout) for note in layout.notes]
    rows = (read_alone(value.line, _own_row, value, layout_of) for value in chain(head, values))
    return Rows("json", rows, list(dict.fromkeys(notes)))


def _is_envelope(value: dict[str, Any]) -> bool:
    """Whether the object is a line of an OpenAI batch file, even one that lacks a key."""
    if isinstance(value.get("body"), dict):
        return "custom_id" in value or "url" in value
    return {"custom_id", "method", "url"} <= value.keys()


def _is_conversation(value: dict[str, Any]) -> bool:
    return isinstance(value.get("messages"), list)


def _own_row(one: Value, layout_of: Callable[[tuple[str, ...]], Layout | BadFile]) -> Row:
    value, private = _split_private(one.value)
    row = _public_row(one.line, value, one.problem, layout_of)
    row.private = private
    return row


def _split_private(value: Any) -> tuple[Any, dict[str, Any]]:
    """The value without its `private` object, and that object. Any other kind of `private` is an ordinary column."""
    if not (isinstance(value, dict) and isinstance(value.get("private"), dict)):
        return value, {}
    return {key: item for key, item in value.items() if key != "private"}, value["private"]


def _public_row(
    line: int, value: Any, problem: Problem | None, layout_of: Callable[[tuple[str, ...]], Layout | BadFile]
) -> Row:
    if problem:
        columns = value if isinstance(value, dict) else {}
        return Row(line, id=_id_of(columns), columns=columns, problem=problem)
    cells = {"input": value} if isinstance(value, str) else value
    if not isinstance(cells, dict):
        return Row(line, problem=Problem("invalid_row", 'It must be an object, such as {"input": "..."}.'))
    id_ = _id_of(cells)
    if _is_conversation(cells):
        body = {"model": cells.get("specialist") or cells.get("model") or "auto", "messages": cells["messages"]}
        return Row(line, id=id_, body=body, columns=cells)
    layout = layout_of(tuple(cells))
    if isinstance(layout, BadFile):
        return Row(line, id=id_, columns=cells, problem=Problem("invalid_row", layout.message))
    return layout.row(line, cells)


def _id_of(cells: dict[str, Any]) -> str | None:
    return as_text(cells.get("custom_id", cells.get("id"))) or None


def _openai_rows(values: Iterator[Value]) -> Iterator[Row]:
    first_seen: dict[str, int] = {}
    for line, value, problem in values:
        request = value if isinstance(value, dict) else {}
        row = Row(line, id=as_text(request.get("custom_id")) or None, body=request.get("body"))
        row.problem = problem or _envelope_problem(request, first_seen.get(row.id or ""))
        if row.id:
            first_seen.setdefault(row.id, line)
        yield row


def _envelope_problem(request: dict[str, Any], earlier_line: int | None) -> Problem | None:
    if not as_text(request.get("custom_id")):
        return Problem("missing_required_parameter", "It has no custom_id.")
    if earlier_line is not None:
        return Problem("duplicate_custom_id", f"Its custom_id is that of line {earlier_line}. Each must be unique.")
    if as_text(request.get("method", "POST")).upper() != "POST":
        return Problem("invalid_method", "Its method must be POST.")
    url = as_text(request.get("url", ENDPOINT))
    if not is_served(url):
        return Problem("url_mismatch", f"Its url is '{url[:100]}', and Covey's batches serve {ENDPOINT}.")
    if not isinstance(request.get("body"), dict):
        return Problem("missing_required_parameter", "It has no body, or its body is no object.")
    return None


def is_served(url: str) -> bool:
    """Whether the URL is the endpoint that batches serve, with the /v1 or, as in Azure's files, without."""
    return url.strip("/").removeprefix("v1/") == ENDPOINT.removeprefix("/v1/")
