"""Tells the thoughts that a reasoning model writes into its text from its answer."""

import json
import re

TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}
"""Each opening tag, with its closing one."""

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_ANY_TAG = re.compile("|".join(re.escape(tag) for pair in TAGS.items() for tag in pair))
_OPENING_LINE = re.compile(rf"^[ \t]*({'|'.join(map(re.escape, TAGS))})", re.MULTILINE)
_CLOSING = re.compile(r"(?<![ \"'(])</think>|</think>(?=[ \t]*(?:\n|\Z))")
"""The tag where it ends something. In the middle of a sentence it is only spoken of."""


def without_thoughts(text: str) -> str:
    """The text without its thoughts. A tag in code or within a sentence is part of the answer."""
    if not _ANY_TAG.search(text):
        return text
    text = text[unopened_thoughts_end(text) :]
    while opening := _OPENING_LINE.search(mask_code(text)):
        _, _, after = text[opening.end() :].partition(TAGS[opening[1]])
        text = text[: opening.start()] + after.lstrip()
    return text.lstrip()


def unopened_thoughts_end(text: str) -> int:
    """Where the thoughts end whose opening tag was in the chat template, and so is not in the text. Else 0."""
    if "</think>" not in text:
        return 0
    masked = mask_code(text)
    closing = _CLOSING.search(masked)
    if closing is None or "<think>" in masked[: closing.start()] or _is_json(text):
        return 0
    return closing.end()


def mask_code(text: str) -> str:
    """The text with its Markdown code blotted out, at the same length."""
    return _CODE.sub(lambda code: "`" * len(code[0]), text)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
