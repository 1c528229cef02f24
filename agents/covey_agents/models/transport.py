"""What a transport does: it carries one request to a model, and reports what came back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from covey_core.messages import Message


@dataclass(frozen=True)
class Outgoing:
    """One request, before it is put in any protocol's form."""

    messages: list[Message]
    photos: Mapping[str, Any]
    """The parts to show for the messages' photos, by reference."""
    tools: list[dict[str, Any]]
    parameters: dict[str, Any]
    stream: bool
    deadline: float
    """On the monotonic clock."""


class WrittenCall(NamedTuple):
    """A tool call as the model wrote it. Any part may be empty or broken."""

    id: str
    name: str
    arguments: str
    is_broken: bool = False
    """True if it must not be run, even if `arguments` can be parsed."""


@dataclass
class Completion:
    """What a model wrote, before it is checked."""

    text: str = ""
    calls: list[WrittenCall] = field(default_factory=list)
    ending: str = ""
    """Why it ended, in the provider's word."""
    refusal: str = ""
    reasoning: dict[str, Any] = field(default_factory=dict)
    """What the model wants back with its tool calls. Only the transport that wrote this reads it."""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Transport(Protocol):
    def exchange(self, outgoing: Outgoing) -> Iterator[str | Completion]:
        """Make one request. Yields the text as it is written, if streaming, and last the whole completion."""
