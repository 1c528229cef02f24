"""A Chat Completions request, as a submission to the fleet."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from covey_agents.roster import Roster
from covey_core.api.submissions import Body, Label, Private, TaskOptions
from covey_core.errors import BadRequest
from covey_core.messages import Message
from covey_core.tasks import AskedEngine, Request, ReviewAsked
from covey_router.completions.options import AnswerOptions, read_options
from covey_router.tasks.intake import TaskSubmission

AUTO = "auto"
MAX_MESSAGES = 10_000
MAX_PARTS = 1000
_LONGEST_THREAD_ID = 200
_ATTACHED_FILES = re.compile(r"\A\s*<attached_files>.*?</attached_files>\s*", re.DOTALL)


class ImageUrl(BaseModel):
    url: str


class ContentPart(BaseModel):
    type: str
    text: str | None = None
    image_url: ImageUrl | str | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | Annotated[list[ContentPart], Field(max_length=MAX_PARTS, fail_fast=True)] | None = None


class ChatRequest(Body):
    """`response_format`, `max_tokens`, `max_completion_tokens`, `stop` and `budget` are honoured too.

    Any other field, such as `temperature`, is accepted and named in the reply's `covey.warnings`.
    """

    model_config = ConfigDict(extra="allow")

    model: str | None = Field(AUTO, description="`auto`, or a specialist's name.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    user: str | None = None
    metadata: dict[str, Any] | None = None

    engine: AskedEngine | None = None
    mode: Label | None = None
    review: ReviewAsked = None
    context: dict[str, Any] | None = None
    private: Private | bool | None = Field(None, repr=False, description="An object, for tools and code.")
    thread_id: Any = Field(None, description="As for a task. It is ignored in a batch.")

    @property
    def thread(self) -> str | None:
        """The `thread_id`, if it can be one. Any other is ignored, and the route says so."""
        name = str(self.thread_id) if isinstance(self.thread_id, str | int) else ""
        return name if 0 < len(name) <= _LONGEST_THREAD_ID else None

    @property
    def answer_options(self) -> AnswerOptions:
        return read_options(self.model_extra or {})

    def as_submission(self, roster: Roster, **overrides: Any) -> TaskSubmission:
        """`overrides` are fields of `TaskOptions`. A specialist that `model` names wins over one given there."""
        # The client's own tool calls were made to tools that no specialist has.
        converted = [_message(each) for each in self.messages if each.role not in ("tool", "function")]
        messages = [message for message in converted if message.content or message.images or message.role == "user"]
        answer = self.answer_options
        metadata = dict(self.metadata or {})
        if self.user:
            metadata["user"] = self.user
        options = {"mode": self.mode, "metadata": metadata, "budget": answer.budget, **overrides}
        remarks = []
        if self.model in roster.specialists or self.model in roster.off:
            options["specialist"] = self.model
        elif self.model not in (AUTO, None):
            remarks.append(f"{self.model!s:.80} is no specialist, so it means auto.")
        if self.thread_id and not self.thread:
            remarks.append(f"thread_id was ignored: it must be text of up to {_LONGEST_THREAD_ID} characters.")
        elif self.thread_id and not overrides.get("thread_id"):
            remarks.append("thread_id was ignored: the rows of a batch stand alone.")
        if isinstance(self.private, bool):  # Other services have a switch of this name.
            remarks.append("`private` is no object, so it is ignored.")
        elif self.private:
            options["private"] = {**(overrides.get("private") or {}), **self.private}
        warnings = [*remarks, *answer.warnings]
        if len(converted) < len(self.messages):
            warnings.append("The messages with the role `tool` were ignored: no specialist has those tools.")
        request = Request(
            messages=messages,
            stream=bool(self.stream),
            context=self.context or {},
            engine=self.engine,
            review=self.review,
            output_schema=answer.schema,
            max_tokens=answer.max_tokens,
            stop=answer.stop,
            warnings=warnings,
        )
        return TaskSubmission(request, TaskOptions.model_validate(options), " ".join(remarks))


def _message(given: ChatMessage) -> Message:
    parts = [ContentPart(type="text", text=given.content)] if isinstance(given.content, str) else given.content or []
    images = []
    for part in parts:
        if part.type and part.type not in ("text", "image_url", "refusal"):
            raise BadRequest(f"Covey reads text and image_url parts, and not {part.type:.40}.", status=400)
        if part.image_url:
            images.append(part.image_url if isinstance(part.image_url, str) else part.image_url.url)
    text = _ATTACHED_FILES.sub("", "\n".join(part.text for part in parts if part.text))
    role = given.role if given.role in ("user", "assistant") else "system"
    return Message.model_validate({"role": role, "content": text, "images": images})
