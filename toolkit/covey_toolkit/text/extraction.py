"""The readable text of a text, Markdown, HTML, PDF, Word or spreadsheet file."""

import codecs
import io
import re
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from covey_core.errors import BadRequest
from covey_toolkit.tabular.workbook import SIGNATURES
from covey_toolkit.text import office
from covey_toolkit.text.decoding import detect_encoding
from covey_toolkit.text.passages import blocks

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv")
_PROSE_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst", ".html", ".htm", ".xhtml", ".pdf", ".docx")
SUFFIXES = _PROSE_SUFFIXES + TABLE_SUFFIXES + WORKBOOK_SUFFIXES

_LOOKS_LIKE_HTML = re.compile(r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|body)\b", re.I | re.S)
_FRONT_MATTER = re.compile(r"\A---\n(\w+:.*?)\n---\n", re.S)
# Terminal colour codes, and characters that are never shown.
_CONTROLS = re.compile(r"\x1b\[[0-9;]{0,40}m|[\x00-\x08\x0e-\x1f\x7f\ufeff\ud800-\udfff]")
_HEADER_CHARSET = re.compile(r"charset=\"?([\w-]+)", re.I)
_PAGE_CHARSET = re.compile(rb"<(?:meta|\?xml)\b[^<>]*?(?:charset|encoding)\s*=\s*[\"']?([\w-]+)", re.I)
_PAGE_HEAD_BYTES = 8192
_TITLE_CHARS = 200
_DEEPEST_HTML = 255
"""The parser drops all that comes after this depth."""

# trafilatura probes for this as it is imported. Its downloader is never used.
warnings.filterwarnings("ignore", "SOCKS support in urllib3")


@dataclass(frozen=True)
class Extracted:
    title: str
    """Empty if the file names none."""
    text: str
    pages: Sequence[str] = ()
    """A PDF's text, page by page."""
    notes: Sequence[str] = ()
    """What of the file is not in the text."""


def extract(data: bytes, name: str, media_type: str = "", deadline: float = float("inf")) -> Extracted:
    """Raises `BadRequest` if there is no text to be had. A PDF is read up to `deadline`, on the monotonic clock."""
    suffix = PurePosixPath(name).suffix.lower()
    title, pages, notes = "", list[str](), list[str]()
    if data.lstrip()[:5] == b"%PDF-" or (suffix == ".pdf" and not media_type):
        title, pages = _pdf(data, name, deadline)
        text = "\n\n".join(pages)
        if blank := [str(number) for number, page in enumerate(pages, 1) if not page]:
            notes.append(f"These pages hold no text, and may be scans: {', '.join(blank[:50])}.")
    elif office.is_word_file(data) or (suffix == ".docx" and data.startswith(b"PK")):
        title, text = _markdown(_clean(office.from_word(data, name)))
    elif data.startswith(SIGNATURES) and suffix in WORKBOOK_SUFFIXES:
        text, hidden = office.from_workbook(data, name)
        notes += [f"The hidden sheet '{sheet}' was left out." for sheet in hidden]
    elif suffix in TABLE_SUFFIXES:
        text = office.from_delimited(_decode(data, name, media_type), name)
    else:
        text = _decode(data, name, media_type)
        is_html = "html" in media_type or suffix in (".html", ".htm", ".xhtml") or _LOOKS_LIKE_HTML.match(text[:2000])
        title, text = _html(text, name) if is_html else _markdown(_clean(text))
    text = _clean(text)
    if not text:
        raise BadRequest(f"{name} holds no readable text.", code="no_text")
    return Extracted(" ".join(_clean(title).split())[:_TITLE_CHARS], text, pages, notes)


def _clean(text: str) -> str:
    return "\n".join(line.rstrip() for line in _CONTROLS.sub("", text).splitlines()).strip()


def _decode(data: bytes, name: str, media_type: str) -> str:
    not_text = BadRequest(
        f"{name} is not text, Markdown, HTML, PDF, DOCX, CSV or XLSX, or has a password. Save it as one of those.",
        code="unsupported_document",
    )
    try:
        text = _decode_as_declared(data, media_type)
    except UnicodeError:
        raise not_text from None
    if "\0" in text.rstrip("\0") or text.startswith("{\\rtf"):
        raise not_text
    return text


def _decode_as_declared(data: bytes, media_type: str) -> str:
    """Decode by the server's charset, the page's own, or else the detected one. A charset that fails is passed over."""
    if header := _HEADER_CHARSET.search(media_type):
        with suppress(UnicodeError, LookupError):
            return data.decode(header[1])
    detected = detect_encoding(io.BytesIO(data))
    tag = _PAGE_CHARSET.search(data[:_PAGE_HEAD_BYTES])
    if tag and not detected.startswith("utf"):  # A page that was saved again as Unicode keeps its old tag.
        with suppress(UnicodeError, LookupError):
            return data.decode(_browser_encoding(tag[1].decode()))
    return data.decode(detected, errors="replace")


def _browser_encoding(charset: str) -> str:
    """Pages that declare Latin-1 are written in Windows-1252, which adds quotation marks and dashes."""
    return "cp1252" if codecs.lookup(charset).name == "iso8859-1" else charset


def _markdown(text: str) -> tuple[str, str]:
    """The title, from the front matter or an opening heading, and the text."""
    body_start = 0
    if front := _FRONT_MATTER.match(text):
        if named := re.search(r"^title: *(.+)", front[1], re.M):
            return named[1].strip("\"'"), text
        body_start = front.end()
    opening = text[body_start : body_start + 2000]
    found = blocks(opening)
    if not found or found[0].kind != "heading":
        return "", text
    heading = opening[found[0].start : found[0].end]
    return heading.splitlines()[0].strip("# "), text


def _html(page: str, name: str) -> tuple[str, str]:
    import trafilatura

    tree = trafilatura.load_html(page if re.search(r"<html\b", page, re.I) else f"<html><body>{page}</body></html>")
    if tree is None:
        return "", ""
    if tree.xpath(f"boolean({'/*' * _DEEPEST_HTML})"):
        message = f"{name} nests its tags {_DEEPEST_HTML} deep or more, so part of it cannot be read. Save it as text."
        raise BadRequest(message, code="unsupported_document")
    title = tree.findtext(".//title") or tree.findtext(".//h1") or ""
    return title, trafilatura.extract(tree, output_format="markdown", include_comments=False) or ""


def _pdf(data: bytes, name: str, deadline: float) -> tuple[str, list[str]]:
    import pypdf

    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        pages = [_clean(page.extract_text()) for page in reader.pages if time.monotonic() < deadline]
        title = str(reader.metadata.title or "") if reader.metadata else ""
    except pypdf.errors.FileNotDecryptedError:
        raise BadRequest(f"{name} needs a password. Save a copy without one.", code="unsupported_document") from None
    except Exception as error:  # A damaged file makes pypdf raise nearly anything.
        raise BadRequest(f"{name} is not a readable PDF ({error}).", code="unsupported_document") from None
    if not "".join(pages).strip():
        raise BadRequest(f"{name} holds no text. If it is a scan, run it through OCR first.", code="no_text")
    if title.lower() == "untitled":
        title = ""
    return title, pages
