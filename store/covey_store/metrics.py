"""The fleet's counters and their rollups.

Each commit inserts its `Counters` as one row of the table `tallies`, so that no two commits wait for the same row.
`roll_up` later moves those rows into the table `figures`, summed by the minute, by the hour and for all time. Reports
read only the rollups.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.events import EventType
from covey_core.tasks import Usage
from covey_store.tables.admin import figures, tallies
from covey_store.tables.columns import upsert

# The spans of the rollups, in seconds.
MINUTE = 60
HOUR = 3600
ALL_TIME = 0

STEPS_A_DOUBLING = 8
"""Durations are counted in bands 9% wide, so a percentile is within 5% of the true one."""
BAND = "band:"
"""Starts the name of a band's counter. The band's number follows."""

_ROLLED_UP_AT_ONCE = 2000

Rollup = dict[str, dict[str, float]]
"""Amounts by subject (`agent:NAME`, `judge:NAME`, `panel`, `review`), and then by the counter's name."""

f = figures.c


# Counting


def band_of(seconds: float) -> int:
    """The number of the band that a duration is counted in."""
    return math.ceil(STEPS_A_DOUBLING * math.log2(max(seconds, 0.001)))


def top_of(band: float) -> float:
    """The longest duration in a band, in seconds."""
    return float(2 ** (band / STEPS_A_DOUBLING))


def add_usage(amounts: dict[str, float], usage: Usage) -> None:
    """Add usage to `amounts`, field by field. An unknown cost counts as one of the `unpriced_calls`."""
    for name, amount in usage:
        if amount is None:
            amounts["unpriced_calls"] = amounts.get("unpriced_calls", 0) + 1
        else:
            amounts[name] = amounts.get(name, 0) + amount


class Counters:
    """What one commit adds to the rollups."""

    def __init__(self) -> None:
        self.subjects: Rollup = defaultdict(lambda: defaultdict(float))

    def add_ending(self, specialist: str, state: str, seconds: float) -> None:
        agent = self.subjects[f"agent:{specialist}"]
        agent[state] += 1
        if state != "cancelled":
            agent["seconds"] += seconds
            agent[f"{BAND}{band_of(seconds)}"] += 1

    def add_event(self, specialist: str, type: str, data: Mapping[str, Any], usage: Usage | None) -> None:
        if usage:
            add_usage(self.subjects[f"agent:{specialist}"], usage)
        match type, data:
            case EventType.MODEL_CALL, {"cached": True}:
                self.subjects[f"agent:{specialist}"]["cache_hits"] += 1
            case EventType.VERDICT, {"judge": str(judge), "vote": str(vote)}:
                self.subjects[f"judge:{judge}"][vote] += 1
            case EventType.VERDICT, {"verdict": str(verdict), "consensus": consensus}:
                self.subjects["panel"][verdict] += 1
                if isinstance(consensus, int | float):
                    self.subjects["panel"]["voted"] += 1
                    self.subjects["panel"]["consensus"] += consensus
            case EventType.REVIEWED, {"passed": bool(passed), "first_verdict": first}:
                review = self.subjects["review"]
                review["drafts"] += 1
                review["rejected_at_first"] += first == "rejected"
                review["rescued"] += first == "rejected" and passed


# Rolling up


def has_counters(connection: Connection) -> bool:
    """Whether `roll_up` has anything to do."""
    return connection.scalar(sa.select(tallies.c.id).limit(1)) is not None


def roll_up(connection: Connection) -> bool:
    """Move the oldest counters into the rollups, and say whether more may be left.

    Only the transaction that deletes a row adds it, so it counts once even if two routers roll up together.
    """
    oldest = sa.select(tallies.c.id).order_by(tallies.c.id).limit(_ROLLED_UP_AT_ONCE).with_for_update()
    taking = tallies.delete().where(tallies.c.id.in_(oldest)).returning(tallies.c.at, tallies.c.counts)
    taken = connection.execute(taking).all()

    by_minute: dict[tuple[int, str, str], float] = defaultdict(float)
    for at, subjects in taken:
        minute = _start_of(MINUTE, at)
        for subject, amounts in subjects.items():
            for name, amount in amounts.items():
                by_minute[minute, subject, name] += amount
    if by_minute:
        _add_to_rollups(connection, by_minute)
    return len(taken) == _ROLLED_UP_AT_ONCE


def _add_to_rollups(connection: Connection, by_minute: Mapping[tuple[int, str, str], float]) -> None:
    sums: dict[tuple[int, int, str, str], float] = defaultdict(float)
    for (minute, subject, name), amount in by_minute.items():
        for span in (MINUTE, HOUR, ALL_TIME):
            sums[span, _start_of(span, minute), subject, name] += amount
    # Sorted, so that two transactions lock the rows in the same order.
    rows = [
        {"span": span, "start": start, "subject": subject, "name": name, "value": value}
        for (span, start, subject, name), value in sorted(sums.items())
    ]
    adding = upsert(connection, figures)
    adding = adding.on_conflict_do_update(figures.primary_key, set_={"value": f.value + adding.excluded.value})
    connection.execute(adding, rows)


def _start_of(span: int, moment: float) -> int:
    """The start of the minute or hour that holds `moment`. All time starts at 0."""
    return 0 if span == ALL_TIME else int(moment // span * span)


# Reading


def all_time(connection: Connection) -> Rollup:
    return _sum_where(connection, f.span == ALL_TIME)


def between(connection: Connection, since: float, until: float) -> Rollup:
    """The sums over every minute that the period touches. Its whole hours are read from the hourly rollups."""
    first = _start_of(MINUTE, since)
    end = _start_of(MINUTE, until) + MINUTE
    first_hour = math.ceil(first / HOUR) * HOUR
    end_hour = _start_of(HOUR, end)
    if first_hour >= end_hour:
        return _sum_where(connection, _within(MINUTE, first, end))
    parts = _within(MINUTE, first, first_hour), _within(HOUR, first_hour, end_hour), _within(MINUTE, end_hour, end)
    return _sum_where(connection, sa.or_(*parts))


def series(connection: Connection, span: int, since: float, until: float) -> dict[int, Rollup]:
    """The rollup of each minute or hour of the period in which anything happened, by its start."""
    period = _within(span, _start_of(span, since), int(until) + 1)
    found: dict[int, Rollup] = defaultdict(lambda: defaultdict(dict))
    for start, subject, name, value in connection.execute(sa.select(f.start, f.subject, f.name, f.value).where(period)):
        found[start][subject][name] = value
    return found


def _within(span: int, first: int, end: int) -> sa.ColumnElement[bool]:
    return sa.and_(f.span == span, f.start >= first, f.start < end)


def _sum_where(connection: Connection, which: sa.ColumnElement[bool]) -> Rollup:
    found: Rollup = defaultdict(dict)
    query = sa.select(f.subject, f.name, sa.func.sum(f.value)).where(which).group_by(f.subject, f.name)
    for subject, name, value in connection.execute(query.order_by(f.subject)):
        found[subject][name] = value
    return dict(found)
