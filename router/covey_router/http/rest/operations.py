"""What an operator watches: the queues, the statistics, the experiment and the metrics."""

import time
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from covey_agents.engines import configured_providers
from covey_core.api.specialists import Fleet, Queue
from covey_core.api.stats import ExperimentReport, Stats
from covey_core.errors import BadRequest, NotFound
from covey_router.background.retention import roll_up_counters
from covey_router.http.auth import Operator, ServiceDep
from covey_router.reports import experiments
from covey_router.reports.metrics import FleetCollector
from covey_router.reports.stats import read_stats
from covey_router.service import Service
from covey_store import metrics
from covey_store.admin import fleet
from covey_store.tasks import queries

router = APIRouter(tags=["fleet"])

_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


@router.get("/v1/fleet")
async def get_fleet(service: ServiceDep, caller: Operator) -> Fleet:
    settings = service.settings
    return Fleet(
        queues=await _queues(service),
        providers=configured_providers(settings),
        model=settings.model,
        flower_url=settings.flower_url,
        roster_problem=service.roster_problem,
        experiment=settings.experiment.name if settings.experiment else None,
    )


@router.get("/v1/stats")
async def get_stats(
    service: ServiceDep,
    caller: Operator,
    since: Annotated[str, Query(max_length=40, description="A time, or an age such as 30m, 24h or 7d.")] = "24h",
    until: Annotated[str, Query(max_length=40)] = "0m",
) -> Stats:
    """The whole fleet's figures for a period, to the minute."""
    first, last = _moment(since), _moment(until)
    if first > last:
        raise BadRequest("`since` is later than `until`.")
    await roll_up_counters(service)
    return await service.store.aread(read_stats, first, last)


@router.get("/v1/experiment")
async def get_experiment(service: ServiceDep, caller: Operator) -> ExperimentReport:
    if service.settings.experiment is None:
        raise NotFound("No experiment is set. Add an [experiment] table to covey.toml.")
    return await service.store.aread(experiments.report, service.settings.experiment)


@router.get("/metrics", response_class=Response)
async def get_metrics(service: ServiceDep, caller: Operator) -> Response:
    """The whole fleet's, for Prometheus."""
    await roll_up_counters(service)
    registry = CollectorRegistry()
    registry.register(FleetCollector(await _queues(service), await service.store.aread(metrics.all_time)))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


async def _queues(service: Service) -> list[Queue]:
    queues = {name: Queue(name=name) for name in service.snapshot.roster.queues}
    for row in await service.store.aread(queries.queue_depths):
        queue = queues.setdefault(row.queue, Queue(name=row.queue))
        setattr(queue, row.state, row.tasks)
        if row.state == "queued":
            queue.oldest_seconds = round(row.oldest, 3)
    for worker in await service.store.aread(fleet.live_workers):
        for name in worker.queues:
            if name in queues:
                queues[name].workers.append(worker.name)
                queues[name].slots += worker.slots
    return list(queues.values())


def _moment(text: str) -> float:
    """The Unix time that an age or an ISO time means. A time with no zone is in UTC."""
    if text[:-1].isdecimal() and text[-1] in _UNITS:
        return max(0, time.time() - int(text[:-1]) * _UNITS[text[-1]])
    try:
        given = datetime.fromisoformat(text)
        if given.tzinfo is None:
            given = given.replace(tzinfo=UTC)
        return min(max(0, given.timestamp()), _LATEST)
    except (ValueError, OverflowError):
        raise BadRequest(f"{text!r} is no time. Write 2026-12-01, 2026-12-01T09:00Z, or an age such as 24h.") from None
