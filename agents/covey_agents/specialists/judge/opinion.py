"""One judge's vote, score and feedback."""

from typing import Literal, Self

from pydantic import BaseModel

Vote = Literal["approve", "reject", "abstain"]


class Opinion(BaseModel):
    vote: Vote
    score: float | None
    """From 0 to 1. An abstention has none."""
    feedback: str
    sentences: list[str] = []
    """The sentences of the answer that are at fault."""
    failed: bool = False
    """Whether it abstains because its model failed or answered nonsense."""
    exact: bool = False
    """Whether a check gave the vote, on a matter that it can know. No model overturns it."""
    untied: bool = False
    """Whether it abstains because the sources say the answer's words of something else. It bars an approved verdict."""
    set_aside: str | None = None
    """A vote of its model's that does not count, and why."""

    @classmethod
    def approve(cls, feedback: str, score: float = 1) -> Self:
        return cls(vote="approve", score=round(score, 2), feedback=feedback)

    @classmethod
    def reject(cls, feedback: str, score: float = 0, sentences: list[str] | None = None) -> Self:
        return cls(vote="reject", score=round(score, 2), feedback=feedback, sentences=sentences or [])

    @classmethod
    def abstain(cls, feedback: str, *, failed: bool = False, untied: bool = False) -> Self:
        return cls(vote="abstain", score=None, feedback=feedback, failed=failed, untied=untied)

    def as_exact(self, exact: bool = True) -> Self:
        return self.model_copy(update={"exact": exact})
