"""OpenAI's Files."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, UploadFile
from fastapi.responses import StreamingResponse

from covey_core.api.batches import File, FileOutline, ReadOptions
from covey_core.errors import BadRequest
from covey_router.batches import reading, results
from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.http.paging import Listing
from covey_router.service import Service
from covey_store.batches import batches, files
from covey_store.batches.files import StoredFile
from covey_store.database import Store
from covey_toolkit.tabular.outline import outline

router = APIRouter(prefix="/v1", tags=["OpenAI"])


@router.post("/files")
async def upload_file(
    file: UploadFile, service: ServiceDep, caller: CallerDep, purpose: Annotated[str, Form()] = "batch"
) -> File:
    if purpose != "batch":
        raise BadRequest("`purpose` must be batch. Documents go to /v1/documents.", status=400)
    service.batch_limits.check_size(file.size or 0)
    name = (file.filename or "upload")[-255:]
    file_id = await service.upload_threads.run(files.upload, service.store, caller.owner, name, purpose, file.file)
    return await get_file(file_id, service, caller)


@router.get("/files")
async def list_files(
    service: ServiceDep,
    caller: CallerDep,
    after: str | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 10_000,
    order: Literal["asc", "desc"] = "desc",
    purpose: str | None = None,
) -> Listing[File]:
    rows = await service.store.aread(
        files.page, caller.owner, limit=limit + 1, after=after, purpose=purpose, newest_first=order == "desc"
    )
    return Listing.of([await _shown(service, row) for row in rows], limit)


@router.get("/files/{file_id}")
async def get_file(file_id: str, service: ServiceDep, caller: CallerDep) -> File:
    return await _shown(service, await service.store.aread(files.get, caller.owner, file_id))


@router.get("/files/{file_id}/content", response_class=StreamingResponse)
async def get_content(file_id: str, service: ServiceDep, caller: CallerDep) -> StreamingResponse:
    file = await service.store.aread(files.get, caller.owner, file_id)
    return StreamingResponse(_content(service.store, file), media_type="application/octet-stream")


@router.get("/files/{file_id}/outline")
async def get_outline(
    file_id: str,
    service: ServiceDep,
    caller: CallerDep,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
) -> FileOutline:
    """The sheets, encoding and columns that a batch of this file can be given. This route is Covey's own."""
    file = await service.store.aread(files.get, caller.owner, file_id)

    def read() -> FileOutline:
        with reading.local_copy(service.store, file.id) as path:
            return outline(path, file.filename, ReadOptions(sheet=sheet, encoding=encoding, header=header))

    return await service.preview_threads.run(read)


@router.delete("/files/{file_id}")
async def delete_file(file_id: str, service: ServiceDep, caller: CallerDep) -> dict[str, Any]:
    await service.store.awrite(files.delete, caller.owner, file_id)
    return {"id": file_id, "object": "file", "deleted": True}


def _content(store: Store, file: StoredFile) -> Iterator[bytes]:
    if file.batch_id is None:
        yield from files.chunks(store, file.id)
    else:
        batch = store.read(batches.get, file.owner, file.batch_id)
        yield from results.as_openai_file(store, batch, answered=file.id == batch.output_file_id)


async def _shown(service: Service, file: StoredFile) -> File:
    size = file.bytes
    if size is None:  # A batch's output is measured when it is first asked about.
        size = await service.export_threads.run(lambda: sum(map(len, _content(service.store, file))))
        await service.store.awrite(files.set_size, file.id, size)
    return File(id=file.id, bytes=size, created_at=int(file.created_at), filename=file.filename, purpose=file.purpose)
