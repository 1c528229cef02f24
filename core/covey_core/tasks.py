"""A task as every part of the fleet, and the REST API, sees it."""

import secrets
import time
import warnings
from datetime import datetime
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from covey_core.blocks import Block
from covey_core.messages import Message

Engine = Literal["model", "direct"]
AskedEngine = Literal["model", "direct", "auto"]
"""`auto` is `direct` where that answers the whole request, and otherwise the model."""
Priority = Literal["interactive", "batch"]

LOCAL_OWNER = "local"
SCORING_ARM = "/score"
"""Ends the `arm` of the tasks that score an experiment's answers."""


def new_id(kind: str) -> str:
    """An unguessable id that sorts by time of making, so that lists page by it and indexes grow at one end."""
    return f"{kind}_{time.time_ns() // 1000:013x}{secrets.token_hex(8)}"


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self in (State.SUCCEEDED, State.FAILED, State.CANCELLED)


class Candidate(BaseModel):
    specialist: str
    score: float


class Example(BaseModel):
    """A training example near a routed request."""

    text: str
    specialist: str
    similarity: float


class Route(BaseModel):
    """Why a task went where it did."""

    specialist: str
    method: str
    confidence: float
    candidates: list[Candidate] = []
    reason: str
    nearest: list[Example] = []

    @classmethod
    def named(cls, specialist: str) -> Self:
        only, reason = Candidate(specialist=specialist, score=1), f"The request names {specialist}."
        return cls(specialist=specialist, method="named", confidence=1, candidates=[only], reason=reason)


class Citation(BaseModel):
    n: int
    title: str
    url: str
    quote: str
    file: str | None = Field(default=None, exclude_if=lambda file: file is None)
    """For one of the owner's documents: the name under which it was added."""
    page: int | None = Field(default=None, exclude_if=lambda page: page is None)

    @property
    def source(self) -> str:
        """Its title, with its file and its page where it has those."""
        file = PurePosixPath(self.file.replace("\\", "/")).name if self.file else None
        parts = [self.title, file, f"page {self.page}" if self.page else None]
        return ", ".join(dict.fromkeys(filter(None, parts)))


class Review(BaseModel):
    """How an answer is put before the judges. Unset fields take the panel's own values."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    rounds: int = Field(3, ge=1, le=10, description="How many drafts may be judged.")
    min_consensus: float | None = Field(None, ge=0, le=1)
    judges: list[str] | None = Field(None, min_length=1)


def _as_review(value: object) -> object:
    return {} if value is True else None if value is False else value


ReviewAsked = Annotated[Review | None, BeforeValidator(_as_review, json_schema_input_type=Review | bool | None)]


class Reviewed(BaseModel):
    """What the judges made of the draft that was kept."""

    passed: bool
    verdict: str
    consensus: float | None = None
    feedback: str = ""
    rounds: int


class Result(BaseModel):
    """An answer. `data` and `citations` come from tool results, never from a model's prose."""

    text: str
    engine: Engine = "direct"
    data: Any = None
    citations: list[Citation] = []
    warnings: list[str] = []
    subject: str | None = None
    """What the answer is about, so that a follow-up can say "it"."""
    review: Reviewed | None = None
    output: Any = None
    """With an `output_schema`: the value that fits it."""
    truncated: bool = False
    """Whether the text was cut off at the request's `max_tokens`."""
    unanswered: str | None = None
    """Why the text only says that there is no answer, in a few words, such as "no match"."""
    blocks: list[Block] = []
    """Tables, figures, charts and media for the console to draw. `text` has the text form of each."""


class Error(BaseModel):
    code: str
    message: str


