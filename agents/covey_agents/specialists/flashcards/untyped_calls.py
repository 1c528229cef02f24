"""How cards are asked for under a roster without `typed_calls`. Journals hold these calls: never change them."""

from pydantic import ValidationError

from covey_agents.models.replies import json_objects
from covey_agents.specialists.flashcards.cards import Card
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.messages import Message, ModelRequest

_KEYS = ("front", "back", "tags", "prerequisites", "learning_outcomes", "examples")


def ask_for_cards(ctx: RunContext, messages: list[Message], form: str) -> list[Card]:
    """The model is asked once more, with the `form` of a reply, if its first has no cards."""
    for _ in range(2):
        reply = ctx.model(ModelRequest(messages=messages))
        if cards := _cards_in(reply.text):
            return cards
        messages = [
            *messages,
            Message(role="assistant", content=reply.text or "."),
            Message(role="user", content=form),
        ]
    raise TaskFailure(f"{reply.model} gave no cards as JSON, twice. Choose another model.", code="malformed_cards")


def _cards_in(text: str) -> list[Card]:
    """Each card is read alone, so a reply that was cut off still gives its whole ones."""
    cards = []
    for found in json_objects(text, _KEYS):
        try:
            card = Card.model_validate(found)
        except ValidationError:
            continue
        cards.append(Card(**card.model_dump(include=set(_KEYS))))  # No model gives a verdict.
    return cards
