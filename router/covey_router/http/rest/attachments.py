"""Photos uploaded ahead of their tasks, and data for the whole fleet."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel

from covey_core.errors import BadRequest, NotFound
from covey_router.http.auth import CallerDep, Operator, ServiceDep
from covey_store.knowledge import attachments
from covey_toolkit.photos import as_jpeg, check_photo

router = APIRouter(prefix="/v1", tags=["attachments"])

BYTES = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}}
DatasetName = Annotated[str, Path(pattern=r"^[a-z0-9_-]{1,64}$")]


THUMBNAIL_SIDE = 480


class Stored(BaseModel):
    id: str
    """`att_` and the SHA-256 of the bytes, in hexadecimal."""
    media_type: str
    bytes: int


@router.post("/attachments", openapi_extra=BYTES)
async def upload_photo(request: Request, service: ServiceDep, caller: CallerDep) -> Stored:
    """Store the photo that is the body. Its id can then stand in a task's `images`."""
    data = await request.body()
    photo = await service.upload_threads.run(lambda: attachments.attachment_of(data, check_photo(data)))
    await service.store.awrite(attachments.add, caller.owner, photo)
    return Stored(id=photo.id, media_type=photo.media_type, bytes=len(data))


@router.head("/attachments/{attachment_id}")
async def has_attachment(attachment_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    """200 if you have uploaded it already."""
    if not await service.store.aread(attachments.owned, caller.owner, [attachment_id]):
        raise NotFound(f"There is no attachment {attachment_id}.")
    return Response()


@router.get("/attachments/{attachment_id}", response_class=Response)
async def get_attachment(attachment_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    found = await service.store.aread(attachments.get, caller.owner, attachment_id)
    if found is None:
        raise NotFound(f"There is no attachment {attachment_id}.")
    return Response(found.data, media_type=found.media_type, headers={"X-Content-Type-Options": "nosniff"})


@router.get("/attachments/{attachment_id}/thumbnail", response_class=Response)
async def get_thumbnail(attachment_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    """The photo as a small JPEG, which any browser can show."""
    whole = await get_attachment(attachment_id, service, caller)
    small = await service.upload_threads.run(as_jpeg, bytes(whole.body), THUMBNAIL_SIDE)
    return Response(small, media_type="image/jpeg")


@router.put("/datasets/{name}", openapi_extra=BYTES)
async def put_dataset(name: DatasetName, request: Request, service: ServiceDep, caller: Operator) -> Stored:
    """Make the body readable by every agent, as `ctx.attachment("dataset:NAME")`."""
    data = await request.body()
    if not data:
        raise BadRequest("The body is empty.")
    dataset = await service.upload_threads.run(attachments.attachment_of, data, "application/octet-stream")
    await service.store.awrite(attachments.set_dataset, caller.owner, name, dataset)
    return Stored(id=dataset.id, media_type=dataset.media_type, bytes=len(data))


@router.get("/datasets/{name}", response_class=Response)
async def get_dataset(name: DatasetName, service: ServiceDep, caller: Operator) -> Response:
    stored = await service.store.aread(attachments.dataset_id, name)
    if stored is None:
        raise NotFound(f"There is no dataset {name}.")
    found = await service.store.aread(attachments.get_unchecked, stored)
    return Response(found.data, media_type=found.media_type, headers={"X-Content-Type-Options": "nosniff"})
