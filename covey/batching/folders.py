"""The photos of a folder, each once."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from covey_core.errors import BadRequest
from covey_toolkit.photo_files import PHOTO_SUFFIXES, RAW_SUFFIXES, is_raw
from covey_toolkit.tabular import BadFile
from covey_toolkit.tabular.layout import as_text

_CAMERA_SUFFIXES = (".jpg", ".jpeg", ".heic", ".heif")


@dataclass(frozen=True)
class Folder:
    path: Path
    photos: dict[str, Path]
    """By the name that a batch's row has for each."""
    raws: dict[Path, Path]
    """The RAW file of each photo that has one beside it."""
    notes: list[str]

    def labelled(self, is_label: Callable[[str], bool] = bool) -> dict[str, str]:
        """For each photo in a subfolder, the outermost of its folders' names that `is_label`, or else the outermost."""
        folders = {
            name: list(map(printable, path.relative_to(self.path).parent.parts)) for name, path in self.photos.items()
        }
        return {name: next(filter(is_label, each), each[0]) for name, each in folders.items() if each}


def read_folder(folder: Path) -> Folder:
    """A RAW file and the JPEG that the camera made with it count as one photo, which is the JPEG."""
    try:
        files = sorted(_visible_files(folder), key=_natural)
    except OSError as error:
        raise BadRequest(f"Cannot read {error.filename or folder}: {error.strerror}.") from None
    shots = defaultdict(list)
    for path in files:
        shots[path.parent, path.stem.casefold()].append(path)
    raws = {}
    for paths in shots.values():
        raw = next(filter(is_raw, paths), None)
        jpeg = next((path for path in paths if path.suffix.lower() in _CAMERA_SUFFIXES), None)
        if raw and jpeg:
            raws[jpeg] = raw
    paired = set(raws.values())
    photos = {
        as_text("./" + printable(path.relative_to(folder).as_posix())): path
        for path in files
        if path.suffix.lower() in PHOTO_SUFFIXES | RAW_SUFFIXES and path not in paired
    }
    suffixes = Counter(path.suffix.lower() for path in files)
    others = [(each, n) for each, n in suffixes.most_common() if each not in {*PHOTO_SUFFIXES, *RAW_SUFFIXES, ".xmp"}]
    kinds = ", ".join(f"{count:,} {suffix or 'without a suffix'}" for suffix, count in others[:8])
    notes = [f"Passed over the files that are no JPEG, PNG, HEIC or the like: {kinds}."] if others else []
    if not photos:
        raise BadFile(" ".join([f"There are no photos in {folder}.", *notes]), code="empty_file")
    if raws:
        notes.append(f"RAW files that have a JPEG beside them, and count once with it: {len(raws):,}.")
    return Folder(folder, photos, raws, notes)


def _visible_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:  # A link has led back to a folder that was already walked.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _natural(path: Path) -> list[str]:
    """Puts IMG_9 before IMG_10, as a file manager does."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part.casefold()) for part in path.parts]
