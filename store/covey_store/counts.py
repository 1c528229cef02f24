"""What is counted as events are written, for `covey stats` and `/metrics`."""

import math
from collections import defaultdict
from typing import Any

from covey_core.tasks import Usage

STEPS_A_DOUBLING = 8
"""Durations are counted in bands 9% wide, so a percentile is within 5% of the true one."""
BAND = "band:"


def band_of(seconds: float) -> int:
    return math.ceil(STEPS_A_DOUBLING * math.log2(max(seconds, 0.001)))


def top_of(band: float) -> float:
    return float(2 ** (band / STEPS_A_DOUBLING))


class Counts:
    """Amounts by subject (`agent:NAME`, `judge:NAME`, `panel`, `review`) and by name."""

    def __init__(self) -> None:
        self.subjects: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def add_ending(self, specialist: str, state: str, seconds: float) -> None:
        agent = self.subjects[f"agent:{specialist}"]
        agent[state] += 1
        if state != "cancelled":
            agent["seconds"] += seconds
            agent[f"{BAND}{band_of(seconds)}"] += 1

    def add_event(self, specialist: str, type: str, data: dict[str, Any], usage: Usage | None) -> None:
        if usage:
            agent = self.subjects[f"agent:{specialist}"]
            for name, amount in usage:
                agent["unpriced_calls" if amount is None else name] += 1 if amount is None else amount
        match type, data:
            case "model_call", {"cached": True}:
                self.subjects[f"agent:{specialist}"]["cache_hits"] += 1
            case "verdict", {"judge": str(judge), "vote": str(vote)}:
                self.subjects[f"judge:{judge}"][vote] += 1
            case "verdict", {"verdict": str(verdict), "consensus": consensus}:
                self.subjects["panel"][verdict] += 1
                if isinstance(consensus, int | float):
                    self.subjects["panel"]["voted"] += 1
                    self.subjects["panel"]["consensus"] += consensus
            case "reviewed", {"passed": bool(passed), "first_verdict": first}:
                review = self.subjects["review"]
                review["drafts"] += 1
                review["rejected_at_first"] += first == "rejected"
                review["rescued"] += first == "rejected" and passed
