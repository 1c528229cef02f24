"""Photos on this machine: which files are photos, and a small copy of each. A camera's RAW file gives its preview."""

import io
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from covey_core.errors import BadRequest
from covey_toolkit.photo_metadata import Metadata
from covey_toolkit.photos import MAX_BYTES, as_jpeg, metadata_of

if TYPE_CHECKING:
    from PIL.Image import Image

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".heic", ".heif", ".webp", ".avif", ".tif", ".tiff", ".gif", ".bmp"}
RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos", ".mrw"),
    *(".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw"),
}
LONGEST_SIDE = 1024

_SMALLEST_PREVIEW = 320
_HEAD_BYTES = 4 * 2**20
_ORIENTATION = 0x0112
_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}
_TIFF_MAGIC = {b"II": b"II*\0", b"MM": b"MM\0*"}


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def small_copy(path: Path) -> bytes:
    """A JPEG with the photo's time, position and camera. Raises `OSError` or `BadRequest`."""
    if is_raw(path):
        data, metadata = _from_raw(path)
    else:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        metadata = metadata_of(data)
    return as_jpeg(data, LONGEST_SIDE, metadata)


def _from_raw(path: Path) -> tuple[bytes, Metadata]:
    """The preview that the camera made. Only a file with none, or a tiny one, is developed."""
    import rawpy
    from PIL import Image

    with path.open("rb") as file:
        metadata = _tiff_metadata(file.read(_HEAD_BYTES))
    try:
        with rawpy.RawPy() as raw:
            raw.open_file(str(path))
            preview = None
            with suppress(rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
                thumb = raw.extract_thumb().data
                preview = Image.open(io.BytesIO(thumb)) if isinstance(thumb, bytes) else Image.fromarray(thumb)
            if preview is None or max(preview.size) < _SMALLEST_PREVIEW:
                raw.unpack()
                return _encoded(Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True)), 1), metadata
            exif = preview.getexif()
            orientation = exif.get(_ORIENTATION) or _ORIENTATION_OF_FLIP.get(raw.sizes.flip, 1)
            return _encoded(preview, orientation), metadata | Metadata.of(exif) | Metadata(raw.other.timestamp)
    except (rawpy.LibRawError, OSError, ValueError) as error:
        cause = error.args[0].decode() if error.args and isinstance(error.args[0], bytes) else error
        message = f"The RAW file is damaged, or of a camera that LibRaw does not know ({cause}). Export it as a JPEG."
        raise BadRequest(message, code="invalid_image") from None


def _tiff_metadata(head: bytes) -> Metadata:
    """Most RAW formats are TIFF files, though some have a magic number of their own."""
    from PIL.Image import Exif

    exif = Exif()
    with suppress(Exception):  # Damaged metadata are no reason to refuse the picture.
        exif.load(_TIFF_MAGIC[head[:2]] + head[4:])
        return Metadata.of(exif)
    return Metadata()


def _encoded(picture: "Image", orientation: int) -> bytes:
    from PIL.Image import Exif

    exif = Exif()
    exif[_ORIENTATION] = orientation
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    out = io.BytesIO()
    picture.convert("RGB").save(out, "JPEG", quality=95, exif=exif)
    return out.getvalue()
