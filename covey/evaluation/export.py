"""Writes stored tasks as a file of cases, with each answer as what is expected."""

import json
import mimetypes
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import yaml

from covey.client import Client
from covey.evaluation.files import YAML_SUFFIXES
from covey.evaluation.running import METADATA_KEY
from covey_core.errors import BadRequest, NotFound
from covey_core.tasks import Request, Task
from covey_toolkit.tabular.sheets import SheetFormat, write_sheet

_SUFFIXES = (".jsonl", *YAML_SUFFIXES, ".csv", ".tsv", ".xlsx")
_HEADINGS = ("id", "input", "expected", "specialist", "engine", "context", "image")


class _LeftOut(Exception):
    """A task cannot be asked again as one row. The argument says why."""


def check_target(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise BadRequest(f"An export's name must end in one of {', '.join(_SUFFIXES)}.")
    if path.exists():
        raise BadRequest(f"{path} exists, and may hold your corrections. Remove it, or choose another name.")
    if not path.parent.is_dir():
        raise BadRequest(f"Cannot write {path}: its folder does not exist.")


def export_tasks(client: Client, tasks: Iterable[Task], path: Path, limit: int | None = None) -> list[str]:
    """Write up to `limit` tasks, oldest first, with their photos in a folder beside the file. Returns what to tell."""
    rows: list[dict[str, Any]] = []
    left_out: Counter[str] = Counter()
    try:
        for task in tasks:
            try:
                rows.append(_row(client, task, path))
            except _LeftOut as reason:
                left_out[str(reason)] += 1
            if len(rows) == limit:
                break
        notes = [f"Left out {count:,} that {reason}." for reason, count in left_out.items()]
        if not rows:
            raise BadRequest(" ".join(["There is no task to export.", *notes]))
        path.write_bytes(_encoded(rows[::-1], path.suffix.lower()))
    except OSError as error:
        raise BadRequest(f"Cannot write {error.filename or path}: {error.strerror}.") from None
    return [f"Wrote {len(rows):,} to {path}. Each expects its whole answer: cut that down to what matters.", *notes]


def _row(client: Client, task: Task, path: Path) -> dict[str, Any]:
    if task.parent_id or task.metadata.get(METADATA_KEY):
        raise _LeftOut("another task or an evaluation started")
    if not (task.result and task.result.text.strip()):
        raise _LeftOut("had no answer")
    request = Request.model_validate_json(client.request("GET", f"/v1/tasks/{task.id}/request").content)
    if len(request.messages) > 1 or _is_follow_up(client, task):
        raise _LeftOut("followed earlier messages")
    if len(request.images) > 1 and path.suffix.lower() not in (".jsonl", *YAML_SUFFIXES):
        raise _LeftOut("had several photos, which only JSONL and YAML can hold")
    images = [_saved_photo(client, image, path) for image in request.images]
    optional = {
        "specialist": task.specialist if task.route.method == "named" else None,
        "engine": request.engine,
        "context": request.context,
        "image": images[0] if len(images) == 1 else images,
    }
    row = {"id": task.id, "input": request.text, "expected": task.result.text}
    return row | {key: value for key, value in optional.items() if value}


def _is_follow_up(client: Client, task: Task) -> bool:
    if task.thread_id is None:
        return False
    return any(other.id < task.id for other in client.tasks(thread_id=task.thread_id))


def _saved_photo(client: Client, reference: str, path: Path) -> str:
    """Save a stored photo beside the export, and return its path from there. A URL stays as it is."""
    if not reference.startswith("att_"):
        return reference
    try:
        response = client.request("GET", f"/v1/attachments/{reference}")
    except NotFound:
        raise _LeftOut("had a photo which is no longer stored") from None
    suffix = mimetypes.guess_extension(response.headers.get("content-type", "")) or ""
    photo = path.with_name(f"{path.stem}-photos") / f"{reference[:20]}{suffix}"
    photo.parent.mkdir(exist_ok=True)
    photo.write_bytes(response.content)
    return photo.relative_to(path.parent).as_posix()


def _encoded(rows: list[dict[str, Any]], suffix: str) -> bytes:
    if suffix == ".jsonl":
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    if suffix in YAML_SUFFIXES:
        return yaml.safe_dump(rows, allow_unicode=True, sort_keys=False).encode()
    cells = ([row.get(heading) for heading in _HEADINGS] for row in rows)
    return b"".join(write_sheet(cast(SheetFormat, suffix.lstrip(".")), _HEADINGS, cells))
