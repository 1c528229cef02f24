"""The stages that need a language model."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from covey_agents.definition import Definition
from covey_agents.models.replies import json_objects
from covey_agents.prompt import system_prompt
from covey_agents.specialists.flashcards.cards import Card
from covey_agents.specialists.flashcards.order import Order
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.messages import Message, ModelRequest
from covey_core.storable import to_json

AT_ONCE = 20
_FORM = 'Reply with JSON and nothing else: {"cards": [{"front": "...", "back": "...", "tags": ["..."]}]}'
_STAGES = {
    "pedagogy": "Improve these cards for learning: one idea each, no answer given away, the simplest first.",
    "structure": "Make these cards uniform in wording and length, and give each one or two tags. Change no fact.",
}
_EXTRAS = {
    "prerequisites": "what a learner must know first",
    "learning_outcomes": "what a learner can do after it",
    "examples": "one or two concrete examples",
}


@dataclass(frozen=True)
class Writer:
    definition: Definition
    order: Order

    def write(self, ctx: RunContext) -> list[Card]:
        """Write the cards in chunks that fit one reply. Each call is shown the fronts written so far."""
        order = self.order
        cards: list[Card] = []
        for start in range(0, order.count, AT_ONCE):
            count = min(AT_ONCE, order.count - start)
            material = {"topic": order.topic, "sources": order.sources, "already_asked": [each.front for each in cards]}
            cards += self._ask(ctx, f"Write {count} new {order.difficulty} flashcards on this topic.", material)[:count]
        return cards

    def rework(self, ctx: RunContext, stage: str, cards: list[Card]) -> list[Card]:
        reworked = []
        for start in range(0, len(cards), AT_ONCE):
            chunk = cards[start : start + AT_ONCE]
            found = self._ask(ctx, f"{_STAGES[stage]} Return all {len(chunk)}.", {"cards": list(map(_plain, chunk))})
            if len(found) != len(chunk):
                raise TaskFailure(f"The model returned {len(found)} of {len(chunk)} cards.", code="malformed_cards")
            reworked += found
        return reworked

    def revise(self, ctx: RunContext, card: Card, feedback: str) -> Card:
        material = {"card": _plain(card), "feedback": feedback, "sources": self.order.sources}
        revised = self._ask(ctx, "Reviewers rejected this card. Write it again, mended.", material)[0]
        return card.model_copy(update={"front": revised.front, "back": revised.back})

    def enrich(self, ctx: RunContext, card: Card) -> Card:
        """Add the extras that were ordered. The front and back stay as the panel approved them."""
        wanted = "; ".join(f'"{extra}", a list of {_EXTRAS[extra]}' for extra in self.order.extras)
        found = self._ask(ctx, f"Return this card with these keys added: {wanted}.", {"card": _plain(card)})[0]
        return card.model_copy(update={extra: getattr(found, extra) for extra in self.order.extras})

    def _ask(self, ctx: RunContext, instruction: str, material: dict[str, Any]) -> list[Card]:
        """Ask the model for cards. It is asked once more if its reply has none."""
        values = {"subject": self.order.subject or self.order.topic[:100] or "this subject"}
        messages = [
            Message(
                role="system", content=f"{system_prompt(self.definition, ctx.model_name or '', values)}\n\n{_FORM}"
            ),
            Message(role="user", content=f"{instruction}\n\n{to_json({k: v for k, v in material.items() if v})}"),
        ]
        for _ in range(2):
            reply = ctx.model(ModelRequest(messages=messages))
            if cards := _cards_in(reply.text):
                return cards
            messages = [
                *messages,
                Message(role="assistant", content=reply.text or "."),
                Message(role="user", content=_FORM),
            ]
        raise TaskFailure(f"{reply.model} gave no cards as JSON, twice. Choose another model.", code="malformed_cards")


def _plain(card: Card) -> dict[str, Any]:
    return card.model_dump(include={"front", "back", "tags"})


def _cards_in(text: str) -> list[Card]:
    """Each card is read alone, so a reply that was cut off still gives its whole ones."""
    cards = []
    for found in json_objects(text, ["front", "back", "tags", *_EXTRAS]):
        try:
            card = Card.model_validate(found)
        except ValidationError:
            continue
        cards.append(Card(**card.model_dump(include={"front", "back", "tags", *_EXTRAS})))  # No model gives a verdict.
    return cards
