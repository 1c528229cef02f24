"""The digest of a step's input, by which a replay sees that it is asked what the first run was asked.

A digest is stored, so it must not change when a class gains a field. Covey's own models are therefore reduced to the
fields that are listed here, and never dumped whole.
"""

import dataclasses
import hashlib
from typing import Any

from pydantic import BaseModel

from covey_core import context, messages, tasks
from covey_core.storable import to_json

_VERSION = "1:"
_PLAIN = (str, int, float)

_FIELDS: dict[type[BaseModel], str] = {
    messages.ToolCall: "id name arguments malformed",
    messages.Message: "role content images tool_calls tool_call_id provider_blocks subject",
    messages.ModelRequest: "messages tools model temperature reasoning_effort max_output_tokens is_answer",
    messages.ModelReply: "message model finish input_tokens output_tokens cost warnings",
    tasks.Request: "messages context engine stream model review revision parts",
    tasks.Review: "rounds min_consensus judges",
    tasks.Revision: "draft feedback",
    tasks.Part: "specialist text",
    tasks.Result: "text engine data citations warnings subject review",
    tasks.Citation: "n title url quote",
    tasks.Reviewed: "passed verdict consensus feedback rounds",
    tasks.Task: "id state specialist queue route waiting_for result error usage metadata created_at finished_at "
    "started_at summary priority thread_id parent_id batch_id",
    tasks.Route: "specialist method confidence candidates reason nearest",
    tasks.Candidate: "specialist score",
    tasks.Example: "text specialist similarity",
    tasks.Wait: "reason message position until approval_id",
    tasks.Error: "code message",
    tasks.Usage: "model_calls input_tokens output_tokens cost",
    context.Passage: "document_id title url position text score similarity",
    context.Finding: "id query text citations task_id created_at",
}
"""The fields of release 0.1.0, in its order. Never edit a line: to digest other fields, add a version."""
_FIELD_NAMES = {model: names.split() for model, names in _FIELDS.items()}


def digest(value: Any) -> str:
    """The digest of a value, in the current version."""
    return _VERSION + _hash(project(value))


def of_step(type: str, input: Any) -> str:
    """The digest of a step. It covers the plain value of the step's type, and its input."""
    return digest([str(type), input])


def matches(stored: str | None, value: Any) -> bool:
    """Whether a stored digest, of any version, is that of this input."""
    if is_unversioned(stored):
        return stored == unversioned_digest(value)
    return stored == digest(value)


def is_unversioned(stored: str | None) -> bool:
    """Whether release 0.1.0 wrote this digest."""
    return stored is not None and ":" not in stored


def unversioned_digest(value: Any) -> str:
    """The digest as release 0.1.0 made it: of the input's JSON, as it stands."""
    return _hash(_with_released_fields(value))


def project(value: Any) -> Any:
    """The input as plain data, without what can differ between two runs of the same code.

    That is the order of a dict's keys or a set's members, and the fields that a user's class leaves at their defaults.
    """
    if value is None or isinstance(value, _PLAIN):
        return value
    if names := _FIELD_NAMES.get(type(value)):
        return {name: project(getattr(value, name)) for name in names}
    match value:
        case dict():
            return {key: project(value[key]) for key in sorted(value, key=str)}
        case list() | tuple():
            return [project(item) for item in value]
        case set() | frozenset():
            return sorted(map(project, value), key=to_json)
        case BaseModel():
            return project(value.model_dump(exclude_defaults=True))
        case _ if dataclasses.is_dataclass(value):
            fields = [field for field in dataclasses.fields(value) if getattr(value, field.name) is not field.default]
            return project({field.name: getattr(value, field.name) for field in fields})
        case _:
            return value


def _with_released_fields(value: Any) -> Any:
    match value:
        case dict():
            return {key: _with_released_fields(item) for key, item in value.items()}
        case list() | tuple():
            return [_with_released_fields(item) for item in value]
        case BaseModel() if type(value) in _FIELD_NAMES:
            return {name: _with_released_fields(getattr(value, name)) for name in _FIELD_NAMES[type(value)]}
        case _:
            return value


def _hash(value: Any) -> str:
    return hashlib.blake2b(to_json(value).encode(), digest_size=12).hexdigest()
