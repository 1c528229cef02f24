"""Asking ddgs's engines one by one. Asked for all at once, it returns nothing until the slowest has ended."""

import math
import queue
import random
import time
from functools import partial
from typing import Any

from covey_core.errors import ToolError
from covey_core.threads import Outcome, start_detached

_ENCYCLOPEDIAS = ("wikipedia", "grokipedia")
"""Each gives one article at most, so they are asked last, and do not end the search."""

Results = list[dict[str, Any]]


def search_engines(query: str, most: int, seconds: float) -> Results:
    """The results of the first web engine that has any, and whatever else came in by then or within `seconds`.

    The next engine is asked as soon as one fails or is slow, and a slow one may still answer.
    """
    unasked = _engines()
    head_start = seconds / (len(unasked) + 1)
    deadline = time.monotonic() + seconds
    answers: queue.SimpleQueue[Outcome[tuple[str, Results]]] = queue.SimpleQueue()
    unanswered = len(unasked)
    found: Results = []
    while unanswered and (left := deadline - time.monotonic()) > 0:
        if unasked:
            start_detached(partial(_ask, unasked.pop(0), query, most, left), answers)
        try:
            answer = answers.get(timeout=min(head_start, left))
        except queue.Empty:
            continue
        unanswered -= 1
        engine, results = answer.value or ("", [])
        if results and engine not in _ENCYCLOPEDIAS:
            return results + found
        found += results
    if found:
        return found
    if unanswered:
        raise ToolError("its search took too long.", code="timeout")
    # It raises the same error when it is blocked as when it finds nothing.
    raise ToolError("it gave no results, which can mean that it is blocked or cannot reach its engines.")


def _engines() -> list[str]:
    """In random order, which spreads the fleet's searches over them."""
    from ddgs.engines import ENGINES

    return sorted(ENGINES["text"], key=lambda name: (name in _ENCYCLOPEDIAS, random.random()))


def _ask(engine: str, query: str, most: int, seconds: float) -> tuple[str, Results]:
    import ddgs

    return engine, ddgs.DDGS(timeout=math.ceil(seconds)).text(query, max_results=most, backend=engine)
