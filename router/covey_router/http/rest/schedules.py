"""The schedules of the agents' files, with their last and next runs."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

from fastapi import APIRouter
from pydantic import BaseModel

from covey_router.background.schedules import schedules_of
from covey_router.http.auth import Operator, ServiceDep
from covey_router.http.paging import Listing
from covey_store.admin import schedules

router = APIRouter(prefix="/v1", tags=["fleet"])


class ScheduleStatus(BaseModel):
    """Its times are in its own time zone."""

    id: str
    specialist: str
    cron: str
    timezone: str
    input: str
    owner: str
    last_run: datetime | None = None
    last_task_id: str | None = None
    last_state: str | None = None
    problem: str | None = None
    """Why the last run made no task."""
    next_run: datetime | None


@router.get("/schedules")
async def list_schedules(service: ServiceDep, caller: Operator) -> Listing[ScheduleStatus]:
    progress = await service.store.aread(schedules.read)
    shown = []
    for name, (agent, schedule) in schedules_of(service.snapshot.roster).items():
        next_run = _local(schedule.next_tick(time.time()), schedule.timezone)
        status = ScheduleStatus(
            id=name, specialist=agent, next_run=next_run, **schedule.model_dump(exclude={"context"})
        )
        if ran := progress.get(name):
            status.last_run = _local(ran.last_tick, schedule.timezone)
            status.last_task_id, status.last_state, status.problem = ran.task_id, ran.state, ran.problem
        shown.append(status)
    return Listing.of(shown)


def _local(tick: float | None, zone: str) -> datetime | None:
    return None if tick is None else datetime.fromtimestamp(tick, ZoneInfo(zone))
