"""A specialist as the REST API shows it."""

from pydantic import BaseModel

from covey_core.tasks import Engine


class Specialist(BaseModel):
    name: str
    description: str
    queue: str
    tools: list[str]
    workers: list[str]
    """The live workers that serve its queue."""
    engine: Engine
    """The one that it uses unless a task asks for the other."""
    model: str | None
    role: str | None
    examples: list[str]
    columns: dict[str, str]
    warnings: list[str]
    """What its workers said when they loaded it."""


class Specialists(BaseModel):
    specialists: list[Specialist]
