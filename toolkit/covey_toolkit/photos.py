"""Photos: checking an upload, and decoding it as a person would see it. Pillow is imported on first use."""

import io
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING

from covey_core.errors import BadRequest
from covey_toolkit.photo_metadata import Metadata

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_BYTES = 25 * 1024 * 1024
MAX_PIXELS = 100_000_000

# Pillow knows many more, among them EPS, which it would hand to Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

# A photo at the limit takes 400 MB once decoded, and a pool has a hundred threads. A semaphore would not do: the
# allocator keeps freed memory for each thread that has ever decoded.
_decoders = ThreadPoolExecutor(2, thread_name_prefix="photo-decoder")


def check_photo(data: bytes) -> str:
    """The photo's media type. Raises `BadRequest` if it is too large (413), or no whole image (422)."""
    return _decoders.submit(_check, data).result()


def _check(data: bytes) -> str:
    with _opened(data) as image:
        if image.format == "PNG":
            image.verify()
        elif image.format in ("HEIF", "AVIF"):
            _check_boxes(data)
        elif image.format != "WEBP":  # Opening a WebP file has checked its length.
            image.draft(None, (1, 1))
            image.load()
        return "image/jpeg" if image.format == "MPO" else str(image.get_format_mimetype())  # type: ignore[attr-defined]


def open_photo(data: bytes, max_side: int | None = None) -> "Image":
    """The photo's first frame as upright sRGB, on white where transparent, and scaled down to `max_side` if given."""
    return _decoders.submit(_decode, data, max_side).result()


def _decode(data: bytes, max_side: int | None) -> "Image":
    from PIL import ImageOps

    with _opened(data) as source:
        if max_side:
            source.draft(None, (max_side, max_side))
        source.load()
        # A damaged EXIF block is no reason to refuse the picture.
        with suppress(Exception):
            ImageOps.exif_transpose(source, in_place=True)
        image = _as_srgb(source)
        if max_side:
            image.thumbnail((max_side, max_side))
        image.info = {}
        return image.copy() if image is source else image


def as_jpeg(data: bytes, max_side: int, metadata: Metadata | None = None) -> bytes:
    """The photo as an upright JPEG no larger than `max_side`. Unless `metadata` is given, it keeps only its time."""
    exif = (metadata or Metadata(taken=metadata_of(data).taken)).as_exif()
    out = io.BytesIO()
    open_photo(data, max_side).save(out, "JPEG", quality=90, exif=exif)
    return out.getvalue()


def metadata_of(data: bytes) -> Metadata:
    return _decoders.submit(_metadata, data).result()


def _metadata(data: bytes) -> Metadata:
    with suppress(BadRequest), _opened(data) as image:
        if image.format != "PNG" or b"eXIf" in data:  # Pillow would decode a whole PNG to look.
            return Metadata.of(image.getexif())
    return Metadata()


@cache
def _prepare_pillow() -> None:
    import pillow_heif
    from PIL import Image

    pillow_heif.register_heif_opener()
    Image.init()
    # Pillow's own limit is lower than ours, which `_opened` enforces.
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS


@contextmanager
def _opened(data: bytes) -> Iterator["Image"]:
    """The image with its header read and its size checked. A decoder's failure in the block becomes `BadRequest`."""
    from PIL import Image, UnidentifiedImageError

    _prepare_pillow()
    if len(data) > MAX_BYTES:
        raise _too_large(f"is {len(data) / 2**20:.1f} MB, over the limit of {MAX_BYTES // 2**20} MB")
    over_pixels = f"is over the limit of {MAX_PIXELS // 10**6} megapixels"
    try:
        with Image.open(io.BytesIO(_without_damaged_metadata(data)), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise _too_large(over_pixels)
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise _too_large(over_pixels) from None
    except UnidentifiedImageError:
        cause = "is not an image, or is cut short" if data else "is empty"
        raise BadRequest(
            f"The photo {cause}. Send a JPEG, PNG, HEIC, WebP, AVIF, TIFF, GIF or BMP file.", code="invalid_image"
        ) from None
    except (BadRequest, MemoryError):
        raise
    except Exception as error:  # Each decoder has errors of its own.
        raise BadRequest(
            f"The photo is truncated or damaged ({error}). Copy it again from its source.", code="invalid_image"
        ) from None


def _without_damaged_metadata(data: bytes) -> bytes:
    """A PNG without its leading optional chunks whose checksum is wrong. Viewers skip them, and Pillow stops."""
    if not data.startswith(_PNG_SIGNATURE):
        return data
    kept, at = [_PNG_SIGNATURE], len(_PNG_SIGNATURE)
    while (kind := data[at + 4 : at + 8]).isalpha() and kind != b"IDAT":
        chunk = data[at : at + 12 + int.from_bytes(data[at : at + 4])]
        is_optional = kind[:1].islower()
        if not is_optional or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept.append(chunk)
        at += len(chunk)
    return b"".join([*kept, data[at:]])


def _check_boxes(data: bytes) -> None:
    """HEIC and AVIF are slow to decode, but are a row of boxes that each state their length."""
    at = 0
    while at + 8 <= len(data):
        size, kind = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8]
        if size == 1:
            size = int.from_bytes(data[at + 8 : at + 16])
        if kind == b"mdat" and at + size > len(data):
            raise EOFError(f"{at + size - len(data)} bytes are missing")
        if size < 8:  # The last box may say 0, for "to the end".
            return
        at += size


def _too_large(fact: str) -> BadRequest:
    return BadRequest(f"The photo {fact}. Scale it down first.", code="too_large", status=413)


def _as_srgb(image: "Image") -> "Image":
    from PIL import Image, ImageCms

    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _as_eight_bits(image)
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", layer.size, "white")
        image.paste(layer, mask=layer)
    elif image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if profile:
        # A profile that is damaged, or made for another mode, is passed over.
        with suppress(ImageCms.PyCMSError, OSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_eight_bits(image: "Image") -> "Image":
    """Deep grey as 8-bit grey. Pillow's own conversion clips at 255, which turns nearly all of it white."""
    import numpy as np
    from PIL import Image

    values = np.nan_to_num(np.array(image, dtype=np.float32), copy=False)
    # Sensors store 10, 12 or 14 bits in 16 without saying so: white is the depth that holds the brightest value.
    peak = float(values.max())
    white = 1.0 if image.mode == "F" and peak <= 1 else 2 ** max(8, int(peak).bit_length()) - 1
    values *= 255 / white
    return Image.fromarray(values.clip(0, 255, out=values).round(out=values).astype(np.uint8))
