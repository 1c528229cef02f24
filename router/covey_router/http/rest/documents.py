"""What research draws on for an owner: documents, and remembered findings."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from covey_core.context import Finding
from covey_core.errors import BadRequest, Forbidden
from covey_core.storable import clean_text
from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.http.paging import Listing
from covey_router.http.rest.attachments import BYTES
from covey_store.knowledge import documents, memories
from covey_store.knowledge.documents import Document, Excerpt, Saved

router = APIRouter(prefix="/v1", tags=["documents and memory"])

MAX_DOCUMENT_MEGABYTES = 50


class Deleted(BaseModel):
    deleted: int


@router.put("/documents", openapi_extra=BYTES)
async def put_document(
    request: Request,
    service: ServiceDep,
    caller: CallerDep,
    name: Annotated[str, Query(min_length=1, max_length=500, description="One of this name is replaced.")],
    url: Annotated[str, Query(max_length=2000, description="What a citation of it links to.")] = "",
    shared: Annotated[bool | None, Query(description="Let every owner search it. For operators.")] = None,
) -> Saved:
    """Add the text, Markdown, HTML, PDF, DOCX, CSV or XLSX file that is the body."""
    if shared and caller.role != "operator":
        raise Forbidden("Only an operator can share a document with all.")
    data = await request.body()
    if len(data) > MAX_DOCUMENT_MEGABYTES * 2**20:
        raise BadRequest(f"{name} is over the limit of {MAX_DOCUMENT_MEGABYTES} MB.", code="too_large", status=413)

    def save() -> Saved:
        from covey_toolkit.text.extraction import extract  # Its parsers are slow to import.

        found = extract(data, name)
        stored = (service.store, caller.owner, clean_text(name), found.text)
        saved = documents.save_document(*stored, shared=shared, title=found.title, url=url, pages=found.pages)
        return saved.model_copy(update={"notes": list(found.notes)})

    async with service.document_locks.setdefault(caller.owner, asyncio.Lock()):
        return await service.document_threads.run(save)


@router.get("/documents")
async def list_documents(service: ServiceDep, caller: CallerDep) -> Listing[Document]:
    """Your own, and the shared ones."""
    return Listing.of(await service.store.aread(documents.list_documents, caller.owner))


@router.get("/documents/{document_id}")
async def read_document(
    document_id: str,
    service: ServiceDep,
    caller: CallerDep,
    start: Annotated[int | None, Query(ge=0, le=documents.MAX_PASSAGES, description="A passage's position.")] = None,
    quote: Annotated[str, Query(max_length=2000, description="Start near the passage that holds this.")] = "",
) -> Excerpt:
    """A page of a document's text, as research reads it."""
    return await service.store.aread(documents.excerpt, caller.owner, document_id, start, quote)


@router.delete("/documents/{document_id}")
async def remove_document(document_id: str, service: ServiceDep, caller: CallerDep) -> Deleted:
    await service.store.awrite(documents.remove_document, caller.owner, document_id)
    return Deleted(deleted=1)


@router.get("/memories")
async def list_memories(
    service: ServiceDep, caller: CallerDep, after: str | None = None, limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> Listing[Finding]:
    """What research has found for you, newest first."""
    return Listing.of(await service.store.aread(memories.list_findings, caller.owner, limit + 1, after), limit)


@router.delete("/memories")
async def forget_all(service: ServiceDep, caller: CallerDep) -> Deleted:
    return Deleted(deleted=await service.store.awrite(memories.forget, caller.owner, None))


@router.delete("/memories/{memory_id}")
async def forget(memory_id: str, service: ServiceDep, caller: CallerDep) -> Deleted:
    return Deleted(deleted=await service.store.awrite(memories.forget, caller.owner, memory_id))
