"""The birds that a deck is about, and cards on them from the checklist, which need no language model."""

import re
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.claims import mentions
from covey_agents.specialists.birds.taxonomy.following import find_earlier, follow, selection_of
from covey_agents.specialists.birds.taxonomy.phrases import Ask
from covey_agents.specialists.birds.taxonomy.question import Question, parse_question
from covey_agents.specialists.birds.taxonomy.selection import Selection
from covey_agents.specialists.birds.taxonomy.subjects import Subject
from covey_agents.specialists.flashcards.cards import Card
from covey_agents.specialists.flashcards.order import Order
from covey_core.context import RunContext
from covey_core.errors import TaskFailure, ToolError

Record = dict[str, Any]

_QUESTIONS = {
    "scientific_name": "What is the scientific name of the {common_name}?",
    "status": "What is the Red List status of the {common_name}?",
    "family": "Which family is the {common_name} in?",
    "order": "Which order is the {common_name} in?",
    "common_name": "What is the English name of {scientific_name}?",
}
_BY_DIFFICULTY = {
    "beginner": ("common_name", "family", "status", "order"),
    "intermediate": ("scientific_name", "status", "family", "order"),
    "advanced": ("status", "scientific_name", "family", "order"),
}
_FACT_OF: dict[Ask, str] = {
    "scientific name": "scientific_name",
    "English name": "common_name",
    "status": "status",
    "family": "family",
    "families": "family",
    "order": "order",
    "orders": "order",
}
_OF_BIRDS = re.compile(r"\b(?:birds?|species)\b", re.IGNORECASE)
_MOST_PAGES = 3
_NO_MODEL = (
    "Without a language model, cards can be made only on birds, taxa, groups, Red List categories and saved places."
)


@dataclass(frozen=True)
class Part:
    """One of the birds, taxa or groups that a topic lists."""

    name: str
    birds: list[Record]


@dataclass(frozen=True)
class Topic:
    """A deck's topic as the checklist reads it."""

    question: Question
    facts: list[str]
    """Those that it asks for, if it names any."""
    ignored: list[str]

    @property
    def is_whole(self) -> bool:
        """Whether it names birds, and nothing that the checklist lacks."""
        question = self.question
        return bool(question.subjects or question.statuses or question.place or question.earlier) and not self.ignored

    @property
    def listed(self) -> list[Subject]:
        """The birds and taxa that it lists one after another, each of which the deck must cover."""
        stated = [each for each in self.question.subjects if not each.is_denied]
        if self.question.asks("earlier"):
            return stated
        return stated if all(map(self.question.are_listed, stated, stated[1:])) else []


def read_topic(ctx: RunContext, order: Order) -> Topic:
    question = parse_question(order.topic)
    if question.unknown and (question.subjects or _OF_BIRDS.search(order.topic)):
        question = parse_question(order.topic, places=ctx.step("places", ctx.saved_lists))
    is_follow_up = question.asks("earlier") and not question.subjects and not question.unknown
    if is_follow_up and (earlier := find_earlier(ctx, question)):
        follow(question, earlier)
        question.answer("earlier")
    question.place = question.place or order.place
    question.answer("statuses", "place", "denials", "all", "some", "classification", "contains")
    question.answer(*(["presence"] if question.place else []))
    question.drop([each for each in question.subjects if each.match and each.match.kind == "near"])
    facts = [fact for ask, fact in _FACT_OF.items() if question.answer(ask)]
    return Topic(question, list(dict.fromkeys(facts)), question.left_out())


def parts_of(ctx: RunContext, topic: Topic) -> list[Part]:
    """The topic's species, under each thing that it lists."""
    selection = selection_of(topic.question)
    try:
        if not topic.listed:
            return [Part(topic.question.text, _listed(ctx, selection))]
        return [Part(each.text, _birds_of(ctx, each, selection)) for each in topic.listed]
    except ToolError as error:
        raise TaskFailure(error.message, code="no_model" if error.code == "unknown_taxon" else error.code) from None


def cards_on(ctx: RunContext, order: Order, topic: Topic) -> tuple[list[Card], list[str]]:
    """The cards, and warnings. The topic's parts take turns, and a bird gets a second card only when all have one."""
    if not topic.is_whole:
        lacking = ", ".join(f"“{words[:100]}”" for words in topic.ignored[:5])
        why = f" The checklist has nothing on {lacking}." if lacking else ""
        raise TaskFailure(f"{_NO_MODEL}{why}", code="no_model")
    parts = parts_of(ctx, topic)
    facts = topic.facts or _BY_DIFFICULTY[order.difficulty]
    share = max(1, order.count // len(parts))
    piles = []
    for part in parts:
        stride = max(1, len(part.birds) // share)
        spread = [bird for start in range(stride) for bird in part.birds[start::stride]]
        piles.append(
            [_card(fact, bird) for fact in facts for bird in spread if fact != "status" or bird["iucn"] != "NE"]
        )
    in_turn = {card.front: card for turn in zip_longest(*piles) for card in turn if card}
    cards = list(in_turn.values())[: order.count]
    if not cards:
        where = f" on the list of {topic.question.place}" if topic.question.place else ""
        raise TaskFailure(f"The checklist has no such species{where}.", code="no_species")
    guessed = [match for match in topic.question.names if match.kind in ("typo", "inferred")]
    warnings = [f"“{match.text}” was taken as the {match.species[0].common_name}." for match in guessed]
    return cards, warnings + uncovered(parts, cards)


def uncovered(parts: list[Part], cards: list[Card]) -> list[str]:
    """A warning that names the parts on which there is no card, if there are any."""
    text = " . ".join(f"{card.front} . {card.back}" for card in cards)
    named = {each.scientific_name for match in get_checklist().find_in(text) for each in match.species}
    left = [
        part.name
        for part in parts
        if named.isdisjoint(bird["scientific_name"] for bird in part.birds) and not mentions(text, part.name)
    ]
    return [f"The deck has no card on: {', '.join(left)}."] if left and len(parts) > 1 else []


def strangers(ctx: RunContext, place: str, cards: list[Card]) -> list[Card]:
    """The cards that name a species which is not on the place's list."""

    def is_strange(card: Card) -> bool:
        named = [match for match in get_checklist().find_in(f"{card.front} . {card.back}") if match.is_certain]
        return not all(ctx.tool("get_bird_info", name=match.text, place=place).get("is_local") for match in named)

    return list(filter(is_strange, cards))


def _card(fact: str, bird: Record) -> Card:
    return Card(front=_QUESTIONS[fact].format_map(bird), back=bird[fact], tags=[bird["family"]])


def _birds_of(ctx: RunContext, subject: Subject, selection: Selection) -> list[Record]:
    if subject.match is None:
        return _listed(ctx, replace(selection, taxon=[subject.text]))
    if selection.status or selection.without or selection.place:
        return _listed(ctx, replace(selection, taxon=[each.scientific_name for each in subject.match.species]))
    return list(ctx.tool("get_bird_info", name=subject.text)["species"])


def _listed(ctx: RunContext, selection: Selection) -> list[Record]:
    """A long list is sampled by pages from all through it."""
    arguments = selection.as_arguments()
    first = ctx.tool("list_species", **arguments)
    pages = {1 + round(nth * (first["pages"] - 1) / (_MOST_PAGES - 1)) for nth in range(_MOST_PAGES)}
    later = [ctx.tool("list_species", page=page, **arguments) for page in sorted(pages - {1})]
    return [bird for found in [first, *later] for bird in found["species"]]
