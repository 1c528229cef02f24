"""What an answer is expected to be, and how one falls short of it."""

import json
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from covey_core.tasks import Result
from covey_toolkit.tabular.layout import as_text

Kind = Literal["contains", "not_contains", "equals", "pattern", "approved"]

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_SPACED_LETTER = "[a-z\u00df-\u052f]"
"""A folded letter of the Latin, Greek or Cyrillic script. Chinese and Japanese put no spaces between words."""
_SHOWN_CHARACTERS = 120


@dataclass(frozen=True)
class Expectation:
    kind: Kind
    value: Any
    path: str | None = None
    """Where in the result to look. Without one, it is the answer's text."""

    def fault(self, result: Result) -> str | None:
        """Why the result does not meet this expectation, or None if it does."""
        if self.kind == "approved":
            return _review_fault(result, self.value)
        try:
            found = value_at(result, self.path) if self.path else result.text
        except LookupError:
            return f"The result has nothing at {self.path}."
        subject = f"{self.path} is {_shown(found)}, which" if self.path else "The answer"
        if self.kind == "equals" and not _equals(found, self.value):
            return f"{subject} is not {_shown(self.value)}."
        if self.kind == "contains" and not _contains(found, self.value):
            return f"{subject} lacks {_shown(self.value)}."
        if self.kind == "not_contains" and _contains(found, self.value):
            return f"{subject} contains {_shown(self.value)}."
        if self.kind == "pattern" and not re.search(self.value, as_text(found)):
            return f"{subject} does not match /{self.value}/."
        return None


def value_at(result: Result, path: str) -> Any:
    """The value at a path such as `data.species[0].family`. Raises `LookupError` if there is none.

    A path that starts with no field of the result is looked up in its `data`.
    """
    steps = re.findall(r"[^./\[\]]+", path.removeprefix("$"))
    if steps[:1] == ["result"]:
        steps = steps[1:]
    value = result.model_dump(mode="json")
    if steps and steps[0] not in value:
        value = value["data"]
    for step in steps:
        if isinstance(value, dict):
            value = value[step]
        elif isinstance(value, list) and re.fullmatch(r"-?\d+", step):
            value = value[int(step)]
        else:
            raise LookupError(path)
    return value


def _review_fault(result: Result, should_pass: bool) -> str | None:
    review = result.review
    if review is None:
        return "The panel did not judge the answer."
    if review.verdict == ("approved" if should_pass else "rejected"):
        return None
    return f"The panel's verdict is {review.verdict}. {review.feedback}".strip()


def _equals(found: Any, wanted: Any) -> bool:
    """Equality, where a sheet's cell, which is always text, can stand for a number, a truth value or a list."""
    if isinstance(found, str):
        return wanted is not None and _normalised(found) == _normalised(as_text(wanted))
    if isinstance(wanted, str):
        with suppress(ValueError):
            wanted = json.loads(wanted.lower() if wanted.isalpha() else wanted)
    return isinstance(found, bool) == isinstance(wanted, bool) and bool(found == wanted)


def _contains(found: Any, wanted: Any) -> bool:
    """Whether the text holds the words whole or in the plural, so that "5" is not in "2025", nor "no" in "know"."""
    if isinstance(found, dict | list):
        items = found.values() if isinstance(found, dict) else found
        return any(_equals(item, wanted) or _contains(item, wanted) for item in items)
    words = _normalised(as_text(wanted))
    pattern = re.escape(words)
    if words[0].isdigit():
        pattern = rf"(?<!\d)(?<!\d\.){pattern}"
    elif re.match(_SPACED_LETTER, words[0]):
        pattern = rf"(?<!{_SPACED_LETTER}){pattern}"
    if words[-1].isdigit():
        pattern += r"(?!\d|\.0*[1-9])"
    elif re.match(_SPACED_LETTER, words[-1]):
        plural = "(?:e?s)?" if len(words) > 2 else ""
        pattern += rf"{plural}(?!{_SPACED_LETTER})"
    return re.search(pattern, _normalised(as_text(found))) is not None


def _normalised(text: str) -> str:
    """The text without differences of case, spacing, quotation marks or thousands separators."""
    folded = unicodedata.normalize("NFKC", text).casefold().translate(_QUOTES)
    return _THOUSANDS.sub("", " ".join(folded.split()))


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
