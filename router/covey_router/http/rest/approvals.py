"""Deciding on the tool calls that wait for a person."""

from typing import Literal

from fastapi import APIRouter

from covey_core.api.inputs import Decision
from covey_router.http.auth import Operator, ServiceDep
from covey_router.http.paging import Listing
from covey_router.tasks import answers
from covey_store.tasks import approvals
from covey_store.tasks.approvals import Approval

router = APIRouter(prefix="/v1", tags=["approvals"])


@router.get("/approvals")
async def list_approvals(service: ServiceDep, caller: Operator) -> Listing[Approval]:
    """The calls that wait now, of every owner."""
    return Listing.of(await service.store.aread(approvals.pending))


@router.post("/approvals/{approval_id}/{verdict}")
async def decide(
    approval_id: str,
    verdict: Literal["approve", "refuse"],
    service: ServiceDep,
    caller: Operator,
    decision: Decision | None = None,
) -> Approval:
    """Let a call run once, as it is or with other `arguments`, or turn it down."""
    return await answers.decide(service, caller.owner, approval_id, verdict == "approve", decision or Decision())
