"""Writing a deck as Anki's text, a plain table or an `.apkg`. A deck that was read from a file keeps its columns."""

import csv
import hashlib
import io
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from covey_agents.specialists.flashcards.cards import Card
from covey_agents.specialists.flashcards.notes import Layout, Note, read_deck, to_html
from covey_toolkit.tabular.sheets import MEDIA_TYPES, defuse, write_sheet

__all__ = ["DECK_TYPES", "DeckFormat", "Note", "read_deck", "write_deck"]

DeckFormat = Literal["apkg", "tsv", "csv"]
DECK_TYPES = {"apkg": "application/octet-stream", "tsv": MEDIA_TYPES["tsv"], "csv": MEDIA_TYPES["csv"]}

_EXTRAS = {"prerequisites": "Know first", "learning_outcomes": "You will learn", "examples": "Examples"}
_NOTE_TYPE = 1_736_091_118
_ANKI_COLUMNS = ("guid", "notetype", "deck", "tags")
_KEPT_HEADERS = ("notetype", "deck", "tags", "if matches")
_LONGEST_GUID = 11


def write_deck(form: DeckFormat, name: str, cards: Sequence[Card], originals: Sequence[Note] = ()) -> bytes:
    """The deck as a file. `originals` are the notes that the cards were made from, in the same order."""
    notes = originals or [Note(0, card, to_html(card.front), to_html(card.back)) for card in cards]
    layout = notes[0].layout if notes else Layout()
    pairs = list(zip(cards, notes, strict=True))
    if form == "csv":
        return _table(layout, pairs)
    return _package(name, layout, pairs) if form == "apkg" else _anki_text(layout, pairs)


def _table(layout: Layout, pairs: list[tuple[Card, Note]]) -> bytes:
    own = ["front", "back", "tags", *_EXTRAS, "verdict", "feedback"]
    kept = [at for at in _other_columns(layout) if layout.heading(at).lower() not in own[2:]]
    rows = (
        [
            *((note.cell(layout.front), note.cell(layout.back)) if note.is_cloze else (card.front, card.back)),
            " ".join(card.tags),
            *(getattr(card, key) for key in own[3:]),
            *map(note.cell, kept),
        ]
        for card, note in pairs
    )
    return b"".join(write_sheet("csv", [*own, *map(layout.heading, kept)], rows))


def _other_columns(layout: Layout) -> list[int]:
    every = {*layout.fields, *layout.metadata.values()}
    return sorted(every - {layout.front, layout.back, layout.metadata.get("tags", -1)})


def _fields(card: Card, note: Note) -> dict[int, str]:
    """The note's fields as HTML, by their columns."""
    front = note.front_html if note.card.front == card.front else to_html(card.front)
    back = note.back_html if note.card.back == card.back else to_html(card.back)
    for key, label in _EXTRAS.items():
        if items := getattr(card, key):
            back += f"<br><br><b>{label}:</b> {to_html('; '.join(items))}"
    return {at: note.html(at) for at in note.layout.fields} | {note.layout.front: front, note.layout.back: back}


def _tags(card: Card) -> list[str]:
    tags = ["_".join(tag.split()) for tag in card.tags if tag != "rejected" or card.verdict != "approved"]
    if card.verdict == "rejected":
        tags.append("rejected")
    return list(dict.fromkeys(filter(None, tags)))


def _anki_text(layout: Layout, pairs: list[tuple[Card, Note]]) -> bytes:
    """An Anki export keeps the order of its columns. Any other deck starts with the front, the back and the tags."""
    others = _other_columns(layout)
    tags = layout.metadata.get("tags", max([layout.front, layout.back, *others]) + 1)
    columns = [layout.front, layout.back, tags, *others]
    special = layout.metadata | {"tags": tags}
    if "guid" in special and "tags" not in layout.metadata:
        columns.remove(special.pop("tags"))
    if layout.anki:
        columns.sort()

    headers = {"separator": "tab", "html": "true"}
    headers |= {key: layout.anki[key] for key in _KEPT_HEADERS if key in layout.anki}
    headers |= {f"{key} column": str(columns.index(special[key]) + 1) for key in _ANKI_COLUMNS if key in special}
    if others and any(layout.headings):
        names = ["Tags" if at == tags else " ".join(layout.heading(at).split()) for at in columns]
        headers["columns"] = "\t".join(map(defuse, names))
    text = io.StringIO()
    text.writelines(f"#{key}:{value}\r\n" for key, value in headers.items())
    writer = csv.writer(text, delimiter="\t", quoting=csv.QUOTE_ALL)
    for card, note in pairs:
        cells = {at: _as_name(note.cell(at)) for at in layout.metadata.values()}
        cells |= {at: _without_sign(html) for at, html in _fields(card, note).items()}
        cells[tags] = defuse(" ".join(_tags(card)))
        writer.writerow([cells[at] for at in columns])
    return text.getvalue().encode(errors="replace")


def _without_sign(html: str) -> str:
    """As an entity, a leading sign is the same to Anki and no formula to a spreadsheet; nor is # a comment."""
    return defuse(re.sub(r"^\s*[=+\-@#]", lambda sign: f"&#{ord(sign[0][-1])};", html))


def _as_name(cell: str) -> str:
    """Anki matches a GUID or a deck by its every letter, so a leading sign stays unless a formula could follow it."""
    return defuse(cell) if len(cell) > _LONGEST_GUID and re.search(r"[(|]", cell) else cell


def _package(name: str, layout: Layout, pairs: list[tuple[Card, Note]]) -> bytes:
    import genanki

    others = [at for at in layout.fields if at not in (layout.front, layout.back)]
    names = ["Front", "Back", *(f"Field {at + 1}" for at in others)]
    template = {"name": "Card", "qfmt": "{{Front}}", "afmt": '{{FrontSide}}<hr id="answer">{{Back}}'}
    title = f"Covey ({len(names)} fields)" if others else "Covey"
    model = genanki.Model(_NOTE_TYPE + len(others), title, [{"name": each} for each in names], [template])
    by_deck: dict[str, list[Any]] = defaultdict(list, {} if pairs else {name: []})
    asked: Counter[tuple[str, str]] = Counter()
    for card, note in pairs:
        fields = _fields(card, note)
        values = [fields[at] for at in (layout.front, layout.back, *others)]
        deck_name = note.cell(layout.metadata.get("deck")) or layout.anki.get("deck") or name
        # By default a GUID is made of both sides, and a revised card would be imported beside its old self.
        asked[deck_name, note.card.front] += 1
        own_guid = genanki.guid_for(deck_name, note.card.front, asked[deck_name, note.card.front])
        guid = note.cell(layout.metadata.get("guid")) or own_guid
        by_deck[deck_name].append(genanki.Note(model, values, tags=_tags(card), guid=guid))
    decks = []
    for deck_name, notes in by_deck.items():
        # The same name gives the same id, so importing a deck again updates it.
        deck = genanki.Deck(2**30 + int.from_bytes(hashlib.sha256(deck_name.encode()).digest()[:3]), deck_name)
        deck.notes = notes
        decks.append(deck)
    with tempfile.NamedTemporaryFile(suffix=".apkg") as file:
        genanki.Package(decks).write_to_file(file.name)
        return Path(file.name).read_bytes()
