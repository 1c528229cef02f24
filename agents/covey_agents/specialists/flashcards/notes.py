"""Reading a deck of flashcards from Anki's text export or a plain table."""

import csv
import html
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from covey_agents.specialists.flashcards.cards import Card
from covey_core.errors import BadRequest
from covey_toolkit.tabular import text as text_files
from covey_toolkit.text.decoding import decode

_SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "colon": ":", "space": " "}
_ANKI_HEADER = re.compile(r"#(separator|html|tags|columns|notetype|deck|if matches|\w+ column):(.*)", re.IGNORECASE)
_CLOZE = re.compile(r"\{\{c\d+::([^{}]*?)(?:::[^{}]*)?\}\}")
_FRONTS = ("front", "question", "term", "expression", "word", "prompt")
_BACKS = ("back", "answer", "definition", "meaning", "translation")
_METADATA = ("tags", "guid", "id", "deck", "notetype")


@dataclass(frozen=True)
class Layout:
    """The columns of a deck's file, counted from 0."""

    front: int = 0
    back: int = 1
    fields: Sequence[int] = (0, 1)
    """The front, the back and any other fields of a note."""
    metadata: dict[str, int] = field(default_factory=dict)
    """The columns that are no fields, such as "guid", "deck" and "tags"."""
    headings: Sequence[str] = ()
    anki: dict[str, str] = field(default_factory=dict)
    """The `#key:value` lines of an Anki export."""

    @property
    def is_html(self) -> bool:
        return self.anki.get("html", "false").lower() == "true"

    def heading(self, column: int) -> str:
        given = self.headings[column] if column < len(self.headings) else ""
        return given or next((name for name, at in self.metadata.items() if at == column), f"field {column + 1}")


@dataclass(frozen=True)
class Note:
    """A card as it stands in a file."""

    line: int
    card: Card
    front_html: str
    back_html: str
    """As written, so that a side which is not revised keeps its pictures and formatting."""
    cells: Sequence[str] = ()
    layout: Layout = field(default_factory=Layout)
    is_cloze: bool = False
    """Its card then has the text with gaps as the front, and what fills them as the back."""

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def html(self, column: int) -> str:
        return self.cell(column) if self.layout.is_html else to_html(self.cell(column))


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, index: int | None) -> str:
        """The cell's text, or an empty one if the row has no such column."""
        if index is None or index >= len(self.cells):
            return ""
        return self.cells[index].strip()


def read_deck(path: Path, front: str | None = None, back: str | None = None) -> tuple[list[Note], list[str]]:
    """The notes, and what was assumed in reading them. `front` and `back` are headings or column numbers."""
    lines = _read_lines(path)
    anki = _anki_headers(lines)
    body = lines[len(anki) :]
    stated = anki.get("separator", "")
    separator = _SEPARATORS.get(stated.lower(), stated[:1]) or _separator(body)
    rows = _rows(body, separator, len(anki), path)

    written = [cell.strip() for cell in anki.get("columns", "").split(separator)]
    assumed = []
    if not anki and rows:
        at = _header_row(rows, front, back)
        if at is None:
            assumed.append(f"No heading was recognised, so line {rows[0].line} is read as a card.")
        else:
            written = [cell.strip() for cell in rows[at].cells]
            rows = rows[at + 1 :]
    if not rows:
        raise BadRequest(f"{path} holds no cards.")

    headings = [heading.lower() for heading in written]
    metadata = _metadata_columns(anki, headings)
    used = {at for row in rows for at, cell in enumerate(row.cells) if cell.strip()}
    if any(_CLOZE.search(cell) for cell in rows[0].cells):  # Its second field may be empty throughout.
        used.update(range(len(rows[0].cells)))
    fields = sorted(used - set(metadata.values()))
    first = _column(front, headings, _FRONTS, fields, "--front")
    second = _column(back, headings, _BACKS, [at for at in fields if at != first], "--back")
    if not anki and len(fields) > 2 and not (front and back):
        assumed.append(
            f"The front is column {first + 1} and the back column {second + 1}; --front and --back change that."
        )
    if "guid" in metadata and "tags" not in metadata:
        assumed.append("The export has no tags, so the reviewed deck gets none: they would replace the notes' own.")
    width = max(len(row.cells) for row in rows)
    if max(first, second) >= width > 1:
        raise BadRequest(f"{path} has only {width} columns.")
    width = max(width, 2)
    every = [at for at in range(width) if at in (first, second) or at not in metadata.values()]
    layout = Layout(first, second, every, metadata, written, anki)
    return [_note(row, layout) for row in rows], assumed


