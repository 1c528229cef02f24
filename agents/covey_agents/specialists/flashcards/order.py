"""What cards are asked for."""

import re
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from covey_agents.specialists.flashcards.cards import Card
from covey_agents.specialists.judge.case import OtherCard
from covey_agents.structured import OPTION
from covey_core.errors import BadRequest
from covey_core.tasks import Request
from covey_toolkit.text.spelling import suggestion

MOST_CARDS = 100
Extra = Literal["prerequisites", "learning_outcomes", "examples"]

_UNITS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"
_NUMBERS = {word: n for n, word in enumerate([*_UNITS.split(), "eighteen", "nineteen"], 1)} | {"dozen": 12}
_NUMBERS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_NUMBER = "|".join(_NUMBERS)
_LEVELS = {"easy": "beginner", "basic": "beginner", "medium": "intermediate", "hard": "advanced"}
_LEVEL = "|".join([*_LEVELS, *_LEVELS.values()])
_CARDS = r"(?:(?:anki|study|revision|quiz)\s+)?(?:flash\s*-?cards?|cards?|deck)"
_ASKED = re.compile(
    rf"(?:\b(?P<count>\d+|(?:\w+ty[ -])?(?:{_NUMBER}))\s+)?(?:(?P<level>{_LEVEL})\s+)?(?:\w+\s+)??{_CARDS}\b"
    r"(?:.{0,40}?\b(?:on|about|covering|for|of|from|to learn)\b:?\s+(?:the\s+)?(?P<topic>.+))?",
    re.IGNORECASE | re.DOTALL,
)
_REVIEW = re.compile(
    rf"\b(?:review|check|judge|grade|verify|proof-?read|critique|look over|are|is)\s+(?:\w+\s+){{0,2}}?"
    rf"(?:this|these|my|following)\s+(?:\w+\s+){{0,2}}?{_CARDS}\b",
    re.IGNORECASE,
)
_MAKING = re.compile(r"\b(?:make|write|create|generate|build|turn|convert)\b", re.IGNORECASE)


class Order(BaseModel):
    """A request's `context`. What it leaves out is read from the text, and then from the agent file's `options`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    topic: str = ""
    subject: str = ""
    count: int = Field(10, ge=1, le=MOST_CARDS)
    difficulty: Literal["beginner", "intermediate", "advanced"] = "intermediate"
    sources: list[str] = []
    cards: list[Card] = Field([], max_length=MOST_CARDS, description="Cards to work on, in place of writing new ones.")
    others: list[str | OtherCard] = Field([], description="Cards, or their fronts, that must not be repeated.")
    place: str | None = Field(None, description="A saved place, to whose birds the cards keep.")

    pedagogy: bool = False
    structure: bool = False
    judge: bool = True
    revise: bool = True
    rounds: int = Field(3, ge=1, le=10)
    extras: list[Extra] = []

    @property
    def needs_model(self) -> bool:
        return bool(self.pedagogy or self.structure or self.extras)

    @classmethod
    def of(cls, request: Request, defaults: dict[str, Any]) -> Self:
        given = {key: value for key, value in request.context.items() if value is not None}
        from_text = {} if "cards" in given else _read_text(request.text)
        wanted = {key: value for key, value in defaults.items() if key != OPTION} | from_text | given
        level = wanted.get("difficulty")
        if isinstance(level, str):
            wanted["difficulty"] = _LEVELS.get(level.lower(), level.lower())
        try:
            order = cls.model_validate(wanted)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            raise BadRequest(
                f"context.{key}: {problem['msg']}.{suggestion(key, set(cls.model_fields) - {key})}"
            ) from None
        if not order.topic and not order.cards:
            raise BadRequest('Give a topic, as in "10 cards on the Corvidae", or set context.topic.')
        return order


def asks_for_review(request: Request) -> bool:
    """Whether the text brings cards of its own to be judged, and orders no new ones."""
    opening = request.text[:2000].partition(":")[0]
    is_ordered = request.context.keys() & {"cards", "topic"} or _MAKING.search(opening)
    return bool(_REVIEW.search(opening) and not is_ordered)


def _read_text(text: str) -> dict[str, Any]:
    """The topic, count and difficulty in a request such as "ten hard cards on owls"."""
    asked = _ASKED.search(text[:2000])
    if asked is None:
        return {"topic": text.strip()}
    count = (asked["count"] or "").lower()
    topic_start = asked.start("topic") if asked["topic"] else asked.end()
    found = {
        "topic": text[topic_start:].strip(" .,?!:"),
        "count": count if count.isdecimal() else sum(_NUMBERS.get(word, 0) for word in re.split("[ -]", count)),
        "difficulty": asked["level"],
    }
    return {key: value for key, value in found.items() if value}
