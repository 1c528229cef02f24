"""New columns for a sheet, as the JSON Schema of one row's values."""

from collections.abc import Sequence
from typing import Any

from covey_core.errors import BadRequest
from covey_toolkit.text.spelling import suggestion

MAX_FIELDS = 100

_TYPES: dict[str, dict[str, str]] = {
    "text": {"type": "string"},
    "number": {"type": "number"},
    "integer": {"type": "integer"},
    "bool": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
}
_OTHER_NAMES = {"": "text", "str": "text", "string": "text", "float": "number", "int": "integer", "boolean": "bool"}
_NULL = {"type": "null"}
_NOTES = ("title", "description")


def columns_schema(fields: Sequence[str] | None, schema: dict[str, Any] | None) -> dict[str, Any] | None:
    """One schema for `NAME:TYPE:DESCRIPTION` fields and a schema's properties, in which each may be null.

    Without either it is None. Raises `BadRequest` if they cannot be columns.
    """
    if not fields and schema is None:
        return None
    whole = {"type": "object", "properties": {}, "additionalProperties": False} if schema is None else schema
    given, required = whole.get("properties"), whole.get("required", [])
    if not isinstance(given, dict) or not isinstance(required, list) or whole.get("type", "object") != "object":
        raise _invalid('The schema must be an object\'s, with a property for each column under "properties".')
    properties, required = dict(given), list(required)
    for field in fields or ():
        name, kind = _read_field(field)
        if name.casefold() in map(str.casefold, properties):
            raise _invalid(f"There are two fields called '{name:.60}'. Rename one.")
        properties[name] = kind
        required.append(name)
    if not 0 < len(properties) <= MAX_FIELDS:
        raise _invalid(f"There are {len(properties):,} fields, and a batch takes from 1 to {MAX_FIELDS}.")
    nullable = {name: _or_null(kind) for name, kind in properties.items()}
    return {**whole, "type": "object", "properties": nullable, "required": required}


def is_date(kind: Any) -> bool:
    """Whether a property's schema is that of a date, or of a date or null."""
    return isinstance(kind, dict) and (kind.get("format") == "date" or any(map(is_date, kind.get("anyOf", ()))))


def _read_field(field: str) -> tuple[str, dict[str, Any]]:
    name, written, description = (part.strip() for part in [*field.split(":", 2), "", ""][:3])
    if not name:
        raise _invalid(f"The field '{field:.60}' has no name. Write it as NAME:TYPE or NAME:TYPE:DESCRIPTION.")
    kind: dict[str, Any]
    if "|" in written:
        choices = list(dict.fromkeys(filter(None, map(str.strip, written.split("|")))))
        if len(choices) < 2:
            raise _invalid(f"The field '{name:.60}' needs two choices or more, as in billing|technical.")
        kind = {"type": "string", "enum": choices}
    elif (type_name := _OTHER_NAMES.get(written.lower(), written.lower())) in _TYPES:
        kind = dict(_TYPES[type_name])
    else:
        raise _invalid(
            f"The field '{name:.60}' has the type '{written:.60}'.{suggestion(written[:60], _TYPES)} "
            f"The types are {', '.join(_TYPES)}, and a choice such as billing|technical."
        )
    return name, kind | ({"description": description} if description else {})


def _or_null(kind: Any) -> Any:
    if not isinstance(kind, dict) or (isinstance(kind.get("anyOf"), list) and _NULL in kind["anyOf"]):
        return kind
    notes = {key: kind[key] for key in _NOTES if key in kind}
    return {**notes, "anyOf": [{key: value for key, value in kind.items() if key not in notes}, _NULL]}


def _invalid(message: str) -> BadRequest:
    return BadRequest(message, code="invalid_schema")
