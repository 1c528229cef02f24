"""The taxonomy specialist's tools."""

import math
from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from covey_agents.specialists.birds.checklist import Match, Species, get_checklist, imported
from covey_agents.specialists.birds.checklist.species import shared_taxa
from covey_agents.specialists.birds.places import species_at
from covey_agents.specialists.birds.taxonomy import media
from covey_agents.specialists.birds.taxonomy.selection import as_list, select
from covey_agents.tools.tool import tool
from covey_core.context import RunContext
from covey_core.errors import ToolError

PAGE = 50
_MOST_NEAR = 8
"""An unknown name that ends like more birds than this, as "Rainbow Owl" does, is near to none of them."""

BirdName = Annotated[str, Field(max_length=200)]
# A model is offered a text, which may list several with commas. Code may also give a list.
Names = Annotated[str | list[str] | None, WithJsonSchema({"type": "string"})]
Page = Annotated[int, Field(ge=1)]
Few = Annotated[int, Field(ge=1, le=10)]
# Only code gives these. A small model that is offered more arguments makes up values for them.
Place = SkipJsonSchema[str] | None
Others = SkipJsonSchema[list[str]] | None
Within = SkipJsonSchema[list[list[str]]] | None


@tool
def get_bird_info(ctx: RunContext, name: BirdName, also: Others = None, place: Place = None) -> dict[str, Any]:
    """Look one bird up by name."""
    local = species_at(ctx, place) if place else None
    match = _read(ctx, [name, *(also or ())])
    if match is None:
        return {"name": name, "match": "none", "species": [], "total": 0}
    kind, species = match.kind, match.species
    found: dict[str, Any] = {"name": match.text, "unread": list(match.unread)}
    if local is not None:
        here = tuple(each for each in species if each in local)
        found |= {"place": place, "is_local": bool(here)}
        if here and kind in ("ambiguous", "split"):
            kind, species = "local" if len(here) == 1 else kind, here
    found |= {"match": kind, "total": len(species), "taxa_shared": shared_taxa(species)}
    if kind != "local" and not match.is_certain:
        return found | {"species": [_record(each) for each in species[:PAGE]]}
    return found | {"species": [_record(species[0]) | _details(ctx, species[0])]}


@tool
def list_species(
    ctx: RunContext,
    taxon: Names = None,
    status: Names = None,
    page: Page = 1,
    within: Within = None,
    without: Others = None,
    place: Place = None,
) -> dict[str, Any]:
    """List the species of a family, genus, order or group; status is a Red List code."""
    every, found = _select(ctx, taxon, status, within, without, place)
    by_status = dict(Counter(each.category for each in found).most_common())
    shown = [_record(each) for each in found[(page - 1) * PAGE : page * PAGE]]
    counts = {"total": len(found), "of": len(every), "by_status": by_status}
    return {**counts, **_paging(len(found), page), "taxa_shared": shared_taxa(every), "species": shown}


@tool
def count_species(
    ctx: RunContext,
    by: Literal["order", "family", "genus"],
    taxon: Names = None,
    status: Names = None,
    page: Page = 1,
    within: Within = None,
    without: Others = None,
    place: Place = None,
    keep: SkipJsonSchema[Literal["all", "fewest", "single"]] = "all",
) -> dict[str, Any]:
    """Count such species by taxon."""
    _, found = _select(ctx, taxon, status, within, without, place)
    counts = Counter(getattr(each, by) for each in found).most_common()
    if keep != "all" and counts:
        wanted = 1 if keep == "single" else counts[-1][1]
        counts = [(name, count) for name, count in counts if count == wanted]
        kept = {name for name, _ in counts}
        found = [each for each in found if getattr(each, by) in kept]
    taxa = [
        {"name": name, "species": count, "of": len(get_checklist().members(name))}
        for name, count in counts[(page - 1) * PAGE : page * PAGE]
    ]
    summary = {"total": len(found), "by": by, "taxa_total": len(counts), **_paging(len(counts), page), "taxa": taxa}
    return summary | {"species": [_record(each) for each in found[:PAGE]]}


@tool
def get_bird_images(ctx: RunContext, name: BirdName, limit: Few = 3) -> dict[str, Any]:
    """Find photos."""
    photos, problems = media.find_photos(ctx, _one_species(ctx, name), limit)
    return {"photos": photos, "problems": problems}


@tool
def get_bird_recordings(ctx: RunContext, name: BirdName, limit: Few = 3) -> dict[str, Any]:
    """Find recordings."""
    recordings, problems = media.find_recordings(ctx, _one_species(ctx, name), limit)
    return {"recordings": recordings, "problems": problems}


def _select(
    ctx: RunContext, taxon: Names, status: Names, within: Within, without: Others, place: Place
) -> tuple[list[Species], list[Species]]:
    """The species of any status, and those of the statuses asked for."""
    local = species_at(ctx, place) if place else None

    def chosen(statuses: list[str]) -> list[Species]:
        found = select(as_list(taxon), statuses, within or (), without or ())
        return [each for each in found if local is None or each in local]

    return chosen([]), chosen(as_list(status))


def _read(ctx: RunContext, names: list[str]) -> Match | None:
    match = get_checklist().read_together(names)
    if match is None or match.unread or match.kind in ("typo", "near", "code", "conflict"):
        match = imported.translated_checklist(ctx).read_together(names)
    return None if match and match.kind == "near" and len(match.species) > _MOST_NEAR else match


def _one_species(ctx: RunContext, name: str) -> Species:
    match = _read(ctx, [name])
    if match is None:
        raise ToolError(f"AviList has no bird named {name}.", code="unknown_name")
    if not match.is_certain:
        some = ", ".join(each.common_name for each in match.species[:10])
        raise ToolError(f"{name} is not one species. Name one, such as {some}.", code="ambiguous")
    return match.species[0]


def _record(species: Species) -> dict[str, Any]:
    return {**species.as_data(), "status": species.status, "iucn_source": species.iucn_source}


def _details(ctx: RunContext, species: Species) -> dict[str, Any]:
    names = get_checklist().index_names()
    codes = names.current_codes.get(species, {})
    return {
        "sequence": species.listed_at,
        "ebird_code": codes.get("ebird_code"),
        "banding_code": codes.get("banding_code"),
        "subspecies": list(species.subspecies),
        "range": imported.range_of(ctx, species),
        "split_from_it": [each.common_name for each in names.splits.get(species, ()) if each is not species],
    }


def _paging(count: int, page: int) -> dict[str, int]:
    return {"page": page, "pages": max(1, math.ceil(count / PAGE))}
