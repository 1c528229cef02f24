"""Measuring the router that serves requests on labelled ones."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from covey_agents.definition import Definition
from covey_agents.roster import Roster
from covey_core.errors import BadRequest
from covey_core.messages import Message
from covey_core.tasks import Request, Route
from covey_router.routing.cascade import Routing
from covey_toolkit.tabular import ReadOptions, read_rows
from covey_toolkit.text.embeddings import get_encoder

NOBODY = "(none)"
TIMED_ALONE = 200

Labelled = Sequence[tuple[str, str]]


class Confusion(BaseModel):
    expected: str
    got: str
    count: int
    example: str


class OutOfScope(BaseModel):
    """Requests whose label is no route."""

    labels: list[str]
    requests: int
    refused: float


class Report(BaseModel):
    accuracy: float
    """How often the best route is right, of the requests whose label is a route."""
    accuracy_with_refusals: float
    """The same, counting a refused request as wrong."""
    calibration_error: float | None
    """The mean gap between confidence and accuracy, over ten bands of confidence."""
    out_of_scope: OutOfScope | None
    confusions: list[Confusion]
    requests: int
    routes: int
    encoder: str | None
    training_seconds: float
    latency_ms_p50: float
    latency_ms_p95: float
    batch_per_second: float


def read_labelled(path: Path) -> Labelled:
    """A table with the columns text and label."""
    labelled = []
    with read_rows(path, ReadOptions(column="text")) as rows:
        for row in rows:
            label = next((str(cell).strip() for name, cell in row.columns.items() if name.lower() == "label"), "")
            if row.problem:
                raise BadRequest(f"{path}, line {row.line}: {row.problem.message}")
            if not label:
                raise BadRequest(f"{path}, line {row.line}: It has no label.")
            labelled.append((row.text, label))
    if not labelled:
        raise BadRequest(f"{path} has no rows.")
    return labelled


def roster_of(examples: Labelled) -> Roster:
    """An agent for each label, described by the label's own words."""
    texts = defaultdict(list)
    for text, label in examples:
        texts[label].append(text)
    return Roster(agents={label: _agent(label, examples=found) for label, found in texts.items()})


def evaluate(roster: Roster, labelled: Labelled) -> Report:
    """Train routing on the roster, route the labelled requests, and report accuracy and speed."""
    in_scope = [at for at, (_, label) in enumerate(labelled) if label in roster.agents]
    if not in_scope:
        routes_named = ", ".join(list(roster.agents)[:10])
        raise BadRequest(f"No label of the test requests is a route. The routes include: {routes_named}.")
    served = roster
    if roster.with_role("fallback") is None:
        served = Roster(agents={**roster.agents, NOBODY: _agent(NOBODY, role="fallback")})
    requests = [Request(messages=[Message(role="user", content=text)]) for text, _ in labelled]
    encoder = get_encoder()  # Loading it, or downloading it, is no part of training.

    started = time.perf_counter()
    routing = Routing(served)
    trained = time.perf_counter()
    routes = routing.route_many(requests)
    routed = time.perf_counter()
    stride = max(1, len(requests) // TIMED_ALONE)
    latencies = [_milliseconds(routing, each) for each in requests[::stride]]

    outcomes = [(*labelled[at], routes[at]) for at in in_scope]
    unroutable = [
        (label, route) for (_, label), route in zip(labelled, routes, strict=True) if label not in roster.agents
    ]
    return Report(
        accuracy=fmean(_best(route) == label for _, label, route in outcomes),
        accuracy_with_refusals=fmean(route.specialist == label for _, label, route in outcomes),
        calibration_error=_calibration_error([(label, route) for _, label, route in outcomes] + unroutable),
        out_of_scope=_out_of_scope(unroutable, served),
        confusions=_confusions(outcomes),
        requests=len(in_scope),
        routes=len(roster.agents),
        encoder=encoder.name if encoder else None,
        training_seconds=round(trained - started, 3),
        latency_ms_p50=round(float(np.percentile(latencies, 50)), 2),
        latency_ms_p95=round(float(np.percentile(latencies, 95)), 2),
        batch_per_second=round(len(requests) / (routed - trained), 1),
    )


def _agent(label: str, **fields: object) -> Definition:
    # A label need not be a valid agent name, and updating a copy does not validate it.
    blank = Definition(name="label", description="label", system_prompt="Never run.")
    return blank.model_copy(update={"name": label, "description": re.sub(r"[_.-]+", " ", label), **fields})


def _milliseconds(routing: Routing, request: Request) -> float:
    started = time.perf_counter()
    routing.route(request)
    return (time.perf_counter() - started) * 1000


def _best(route: Route) -> str:
    return route.candidates[0].specialist if route.specialist == NOBODY else route.specialist


def _calibration_error(outcomes: Sequence[tuple[str, Route]]) -> float | None:
    gaps: dict[int, float] = defaultdict(float)
    classified = [(label, route) for label, route in outcomes if route.method == "classifier"]
    for label, route in classified:
        band = min(9, int(route.confidence * 10))
        accuracy = 1 if route.specialist == label else 0
        gaps[band] += route.confidence - accuracy
    return round(sum(map(abs, gaps.values())) / len(classified), 4) if classified else None


def _out_of_scope(unroutable: Sequence[tuple[str, Route]], roster: Roster) -> OutOfScope | None:
    if not unroutable:
        return None
    refused = fmean(roster.agents[route.specialist].role == "fallback" for _, route in unroutable)
    return OutOfScope(labels=sorted({label for label, _ in unroutable}), requests=len(unroutable), refused=refused)


def _confusions(outcomes: Sequence[tuple[str, str, Route]]) -> list[Confusion]:
    wrong = [((label, _best(route)), text) for text, label, route in outcomes if _best(route) != label]
    examples = dict(reversed(wrong))
    return [
        Confusion(expected=expected, got=got, count=count, example=examples[expected, got][:200])
        for (expected, got), count in Counter(pair for pair, _ in wrong).most_common(10)
    ]
