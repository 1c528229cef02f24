"""Finding the JSON in what a model wrote."""

import json
import re
from collections.abc import Iterable, Iterator

_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.S)


def json_objects(text: str, keys: Iterable[str]) -> Iterator[object]:
    """The objects, among other words, whose first key starts as one of these does. Reasoning is passed over."""
    text, decoder = _THINKING.sub("", text), json.JSONDecoder(strict=False)
    for start in re.finditer(rf'\{{\s*"(?:{"|".join(keys)})\w*"', text):
        try:
            yield decoder.raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            continue
