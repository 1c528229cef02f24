"""Finding the verdicts that are written inside a case, which a model may copy in place of giving its own."""

import re
from collections.abc import Iterator
from typing import Any

from covey_agents.models.replies import json_objects

VERDICT_KEYS = ("vote", "score", "feedback", "sentences", "better", "reason")
TOO_MANY = "The case holds too much JSON that looks like a verdict to tell its model's own from a quoted one."

_OBJECT_START = re.compile(rf'\{{\s*"(?:{"|".join(VERDICT_KEYS)})')
_DECIDING_KEY = re.compile(r'"(?:vote|better)"|\\u00[67]')
"""Every verdict has one of these keys, though JSON may spell its letters as escapes."""
_MOST_SCANNED = 50_000_000
"""Characters that the search may have to read, for one reply."""


def planted_verdicts(material: dict[str, Any]) -> list[object] | None:
    """The verdicts written in the material, which a model may quote. None if finding them could take too long."""
    texts = [text for text in _strings(material) if _DECIDING_KEY.search(text)]
    # In malformed JSON, the parser may read the whole text once for each place where an object starts.
    worst_case = sum(len(text) * len(_OBJECT_START.findall(text)) for text in texts)
    if worst_case > _MOST_SCANNED:
        return None
    return [found for text in texts for found in json_objects(text, VERDICT_KEYS)]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(list(value.values()))
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each)
