"""The specialists and their queues, as the REST API shows them."""

from pydantic import BaseModel

from covey_core.tasks import LOCAL_OWNER, Engine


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
    provides: list[str] = []
    """The keys of a context that it can fill, such as `documents`."""
    suggestion: str | None = None
    """An example that it can answer as the fleet is now."""


class Specialists(BaseModel):
    specialists: list[Specialist]
    modes: list[str] = []
    models: list[str] = []
    """What a request may choose from."""
    role: str = "operator"
    owner: str = LOCAL_OWNER
    """The caller's own."""


class Queue(BaseModel):
    name: str
    queued: int = 0
    held: int = 0
    """Batch rows that have not been released to it."""
    running: int = 0
    waiting: int = 0
    oldest_seconds: float = 0
    workers: list[str] = []
    slots: int = 0


class Fleet(BaseModel):
    queues: list[Queue]
    providers: dict[str, bool]
    """Whether each has the key or the address that it needs."""
    model: str | None
    flower_url: str | None
    roster_problem: str | None
    """Why the latest edit to the agents' files is not being served."""
    experiment: str | None
