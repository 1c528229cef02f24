"""Decks of flashcards as files: Anki's text exports and plain tables in, and those and `.apkg` out."""

import csv
import hashlib
import html
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from covey_agents.specialists.flashcards.cards import Card
from covey_core.errors import BadRequest
from covey_toolkit.tabular import text as text_files
from covey_toolkit.tabular.sheets import MEDIA_TYPES, write_sheet

DeckFormat = Literal["apkg", "tsv", "csv"]
DECK_TYPES = {"apkg": "application/octet-stream", "tsv": MEDIA_TYPES["tsv"], "csv": MEDIA_TYPES["csv"]}

_SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "colon": ":", "space": " "}
_ANKI_HEADER = re.compile(r"#(separator|html|tags|columns|notetype|deck|if matches|\w+ column):(.*)", re.IGNORECASE)
_FRONTS = ("front", "question", "term", "expression", "word", "prompt")
_BACKS = ("back", "answer", "definition", "meaning", "translation")
_NO_FIELDS = ("tags", "guid", "id", "deck", "notetype")
_EXTRAS = {"prerequisites": "Know first", "learning_outcomes": "You will learn", "examples": "Examples"}
_NOTE_TYPE = 1_736_091_118


@dataclass(frozen=True)
class Note:
    """A card as it stands in a file."""

    line: int
    card: Card
    front_html: str
    back_html: str
    """As written, so that a side which is not revised keeps its pictures and formatting."""


def read_deck(path: Path, front: str | None = None, back: str | None = None) -> tuple[list[Note], list[str]]:
    """The notes, and what was assumed in reading them. `front` and `back` are headings or column numbers."""
    try:
        with path.open("rb") as raw:
            if raw.read(2) == b"PK":
                raise BadRequest(f"{path} is a package or a workbook. Export it as Notes in Plain Text, or as CSV.")
        with text_files.open_text(path, text_files.detect_encoding(path)) as file:
            lines = [re.sub(r"\r\n?\Z", "\n", line) for line in text_files.lines(file)]
    except OSError as error:
        raise BadRequest(f"Cannot read {path}: {error.strerror}.") from None
    anki: dict[str, str] = {}
    while len(anki) < len(lines) and (header := _ANKI_HEADER.match(lines[len(anki)])) and header[1].lower() not in anki:
        anki[header[1].lower()] = header[2].strip(" \t,;") or header[2][:1]
    body = lines[len(anki) :]
    separator = _SEPARATORS.get(anki.get("separator", "").lower(), anki.get("separator", "")[:1]) or _separator(body)
    rows = _rows(body, separator, len(anki), path)

    headings = [cell.strip().lower() for cell in anki.get("columns", "").split(separator)]
    assumed = []
    if not anki and rows:
        at = _header_row(rows, front, back)
        if at is None and len(rows[0][1]) > 3 and not (front or back):
            at = 0  # Nobody keeps so many columns without headings.
        if at is None:
            assumed.append(f"No heading was recognised, so line {rows[0][0]} is read as a card.")
        else:
            headings, rows = [cell.strip().lower() for cell in rows[at][1]], rows[at + 1 :]
    if not rows:
        raise BadRequest(f"{path} holds no cards.")
    special = {key.split()[0]: int(n) - 1 for key, n in anki.items() if key.endswith(" column") and n.isdecimal()}
    special |= {name: at for at, name in enumerate(headings) if name in _NO_FIELDS}
    used = {at for _, cells in rows for at, cell in enumerate(cells) if cell.strip()} - set(special.values())
    fields = sorted(used)
    first = _column(front, headings, _FRONTS, fields, "--front")
    second = _column(back, headings, _BACKS, [at for at in fields if at != first], "--back")
    if not anki and len(fields) > 2 and not (front and back):
        assumed.append(
            f"The front is column {first + 1} and the back column {second + 1}; --front and --back change that."
        )

    def note(line: int, cells: list[str]) -> Note:
        sides = [cells[at].strip() if at < len(cells) else "" for at in (first, second)]
        is_html = anki.get("html", "false").lower() == "true"
        plain, marked = (list(map(_from_html, sides)), sides) if is_html else (sides, list(map(_to_html, sides)))
        tags = cells[special["tags"]].split() if special.get("tags", len(cells)) < len(cells) else []
        return Note(line, Card(front=plain[0], back=plain[1], tags=tags), *marked)

    return [note(line, cells) for line, cells in rows], assumed


def _separator(lines: list[str]) -> str:
    """The one that most of the first lines hold. Of equals, the one that is rarest in prose."""
    return max("\t;,", key=lambda each: sum(len(row) > 1 for row in csv.reader(lines[:50], delimiter=each)))


