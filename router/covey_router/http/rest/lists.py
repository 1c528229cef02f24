"""An owner's saved lists."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import Field, StringConstraints

from covey_core.api.submissions import Body
from covey_core.errors import BadRequest
from covey_core.storable import clean_text
from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.http.paging import Listing
from covey_router.http.rest.documents import Deleted
from covey_store.knowledge import lists
from covey_store.knowledge.lists import SavedList

router = APIRouter(prefix="/v1", tags=["saved lists"])

MAX_ITEMS = 20_000

Name = Annotated[str, Path(min_length=1, max_length=100)]
Item = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Items(Body):
    items: list[Item] = Field(min_length=1, max_length=MAX_ITEMS, fail_fast=True)


@router.put("/lists/{name:path}")
async def put_list(name: Name, body: Items, service: ServiceDep, caller: CallerDep) -> SavedList:
    """Save a list, such as a place's species, in place of any of that name."""
    if not any(map(str.isalnum, name)):
        raise BadRequest("A list's name needs a letter or a digit.")
    return await service.store.awrite(lists.save, caller.owner, clean_text(name).strip(), body.items)


@router.get("/lists")
async def list_lists(service: ServiceDep, caller: CallerDep) -> Listing[SavedList]:
    saved = await service.store.aread(lists.of_owner, caller.owner)
    return Listing(data=saved, first_id=None, last_id=None, has_more=False)


@router.get("/lists/{name:path}")
async def get_list(name: Name, service: ServiceDep, caller: CallerDep) -> Items:
    return Items(items=await service.store.aread(lists.items_of, caller.owner, name))


@router.delete("/lists/{name:path}")
async def remove_list(name: Name, service: ServiceDep, caller: CallerDep) -> Deleted:
    await service.store.awrite(lists.remove, caller.owner, name)
    return Deleted(deleted=1)
