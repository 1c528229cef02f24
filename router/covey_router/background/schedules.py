"""Submitting the schedules' ticks. Every router does, and a tick's idempotency key lets only one task be made of it."""

import logging
from datetime import UTC, datetime

from covey_agents.roster import Roster
from covey_agents.schedules import Schedule
from covey_core.api.submissions import TaskOptions
from covey_core.errors import CoveyError, Overloaded, Unavailable
from covey_core.messages import Message
from covey_core.tasks import Request
from covey_router.caller import Caller
from covey_router.service import Service
from covey_router.tasks import service as tasks
from covey_router.tasks.intake import TaskSubmission
from covey_store.admin import schedules
from covey_store.tasks import queries

log = logging.getLogger(__name__)


def schedules_of(roster: Roster) -> dict[str, tuple[str, Schedule]]:
    """Each schedule with its agent, by the schedule's name."""
    return {each.name_in(name): (name, each) for name, agent in roster.specialists.items() for each in agent.schedules}


class Scheduler:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._known: set[str] | None = None

    async def run_due(self) -> None:
        """Submit the latest tick of each schedule that has passed one. Earlier missed ticks are not run."""
        service = self._service
        if not service.settings.run_schedules:
            return
        wanted = schedules_of(service.snapshot.roster)
        if set(wanted) != self._known:
            await service.store.awrite(schedules.keep_only, set(wanted))
            self._known = set(wanted)
        if not wanted:
            return
        progress = await service.store.aread(schedules.read)
        if new := wanted.keys() - progress.keys():
            await service.store.awrite(schedules.add, new)
        now = await service.store.aread(queries.clock)
        for name in wanted.keys() & progress.keys():
            agent, schedule = wanted[name]
            if (tick := schedule.latest_tick(progress[name].done_until, now)) is not None:
                await self._submit(name, agent, schedule, tick)

    async def _submit(self, name: str, agent: str, schedule: Schedule, tick: float) -> None:
        moment = datetime.fromtimestamp(tick, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        request = Request(messages=[Message(role="user", content=schedule.input)], context=schedule.context)
        options = TaskOptions(specialist=agent, metadata={"schedule": name, "tick": moment})
        submission, key = TaskSubmission(request, options), f"schedule:{name}:{moment}"
        task_id = problem = None
        try:
            task = await tasks.submit(self._service, Caller(owner=schedule.owner), submission, idempotency_key=key)
            task_id = task.id
        except (Overloaded, Unavailable):
            return  # The next pass tries again.
        except CoveyError as refusal:
            log.warning("The schedule %s was refused (%s). `covey schedules` says why.", name, refusal.code)
            problem = refusal.message
        await self._service.store.awrite(schedules.record, name, tick, task_id, problem)
