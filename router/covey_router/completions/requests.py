"""A Chat Completions request, as an order for the fleet."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from covey_agents.roster import Roster
from covey_core.api.submissions import Body, Label, TaskOptions
from covey_core.errors import BadRequest
from covey_core.messages import Message
from covey_core.tasks import Engine, Request, ReviewAsked
from covey_router.tasks.intake import TaskSubmission

AUTO = "auto"
MAX_MESSAGES = 10_000
MAX_PARTS = 1000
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
    """Sampling settings, `n` and `tools` are accepted and ignored: a specialist has its own, and gives one answer."""

    model_config = ConfigDict(extra="ignore")

    model: str | None = Field(AUTO, description="`auto`, or a specialist's name.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    user: str | None = None
    metadata: dict[str, Any] | None = None

    engine: Engine | None = None
    mode: Label | None = None
    review: ReviewAsked = None
    context: dict[str, Any] | None = None

    def as_order(self, roster: Roster, **terms: Any) -> TaskSubmission:
        # The client's own tool calls were made to tools that no specialist has.
        said = [_message(each) for each in self.messages if each.role not in ("tool", "function")]
        messages = [message for message in said if message.content or message.images or message.role == "user"]
        asked = {"context": self.context or {}, "engine": self.engine, "review": self.review}
        named = self.model if self.model in roster.specialists or self.model in roster.off else None
        remark = (
            "" if named or self.model in (AUTO, None) else f"{self.model!s:.80} is no specialist, so it means auto."
        )
        metadata = (self.metadata or {}) | ({"user": self.user} if self.user else {})
        terms = {"mode": self.mode, "metadata": metadata} | terms | ({"specialist": named} if named else {})
        return TaskSubmission(
            Request(messages=messages, stream=bool(self.stream), **asked), TaskOptions(**terms), remark
        )


def _message(given: ChatMessage) -> Message:
    parts = [ContentPart(type="text", text=given.content)] if isinstance(given.content, str) else given.content or []
    if other := next((part.type for part in parts if part.type not in ("text", "image_url", "refusal")), None):
        raise BadRequest(f"Covey reads text and image_url parts, and not {other:.40}.", status=400)
    images = [each if isinstance(each, str) else each.url for part in parts if (each := part.image_url)]
    text = _ATTACHED_FILES.sub("", "\n".join(part.text for part in parts if part.text))
    role = given.role if given.role in ("user", "assistant") else "system"
    return Message.model_validate({"role": role, "content": text, "images": images})
