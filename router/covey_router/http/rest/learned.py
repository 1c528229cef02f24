"""What has been learned from photos. Teaching itself is a task, with `context.learn`."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel, Field

from covey_core.api.submissions import Body
from covey_core.storable import clean_text
from covey_router.http.auth import CallerDep, Operator, ServiceDep
from covey_router.http.paging import Listing
from covey_router.http.rest.documents import Deleted
from covey_store.knowledge import learned
from covey_store.knowledge.learned import Label, Source

router = APIRouter(prefix="/v1/photos", tags=["learned photos"])

Name = Annotated[str, Path(min_length=1, max_length=200)]


class Sharing(Body):
    labels: list[str] | None = Field(None, max_length=20_000, description="Without it, all of yours.")
    shared: bool = True


class Changed(BaseModel):
    photos: int


@router.get("/learned")
async def list_learned(service: ServiceDep, caller: CallerDep) -> Listing[Label]:
    """Your labels and the shared ones, each with its number of photos."""
    found = await service.store.aread(learned.labels, caller.owner)
    return Listing(data=found, first_id=None, last_id=None, has_more=False)


@router.get("/learned/{label:path}")
async def list_sources(label: Name, service: ServiceDep, caller: CallerDep) -> Listing[Source]:
    """A label's photos, with the credits of those that were fetched."""
    found = await service.store.aread(learned.sources, caller.owner, clean_text(label))
    return Listing(data=found, first_id=None, last_id=None, has_more=False)


@router.put("/sharing")
async def share_learned(body: Sharing, service: ServiceDep, caller: Operator) -> Changed:
    """Let every owner's photos be identified by your labels, or stop that."""
    count = await service.store.awrite(
        lambda connection: learned.share(connection, caller.owner, body.labels, shared=body.shared)
    )
    return Changed(photos=count)


@router.delete("/learned")
async def forget_all_learned(service: ServiceDep, caller: CallerDep) -> Deleted:
    return Deleted(deleted=await service.store.awrite(learned.forget, caller.owner, None))


@router.delete("/learned/{label:path}")
async def forget_label(label: Name, service: ServiceDep, caller: CallerDep) -> Deleted:
    return Deleted(deleted=await service.store.awrite(learned.forget, caller.owner, [clean_text(label)]))
