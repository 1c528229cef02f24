"""The roster, as a caller may use it, and the overlays on its prompts."""

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy.exc import IntegrityError

from covey_agents.engines import choose_engine, choose_model, configured_providers
from covey_core.api.specialists import Specialist, Specialists
from covey_core.api.submissions import Body
from covey_core.errors import Conflict, NotFound
from covey_router.background.reloading import refresh_snapshot
from covey_router.http.auth import CallerDep, Operator, ServiceDep
from covey_router.service import Service
from covey_store.admin import overlays
from covey_store.admin.fleet import NOT_LOADED
from covey_store.admin.overlays import Overlay

router = APIRouter(prefix="/v1", tags=["fleet"])


class Feedback(Body):
    feedback: str = Field(pattern=r"\S", max_length=4000)


class Rollback(Body):
    version: int = Field(ge=0, description="0 is the prompt with no overlay.")


class Overlays(BaseModel):
    versions: list[Overlay]
    """Newest first. The first is in force."""


@router.get("/specialists")
async def list_specialists(service: ServiceDep, caller: CallerDep) -> Specialists:
    workers, snapshot = await service.live_workers(), service.snapshot
    shown = []
    for name, agent in snapshot.roster.specialists.items():
        if caller.may_use(name):
            serving = [worker for worker in workers if agent.queue in worker.queues]
            warnings = [warning for worker in serving for warning in worker.warnings.get(name, ())]
            model = None if agent.graph else choose_model(None, agent, service.settings)
            specialist = Specialist(
                **agent.model_dump(include={"name", "description", "queue", "tools", "examples", "columns", "role"}),
                provides=list(agent.provides),
                engine=choose_engine("model" if agent.graph else None, model),
                model=model,
                workers=[worker.name for worker in serving],
                warnings=list(dict.fromkeys(warnings)),
            )
            if serving and not any(warning.startswith(NOT_LOADED) for warning in warnings):
                has_model = bool(agent.graph) or (model is not None and _is_configured(service, model))
                specialist.suggestion = snapshot.agents[name].suggested_request(has_model=has_model)
            shown.append(specialist)
    modes = [name for name, each in snapshot.rosters.items() if each.mode.route or each.mode.fallback in each.agents]
    return Specialists(specialists=shown, modes=modes, models=snapshot.models, role=caller.role, owner=caller.owner)


def _is_configured(service: Service, model: str) -> bool:
    return configured_providers(service.settings).get(model.partition(":")[0], True)


@router.get("/specialists/{name}/overlay")
async def get_overlay(name: str, service: ServiceDep, caller: Operator) -> Overlays:
    if name not in service.snapshot.roster.agents:
        raise NotFound(f"There is no specialist named {name[:80]}.")
    return Overlays(versions=await service.store.aread(overlays.history, name))


@router.post("/specialists/{name}/overlay")
async def refine(name: str, given: Feedback, service: ServiceDep, caller: Operator) -> Overlays:
    """Add to the agent's prompt. This route is the only way to: no tool can."""
    _require_refinement(service, name)
    try:
        await service.store.awrite(overlays.refine, name, given.feedback, caller.owner)
    except IntegrityError:
        raise Conflict("Someone changed this overlay at the same moment. Try again.") from None
    await refresh_snapshot(service)
    return await get_overlay(name, service, caller)


@router.post("/specialists/{name}/overlay/rollback")
async def roll_back(name: str, to: Rollback, service: ServiceDep, caller: Operator) -> Overlays:
    _require_refinement(service, name)
    await service.store.awrite(overlays.roll_back, name, to.version, caller.owner)
    await refresh_snapshot(service)
    return await get_overlay(name, service, caller)


def _require_refinement(service: Service, name: str) -> None:
    agent = service.snapshot.roster.agents.get(name)
    if agent is None:
        raise NotFound(f"There is no specialist named {name[:80]}.")
    if not agent.prompt_refinement:
        raise Conflict(f"{name} does not take feedback. Set prompt_refinement: true in its file.")