def _read_lines(path: Path) -> list[str]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BadRequest(f"Cannot read {path}: {error.strerror}.") from None
    if data.startswith(b"PK"):
        raise BadRequest(f"{path} is a package or a workbook. Export it as Notes in Plain Text, or as CSV.")
    try:
        text = decode(data)
    except UnicodeError:
        raise BadRequest(f"{path} is not text. Export the deck as Notes in Plain Text, or as CSV.") from None
    # `newline=None` turns every kind of line ending into a newline.
    return list(text_files.lines(io.StringIO(text, newline=None)))


def _anki_headers(lines: list[str]) -> dict[str, str]:
    """The `#key:value` lines with which an Anki export starts. A repeated key ends them."""
    headers: dict[str, str] = {}
    for line in lines:
        found = _ANKI_HEADER.match(line)
        if found is None or found[1].lower() in headers:
            break
        key, value = found.groups()
        # A spreadsheet pads the line with separators. If they are all that it has, the first is the value.
        headers[key.lower()] = value.strip(" \t,;") or value[:1]
    return headers


def _metadata_columns(anki: dict[str, str], headings: list[str]) -> dict[str, int]:
    """The index of each column that is no side of a card, such as the tags, by its name."""
    columns = {}
    for key, number in anki.items():
        if key.endswith(" column") and number.isdecimal():
            columns[key.removesuffix(" column")] = int(number) - 1
    for index, heading in enumerate(headings):
        if heading in _METADATA:
            columns[heading] = index
    return columns


def _note(row: _Row, layout: Layout) -> Note:
    front = row.cell(layout.front)
    back = row.cell(layout.back)
    tags = row.cell(layout.metadata.get("tags")).split()
    sides = (front, back) if layout.is_html else (to_html(front), to_html(back))
    if layout.is_html:
        front, back = from_html(front), from_html(back)
    gaps = [gap for gap in _CLOZE.findall(front) if not gap.startswith("image-occlusion:")]
    if gaps:
        front, back = _CLOZE.sub("[...]", front), "; ".join(gaps)
    return Note(row.line, Card(front=front, back=back, tags=tags), *sides, row.cells, layout, is_cloze=bool(gaps))


def _separator(lines: list[str]) -> str:
    """The separator that most of the first lines hold. Of equals, the one that is rarest in prose."""
    return max("\t;,", key=lambda each: sum(len(row) > 1 for row in csv.reader(lines[:50], delimiter=each)))


def _rows(lines: list[str], separator: str, skipped: int, path: Path) -> list[_Row]:
    reader = csv.reader(lines, delimiter=separator, strict=False)
    rows = []
    line = skipped + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells) and not cells[0].lower().startswith("sep="):
                rows.append(_Row(line, cells))
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise BadRequest(f"{path}, line {line}: {error}. Look for a quotation mark that is never closed.") from None
    return rows


def _header_row(rows: list[_Row], front: str | None, back: str | None) -> int | None:
    """The index of the row of headings, if the table has one."""
    named = {name.lower() for name in (front, back) if name and not name.isdecimal()}
    for at, row in enumerate(rows[:10]):
        cells = {cell.strip().lower() for cell in row.cells}
        if named and named <= cells:
            return at
        if not named and len(cells & {*_FRONTS, *_BACKS, *_METADATA}) >= 2:
            return at
    if len(rows[0].cells) > 3 and not (front or back):
        return 0  # Nobody keeps so many columns without headings.
    return None


def _column(asked: str | None, headings: list[str], usual: Sequence[str], fields: list[int], flag: str) -> int:
    """The index of a side's column: the one asked for, or one with a usual heading, or the first of `fields`."""
    if asked:
        # A longer run of digits is no column's number, and `int` refuses a very long one.
        if asked.isdecimal() and len(asked) < 100 and int(asked) > 0:
            return int(asked) - 1
        if asked.lower() in headings:
            return headings.index(asked.lower())
        raise BadRequest(f"{flag}: there is no column {asked}. Give its heading or its number.")
    if not fields:
        raise BadRequest("A card needs a front and a back, and this file has one column.")
    return next((headings.index(name) for name in usual if name in headings), fields[0])


def from_html(text: str) -> str:
    text = re.sub(r"<br\s*/?>|</(?:div|p|li)>", "\n", text, flags=re.IGNORECASE)
    text = re.sub(r"<img\b[^<>]*>", "[image]", text, flags=re.IGNORECASE)
    text = re.sub(r"</?[a-zA-Z][^<>]*>", "", text)
    return html.unescape(text).replace("\xa0", " ").strip()


def to_html(text: str) -> str:
    return html.escape(text, quote=False).replace("\n", "<br>")
