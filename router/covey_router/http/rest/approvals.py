"""Deciding on the tool calls that wait for a person."""

from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from covey_core.api.submissions import Body
from covey_router.http.auth import Operator, ServiceDep
from covey_router.http.paging import Listing
from covey_store.tasks import approvals
from covey_store.tasks.approvals import Approval

router = APIRouter(prefix="/v1", tags=["approvals"])


class Decision(Body):
    note: str | None = Field(None, max_length=2000, description="For a refusal, this is what the model is told.")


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
    note = decision.note if decision else None
    return await service.store.awrite(approvals.decide, approval_id, verdict == "approve", caller.owner, note)
