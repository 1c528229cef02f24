"""Opens a file of cases as rows: all that a batch can be, YAML, and a list of cases under a key."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import yaml

from covey.evaluation.keys import is_expectation
from covey_agents.loading.yaml_limits import load_yaml
from covey_toolkit.tabular import BadFile, Rows, read_rows
from covey_toolkit.tabular.json_values import DECODER, GAP, Value, json_values
from covey_toolkit.tabular.layout import ASKING, ReaderOptions, matching
from covey_toolkit.tabular.objects import read_objects
from covey_toolkit.text.decoding import decode

YAML_SUFFIXES = (".yaml", ".yml")
_OBJECT = re.compile(GAP.pattern + r"(?=\{)")


def open_rows(path: Path, options: ReaderOptions) -> AbstractContextManager[Rows]:
    """The file's rows. Keys that stand beside a list of cases are defaults for each of them."""
    suffix = path.suffix.lower()
    if suffix in YAML_SUFFIXES:
        return nullcontext(read_objects(_yaml_values(path, _text(path, options)), options))
    if suffix == ".json" and (values := _values_under_key(_text(path, options))):
        return nullcontext(read_objects(values, options))
    return read_rows(path, options)


def _text(path: Path, options: ReaderOptions) -> str:
    try:
        data = path.read_bytes()
        text = data.decode(options.encoding) if options.encoding else decode(data)
    except (OSError, UnicodeError, LookupError) as error:
        raise BadFile(f"Cannot read {path.name}: {error}.") from None
    return text.removeprefix("\ufeff")


def _yaml_values(path: Path, text: str) -> Iterator[Value]:
    try:
        document = load_yaml(text)
        node: Any = yaml.compose(text, yaml.SafeLoader)
        document = json.loads(json.dumps(document, default=str))  # Dates become text.
    except (yaml.YAMLError, ValueError) as error:
        raise BadFile(f"{path.name} is not valid YAML: {error}") from None
    except TypeError:
        raise BadFile(f"{path.name} has a key that is not text. Put quotes around it.") from None
    if isinstance(document, list):
        return _located(document, node)
    if key := _key_of_cases(document):
        node = {name.value: value for name, value in node.value}.get(key)
        if node:
            return _with_defaults(_located(document.pop(key), node), document)
    if isinstance(document, dict) and matching(document, ASKING):
        return iter([Value(node.start_mark.line + 1, document)])
    raise BadFile(f"{path.name} must be a list of cases, alone or under one key such as `cases`.")


def _located(items: list[Any], node: yaml.Node) -> Iterator[Value]:
    return (Value(each.start_mark.line + 1, item) for item, each in zip(items, node.value, strict=True))


def _values_under_key(text: str) -> Iterator[Value] | None:
    """The cases of a JSON object that holds a list of them, or None for JSON of another shape."""
    start = _OBJECT.match(text)
    if not start:
        return None
    try:
        document, end = DECODER.raw_decode(text, start.end())
    except json.JSONDecodeError as error:
        raise BadFile(f"Line {error.lineno}: It is not valid JSON: {error.msg}.", line=error.lineno) from None
    except (ValueError, RecursionError):
        return None
    key = _key_of_cases(document) if GAP.fullmatch(text, end) else None
    opening = re.search(rf'"{re.escape(key)}"\s*:\s*(?=\[)', text) if key else None
    if not opening:
        return None
    _, end = DECODER.raw_decode(text, opening.end())
    on_its_own_lines = "\n" * text.count("\n", 0, opening.end()) + text[opening.end() : end]
    del document[key]
    return _with_defaults(json_values(io.StringIO(on_its_own_lines)), document)


def _key_of_cases(document: Any) -> str | None:
    """The one key that holds a list of objects, unless the document is itself a case."""
    if not isinstance(document, dict) or matching(document, ASKING):
        return None
    lists = {key: value for key, value in document.items() if isinstance(value, list) and not is_expectation(key)}
    keys = [key for key, items in lists.items() if any(isinstance(item, dict) for item in items)]
    return str(keys[0]) if len(keys) == 1 else None


def _with_defaults(values: Iterable[Value], defaults: dict[str, Any]) -> Iterator[Value]:
    return (each._replace(value=defaults | each.value) if isinstance(each.value, dict) else each for each in values)
