"""From the stored totals to rates and percentiles."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from covey_core.api.stats import AgentStats, JudgeStats, Moment, PanelStats, ReviewStats, Stats
from covey_store import metrics
from covey_store.metrics import BAND, HOUR, MINUTE, Totals, top_of

_MOST_MOMENTS = 750
Amounts = Mapping[str, float]


def read_stats(connection: Connection, since: float, until: float) -> Stats:
    totals = metrics.between(connection, since, until)
    step = MINUTE if until - since <= 3 * HOUR else HOUR
    series = metrics.series(connection, step, max(since, until - _MOST_MOMENTS * step), until)
    panel, review = _added([totals.get("panel", {})]), _added([totals.get("review", {})])
    return Stats(
        since=datetime.fromtimestamp(since, UTC),
        until=datetime.fromtimestamp(until, UTC),
        agents={name: _agent(_added([each])) for name, each in of_kind(totals, "agent").items()},
        judges={name: _judge(_added([each])) for name, each in of_kind(totals, "judge").items()},
        panel=PanelStats(**_whole(panel, PanelStats), mean_consensus=_share(panel["consensus"], panel["voted"])),
        review=ReviewStats(
            **_whole(review, ReviewStats), rescue_rate=_share(review["rescued"], review["rejected_at_first"])
        ),
        series=[_moment(start, each) for start, each in sorted(series.items())],
        step_seconds=step,
    )


def of_kind(totals: Totals, kind: str) -> Totals:
    return {subject.partition(":")[2]: each for subject, each in totals.items() if subject.startswith(f"{kind}:")}


def bands(amounts: Amounts) -> list[tuple[int, float]]:
    return sorted((int(name.removeprefix(BAND)), count) for name, count in amounts.items() if name.startswith(BAND))


def _agent(amounts: Amounts) -> AgentStats:
    ended = amounts["succeeded"] + amounts["failed"]
    return AgentStats(
        **_whole(amounts, AgentStats) | {"count": ended + amounts["cancelled"]},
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


def _moment(start: int, totals: Totals) -> Moment:
    agents, panel = _added(of_kind(totals, "agent").values()), _added([totals.get("panel", {})])
    return Moment(
        at=datetime.fromtimestamp(start, UTC),
        tasks=int(agents["succeeded"] + agents["failed"]),
        p50_seconds=_percentile(agents, 0.5),
        p95_seconds=_percentile(agents, 0.95),
        cost=agents["cost"],
        approval_rate=_share(panel["approved"], panel["approved"] + panel["rejected"] + panel["undecided"]),
    )


def _added(many: Iterable[Amounts]) -> Amounts:
    """What is missing from it counts as 0."""
    total: Counter[str] = Counter()
    for each in many:
        total.update(each)
    return total


def _whole(amounts: Amounts, model: type[AgentStats | PanelStats | ReviewStats]) -> dict[str, Any]:
    return {name: int(amounts[name]) for name, field in model.model_fields.items() if field.annotation is int}


def _percentile(amounts: Amounts, share: float) -> float | None:
    counted = bands(amounts)
    left = share * sum(count for _, count in counted)
    for band, count in counted:
        if (left := left - count) <= 0:
            return round(top_of(band - 0.5), 4)
    return None


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None
