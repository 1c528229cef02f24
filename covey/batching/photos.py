"""Scales a batch's photos down and uploads them one by one, going on where an earlier attempt stopped."""

import hashlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from covey.client.batches import Batches
from covey_core.api.batches import Photo
from covey_core.errors import BadRequest
from covey_core.tasks import Error
from covey_toolkit.photo_files import LONGEST_SIDE, small_copy

_COPY_VERSION = 2
"""Raise it when a small copy comes to hold something else, so that the photos are uploaded again."""
THREADS = 3


def upload_photos(batches: Batches, photos: Mapping[str, Path], cache_file: Path) -> Iterator[Photo]:
    """Upload the photos. `cache_file` remembers which attachment each became, so that none is decoded twice."""
    cache_file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with cache_file.open("a+", buffering=1, encoding="ascii", errors="replace") as record:
        record.seek(0)
        known = {}
        for line in record:
            fingerprint, _, attachment = line.strip().partition(" ")
            known[fingerprint] = attachment

        def upload(name: str) -> tuple[Photo, str | None]:
            """The photo, and its fingerprint if it was uploaded just now."""
            try:
                fingerprint = _fingerprint(photos[name])
                if known.get(fingerprint) and batches.has_photo(known[fingerprint]):
                    return Photo(path=name, attachment=known[fingerprint]), None
                scaled = small_copy(photos[name])
            except OSError as error:
                return unreadable(name, error.strerror or str(error)), None
            except BadRequest as error:
                return Photo(path=name, error=Error(code=error.code, message=f"{name}: {error.message}")), None
            return Photo(path=name, attachment=batches.add_photo(scaled)), fingerprint

        pool = ThreadPoolExecutor(THREADS)
        try:
            for photo, new_fingerprint in pool.map(upload, photos):
                if new_fingerprint:
                    record.write(f"{new_fingerprint} {photo.attachment}\n")
                yield photo
        finally:
            pool.shutdown(cancel_futures=True)


def list_photos(photos: Mapping[str, Path]) -> list[Photo]:
    """The photos as a dry run lists them, without uploading any."""
    return [Photo(path=name) if path.is_file() else unreadable(name, "No such file") for name, path in photos.items()]


def unreadable(name: str, cause: str) -> Photo:
    return Photo(path=name, error=Error(code="unreadable_image", message=f"Cannot read {name}: {cause}."))


def _fingerprint(path: Path) -> str:
    status = path.stat()
    facts = (path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns, LONGEST_SIDE, _COPY_VERSION)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
