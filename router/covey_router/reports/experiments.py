"""Comparing the two arms of an experiment."""

from collections.abc import Sequence
from statistics import fmean, variance
from typing import Any

from sqlalchemy import Connection

from covey_core.api.stats import Comparison, Estimate, ExperimentReport
from covey_core.settings import Experiment
from covey_core.tasks import SCORING_ARM
from covey_store.tasks import queries

FEWEST = 30
"""Below this many in an arm, the normal approximation is not to be trusted."""
LATEST = 5000
_Z = 1.96
_WHEN_HIGHER = {
    "quality": "scores higher",
    "success": "succeeds more often",
    "seconds": "is slower",
    "cost": "costs more",
}


def report(connection: Connection, experiment: Experiment) -> ExperimentReport:
    arms = {mode: _samples(connection, f"{experiment.name}/{mode}") for mode in experiment.modes}
    measures = {name: compare(name, {mode: arm[name] for mode, arm in arms.items()}) for name in _WHEN_HIGHER}
    return ExperimentReport(**dict(experiment), measures=measures)


def compare(measure: str, arms: dict[str, Sequence[float]]) -> Comparison:
    """Each arm's mean and their difference, with 95% confidence intervals."""
    (first, first_values), (second, second_values) = arms.items()
    estimates = {mode: _estimate(fmean(each), [each]) if len(each) > 1 else None for mode, each in arms.items()}
    if min(len(first_values), len(second_values)) < FEWEST:
        finding = f"Too little data: {len(first_values)} and {len(second_values)} values, and each arm needs {FEWEST}."
        return Comparison(arms=estimates, difference=None, finding=finding)
    gap = _estimate(fmean(second_values) - fmean(first_values), [first_values, second_values])
    if gap.low > 0:
        finding = f"{second} {_WHEN_HIGHER[measure]}."
    elif gap.high < 0:
        finding = f"{first} {_WHEN_HIGHER[measure]}."
    else:
        finding = "No difference is shown."
    return Comparison(arms=estimates, difference=gap, finding=finding)


def _estimate(mean: float, samples: list[Sequence[float]]) -> Estimate:
    margin = _Z * sum(variance(each) / len(each) for each in samples) ** 0.5
    return Estimate(mean=mean, low=mean - margin, high=mean + margin, n=sum(map(len, samples)))


def _samples(connection: Connection, arm: str) -> dict[str, list[float]]:
    tasks = queries.arm_tasks(connection, arm, LATEST)
    scores = (_quality(each.data) for each in queries.arm_tasks(connection, arm + SCORING_ARM, LATEST))
    return {
        "quality": [score for score in scores if score is not None],
        "success": [float(each.state == "succeeded") for each in tasks],
        "seconds": [each.seconds for each in tasks if each.state == "succeeded"],
        "cost": [each.cost for each in tasks if not each.unpriced_calls],
    }


def _quality(data: Any) -> float | None:
    """The mean score of the judges that voted. An answer that the panel could not decide on has none."""
    if not isinstance(data, dict) or data.get("verdict") == "undecided":
        return None
    scores = [judge["score"] for judge in data.get("judges", ()) if judge.get("score") is not None]
    return fmean(scores) if scores else None
