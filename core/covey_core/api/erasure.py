"""The answer to an erasure."""

from pydantic import BaseModel, Field


class Erased(BaseModel):
    deleted: int = Field(0, description="How many tasks went, not counting their children.")
    batches: int = 0
    warnings: list[str] = Field([], description="What was kept and why, and any effect whose outcome was unknown.")
