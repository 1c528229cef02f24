"""The forms in which a judge's model replies."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from covey_agents.specialists.judge.opinion import Vote
from covey_agents.structured import ask_for_every_field

_LOWER = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
# A local server's constraint cannot bound a number, but it can hold one to a list.
_STEPS = WithJsonSchema({"type": "number", "enum": [0, 0.25, 0.5, 0.75, 1]})
_TEXTS = WithJsonSchema({"type": "array", "items": {"type": "string"}, "maxItems": 5})


class Ballot(BaseModel):
    model_config = ConfigDict(json_schema_extra=ask_for_every_field)

    feedback: str = ""
    vote: Annotated[Vote, _LOWER]
    sentences: Annotated[list[str] | None, _TEXTS] = None
    score: Annotated[Annotated[float, Field(ge=0, le=1)] | None, _STEPS] = None


class Choice(BaseModel):
    model_config = ConfigDict(json_schema_extra=ask_for_every_field)

    feedback: str = ""
    better: Annotated[Literal["first", "second", "neither"], _LOWER]