def _rows(lines: list[str], separator: str, skipped: int, path: Path) -> list[tuple[int, list[str]]]:
    reader, rows, line = csv.reader(lines, delimiter=separator, strict=False), [], skipped + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells) and not cells[0].lower().startswith("sep="):
                rows.append((line, cells))
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise BadRequest(f"{path}, line {line}: {error}. Look for a quotation mark that is never closed.") from None
    return rows


def _header_row(rows: list[tuple[int, list[str]]], front: str | None, back: str | None) -> int | None:
    named = {name.lower() for name in (front, back) if name and not name.isdecimal()}
    for at, (_, cells) in enumerate(rows[:10]):
        names = {cell.strip().lower() for cell in cells}
        if named <= names if named else len(names & {*_FRONTS, *_BACKS, *_NO_FIELDS}) >= 2:
            return at
    return None


def _column(asked: str | None, headings: list[str], usual: Sequence[str], fields: list[int], flag: str) -> int:
    if asked:
        with suppress(ValueError):
            return int(asked) - 1 if asked.isdecimal() and int(asked) else headings.index(asked.lower())
        raise BadRequest(f"{flag}: there is no column {asked}. Give its heading or its number.")
    if not fields:
        raise BadRequest("A card needs a front and a back, and this file has one column.")
    return next((headings.index(name) for name in usual if name in headings), fields[0])


def _from_html(text: str) -> str:
    text = re.sub(r"<img\b[^<>]*>", "[image]", re.sub(r"<br\s*/?>|</(?:div|p|li)>", "\n", text, flags=re.I), flags=re.I)
    return html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", "", text)).replace("\xa0", " ").strip()


def _to_html(text: str) -> str:
    return html.escape(text, quote=False).replace("\n", "<br>")


def write_deck(form: DeckFormat, name: str, cards: Sequence[Card], originals: Sequence[Note] = ()) -> bytes:
    """`originals` are the notes that the cards were made from, in the same order."""
    if form == "csv":
        headings = ["front", "back", "tags", *_EXTRAS, "verdict", "feedback"]
        rows = ([" ".join(card.tags) if key == "tags" else getattr(card, key) for key in headings] for card in cards)
        return b"".join(write_sheet("csv", headings, rows))
    notes = [_sides(card, originals[at] if originals else None) for at, card in enumerate(cards)]
    return _package(name, notes) if form == "apkg" else _anki_text(notes)


def _sides(card: Card, original: Note | None) -> tuple[str, str, list[str]]:
    front = original.front_html if original and original.card.front == card.front else _to_html(card.front)
    back = original.back_html if original and original.card.back == card.back else _to_html(card.back)
    for key, label in _EXTRAS.items():
        if items := getattr(card, key):
            back += f"<br><br><b>{label}:</b> {_to_html('; '.join(items))}"
    tags = ["_".join(tag.split()) for tag in card.tags] + ["rejected"] * (card.verdict == "rejected")
    return front, back, list(filter(None, tags))


def _anki_text(notes: list[tuple[str, str, list[str]]]) -> bytes:
    def inert(side: str) -> str:
        # As an entity, a leading sign is the same to Anki and no formula to a spreadsheet; nor is # a comment.
        return re.sub(r"^\s*[=+\-@#]", lambda sign: f"&#{ord(sign[0][-1])};", side)

    rows = write_sheet("tsv", [], ([inert(front), inert(back), " ".join(tags)] for front, back, tags in notes))
    return b"#separator:tab\r\n#html:true\r\n#tags column:3\r\n" + b"".join(rows).removeprefix("\ufeff".encode())


def _package(name: str, notes: list[tuple[str, str, list[str]]]) -> bytes:
    import genanki

    template = {"name": "Card", "qfmt": "{{Front}}", "afmt": '{{FrontSide}}<hr id="answer">{{Back}}'}
    model = genanki.Model(_NOTE_TYPE, "Covey", fields=[{"name": "Front"}, {"name": "Back"}], templates=[template])
    # The same name gives the same id, so importing a deck again updates it.
    deck = genanki.Deck(2**30 + int.from_bytes(hashlib.sha256(name.encode()).digest()[:3]), name)
    for front, back, tags in notes:
        deck.add_note(genanki.Note(model, [front, back], tags=tags))
    with tempfile.NamedTemporaryFile(suffix=".apkg") as file:
        genanki.Package(deck).write_to_file(file.name)
        return Path(file.name).read_bytes()
