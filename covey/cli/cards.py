"""`covey flashcards` and `covey judge`: making a deck, and reviewing one."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from covey import output
from covey.cli import remote
from covey.cli.ask import EngineChoice, present, watch
from covey_core.errors import BadRequest

if TYPE_CHECKING:
    from covey_agents.specialists.flashcards.decks import DeckFormat, Note

Deck = Annotated[Path | None, typer.Option("-o", "--output", help="Write a deck: .apkg, .tsv, .txt or .csv.")]
Engine = Annotated[EngineChoice | None, typer.Option(help="`direct` uses no model; `auto`, if needed.")]
_ALL_EXTRAS = ["prerequisites", "learning_outcomes", "examples"]


def register(app: typer.Typer) -> None:
    app.command()(flashcards)
    app.command()(judge)


def flashcards(
    topic: str,
    out: Deck = None,
    count: Annotated[int, typer.Option(min=1)] = 10,
    subject: Annotated[str | None, typer.Option(help="Such as math, history or programming.")] = None,
    difficulty: Annotated[str | None, typer.Option(help="beginner, intermediate or advanced.")] = None,
    extra: Annotated[list[str] | None, typer.Option(help=f"{', '.join(_ALL_EXTRAS)}. May be repeated.")] = None,
    pedagogy: Annotated[bool | None, typer.Option(help="A pass that improves them for learning.")] = None,
    structure: Annotated[bool | None, typer.Option(help="A pass that makes them uniform.")] = None,
    judge: Annotated[bool | None, typer.Option(help="Put each before the panel.")] = None,
    revise: Annotated[bool | None, typer.Option(help="Rewrite those that it rejects.")] = None,
    engine: Engine = None,
    as_json: output.Json = False,
    place: Annotated[str | None, typer.Option(help="Keep to the birds of this saved place.")] = None,
) -> None:
    """Make flashcards on a topic."""
    from covey.connection import connect

    form = _format(out) if out else None
    context = {"topic": topic, "count": count, "subject": subject, "difficulty": difficulty, "extras": extra}
    context |= {"pedagogy": pedagogy, "structure": structure, "judge": judge, "revise": revise, "place": place}
    options: Any = {"context": context, "engine": engine}
    with connect() as client:
        maker = remote.with_role(client, "card_maker").name
        task = watch(client, client.submit(f"{count} cards on {topic}", specialist=maker, **options))
        if out and task.result:
            _write(out, client.request("GET", f"/v1/tasks/{task.id}/deck", params={"format": form}).content)
    present(task, as_json)


def judge(
    deck: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An Anki text export, a CSV or a TSV.")],
    out: Deck = None,
    revise: Annotated[bool, typer.Option("--revise", help="Rewrite the rejected cards.")] = False,
    enhance: Annotated[bool, typer.Option("--enhance", help="Add extras to the approved cards.")] = False,
    front: Annotated[str | None, typer.Option(help="The front's column, by heading or number.")] = None,
    back: Annotated[str | None, typer.Option(help="The back's column.")] = None,
    engine: Engine = None,
    as_json: output.Json = False,
) -> None:
    """Put each card of a deck before the panel, as a batch."""
    from covey.batching import reporting, watching
    from covey.connection import connect
    from covey_agents.specialists.flashcards.cards import Card
    from covey_agents.specialists.flashcards.decks import read_deck, write_deck

    if out is None and (revise or enhance):
        out = deck.with_name(f"{deck.stem}-improved.tsv")
    form = _format(out, beside=deck) if out else None
    notes, assumed = read_deck(deck, front, back)
    for note in assumed:
        output.tell(f"Note: {note}")
    options: Any = {"engine": engine}
    with connect() as client:
        maker = remote.with_role(client, "card_maker")
        if (revise or enhance) and (engine or maker.engine) == "direct":
            raise BadRequest("--revise and --enhance need a language model. Set COVEY_MODEL.", code="no_model")
        rows = _rows(notes, {"revise": revise, "extras": _ALL_EXTRAS if enhance else []})
        batch = watching.watch(client, client.batches.submit(rows, name=deck.stem, specialist=maker.name, **options))
        results = [row.task.result if row.task else None for row in client.batches.results(batch.id)]
        reporting.report(client, batch, client.batches.summary(batch.id))
    cards = [Card(**each.data["cards"][0]) if each else note.card for note, each in zip(notes, results, strict=True)]
    if out and form:
        _write(out, write_deck(form, deck.stem, cards, notes))
    judged = [{"line": note.line, **card.model_dump()} for note, card in zip(notes, cards, strict=True)]
    verdicts = Counter(card.verdict or "not judged" for card in cards)
    if as_json:
        output.print_json({"batch_id": batch.id, "verdicts": verdicts, "cards": judged})
    else:
        output.print_records(judged, ["line", "front", "back", "verdict", "feedback"], as_json=False)
    output.tell(", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common()))
    raise typer.Exit(0 if all(results) else 1)


def _rows(notes: list["Note"], asked: dict[str, Any]) -> list[dict[str, Any]]:
    """A batch row for each card. It carries the earlier cards that the card might repeat, not the whole deck."""
    from covey_toolkit.text.relevance import terms

    earlier: dict[tuple[frozenset[str], ...], list[dict[str, str]]] = defaultdict(list)
    rows = []
    for note in notes:
        front, back = note.card.front, note.card.back
        pictures = frozenset(re.findall(r"<img\b[^<>]*>", note.front_html + note.back_html, re.IGNORECASE))
        alike = earlier[frozenset(terms(front) or [front]), frozenset(terms(back)), pictures]
        context = {"cards": [note.card], "others": alike[-20:], **asked}
        if note.is_cloze:  # A rewritten card would have no gaps.
            context["revise"] = False
        rows.append({"id": str(note.line), "input": front[:200] or "A card", "context": context})
        alike.append({"front": front, "back": back})
    return rows


def _format(out: Path, beside: Path | None = None) -> "DeckFormat":
    form = out.suffix.lower().lstrip(".").replace("txt", "tsv")
    if form not in ("apkg", "tsv", "csv") or not out.parent.is_dir():
        raise BadRequest(f"Cannot write {out}: give an .apkg, .tsv, .txt or .csv file in a folder that exists.")
    if beside and out.exists() and out.samefile(beside):
        raise BadRequest("-o would overwrite the deck. Give another name.")
    return cast("DeckFormat", form)


def _write(out: Path, content: bytes) -> None:
    try:
        out.write_bytes(content)
    except OSError as error:
        raise BadRequest(f"Cannot write {out}: {error.strerror}.") from None
    output.tell(f"Wrote {out}")
