"""A file or a folder, checked on this machine before anything is started or sent."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from covey.batching.folders import printable, read_folder
from covey_agents.extensions import subject_headings
from covey_core.errors import BadRequest
from covey_toolkit.tabular import BadFile, BatchLimits, ReadOptions, read_rows


@dataclass
class Source:
    file: Path
    """What is uploaded."""
    name: str
    photos: dict[str, Path] = field(default_factory=dict)
    """The photos that its rows name, by the name that they use."""
    has_images: bool = False
    """Whether any row has a photo, as a path or as a link."""
    notes: list[str] = field(default_factory=list)


@contextmanager
def open_source(path: Path, options: ReadOptions, limits: BatchLimits) -> Iterator[Source]:
    """Check a file or a folder of photos, and give what is to be uploaded. `-` is standard input."""
    with tempfile.TemporaryDirectory(prefix="covey-") as scratch:
        copy = Path(scratch, "rows")
        try:
            if path.is_dir():
                source = _list_folder(path, copy)
                limits.check_count(len(source.photos))
            elif path.is_file():
                source = _check_file(Source(path, path.name), path.parent, options, limits)
            else:  # A pipe can be read only once.
                with sys.stdin.buffer if str(path) == "-" else path.open("rb") as pipe, copy.open("wb") as file:
                    shutil.copyfileobj(pipe, file)
                source = _check_file(Source(copy, "standard input"), Path(), options, limits)
        except OSError as error:
            raise BadRequest(f"Cannot read {error.filename or path}: {error.strerror}.") from None
        yield source


def _check_file(source: Source, beside: Path, options: ReadOptions, limits: BatchLimits) -> Source:
    limits.check_size(source.file.stat().st_size)
    with read_rows(source.file, options, name=source.name, subjects=subject_headings()) as rows:
        count = 0
        for count, row in enumerate(rows, 1):
            limits.check_count(count)
            source.has_images |= bool(row.images)
            source.photos |= {name: _locate(name, beside) for name in row.paths}
    if not count:
        raise BadFile(f"{source.name} has no rows.", code="empty_file")
    return source


def _locate(name: str, beside: Path) -> Path:
    """Find a row's photo beside the file or in the working directory. Backslashes are tried as separators too."""
    written = url2pathname(urlsplit(name).path) if name.startswith("file://") else os.path.expanduser(name)
    places = [base / form for form in (written, written.replace("\\", "/")) for base in (beside, Path())]
    return next(filter(os.path.isfile, places), places[0])


def _list_folder(path: Path, listing: Path) -> Source:
    folder = read_folder(path)
    lines = (json.dumps({"id": name.removeprefix("./"), "image": name}) + "\n" for name in folder.photos)
    listing.write_text("".join(lines), encoding="utf-8")
    name = f"{printable(path.resolve().name)}.jsonl"
    return Source(listing, name, folder.photos, has_images=True, notes=folder.notes)
