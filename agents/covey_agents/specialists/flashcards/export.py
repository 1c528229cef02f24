"""The `deck` export: a task's cards as a file."""

from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from covey_agents.extensions import ExportedFile
from covey_agents.specialists.flashcards.cards import Card
from covey_agents.specialists.flashcards.decks import DECK_TYPES, DeckFormat, write_deck
from covey_core.errors import NotFound

LONGEST_DECK_NAME = 100


def export_deck(data: dict[str, Any], file_format: str) -> ExportedFile:
    """Write `data["cards"]` as a deck that is named after `data["topic"]`."""
    try:
        cards = TypeAdapter(list[Card]).validate_python(data.get("cards"))
    except ValidationError:
        raise NotFound("This task's result has no cards.") from None
    name = str(data.get("topic") or "Covey")[:LONGEST_DECK_NAME]
    content = write_deck(cast(DeckFormat, file_format), name, cards)
    return ExportedFile(f"cards.{file_format}", DECK_TYPES[file_format], content)
