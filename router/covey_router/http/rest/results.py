"""What a task's result points at or can be made into: its photos and recordings, and the specialists' exports."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Response

from covey_agents.extensions import ExportedFile, load_exporter, one_of
from covey_agents.specialists import registry
from covey_core.blocks import Audio, Images
from covey_core.errors import CoveyError, NotFound, ToolError
from covey_core.http.guard import get_guard
from covey_router.http.auth import CallerDep, ServiceDep
from covey_router.http.rest.attachments import get_thumbnail
from covey_store.knowledge import attachments
from covey_store.tasks import queries

router = APIRouter(prefix="/v1", tags=["tasks"])

_LARGEST_MEDIUM = 25 * 2**20
_SHOWN_TYPES = {"photos": ("image/jpeg", "image/png", "image/webp", "image/gif"), "recordings": ("audio/",)}


def _add_export_route(name: str, export: registry.Export) -> None:
    def make_file(data: dict[str, Any], file_format: str) -> ExportedFile:
        exporter = load_exporter(name)
        return exporter(data, file_format)

    @router.get(
        f"/tasks/{{task_id}}/{name}", name=f"get_{name}", description=export.description, response_class=Response
    )
    async def get_export(
        task_id: str,
        service: ServiceDep,
        caller: CallerDep,
        format: Annotated[str, one_of(export.formats)] = export.formats[0],
    ) -> Response:
        data = await _result_data(service, caller, task_id)
        file = await service.export_threads.run(make_file, data, format)
        headers = {"Content-Disposition": f'attachment; filename="{file.name}"'}
        return Response(file.content, headers=headers, media_type=file.media_type)


for _name, _export in registry.EXPORTS.items():
    _add_export_route(_name, _export)


@router.get("/tasks/{task_id}/media/{kind}/{index}", response_class=Response)
async def get_medium(
    task_id: str,
    kind: Literal["photos", "recordings"],
    index: Annotated[int, Path(ge=0)],
    service: ServiceDep,
    caller: CallerDep,
) -> Response:
    """A file that a tool found, fetched through the outbound guard, so that the console contacts no other site."""
    data = await _result_data(service, caller, task_id)
    try:
        url = str(data[kind][index]["url"])
    except (LookupError, TypeError):
        raise NotFound("This task's result has no such file.") from None
    return await _fetched(service, url, kind)


@router.get("/tasks/{task_id}/blocks/{block}/{index}", response_class=Response)
async def get_block_medium(
    task_id: str,
    block: Annotated[int, Path(ge=0)],
    index: Annotated[int, Path(ge=0)],
    service: ServiceDep,
    caller: CallerDep,
) -> Response:
    """An item of a block of images or audio, likewise. Both are counted from 0."""
    task = await service.store.aread(queries.get_task, caller.owner, task_id)
    blocks = task.result.blocks if task.result else []
    found = blocks[block] if block < len(blocks) else None
    if not isinstance(found, Images | Audio) or index >= len(found.items):
        raise NotFound("This task's result has no such file.")
    url = found.items[index].url
    if url.startswith(attachments.PREFIX):
        return await get_thumbnail(url, service, caller)
    return await _fetched(service, url, "photos" if isinstance(found, Images) else "recordings")


async def _fetched(service: ServiceDep, url: str, kind: str) -> Response:
    try:
        found = await service.download_threads.run(
            get_guard().request, "GET", url, timeout=20, max_bytes=_LARGEST_MEDIUM
        )
    except ToolError as error:
        raise CoveyError(error.message, code=error.code, status=424) from None
    media_type = found.headers.get("content-type", "").partition(";")[0].strip().lower()
    if found.status != 200 or not media_type.startswith(_SHOWN_TYPES[kind]):
        raise CoveyError(
            f"Its site answered HTTP {found.status} with {media_type[:80]}.", code="bad_medium", status=424
        )
    return Response(found.body, media_type=media_type, headers={"X-Content-Type-Options": "nosniff"})


async def _result_data(service: ServiceDep, caller: CallerDep, task_id: str) -> dict[str, Any]:
    """The task's `result.data`, or an empty dict if it has none that is an object."""
    task = await service.store.aread(queries.get_task, caller.owner, task_id)
    if task.result is None or not isinstance(task.result.data, dict):
        return {}
    return task.result.data
