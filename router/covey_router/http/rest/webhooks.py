"""What became of your webhooks."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel

from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.http.paging import Listing
from covey_store.admin import webhooks

router = APIRouter(prefix="/v1", tags=["tasks"])


class Delivery(BaseModel):
    id: str
    url: str
    type: str
    subject_id: str
    state: str
    tries: int
    problem: str | None
    due_at: datetime | None


@router.get("/webhooks/deliveries")
async def list_deliveries(service: ServiceDep, caller: CallerDep) -> Listing[Delivery]:
    """The latest 100."""
    latest = await service.store.aread(webhooks.latest, caller.owner, 100)
    return Listing.of([Delivery.model_validate(each, from_attributes=True) for each in latest])
