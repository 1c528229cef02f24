"""The stages that need a language model."""

from dataclasses import dataclass, replace
from typing import Any

from covey_agents.definition import Definition
from covey_agents.prompt import system_prompt
from covey_agents.specialists.flashcards import untyped_calls
from covey_agents.specialists.flashcards.cards import Card
from covey_agents.specialists.flashcards.order import Order
from covey_agents.specialists.flashcards.replies import reply_form
from covey_agents.structured import MISMATCH, OPTION, structured
from covey_core.context import RunContext
from covey_core.errors import TaskFailure
from covey_core.messages import Message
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

    def write_on(self, ctx: RunContext, topics: list[str]) -> list[Card]:
        """Write an even share of the cards on each topic, since a model that is given a list keeps to its start."""
        share, extra = divmod(self.order.count, len(topics))
        cards = []
        for nth, topic in enumerate(topics):
            order = self.order.model_copy(update={"topic": topic, "count": share + (nth < extra)})
            cards += replace(self, order=order).write(ctx)
        return cards

    def write(self, ctx: RunContext) -> list[Card]:
        """Write the cards in chunks that fit one reply. Each call is shown the fronts written so far."""
        order = self.order
        cards: list[Card] = []
        for start in range(0, order.count, AT_ONCE):
            count = min(AT_ONCE, order.count - start)
            material = {"topic": order.topic, "sources": order.sources, "already_asked": [each.front for each in cards]}
            instruction = f"Write {count} new {order.difficulty} flashcards on this topic."
            cards += self._ask(ctx, instruction, material, count)[:count]
        return cards

    def rework(self, ctx: RunContext, stage: str, cards: list[Card]) -> list[Card]:
        reworked = []
        for start in range(0, len(cards), AT_ONCE):
            chunk = cards[start : start + AT_ONCE]
            material = {"cards": list(map(_plain, chunk))}
            found = self._ask(ctx, f"{_STAGES[stage]} Return all {len(chunk)}.", material, len(chunk))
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
        instruction = f"Return this card with these keys added: {wanted}."
        found = self._ask(ctx, instruction, {"card": _plain(card)}, extras=tuple(self.order.extras))[0]
        return card.model_copy(update={extra: getattr(found, extra) for extra in self.order.extras})

    def _ask(
        self, ctx: RunContext, instruction: str, material: dict[str, Any], count: int = 1, extras: tuple[str, ...] = ()
    ) -> list[Card]:
        """Ask the model for `count` cards, each with the `extras`. It gives at least one."""
        values = {"subject": self.order.subject or self.order.topic[:100] or "this subject"}
        messages = [
            Message(
                role="system", content=f"{system_prompt(self.definition, ctx.model_name or '', values)}\n\n{_FORM}"
            ),
            Message(role="user", content=f"{instruction}\n\n{to_json({k: v for k, v in material.items() if v})}"),
        ]
        if not self.definition.options.get(OPTION):
            return untyped_calls.ask_for_cards(ctx, messages, _FORM)
        try:
            reply = structured(ctx, messages, reply_form(count, extras))
        except TaskFailure as failure:
            if failure.code != MISMATCH:
                raise
            raise TaskFailure(f"{failure.message} Choose another model.", code="malformed_cards") from None
        return [Card(**each.model_dump()) for each in reply.cards]


def _plain(card: Card) -> dict[str, Any]:
    return card.model_dump(include={"front", "back", "tags"})
