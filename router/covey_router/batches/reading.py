"""A batch's stored file, as rows and as submissions."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from covey_agents.extensions import subject_headings
from covey_agents.roster import Roster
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
from covey_store.database import Store
from covey_toolkit.tabular import BadFile, Row, Rows, read_rows

PHOTO_TO_COME = "https://photo.invalid/"
"""Stands for a photo in a dry run, which uploads none and fetches nothing."""


@contextmanager
def local_copy(store: Store, file_id: str) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(prefix="covey-") as copy:
        copy.writelines(files.chunks(store, file_id))
        copy.flush()
        yield Path(copy.name)


@contextmanager
def stored_rows(store: Store, file_id: str, name: str, options: BatchOptions) -> Iterator[Rows]:
    with local_copy(store, file_id) as path, read_rows(path, options, name=name, subjects=subject_headings()) as rows:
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
            return chat.model_copy(update={"engine": chat.engine or options.engine}).as_submission(
                roster, **task_options
            )
        images = [_photo(image, photos) if image in row.paths else image for image in row.images]
        question = Message(role="user", content=clean(row.text), images=images)
        request = Request(messages=[question], context=clean(row.context), engine=options.engine)
        return TaskSubmission(
            request, TaskOptions.model_validate(task_options | {"specialist": row.specialist or options.specialist})
        )
    except ValidationError as error:
        return describe_problems(error.errors())
    except Exception as error:
        return as_failure(error)


def _photo(path: str, photos: Mapping[str, Photo]) -> str:
    if (photo := photos.get(path)) is None:
        message = f"The server opens no file paths ({path[:200]}). Send this file with `covey batch run`, or use URLs."
        raise BadRequest(message, code="invalid_image")
    if photo.error:
        raise BadRequest(photo.error.message, code=photo.error.code)
    return photo.attachment or PHOTO_TO_COME
