"""The flashcards specialist: write, improve, judge, revise, enrich."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from covey_agents.agent import Agent
from covey_agents.specialists import registry
from covey_agents.specialists.flashcards.birds import Topic, cards_on, parts_of, read_topic, strangers, uncovered
from covey_agents.specialists.flashcards.cards import Card
from covey_agents.specialists.flashcards.order import Order, asks_for_review
from covey_agents.specialists.flashcards.writing import Writer
from covey_agents.specialists.judge.checks.cards import are_alike
from covey_agents.teams.handing_on import hand_on
from covey_agents.teams.review import judge
from covey_core import blocks
from covey_core.context import RunContext
from covey_core.errors import BadRequest, TaskFailure
from covey_core.tasks import Request, Result

T = TypeVar("T")


class FlashcardAgent(Agent):
    def refusal(self, request: Request) -> str | None:
        try:
            Order.of(request, self.definition.options)
        except BadRequest as error:
            return error.message
        return None

    def run(self, ctx: RunContext) -> Result:
        if asks_for_review(ctx.request):
            hand_on(ctx, self.definition, "The request is to review cards.")
        order = Order.of(ctx.request, self.definition.options)
        writer = Writer(self.definition, order) if ctx.engine == "model" else None
        warnings: list[str] = []
        ctx.progress("Reading the cards" if order.cards else "Writing cards")
        if order.cards:
            cards = order.cards
        else:
            topic = read_topic(ctx, order)
            if ctx.request.tries_direct_first and topic.is_whole and not (order.needs_model or order.sources):
                writer = None
            cards, warnings = _written(ctx, writer, topic) if writer else cards_on(ctx, order, topic)
        for stage in ("pedagogy", "structure"):
            if writer and getattr(order, stage):
                ctx.progress(f"Improving their {stage}")
                cards = _or_unchanged(partial(writer.rework, ctx, stage, cards), cards, warnings)
        if order.judge:
            ctx.progress(f"Judging {len(cards)} cards")
        finish = [
            partial(_finish, order, writer, card, _others(order, card, cards[:at]), warnings)
            for at, card in enumerate(cards)
        ]
        cards = ctx.parallel(finish)
        if writer and not order.cards:
            cards = _without_blanks(cards)
        if not writer and order.needs_model:
            warnings.append("Pedagogy, structuring and extras need a language model, and were left out.")
        if not order.cards and len(cards) < order.count:
            warnings.append(f"Only {len(cards)} of the {order.count} cards could be made.")
        result = _result(ctx.task_id, order, cards, sorted(set(warnings)))
        return result if writer else result.model_copy(update={"engine": "direct"})


def _written(ctx: RunContext, writer: Writer, topic: Topic) -> tuple[list[Card], list[str]]:
    """The model's cards, and warnings. A list of birds is shared out, and a place's birds are named to the model."""
    place, order = topic.question.place, writer.order
    is_follow_up = topic.is_whole and topic.question.asks("earlier")
    if not (place or is_follow_up) and len(topic.listed) < 2:
        return writer.write(ctx), []
    parts = parts_of(ctx, topic)
    is_bare = topic.is_whole and not topic.facts and not topic.question.statuses
    topics = []
    for part in parts:
        if (place or is_follow_up) and part.birds:
            some = part.birds[:: max(1, len(part.birds) // order.count)]
            topics.append(f"{order.topic}. Only these birds: {', '.join(bird['common_name'] for bird in some)}")
        elif not place:
            topics.append(part.name if is_bare else f"{order.topic}. Only this part of it: {part.name}")
    if not topics:
        raise TaskFailure(f"There is no such species on the list of {place or 'the checklist'}.", code="no_species")
    cards = writer.write_on(ctx, topics)
    strays = strangers(ctx, place, cards) if place else []
    warnings = [f"{len(strays)} cards were left out, as they name birds that {place} does not list."] if strays else []
    cards = [card for card in cards if card not in strays]
    return cards, warnings + uncovered(parts, cards)


def _others(order: Order, card: Card, earlier: list[Card]) -> list[Any]:
    """What the card must not repeat. An earlier card's back is given only where its front leaves a doubt."""
    given: list[Any] = order.model_dump(include={"others"})["others"]
    return given + [
        each.model_dump(include={"front", "back"}) if are_alike(each.front, card.front) else each.front
        for each in earlier
    ]


