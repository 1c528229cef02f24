"""The fleet's counters, written with each commit, and the rollups that they are added into."""

import math
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.tasks import Usage
from covey_store.tables.admin import figures, tallies
from covey_store.tables.columns import upsert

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


MINUTE, HOUR, ALL_TIME = 60, 3600, 0
_FOLDED_AT_ONCE = 2000

Totals = dict[str, dict[str, float]]
"""As `Counts.subjects`."""

f = figures.c


def has_tallies(connection: Connection) -> bool:
    return connection.scalar(sa.select(tallies.c.id).limit(1)) is not None


def fold(connection: Connection) -> bool:
    """Move tallies into the figures, and say whether more are left. Deleting one is what makes it count once."""
    oldest = sa.select(tallies.c.id).order_by(tallies.c.id).limit(_FOLDED_AT_ONCE).with_for_update()
    taken = connection.execute(
        tallies.delete().where(tallies.c.id.in_(oldest)).returning(tallies.c.at, tallies.c.counts)
    ).all()
    by_minute: dict[tuple[int, str, str], float] = defaultdict(float)
    for at, counts in taken:
        for subject, amounts in counts.items():
            for name, amount in amounts.items():
                by_minute[int(at // MINUTE * MINUTE), subject, name] += amount
    sums: dict[tuple[int, int, str, str], float] = defaultdict(float)
    for (minute, subject, name), amount in by_minute.items():
        for span in (MINUTE, HOUR, ALL_TIME):
            sums[span, span and minute // span * span, subject, name] += amount
    if sums:
        adding = upsert(connection, figures)
        adding = adding.on_conflict_do_update(figures.primary_key, set_={"value": f.value + adding.excluded.value})
        rows = [dict(zip(f.keys(), (*key, value), strict=True)) for key, value in sorted(sums.items())]
        connection.execute(adding, rows)
    return len(taken) == _FOLDED_AT_ONCE


def all_time(connection: Connection) -> Totals:
    return _totals(connection, f.span == ALL_TIME)


def between(connection: Connection, since: float, until: float) -> Totals:
    """Of every minute that the period touches."""
    first, end = int(since // MINUTE * MINUTE), int(until // MINUTE * MINUTE) + MINUTE
    first_hour, end_hour = -(-first // HOUR) * HOUR, end // HOUR * HOUR
    if first_hour >= end_hour:
        return _totals(connection, _within(MINUTE, first, end))
    edges = _within(MINUTE, first, first_hour), _within(MINUTE, end_hour, end)
    return _totals(connection, sa.or_(_within(HOUR, first_hour, end_hour), *edges))


def series(connection: Connection, span: int, since: float, until: float) -> dict[int, Totals]:
    """By the start of each minute or hour in which anything happened."""
    found: dict[int, Totals] = defaultdict(lambda: defaultdict(dict))
    query = sa.select(f.start, f.subject, f.name, f.value).where(
        _within(span, int(since // span * span), int(until) + 1)
    )
    for start, subject, name, value in connection.execute(query):
        found[start][subject][name] = value
    return found


def _within(span: int, first: int, end: int) -> sa.ColumnElement[bool]:
    return sa.and_(f.span == span, f.start >= first, f.start < end)


def _totals(connection: Connection, which: sa.ColumnElement[bool]) -> Totals:
    found: Totals = defaultdict(dict)
    query = sa.select(f.subject, f.name, sa.func.sum(f.value)).where(which).group_by(f.subject, f.name)
    for subject, name, value in connection.execute(query.order_by(f.subject)):
        found[subject][name] = value
    return dict(found)
