"""Rewrites an MCP tool's input schema into one that every provider takes. The server still checks each call."""

from typing import Any

_NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "$ref", "enum", "const", "not")
_HOLD_SCHEMAS_BY_NAME = ("properties", "$defs", "definitions")
_HOLD_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")


def as_parameters(schema: Any) -> dict[str, Any]:
    """A plain object with `properties`. Alternatives at the top are merged, and described in words."""
    flat = _flattened(schema, schema, seen=())
    if not flat["required"]:
        del flat["required"]
    completed: dict[str, Any] = _with_items(flat)
    return completed


def _flattened(schema: Any, root: Any, seen: tuple[str, ...]) -> dict[str, Any]:
    """The schema as one object. `seen` holds the references that led here, so that a circle ends."""
    if not isinstance(schema, dict):
        schema = {}
    flat = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    required = schema.get("required")
    flat["type"] = "object"
    flat["properties"] = dict(schema.get("properties") or {})
    flat["required"] = list(required) if isinstance(required, list) else []

    parts = [_flattened(part, root, seen) for part in schema.get("allOf") or ()]
    reference = schema.get("$ref")
    if reference and reference not in seen:
        parts.append(_flattened(_resolve(reference, root), root, (*seen, reference)))
    for part in parts:
        flat["properties"] = part["properties"] | flat["properties"]
        flat["required"] += part["required"]
    for keyword in ("anyOf", "oneOf"):
        if alternatives := [_flattened(each, root, seen) for each in schema.get(keyword) or ()]:
            _merge_alternatives(flat, alternatives)
    flat["required"] = list(dict.fromkeys(flat["required"]))
    return flat


def _merge_alternatives(flat: dict[str, Any], alternatives: list[dict[str, Any]]) -> None:
    """Add each alternative's properties to `flat`, and require only what all of them require."""
    forms: dict[str, list[Any]] = {}
    for alternative in alternatives:
        for name, form in alternative["properties"].items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    for name, each in forms.items():
        flat["properties"].setdefault(name, each[0] if len(each) == 1 else {"anyOf": each})

    needs = [alternative["required"] for alternative in alternatives]
    common = [name for name in needs[0] if all(name in each for each in needs)]
    flat["required"] += common
    if all(len(each) > len(common) for each in needs):
        choices = "; or ".join(" and ".join(each) for each in needs)
        flat["description"] = f"{flat.get('description', '')} Give {choices}.".lstrip()


def _resolve(reference: str, root: Any) -> Any:
    """What a reference such as `#/$defs/Bed` points to, or None."""
    found = root
    for part in reference.split("/")[1:]:
        found = found.get(part) if isinstance(found, dict) else None
    return found


def _with_items(schema: Any) -> Any:
    """The schema, or list of schemas, with `items` in every array: OpenAI refuses one without."""
    if isinstance(schema, list):
        return [_with_items(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    completed = dict(schema)
    for keyword, value in schema.items():
        if keyword in _HOLD_SCHEMAS:
            completed[keyword] = _with_items(value)
        elif keyword in _HOLD_SCHEMAS_BY_NAME and isinstance(value, dict):
            completed[keyword] = {name: _with_items(each) for name, each in value.items()}
    kinds = schema.get("type")
    if "array" in (kinds if isinstance(kinds, list) else [kinds]):
        completed.setdefault("items", {})
    return completed
