"""A flashcard."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])]


class Card(BaseModel):
    """Its text is plain, never HTML."""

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
