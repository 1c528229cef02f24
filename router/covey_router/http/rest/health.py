"""Whether the router is alive, and whether the fleet can work."""

from fastapi import APIRouter
from redis import RedisError

from covey_core.errors import Unavailable
from covey_router.http.auth import ServiceDep
from covey_store.admin import fleet

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """200 while this process answers."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(service: ServiceDep) -> dict[str, str]:
    """200 once the store, the broker, the classifier and a worker for every queue are there; else what is missing."""
    served = {
        queue for worker in await service.store.aread(fleet.live_workers) if worker.ready for queue in worker.queues
    }
    missing = [f"a worker for the {queue} queue" for queue in service.snapshot.roster.queues if queue not in served]
    try:
        await service.health_threads.run(service.publisher.redis.ping)
    except RedisError:
        missing.append("the broker")
    if not service.snapshot.trained.done() or service.snapshot.trained.exception():
        missing.append("the classifier")
    if missing:
        raise Unavailable(f"Waiting for {', '.join(missing)}.", code="not_ready")
    return {"status": "ready"}
