"""A call's result or exception as the JSON that the journal keeps, and as an object again for a replay."""

import base64
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from covey_core.errors import CoveyError, TaskFailure

_PLAIN = (str, int, float, type(None))

_serializer = JsonPlusSerializer()


def pack(value: Any) -> str | None:
    """A value as LangGraph would put it in a checkpoint. None if it could not."""
    try:
        _, data = _serializer.dumps_typed([value])
    except TypeError:
        return None
    return base64.b64encode(zlib.compress(data, 1)).decode()


def unpack(packed: str | None, source: str) -> Any:
    """The value that `source` gave on an earlier run."""
    if packed is None:
        fix = "Have it return messages, plain data, dataclasses or Pydantic models."
        raise TaskFailure(
            f"What {source} returned could not be saved, so it cannot be replayed. {fix}", code="agent_error"
        )
    return _serializer.loads_typed(("msgpack", zlib.decompress(base64.b64decode(packed))))[0]


def describe(error: Exception, mask: Callable[[str], str]) -> dict[str, Any]:
    """What a replay needs to raise an exception again: its classes, its text, and those attributes that are plain."""

    def masked(value: Any) -> Any:
        return mask(value) if isinstance(value, str) else value

    classes = [[kind.__module__, kind.__qualname__] for kind in type(error).__mro__ if issubclass(kind, Exception)]
    if isinstance(error, ValidationError):  # Without its input, which may hold injected secrets.
        faults = [[each["type"], list(each["loc"]), mask(each["msg"])] for each in error.errors()]
        text = "; ".join(f"{'.'.join(map(str, where))}: {message}" for _, where, message in faults)
        return {"classes": classes, "text": text, "title": error.title, "faults": faults}
    arguments = error.__reduce__()[1] if isinstance(error, OSError) else error.args
    return {
        "classes": classes,
        "text": mask(str(error)),
        "arguments": [masked(each) if isinstance(each, _PLAIN) else mask(repr(each)) for each in arguments],
        "attributes": {name: masked(value) for name, value in vars(error).items() if isinstance(value, _PLAIN)},
    }


def exception_of(stored: CoveyError, original: Exception | None, mask: Callable[[str], str]) -> Exception:
    """What to raise into the graph for a step's error: the `original` if this run has it, or else its like."""
    raised = stored.raised
    if raised is None:
        return stored
    if original is not None and mask(str(original)) == str(original):
        return original
    if "faults" in raised:
        faults = [
            InitErrorDetails(type=PydanticCustomError(kind, message), loc=tuple(where), input=None)
            for kind, where, message in raised["faults"]
        ]
        return ValidationError.from_exception_data(raised["title"], faults)
    for module, name in raised["classes"]:
        with suppress(Exception):  # The class is gone, or cannot be made so: its parent comes next.
            return _rebuild(reduce(getattr, name.split("."), sys.modules[module]), raised)
    return stored


def _rebuild(kind: Any, raised: dict[str, Any]) -> Exception:
    """An exception of this class with the stored text. Its own constructor may want more, and is skipped."""
    if not issubclass(kind, Exception):
        raise TypeError(f"{kind} is no exception.")
    for arguments in (raised["arguments"], [raised["text"]]):
        error: Exception = kind.__new__(kind, *arguments)
        base = next(each for each in kind.__mro__ if each.__module__ == "builtins")
        base.__init__(error, *arguments)
        vars(error).update(raised["attributes"])
        if str(error) == raised["text"]:
            break
    return error