class Usage(BaseModel):
    """What a task and its children have used. `cost` is in US dollars, and None if any price is unknown."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0


class Budget(BaseModel):
    """The most that a task or a batch may use, children included. `cost` is in US dollars."""

    model_config = ConfigDict(extra="forbid")

    tokens: int | None = Field(None, gt=0, le=10**15)
    cost: float | None = Field(None, gt=0, allow_inf_nan=False)


# Pydantic warns that the field `schema` hides its deprecated method of that name.
with warnings.catch_warnings(action="ignore", category=UserWarning):

    class Wait(BaseModel):
        """Why an unfinished task is not running. With the reason `input`, it has a `question` for its owner."""

        reason: str
        message: str
        position: int | None = None
        until: datetime | None = None
        approval_id: str | None = None
        input_id: str | None = None
        question: Any = None
        schema: dict[str, Any] | None = None  # type: ignore[assignment]
        """The JSON Schema that the answer must fit."""


class Task(BaseModel):
    id: str
    state: State
    specialist: str
    queue: str
    route: Route
    waiting_for: Wait | None = None
    result: Result | None = None
    error: Error | None = None
    usage: Usage = Usage()
    metadata: dict[str, Any] = {}
    created_at: datetime
    finished_at: datetime | None = None
    started_at: datetime | None = None
    summary: str = ""
    """The start of the request's text."""
    priority: Priority = "interactive"
    thread_id: str | None = None
    parent_id: str | None = None
    batch_id: str | None = None

    @property
    def needs_input(self) -> bool:
        """Whether it waits for its owner to answer the question in `waiting_for`."""
        return self.waiting_for is not None and self.waiting_for.reason == "input"


class RetryOptions(BaseModel):
    """The optional body of a retry."""

    force: bool = Field(False, description="Retry even where a step that is not safe to repeat would run again.")


class TaskPage(BaseModel):
    tasks: list[Task]
    next_cursor: str | None


class Event(BaseModel):
    """One line of a task's trace. Further fields depend on its `type`."""

    model_config = ConfigDict(extra="allow")

    seq: int = 0
    """0 for live text, which is no part of the stored trace."""
    type: str
    at: datetime


class StepDetail(BaseModel):
    """What a step was given and what it gave: for a model call, `{messages, tools}` and the reply."""

    input: Any = None
    output: Any = None
    error: Error | None = None
    note: str | None = None
    """Why a part is missing."""


class Part(BaseModel):
    """One of the things that a request asks for, and who is to answer it."""

    specialist: str
    text: str


class Revision(BaseModel):
    """A draft that the judges rejected, and why."""

    draft: str
    feedback: str


class Request(BaseModel):
    """What a task was asked."""

    messages: list[Message]
    context: dict[str, Any] = {}
    engine: AskedEngine | None = None
    stream: bool = False
    """Whether someone listens for the answer's text while it is written."""
    model: str | None = None
    review: Review | None = None
    revision: Revision | None = None
    parts: list[Part] = []
    output_schema: dict[str, Any] | None = None
    is_extraction: bool = False
    """Whether the schema's fields are to be taken from the request's own text, as a sheet's new columns are."""
    max_tokens: int | None = None
    stop: list[str] | None = None
    warnings: list[str] = []
    """What the way in could not honour. The result has them too."""
    thread_as_of: float | None = Field(default=None, exclude_if=lambda time: time is None)
    """For a rerun: the Unix time as of which it reads its thread."""

    def for_helper(self, **changes: Any) -> Self:
        """A copy for a child that does part of the work. What is asked of the final answer does not bind it."""
        unbound: dict[str, Any] = dict.fromkeys(("output_schema", "max_tokens", "stop"))
        unbound |= {"is_extraction": False, "warnings": []}
        return self.model_copy(update=unbound | changes)

    @property
    def tries_direct_first(self) -> bool:
        """Whether a whole direct answer spares the model. Not in a revision, where it would be the rejected draft."""
        return self.engine == "auto" and self.revision is None

    @property
    def question(self) -> Message:
        """The last thing that the user said."""
        return next(message for message in reversed(self.messages) if message.role == "user")

    @property
    def text(self) -> str:
        return self.question.content

    @property
    def images(self) -> list[str]:
        return self.question.images
