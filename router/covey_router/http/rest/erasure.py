"""Erasing. Whatever is still running is cancelled first."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query

from covey_core.api.erasure import Erased
from covey_core.errors import Forbidden
from covey_router.background.reloading import refresh_snapshot
from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.service import Service
from covey_store.erasure import erase

router = APIRouter(prefix="/v1", tags=["erasing"])


@router.delete("/tasks/{task_id}")
async def erase_task(task_id: str, service: ServiceDep, caller: CallerDep) -> Erased:
    """Erase a task and its children."""
    return await _erase(service, erase.task, caller.owner, task_id)


@router.delete("/threads/{thread_id:path}")
async def erase_thread(
    thread_id: str,
    service: ServiceDep,
    caller: CallerDep,
    keep_tasks: Annotated[bool, Query(description="Only take the tasks out of the thread, and erase none.")] = False,
) -> Erased:
    """Erase a thread's tasks. Later ones with this `thread_id` start with no history."""
    return await _erase(service, erase.history if keep_tasks else erase.thread, caller.owner, thread_id)


@router.delete("/batches/{batch_id}")
async def erase_batch(batch_id: str, service: ServiceDep, caller: CallerDep) -> Erased:
    """Erase a batch with its rows and its files."""
    return await _erase(service, erase.batch, caller.owner, batch_id)


@router.delete("/users/{user:path}")
async def erase_user(user: str, service: ServiceDep, caller: CallerDep) -> Erased:
    """Erase those of your tasks and batches whose `metadata.user` is this."""
    return await _erase(service, erase.user, caller.owner, user)


@router.delete("/owners/{owner:path}")
async def erase_owner(owner: str, service: ServiceDep, caller: CallerDep) -> Erased:
    """Erase all that an owner has stored. Any owner but yourself takes an operator's key."""
    if owner != caller.owner and caller.role != "operator":
        raise Forbidden("Erasing another owner needs an operator's key.")
    return await _erase(service, erase.owner, owner)


async def _erase(service: Service, erasing: Callable[..., Erased], *arguments: str) -> Erased:
    erased = await service.erasure_threads.run(erasing, service.store, *arguments)
    await refresh_snapshot(service)  # A correction may have gone.
    return erased
