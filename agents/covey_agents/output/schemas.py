"""The limits on a JSON Schema that a request or an agent file brings."""

import json
from functools import lru_cache
from typing import Any

from covey_agents.structured import Schema
from covey_core.errors import BadRequest
from covey_core.json_limits import nests_deeper
from covey_core.storable import to_json

MAX_BYTES = 2**16
MAX_NESTING = 40
INVALID = "invalid_schema"


def checked(schema: dict[str, Any]) -> Schema:
    """The schema's reader. Raises `BadRequest` if the schema is invalid, too large, or refers outside itself."""
    text = to_json(schema)
    if len(text.encode()) > MAX_BYTES:
        raise BadRequest("The schema is over the limit of 64 kB.", code=INVALID)
    return _checked(text)


@lru_cache(maxsize=128)
def _checked(text: str) -> Schema:
    """Cached, since checking a schema costs more than a task, and all the rows of a batch have the same one."""
    schema = json.loads(text)
    if nests_deeper(schema, MAX_NESTING):
        raise BadRequest(f"The schema is nested more than {MAX_NESTING} deep.", code=INVALID)
    try:
        reader = Schema(schema)
        reader.require_local_references()
    except BadRequest as error:
        raise BadRequest(error.message, code=INVALID) from None
    return reader
