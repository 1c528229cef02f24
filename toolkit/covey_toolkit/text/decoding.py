"""Turns the bytes of a user's file into text. chardet chooses the encoding."""

import codecs
import io
from typing import BinaryIO

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "euc_jp", "cp949", "gb18030", "big5"),
    *("iso8859-2", "koi8-r", "mac-roman"),
)
"""What spreadsheets and editors save. Among all that chardet knows, a short file often fits a DOS code page best."""
_PRIORS = {"cp1252": 1.6}
"""A word or two fit several code pages about equally. Most files that are not Unicode are Western."""
_SAMPLE_BYTES = 200_000
_BLOCK_BYTES = 2**16


def decode(data: bytes) -> str:
    """The text, without a byte order mark. Raises `UnicodeError` if the bytes are not text.

    Line ends stay as they are. A byte that the detected encoding does not define becomes U+FFFD.
    """
    return data.decode(detect_encoding(io.BytesIO(data)), errors="replace")


def detect_encoding(file: BinaryIO) -> str:
    """Python's name for the encoding of a file of any size. Raises `UnicodeError` if the file is not text."""
    import chardet

    found = chardet.detect_all(
        _sample(file), ignore_threshold=True, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS
    )
    scores = {codecs.lookup(each["encoding"]).name: each["confidence"] for each in found if each["encoding"]}
    if not scores:
        raise UnicodeError("it is not text")
    return max(scores, key=lambda name: scores[name] * _PRIORS.get(name, 1))


def _sample(file: BinaryIO) -> bytes:
    """The first lines that are not plain ASCII. Only they tell encodings apart, and the first may be the last line."""
    sample = bytearray()
    while len(sample) <= _SAMPLE_BYTES:
        block = file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)
        if not block:
            break
        if not _is_plain_ascii(block):
            sample += b"".join(line for line in block.splitlines(keepends=True) if not _is_plain_ascii(line))
    return bytes(sample)


def _is_plain_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data  # English in UTF-16 is ASCII with zeros between.
