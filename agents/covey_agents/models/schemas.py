"""A reply's JSON Schema, in the form that each protocol takes it."""

from collections.abc import Iterator
from typing import Any

_NAME = "reply"
_STRICT_KEYWORDS = {
    *("type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs"),
    *("properties", "required", "additionalProperties", "items", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern", "format"),
}
_STRICT_FORMATS = ("date", "date-time", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


def response_format(schema: dict[str, Any]) -> dict[str, Any]:
    """The `response_format` of OpenAI's protocols. It is strict only if the schema allows that."""
    return {"type": "json_schema", "json_schema": {"name": _NAME, "schema": schema, "strict": allows_strict(schema)}}


def allows_strict(schema: dict[str, Any]) -> bool:
    """Whether strict mode takes the schema: an object whose objects are all closed, with every property required."""
    return schema.get("type") == "object" and all(_is_strict(part) for part in _parts(schema))


def has_free_keys(schema: dict[str, Any]) -> bool:
    """Whether some object takes keys that the schema does not name. Closing it would leave it always empty."""
    for part in _parts(schema):
        if not isinstance(part, dict) or part.get("type") != "object":
            continue
        if part.get("additionalProperties") or "properties" not in part:
            return True
    return False


def _is_strict(part: Any) -> bool:
    if not isinstance(part, dict) or not part.keys() <= _STRICT_KEYWORDS:
        return False
    if part.get("format", "date") not in _STRICT_FORMATS:
        return False
    if "$ref" in part:
        return len(part) == 1
    if part.get("type") == "object":
        all_required = set(part.get("required", ())) == set(part.get("properties", ()))
        return all_required and part.get("additionalProperties") is False
    if part.get("type") == "array":
        return "items" in part
    return "type" in part or "anyOf" in part


def _parts(schema: Any) -> Iterator[Any]:
    """The schema, and every schema inside it."""
    yield schema
    if not isinstance(schema, dict):
        return
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    inner += [*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())]
    if "items" in schema:
        inner.append(schema["items"])
    for each in inner:
        yield from _parts(each)
