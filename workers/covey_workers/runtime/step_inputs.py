"""What is kept of a step's input, for people to read. A replay never depends on it.

A model call's messages are mostly those of the call before. So a run of messages that an earlier call of the task has
is stored as `[its digest, start, stop]`, and `covey_store.tasks.steps` puts them together again.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from covey_core.events import EventType, is_abridged
from covey_core.masking import masked_data
from covey_core.messages import Message
from covey_core.storable import as_stored, to_json

_LARGEST_INPUT = 2**20


class StepInputs:
    """The inputs of one run's steps. Parallel branches share it."""

    def __init__(self, private: Mapping[str, Any], *, is_on: bool) -> None:
        self._private = private
        self._is_on = is_on
        self._places: dict[str, tuple[str, int]] = {}
        """By a message's JSON: the digest of the latest stored call that has it, and its index there."""

    def to_store(self, type: str, input: Any) -> dict[str, Any] | None:
        """The value of the event's `input` column. It is None where the event itself says as much."""
        if not self._is_on:
            return None
        if type == EventType.MODEL_CALL:
            return {"messages": self._without_repeats(input)}
        is_plain_step = type == EventType.STEP and not self._private
        if (type == EventType.TOOL_CALL or is_plain_step) and input[1] is not None:
            text = to_json(input[1])
            if len(text) <= _LARGEST_INPUT and (is_plain_step or is_abridged(text)):
                return {"value": self._masked(input[1])}
        return None

    def note_stored(self, digest: str, messages: Sequence[Message]) -> None:
        """Let later calls refer to the messages of one that is committed."""
        self._places.update({to_json(message): (digest, index) for index, message in enumerate(messages)})

    def _without_repeats(self, messages: Sequence[Message]) -> list[Any]:
        pieces: list[Any] = []
        for message in messages:
            place = self._places.get(to_json(message)) if self._places else None
            if place is None:
                pieces.append(self._masked(message.model_dump(exclude_defaults=True)))
                continue
            digest, index = place
            last = pieces[-1] if pieces else None
            if isinstance(last, list) and (last[0], last[2]) == place:
                last[2] += 1
            else:
                pieces.append([digest, index, index + 1])
        return pieces

    def _masked(self, value: Any) -> Any:
        return masked_data(as_stored(value), self._private) if self._private else value
