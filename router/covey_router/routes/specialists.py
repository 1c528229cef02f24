"""The roster, as a caller may use it."""

from fastapi import APIRouter

from covey_agents.engines import choose_engine
from covey_core.specialists import Specialist, Specialists
from covey_router.access import Asker, Serving

router = APIRouter(prefix="/v1", tags=["fleet"])


@router.get("/specialists")
async def list_specialists(service: Serving, caller: Asker) -> Specialists:
    workers = await service.live_workers()
    shown = []
    for name, agent in service.desk.roster.agents.items():
        if caller.may_use(name):
            serving = [worker for worker in workers if agent.queue in worker.queues]
            said = [warning for worker in serving for warning in worker.warnings.get(name, ())]
            specialist = Specialist(
                **agent.model_dump(include={"name", "description", "queue", "tools", "examples", "columns", "role"}),
                engine=choose_engine(None, agent, service.settings),
                model=agent.model or service.settings.model,
                workers=[worker.name for worker in serving],
                warnings=list(dict.fromkeys(said)),
            )
            shown.append(specialist)
    return Specialists(specialists=shown)
