"""A conversation with a model, in a form that can be journalled."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

Finish = Literal["stop", "tool_calls", "length", "filtered"]


class ToolCall(BaseModel):
    id: str
    name: str
    arguments: dict[str, Any] = {}
    malformed: str | None = None
    """What the model wrote, when that was no JSON object. `arguments` is then empty, so the history stays valid."""


class Message(BaseModel):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    images: list[str] = []
    """References, never bytes: a stored attachment's id (`att_...`) or an http(s) URL."""
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None
    provider_blocks: list[Any] | None = None
    """Content that a provider wants back unchanged, such as signed reasoning."""
    subject: str | None = None
    """Of an earlier answer: its `Result.subject`."""


class ModelRequest(BaseModel):
    """One model call. Unset fields take the agent's values."""

    messages: list[Message]
    tools: list[dict[str, Any]] = []
    """OpenAI function schemas."""
    model: str | None = None
    temperature: float | None = None
    reasoning_effort: str | None = None
    max_output_tokens: int | None = None
    """The most that the model may write in this call, its reasoning included."""
    stop: list[str] | None = Field(default=None, exclude_if=lambda stop: not stop)
    """The reply's text ends before the first of these, on every protocol."""
    output_schema: dict[str, Any] | None = None
    """A JSON Schema for the reply's text. A provider that can constrain its output to one is asked to."""
    accepts: SkipJsonSchema[Callable[[str], bool] | None] = Field(default=None, exclude=True)
    """A test of the reply's text. A reply that fails it is still returned, but is not cached."""
    is_answer: bool = False
    """Whether the reply's text may be streamed to the user as the task's answer."""


class ModelReply(BaseModel):
    message: Message
    model: str
    finish: Finish = "stop"
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """US dollars; None when the model's price is unknown."""
    warnings: list[str] = []

    @property
    def text(self) -> str:
        return self.message.content
