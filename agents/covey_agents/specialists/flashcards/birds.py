"""Cards from the checklist, which need no language model."""

from typing import Any

from covey_agents.specialists.flashcards.cards import Card
from covey_agents.specialists.flashcards.order import Order
from covey_core.context import RunContext
from covey_core.errors import TaskFailure, ToolError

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


def bird_cards(ctx: RunContext, order: Order) -> list[Card]:
    """Make cards on birds spread through the topic. Every bird gets one question before any gets a second."""
    birds = _birds(ctx, order)
    stride = max(1, len(birds) // order.count)
    chosen = birds[::stride]
    facts = [(fact, bird) for fact in _BY_DIFFICULTY[order.difficulty] for bird in chosen]
    return [
        Card(front=_QUESTIONS[fact].format_map(bird), back=bird[fact], tags=[bird["family"]])
        for fact, bird in facts
        if not (fact == "status" and bird["iucn"] == "NE")
    ][: order.count]


def _birds(ctx: RunContext, order: Order) -> list[dict[str, Any]]:
    """The topic's species. It is tried as a taxon, then as a Red List category, then as a bird's name."""
    for tool, argument in (("list_species", "taxon"), ("list_species", "status"), ("get_bird_info", "name")):
        topic = order.topic.removeprefix("family ").removesuffix(" family")
        if argument == "status":
            topic = topic.removesuffix(" birds").removesuffix(" species")
        try:
            found = ctx.tool(tool, **{argument: topic})
        except ToolError:
            continue
        birds = list(found["species"])
        for page in range(2, min(found.get("pages", 1), 3) + 1):
            birds += ctx.tool(tool, page=page, **{argument: topic})["species"]
        if birds:
            return birds
    message = "Without a language model, cards can be made only on a bird, a taxon, a group or a Red List category."
    raise TaskFailure(message, code="no_model")
