"""A flashcard."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict


def _as_list(value: object) -> object:
    if isinstance(value, str):
        return [value]
    return value or []


Texts = Annotated[list[str], BeforeValidator(_as_list)]


class Card(BaseModel):
    """A flashcard with the panel's verdict on it. Its text is plain, never HTML."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    front: str
    back: str
    tags: Texts = []
    prerequisites: Texts = []
    learning_outcomes: Texts = []
    examples: Texts = []
    verdict: str | None = None
    feedback: str = ""
    rounds: int = 0
