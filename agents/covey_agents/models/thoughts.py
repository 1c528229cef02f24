"""Tells the thoughts that a reasoning model writes into its text from its answer."""

import json
import re

TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}
"""Each opening tag, with its closing one."""

_CODE = re.compile(
    r"(?P<ticks>`{3,}).*?(?:(?P=ticks)|\Z)"
    r"|^[ \t]*(?P<tildes>~{3,})[^~\n]*\n.*?(?:(?P=tildes)|\Z)"
    r"|(?<!`)(?P<span>``?)(?!`)[^\n]*?(?<!`)(?P=span)(?!`)",
    re.DOTALL | re.MULTILINE,
)
_ANY_TAG = re.compile("|".join(re.escape(tag) for pair in TAGS.items() for tag in pair))
_CODE_OR_OPENING = re.compile(rf"{_CODE.pattern}|(?P<tag>{'|'.join(map(re.escape, TAGS))})", _CODE.flags)
_CLOSING = re.compile(r"(?<![ \"'(])</think>|</think>(?=[ \t]*(?:\n|\Z))")
"""The tag where it ends something. In the middle of a sentence it is only spoken of."""


def without_thoughts(text: str) -> str:
    """The text without its thoughts. A tag in code, or one in a sentence that nothing closes, is part of the answer."""
    if not _ANY_TAG.search(text):
        return text
    text = text[unopened_thoughts_end(text) :]
    position = 0
    # From left to right, so that a backtick in a thought starts no code in the answer.
    while found := _CODE_OR_OPENING.search(text, position):
        position = found.end()
        if found["tag"]:
            if text.lstrip().startswith(("{", "[")) and _is_json(text):  # The tag is in one of its values.
                break
            before = text[: found.start()]
            after = _after_thought(before, TAGS[found["tag"]], text[found.end() :])
            if after is not None:
                text, position = before + after, len(before)
    return text.lstrip()


def _after_thought(before: str, closing: str, rest: str) -> str | None:
    """What follows the thought whose opening tag is between `before` and `rest`. None if the tag opens none."""
    if not before.rpartition("\n")[2].strip():
        return rest.partition(closing)[2].lstrip()
    end = mask_code(rest).find(closing)
    if end < 0 and rest.count("`") % 2:  # The thought left its code open.
        end = rest.find(closing)
    if end < 0:
        return None
    after = rest[end + len(closing) :]
    return after.lstrip(" \t") if before[-1].isspace() else after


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
