"""A batch's stored file, as rows and as submissions."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from covey_agents.definition import Definition
from covey_agents.extensions import subject_headings, vocabulary_columns
from covey_agents.roster import SINGLE, Roster
from covey_core.api.batches import BatchOptions, Photo
from covey_core.api.submissions import TaskOptions
from covey_core.errors import BadRequest, CoveyError
from covey_core.messages import Message
from covey_core.storable import clean
from covey_core.tasks import Request
from covey_router.completions.requests import ChatRequest
from covey_router.errors import as_failure, describe_problems
from covey_router.tasks.intake import TaskSubmission
from covey_store.batches import files
from covey_store.batches.batches import StoredBatch
from covey_store.database import Store
from covey_toolkit.tabular import BadFile, Row, Rows, read_rows
from covey_toolkit.tabular.fields import columns_schema
from covey_toolkit.tabular.layout import fold, matching

PHOTO_TO_COME = "https://photo.invalid/"
"""Stands for a photo in a dry run, which uploads none and fetches nothing."""


@contextmanager
def local_copy(store: Store, file_id: str) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(prefix="covey-") as copy:
        copy.writelines(files.chunks(store, file_id))
        copy.flush()
        yield Path(copy.name)


@contextmanager
def stored_rows(store: Store, batch: StoredBatch) -> Iterator[Rows]:
    """All the rows of the batch's file."""
    options, subjects = BatchOptions(**batch.options), subject_headings()
    with (
        local_copy(store, batch.input_file_id) as path,
        read_rows(path, options, name=batch.filename, subjects=subjects, as_released=batch.is_read_as_released) as rows,
    ):
        yield rows


@contextmanager
def rows_to_run(store: Store, batch: StoredBatch) -> Iterator[Rows]:
    """The rows that a checked batch runs: those of its sample, or else all."""
    with stored_rows(store, batch) as rows:
        if batch.sample:
            places = set(batch.sample["places"])
            numbered = enumerate(islice(rows.rows, max(places)), 1)
            rows.rows = (replace(row, id=custom_id(row, place)) for place, row in numbered if place in places)
        yield rows


def read_photos(store: Store, file_id: str | None) -> dict[str, Photo]:
    if file_id is None:
        return {}
    with local_copy(store, file_id) as path, path.open("rb") as lines:
        try:
            return {photo.path: photo for photo in (Photo.model_validate_json(line) for line in lines if line.strip())}
        except ValidationError:
            raise BadFile("photos_file_id must be a file of JSON lines, each with a path and an attachment.") from None


def custom_id(row: Row, place: int) -> str:
    """The id that the file gives the row, or else its number."""
    return row.id or str(place)


def as_submission(
    row: Row, options: BatchOptions, photos: Mapping[str, Photo], roster: Roster, private: dict[str, Any] | None = None
) -> TaskSubmission | CoveyError:
    """The row as a submission, or the error that fails it. The row's own private values go over the batch's."""
    if row.problem:
        return BadRequest(row.problem.message, code=row.problem.code)
    private = {**(private or {}), **row.private}
    task_options = {"priority": "batch", "specialist": options.specialist, "private": private or None}
    try:
        if row.body is not None:
            chat = ChatRequest.model_validate({**row.body, "stream": False})
            chat = chat.model_copy(update={"engine": chat.engine or options.engine})
            submission = chat.as_submission(roster, **task_options)
        else:
            submission = _plain_submission(row, options, photos, roster, task_options)
        return _for_columns(submission, options) if options.adds_columns else submission
    except ValidationError as error:
        return describe_problems(error.errors())
    except Exception as error:
        return as_failure(error)


def _plain_submission(
    row: Row, options: BatchOptions, photos: Mapping[str, Photo], roster: Roster, task_options: dict[str, Any]
) -> TaskSubmission:
    may_name_specialist = options.specialist_column or not options.adds_columns
    specialist = (row.specialist if may_name_specialist else None) or options.specialist
    context = row.context
    if specialist in roster.specialists:
        from_columns = _row_context(row, roster.specialists[specialist])
        context = from_columns | context if len(from_columns) > 1 else context
    elif not (specialist or options.column or options.template or options.adds_columns):
        for agent in roster.specialists.values():
            from_columns = _row_context(row, agent)
            if from_columns and from_columns.keys() == agent.row_context.keys():
                specialist, context = agent.name, from_columns | row.context
    if row.names and not options.adds_columns:
        context = _names_context(row, roster.specialists.get(specialist or "")) | context
    context = (options.context or {}) | context
    images = [_photo(image, photos) if image in row.paths else image for image in row.images]
    question = Message(role="user", content=clean(row.text), images=images)
    request = Request(messages=[question], context=clean(context), engine=options.engine)
    return TaskSubmission(request, TaskOptions.model_validate(task_options | {"specialist": specialist}))


def _names_context(row: Row, named: Definition | None) -> dict[str, Any]:
    """The row's names under their vocabulary's key, unless it is for a specialist that knows nothing of those."""
    for vocabulary, (key, headings) in vocabulary_columns().items():
        if _headings_named(tuple(row.columns), headings) and (named is None or named.rules.vocabulary == vocabulary):
            return {key: row.names}
    return {}


def _row_context(row: Row, agent: Definition) -> dict[str, Any]:
    """The cells that the agent's `row_context` asks for. A plural key takes several, as Source 1 and Source 2."""
    context: dict[str, Any] = {}
    for key, names in agent.row_context.items():
        cells = [row.columns[heading] for heading in _headings_named(tuple(row.columns), tuple(names))]
        if len(cells) == 1:
            context[key] = cells[0]
        elif cells and key.endswith("s"):
            context[key] = cells
    return context


@lru_cache(maxsize=64)
def _headings_named(headings: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    folded = [[fold(name) for name in names]]
    return [heading for heading in headings if matching([heading.rstrip("0123456789")], folded)]


def _for_columns(submission: TaskSubmission, options: BatchOptions) -> TaskSubmission:
    """With no specialist named, a plain model call fills in the columns. Routing would go by the row's topic."""
    schema = columns_schema(options.fields, options.output_schema)
    request = submission.request.model_copy(update={"output_schema": schema, "is_extraction": True})
    task_options = submission.options
    if not task_options.specialist:
        task_options = task_options.model_copy(update={"mode": SINGLE})
    return replace(submission, request=request, options=task_options)


def _photo(path: str, photos: Mapping[str, Photo]) -> str:
    if (photo := photos.get(path)) is None:
        message = f"The server opens no file paths ({path[:200]}). Send this file with `covey batch run`, or use URLs."
        raise BadRequest(message, code="invalid_image")
    if photo.error:
        raise BadRequest(photo.error.message, code=photo.error.code)
    return photo.attachment or PHOTO_TO_COME
