"""JSON values into rows: OpenAI's request lines, or Covey's own."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from covey_toolkit.tabular.json_values import Value
from covey_toolkit.tabular.layout import Layout, as_text
from covey_toolkit.tabular.row import BadFile, Problem, ReadOptions, Row, Rows, read_alone

ENDPOINT = "/v1/chat/completions"
HEAD = 20


def read_objects(values: Iterator[Value], options: ReadOptions) -> Rows:
    head = list(islice(values, HEAD))
    objects = [one.value for one in head if isinstance(one.value, dict)]
    if any(_is_envelope(one) for one in objects):
        return Rows("openai", _openai_rows(chain(head, values)))

    @lru_cache(maxsize=64)
    def layout_of(keys: tuple[str, ...]) -> Layout | BadFile:
        try:
            return Layout.of(keys, options)
        except BadFile as error:
            return error

    layouts = [layout_of(tuple(one)) for one in objects if not _is_conversation(one)]
    if layouts and len(layouts) == len(objects) and not any(isinstance(layout, Layout) for layout in layouts):
        raise next(layout for layout in layouts if isinstance(layout, BadFile))
    return Rows("json", (read_alone(value.line, _own_row, value, layout_of) for value in chain(head, values)))


def _is_envelope(value: dict[str, Any]) -> bool:
    return (isinstance(value.get("body"), dict) and ("custom_id" in value or "url" in value)) or (
        {"custom_id", "method", "url"} <= value.keys()
    )


def _is_conversation(value: dict[str, Any]) -> bool:
    return isinstance(value.get("messages"), list)


def _own_row(one: Value, layout_of: Callable[[tuple[str, ...]], Layout | BadFile]) -> Row:
    line, value, problem = one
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


def _envelope_problem(request: dict[str, Any], twin: int | None) -> Problem | None:
    if not as_text(request.get("custom_id")):
        return Problem("missing_required_parameter", "It has no custom_id.")
    if twin is not None:
        return Problem("duplicate_custom_id", f"Its custom_id is that of line {twin}. Each must be unique.")
    if as_text(request.get("method", "POST")).upper() != "POST":
        return Problem("invalid_method", "Its method must be POST.")
    if not is_served(url := as_text(request.get("url", ENDPOINT))):
        return Problem("url_mismatch", f"Its url is '{url[:100]}', and Covey's batches serve {ENDPOINT}.")
    if not isinstance(request.get("body"), dict):
        return Problem("missing_required_parameter", "It has no body, or its body is no object.")
    return None


def is_served(url: str) -> bool:
    """Azure's files leave out the /v1."""
    return url.strip("/").removeprefix("v1/") == ENDPOINT.removeprefix("/v1/")
