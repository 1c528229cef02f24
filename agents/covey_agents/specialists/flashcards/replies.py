"""The form in which a model gives cards."""

from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator, model_validator

from covey_agents.specialists.flashcards.cards import Texts
from covey_agents.structured import ask_for_every_field


class WrittenCard(BaseModel):
    """The part of a card that a model may write. It gives no verdict."""

    model_config = ConfigDict(
        coerce_numbers_to_str=True, str_strip_whitespace=True, json_schema_extra=ask_for_every_field
    )

    front: str
    back: str
    tags: Texts = Field([], json_schema_extra={"maxItems": 5})

    @field_validator("front", "back")
    @classmethod
    def _filled(cls, side: str) -> str:
        if not side:
            raise ValueError("must not be blank")
        return side


class WrittenCards(BaseModel):
    model_config = ConfigDict(json_schema_extra=ask_for_every_field)

    cards: list[WrittenCard]

    @model_validator(mode="before")
    @classmethod
    def _wrapped(cls, value: object) -> object:
        """A model that is not constrained often gives the bare list, or the one card."""
        if isinstance(value, list):
            return {"cards": value}
        if isinstance(value, dict) and "front" in value:
            return {"cards": [value]}
        return value


@cache
def reply_form(count: int, extras: tuple[str, ...]) -> type[WrittenCards]:
    """A reply of cards with these extras. The constraint stops the model at `count`."""
    fields: dict[str, Any] = dict.fromkeys(extras, (Texts, []))
    card: Any = create_model("Card", __base__=WrittenCard, **fields)
    cards = Field(min_length=1, json_schema_extra={"maxItems": count})
    return create_model("Cards", __base__=WrittenCards, cards=(list[card], cards))
