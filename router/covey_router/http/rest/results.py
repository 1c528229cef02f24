"""What a task's result points at or can be made into: its photos and recordings, and a deck."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Response
from pydantic import TypeAdapter, ValidationError

from covey_agents.specialists.flashcards.cards import Card
from covey_agents.specialists.flashcards.decks import DECK_TYPES, DeckFormat, write_deck
from covey_core.errors import CoveyError, NotFound, ToolError
from covey_core.http.guard import get_guard
from covey_router.http.auth import CallerDep, ServiceDep
from covey_store.tasks import queries

router = APIRouter(prefix="/v1", tags=["tasks"])

_LARGEST_MEDIUM = 25 * 2**20
_SHOWN_TYPES = {"photos": ("image/jpeg", "image/png", "image/webp", "image/gif"), "recordings": ("audio/",)}


@router.get("/tasks/{task_id}/deck", response_class=Response)
async def get_deck(task_id: str, service: ServiceDep, caller: CallerDep, format: DeckFormat = "apkg") -> Response:
    """The task's flashcards, for Anki or a spreadsheet."""
    data = _data(await service.store.aread(queries.get_task, caller.owner, task_id))
    try:
        cards = TypeAdapter(list[Card]).validate_python(data.get("cards"))
    except ValidationError:
        raise NotFound("This task's result has no cards.") from None
    deck = await service.export_threads.run(write_deck, format, str(data.get("topic") or "Covey")[:100], cards)
    return Response(deck, 200, {"Content-Disposition": f'attachment; filename="cards.{format}"'}, DECK_TYPES[format])


@router.get("/tasks/{task_id}/media/{kind}/{index}", response_class=Response)
async def get_medium(
    task_id: str,
    kind: Literal["photos", "recordings"],
    index: Annotated[int, Path(ge=0)],
    service: ServiceDep,
    caller: CallerDep,
) -> Response:
    """A file that a tool found, fetched through the outbound guard, so that the console contacts no other site."""
    try:
        url = str(_data(await service.store.aread(queries.get_task, caller.owner, task_id))[kind][index]["url"])
    except (LookupError, TypeError):
        raise NotFound("This task's result has no such file.") from None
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


def _data(task: Any) -> dict[str, Any]:
    return task.result.data if task.result and isinstance(task.result.data, dict) else {}
