"""The case to be judged, read from a request and validated."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from covey_agents.specialists.judge.typed import read_pairs, read_typed
from covey_core.errors import BadRequest
from covey_core.tasks import Request

CARD_SIDES = {"front": "question", "back": "answer"}
MOST_PAIRS = 50


class OtherCard(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    front: str
    back: str


class Case(BaseModel):
    """A request's `context`."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    question: str = ""
    answer: str = ""
    answers: list[str] = Field([], min_length=2, max_length=2, description="Two answers to compare.")
    sources: list[str] = []
    fields: dict[str, Any] = Field({}, description="A record, such as a flashcard.")
    required: list[str] = []
    others: list[str | OtherCard] = Field([], description="What it must not repeat: other cards, or their fronts.")
    judges: list[str] = Field([], min_length=1)
    min_consensus: float | None = Field(None, ge=0, le=1, strict=True)

    @field_validator("sources", "judges", "required", "others", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("sources")
    @classmethod
    def _not_blank(cls, sources: list[str]) -> list[str]:
        return [source for source in sources if source.strip()]

    @classmethod
    def of(cls, request: Request) -> Self:
        given = {key: value for key, value in request.context.items() if value is not None}
        if not given.keys() & {"answer", "answers", "fields", *CARD_SIDES}:
            given = read_typed(request.text) | given
        return cls._checked(given)

    @classmethod
    def several_of(cls, request: Request) -> list[Self]:
        """A case for each card or question, if the request's text has several with their answers. Otherwise none."""
        given = {key: value for key, value in request.context.items() if value is not None}
        if given.keys() & {"answer", "answers", "fields", *CARD_SIDES}:
            return []
        pairs = read_pairs(request.text)
        if len(pairs) > MOST_PAIRS:
            raise BadRequest(f"One request may hold {MOST_PAIRS} cards or answers. Use `covey judge DECK`, or a batch.")
        return [cls._checked(pair | given) for pair in pairs]

    @classmethod
    def _checked(cls, given: dict[str, Any]) -> Self:
        try:
            case = cls.model_validate(_with_card(given))
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                keys = ", ".join([*cls.model_fields, *CARD_SIDES])
                raise BadRequest(f"context.{key} means nothing to the judge. It reads {keys}.") from None
            raise BadRequest(f"context.{key}: {problem['msg']}.") from None
        if case.answer and case.answers:
            raise BadRequest("Give context.answer to judge one answer or context.answers to compare two, not both.")
        if not case.fields and not all(each.strip() for each in case.answers or [case.answer]):
            raise BadRequest('There is no answer to judge. Set context.answer, or write "Question: ... Answer: ...".')
        return case

    def about(self, answer: str) -> Self:
        """One side of a comparison."""
        return self.model_copy(update={"answer": answer, "answers": []})


def _with_card(given: dict[str, Any]) -> dict[str, Any]:
    """A card's front is its question and its back its answer, and it needs both."""
    fields, required = given.get("fields", {}), given.get("required", [])
    if not isinstance(fields, dict):
        return given
    fields = fields | {side: given[side] for side in CARD_SIDES if side in given}
    if not fields.keys() & CARD_SIDES:
        return given
    sides = {key: fields.get(side) or "" for side, key in CARD_SIDES.items()}
    rest = {key: value for key, value in given.items() if key not in CARD_SIDES}
    required = [*CARD_SIDES, *(required if isinstance(required, list) else [required])]
    return sides | rest | {"fields": fields, "required": required}
