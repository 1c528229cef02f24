"""From the stored rollup to rates and percentiles."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from covey_core.api.stats import AgentStats, JudgeStats, Moment, PanelStats, ReviewStats, Stats
from covey_store import metrics
from covey_store.metrics import BAND, HOUR, MINUTE, Rollup, top_of

_MOST_MOMENTS = 750
Amounts = Mapping[str, float]


def read_stats(connection: Connection, since: float, until: float) -> Stats:
    rollup = metrics.between(connection, since, until)
    step = MINUTE if until - since <= 3 * HOUR else HOUR
    series = metrics.series(connection, step, max(since, until - _MOST_MOMENTS * step), until)
    for start in {min(series), max(series)} if series else ():  # The period may hold only a part of these.
        series[start] = metrics.between(connection, max(start, since), min(start + step - 1, until))
    panel, review = _summed([rollup.get("panel", {})]), _summed([rollup.get("review", {})])
    return Stats(
        since=datetime.fromtimestamp(since, UTC),
        until=datetime.fromtimestamp(until, UTC),
        agents={name: _agent(_summed([each])) for name, each in of_kind(rollup, "agent").items()},
        judges={name: _judge(_summed([each])) for name, each in of_kind(rollup, "judge").items()},
        panel=PanelStats(
            **_integer_fields(panel, PanelStats), mean_consensus=_share(panel["consensus"], panel["voted"])
        ),
        review=ReviewStats(
            **_integer_fields(review, ReviewStats), rescue_rate=_share(review["rescued"], review["rejected_at_first"])
        ),
        series=[_moment(start, each) for start, each in sorted(series.items())],
        step_seconds=step,
    )


def of_kind(rollup: Rollup, kind: str) -> Rollup:
    """The subjects named `KIND:NAME`, by name."""
    return {subject.partition(":")[2]: each for subject, each in rollup.items() if subject.startswith(f"{kind}:")}


def bands(amounts: Amounts) -> list[tuple[int, float]]:
    """The histogram of durations: each band with its count, shortest first."""
    return sorted((int(name.removeprefix(BAND)), count) for name, count in amounts.items() if name.startswith(BAND))


def _agent(amounts: Amounts) -> AgentStats:
    ended = amounts["succeeded"] + amounts["failed"]
    return AgentStats(
        **_integer_fields(amounts, AgentStats) | {"count": ended + amounts["cancelled"]},
        success_rate=_share(amounts["succeeded"], ended),
        p50_seconds=_percentile(amounts, 0.5),
        p95_seconds=_percentile(amounts, 0.95),
        cost=None if amounts["unpriced_calls"] else amounts["cost"],
    )


def _judge(amounts: Amounts) -> JudgeStats:
    voted = amounts["approve"] + amounts["reject"]
    votes = voted + amounts["abstain"]
    return JudgeStats(
        votes=int(votes),
        approval_rate=_share(amounts["approve"], voted),
        abstention_rate=_share(amounts["abstain"], votes),
    )


def _moment(start: int, rollup: Rollup) -> Moment:
    agents, panel = _summed(of_kind(rollup, "agent").values()), _summed([rollup.get("panel", {})])
    ended = {state: int(agents[state]) for state in ("succeeded", "failed", "cancelled")}
    return Moment(
        at=datetime.fromtimestamp(start, UTC),
        tasks=sum(ended.values()),
        **ended,
        p50_seconds=_percentile(agents, 0.5),
        p95_seconds=_percentile(agents, 0.95),
        cost=agents["cost"],
        approval_rate=_share(panel["approved"], panel["approved"] + panel["rejected"] + panel["undecided"]),
    )


def _summed(many: Iterable[Amounts]) -> Amounts:
    """The sum of each counter. One that is missing reads as 0."""
    total: Counter[str] = Counter()
    for each in many:
        total.update(each)
    return total


def _integer_fields(amounts: Amounts, model: type[AgentStats | PanelStats | ReviewStats]) -> dict[str, Any]:
    return {name: int(amounts[name]) for name, field in model.model_fields.items() if field.annotation is int}


def _percentile(amounts: Amounts, share: float) -> float | None:
    counted = bands(amounts)
    left = share * sum(count for _, count in counted)
    for band, count in counted:
        left -= count
        if left <= 0:
            return round(top_of(band - 0.5), 4)
    return None


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None