def _finish(
    order: Order, writer: Writer | None, card: Card, others: list[Any], warnings: list[str], ctx: RunContext
) -> Card:
    """Judge one card and add its extras, as far as the order asks. It must not repeat the `others`."""
    if order.judge:
        card = _judge_and_revise(ctx, order, writer, card, others, warnings)
        first_verdict = "rejected" if card.rounds > 1 else card.verdict
        passed = card.verdict == "approved"
        ctx.progress(f"{card.front[:60]}: {card.verdict}", type="reviewed", passed=passed, first_verdict=first_verdict)
    if writer and order.extras and (card.verdict == "approved" or not order.judge):
        card = _or_unchanged(partial(writer.enrich, ctx, card), card, warnings)
    return card


def _judge_and_revise(
    ctx: RunContext, order: Order, writer: Writer | None, card: Card, others: list[Any], warnings: list[str]
) -> Card:
    """Put the card before the panel, and rewrite it after each rejection while rounds are left."""
    for number in range(1, order.rounds + 1):
        case = {"front": card.front, "back": card.back, "others": others, "sources": order.sources}
        review = judge(ctx, case, number)
        card = card.model_copy(update={"verdict": review.verdict, "feedback": review.feedback, "rounds": number})
        if review.verdict != "rejected" or number == order.rounds:
            break
        if writer is None or not order.revise:
            break
        revised = _or_unchanged(partial(writer.revise, ctx, card, review.feedback), card, warnings)
        if revised == card:
            break
        card = revised
    return card


def _without_blanks(cards: list[Card]) -> list[Card]:
    """An untyped call lets blank cards through. They go last of all, so that the journalled steps stay the same."""
    if filled := [card for card in cards if card.front and card.back]:
        return filled
    raise TaskFailure("The model gave only blank cards. Choose another model.", code="malformed_cards")


def _or_unchanged(stage: Callable[[], T], unchanged: T, warnings: list[str]) -> T:
    """Run a stage. If it fails, add a warning and return `unchanged`, so that no card is lost."""
    try:
        return stage()
    except TaskFailure as failure:
        warnings.append(f"A stage was passed over: {failure.message}")
        return unchanged


def _result(task_id: str, order: Order, cards: list[Card], warnings: list[str]) -> Result:
    """New cards that were rejected are set aside. Cards that the user sent all come back, in their order."""
    rejected = [] if order.cards else [card for card in cards if card.verdict == "rejected"]
    kept = [card for card in cards if card not in rejected]
    verdicts = Counter(card.verdict for card in cards if card.verdict)
    heading = "1 card" if len(kept) == 1 else f"{len(kept)} cards"
    if order.topic:
        heading += f" on {order.topic[:100]}"
    heading += "."
    if verdicts:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        heading += f" The panel: {counts}."
    lines = [f"{number}. **{card.front}** {card.back}" for number, card in enumerate(kept, 1)]
    text = "\n".join([heading, "", *lines])
    data = {"topic": order.topic, "cards": kept, "rejected": rejected}
    return Result(text=text, data=data, warnings=warnings, blocks=_blocks(task_id, kept, "\n".join(lines)))


def _blocks(task_id: str, cards: list[Card], text: str) -> list[blocks.AnyBlock]:
    """The cards, which stand for `text`, and their deck in each format."""
    if not 0 < len(cards) <= blocks.MAX_ROWS:
        return []
    shown = []
    for card in cards:
        verdict = [f"The panel: {card.verdict}."] if card.verdict else []
        notes = [*card.prerequisites, *card.learning_outcomes, *card.examples, *verdict]
        shown.append(blocks.Card(front=card.front, back=card.back, notes=notes))
    files = [
        blocks.Download(name=f"cards.{each}", path=f"/v1/tasks/{task_id}/deck?format={each}")
        for each in registry.EXPORTS["deck"].formats
    ]
    return [blocks.Cards(items=shown, text=text), blocks.Downloads(items=files, text="")]
