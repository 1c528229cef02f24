"""Finds the tool calls that a model wrote as text, and that its server did not parse."""

import ast
import json
import re
from typing import Any

from covey_agents.models.thoughts import mask_code
from covey_agents.models.transport import WrittenCall

MARKS = (
    *("<tool_call>", "<tool_calls>", "<tools>", "<function_call>", "<function_calls>", "<function="),
    *("[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>", "<|tool_call_start|>"),
)

_MARK = re.compile("|".join(map(re.escape, MARKS)))
_AFTER_A_MARK = re.compile(r"\s*(?:[{\[<]|```|[\w.-]+(?:[>({\[]|\s*\n\s*[<{])|\Z)")
_WRAPPING = re.compile(
    r"(?:\s|[;,]|```(?:json|tool_\w+|python)?|</?(?:tool_calls?|tools|function(?:_calls?)?)>|\[TOOL_CALLS]|<\|\w+\|>)*"
)
_NAME_FIRST = re.compile(r"<function=([\w.-]+)>\s*|([\w.-]+)(?:\[ARGS])?(?=\{)")
_NAME = re.compile(r"""(?:["'](?:name|tool|function)["']\s*:\s*["']|<function=)([\w.-]+)""")
_CALL_OPENING = re.compile(
    r"""\{\s*(?:["']type["']\s*:\s*["']\w+["']\s*,\s*)?"""
    r"""(?:["']function["']\s*:\s*\{\s*)?["'](?:name|tool)["']\s*:\s*["']([\w.-]+)"""
)
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_ARGUMENT_KEY = re.compile(rf"""["'](?:{"|".join(_ARGUMENT_KEYS)})["']\s*:""")
_DECODER = json.JSONDecoder(strict=False)

_Tools = dict[str, dict[str, Any]]
"""Each tool's function schema, by its name."""


def split_calls(text: str, schemas: list[dict[str, Any]]) -> tuple[str, list[WrittenCall]]:
    """The words before the text's tool calls, and the calls. Text with none comes back whole.

    A call is plain if it is marked as one or is all of the text, can be parsed, and has no words after it. Any other
    comes back as broken, so that the model is asked again.
    """
    tools = {schema["function"]["name"]: schema["function"] for schema in schemas if "function" in schema}
    start = _marked_start(text)
    if start is not None:
        calls = _parse(text[start:], tools)
        return text[:start].strip(), calls or [broken_call(text[start:])]
    calls = _parse(text, tools)
    if calls and all(call.name in tools for call in calls):
        return "", calls
    start = _unmarked_start(text, tools)
    if start is not None:
        return text[:start].strip(), [broken_call(text[start:])]
    return text, []


def broken_call(written: str) -> WrittenCall:
    """A call that will not be run, under the tool's name if that can be made out."""
    name = _NAME.search(written)
    return WrittenCall("", name[1] if name else "unnamed", written.strip(), is_broken=True)


def _marked_start(text: str) -> int | None:
    """Where the first mark is that starts a call. One in code, or with words after it, is only spoken of."""
    for mark in _MARK.finditer(mask_code(text)):
        if not text[: mark.start()].strip() or _AFTER_A_MARK.match(text, mark.end()):
            return mark.start()
    return None


def _unmarked_start(text: str, tools: _Tools) -> int | None:
    """Where JSON starts that gives arguments to one of the tools, and that starts or ends the text."""
    for opening in _CALL_OPENING.finditer(text):
        before = text[: opening.start()].rstrip("[` \n").removesuffix("```json").rstrip()
        rest = text[opening.start() :]
        is_at_an_end = not before or rest.rstrip().removesuffix("```").rstrip().endswith(("}", "]"))
        if is_at_an_end and opening[1] in tools and _ARGUMENT_KEY.search(rest):
            return len(before)
    return None


def _parse(text: str, tools: _Tools) -> list[WrittenCall]:
    """The calls that make up the whole text. None at all, if it holds anything else."""
    calls = []
    at = _skip_wrapping(text, 0)
    try:
        while at < len(text):
            named = _NAME_FIRST.match(text, at)
            value, at = _DECODER.raw_decode(text, named.end() if named else at)
            if named:
                value = {"name": named[1] or named[2], "arguments": value}
            calls += _calls_in(value, tools)
            at = _skip_wrapping(text, at)
    except (ValueError, RecursionError):
        return _parse_python(text)
    return calls


def _skip_wrapping(text: str, at: int) -> int:
    wrapping = _WRAPPING.match(text, at)
    return wrapping.end() if wrapping else at


def _calls_in(value: Any, tools: _Tools) -> list[WrittenCall]:
    """The calls that a JSON value stands for. Raises `ValueError` if it is anything else."""
    if isinstance(value, list):
        return [call for item in value for call in _calls_in(item, tools)]
    if not isinstance(value, dict):
        raise ValueError("no object")
    fields = {key: item for key, item in value.items() if key not in ("id", "type")}
    for key in ("function", "tool_call", "tool_calls"):
        if fields.keys() == {key}:
            return _calls_in(fields[key], tools)
    name = fields.pop("name", None) or fields.pop("tool", None) or fields.pop("function", None)
    if not isinstance(name, str) or len(fields) > 1 or not fields.keys() <= set(_ARGUMENT_KEYS):
        raise ValueError("no call")
    if not fields and tools.get(name, {}).get("parameters", {}).get("required"):
        raise ValueError("no arguments")
    return [WrittenCall("", name, json.dumps(next(iter(fields.values()), {})))]


def _parse_python(text: str) -> list[WrittenCall]:
    """Calls written as `name(key=value)`, or as a list of such. The values are literals, and nothing is evaluated."""
    source = text[_skip_wrapping(text, 0) :]
    if not re.match(r"\[?\w+\(", source):
        return []
    end = max(source.rfind(")"), source.rfind("]")) + 1
    if _skip_wrapping(source, end) < len(source):
        return []
    try:
        tree = ast.parse(source[:end], mode="eval").body
        return [_python_call(node) for node in (tree.elts if isinstance(tree, ast.List) else [tree])]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return []


def _python_call(node: ast.expr) -> WrittenCall:
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        raise ValueError("no call")
    if node.args or not all(keyword.arg for keyword in node.keywords):
        return WrittenCall("", node.func.id, ast.unparse(node), is_broken=True)
    arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
    return WrittenCall("", node.func.id, json.dumps(arguments))
