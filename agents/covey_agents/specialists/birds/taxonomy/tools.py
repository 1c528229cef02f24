"""The taxonomy specialist's tools."""

import json
import math
from collections import Counter
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from covey_agents.specialists.birds.checklist import Match, Species, get_checklist
from covey_agents.specialists.birds.checklist.ranges import DATASET
from covey_agents.specialists.birds.taxonomy import media
from covey_agents.specialists.birds.taxonomy.selection import as_list, select
from covey_agents.tools.tool import tool
from covey_core.context import RunContext
from covey_core.errors import ToolError

PAGE = 50

BirdName = Annotated[str, Field(max_length=200)]
# A model is offered a text, which may list several with commas. Code may also give a list.
Names = Annotated[str | list[str] | None, WithJsonSchema({"type": "string"})]
Page = Annotated[int, Field(ge=1)]
Few = Annotated[int, Field(ge=1, le=10)]


@tool
def get_bird_info(ctx: RunContext, name: BirdName) -> dict[str, Any]:
    """Look one bird up by name."""
    match = _resolve(name)
    if match is None:
        return {"name": name, "match": "none", "species": [], "total": 0}
    found = {"name": match.text, "match": match.kind, "total": len(match.species)}
    if len(match.species) > 1:
        return found | {"species": [_record(each) for each in match.species[:PAGE]]}
    [species] = match.species
    details = {"subspecies": list(species.subspecies), "range": _range(ctx, species)}
    return found | {"species": [_record(species) | details]}


@tool
def list_species(taxon: Names = None, status: Names = None, page: Page = 1) -> dict[str, Any]:
    """List the species of a family, genus, order or group; status is a Red List code."""
    found = select(as_list(taxon), as_list(status))
    by_status = dict(Counter(each.category for each in found).most_common())
    shown = [_record(each) for each in found[(page - 1) * PAGE : page * PAGE]]
    return {"total": len(found), "by_status": by_status, **_paging(len(found), page), "species": shown}


@tool
def count_species(
    by: Literal["order", "family", "genus"], taxon: Names = None, status: Names = None, page: Page = 1
) -> dict[str, Any]:
    """Count such species by taxon."""
    found = select(as_list(taxon), as_list(status))
    counts = Counter(getattr(each, by) for each in found).most_common()
    taxa = [
        {"name": name, "species": count, "of": len(get_checklist().members(name))}
        for name, count in counts[(page - 1) * PAGE : page * PAGE]
    ]
    summary = {"total": len(found), "by": by, "taxa_total": len(counts), **_paging(len(counts), page), "taxa": taxa}
    return summary | {"species": [_record(each) for each in found[:PAGE]]}


@tool
def get_bird_images(ctx: RunContext, name: BirdName, limit: Few = 3) -> dict[str, Any]:
    """Find photos."""
    photos, problems = media.find_photos(ctx, _one_species(name), limit)
    return {"photos": photos, "problems": problems}


@tool
def get_bird_recordings(ctx: RunContext, name: BirdName, limit: Few = 3) -> dict[str, Any]:
    """Find recordings."""
    recordings, problems = media.find_recordings(ctx, _one_species(name), limit)
    return {"recordings": recordings, "problems": problems}


def _resolve(name: str) -> Match | None:
    checklist = get_checklist()
    if match := checklist.resolve(name):
        return match
    # A model may pass "Kea (Nestor notabilis)". The end of a name alone, as in "Rainbow Owl", is not that bird.
    return next((each for each in checklist.find_in(name) if each.kind not in ("ambiguous", "partial")), None)


def _one_species(name: str) -> Species:
    match = _resolve(name)
    if match is None:
        raise ToolError(f"AviList has no bird named {name}.", code="unknown_name")
    if len(match.species) > 1:
        some = ", ".join(each.common_name for each in match.species[:10])
        raise ToolError(f"{name} may mean {len(match.species)} species, such as {some}. Name one.", code="ambiguous")
    return match.species[0]


def _record(species: Species) -> dict[str, Any]:
    return {**species.as_data(), "status": species.status, "iucn_source": species.iucn_source}


def _paging(count: int, page: int) -> dict[str, int]:
    return {"page": page, "pages": max(1, math.ceil(count / PAGE))}


def _range(ctx: RunContext, species: Species) -> str | None:
    try:
        imported = ctx.attachment(f"dataset:{DATASET}")
    except ToolError:
        return None
    return _parsed(imported.data).get(species.scientific_name)


@lru_cache(maxsize=1)
def _parsed(data: bytes) -> dict[str, str]:
    return dict(json.loads(data))
