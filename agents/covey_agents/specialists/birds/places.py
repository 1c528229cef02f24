"""A user's lists of local species: one that comes with a request, or one saved under a place's name."""

import re
from functools import lru_cache

from covey_agents.specialists.birds.checklist import Checklist, Species, get_checklist
from covey_agents.specialists.birds.checklist.imported import translated_checklist
from covey_agents.specialists.birds.checklist.spelling import key_of
from covey_core.context import RunContext
from covey_core.errors import BadRequest, ToolError

_NAMES_SHOWN = 10
_NOT_SEEN_WILD = ("hybrid", "domestic", "denied", "conflict", "near")


def names_in(listed: object) -> tuple[str, ...]:
    """The names in a list, or in one text that has them between commas, semicolons or line breaks."""
    if listed is None:
        return ()
    names = re.split(r"[,;\r\n]", listed) if isinstance(listed, str) else listed
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BadRequest('context.species must be a list of names, such as ["Blue Jay", "Turdus migratorius"].')
    return tuple(name.strip() for name in names if name.strip())


def local_species(listed: object) -> tuple[frozenset[Species], list[str]]:
    """The species that a list allows, and a warning of any name in it that means none."""
    species, unknown = _resolve(get_checklist(), names_in(listed))
    if not unknown:
        return species, []
    shown = ", ".join(unknown[:_NAMES_SHOWN])
    if len(unknown) > _NAMES_SHOWN:
        shown += " and more"
    if not species:
        raise BadRequest(f"No name on the list of local species is on the checklist: {shown}. Check their spelling.")
    return species, [f"These local species are not on the checklist, and were left out: {shown}."]


def place_asked(ctx: RunContext) -> str | None:
    """The request's `context.place`."""
    place = ctx.request.context.get("place")
    return None if place in (None, "") else str(place)


def species_at(ctx: RunContext, place: str) -> frozenset[Species]:
    """The species of the owner's saved list. Call it inside a tool. Raises `ToolError` if there is no such list."""
    saved = ctx.saved_lists()
    name = next((name for name in saved if key_of(name) == key_of(place)), None)
    if name is None:
        known = f"You have saved: {', '.join(saved[:20])}." if saved else "`covey places add NAME FILE` saves one."
        raise ToolError(f"There is no saved place called {place[:80]}. {known}", code="unknown_place")
    return _resolve(translated_checklist(ctx), tuple(ctx.saved_list(name)))[0]


@lru_cache(maxsize=16)  # Every row of a batch brings the same list.
def _resolve(checklist: Checklist, names: tuple[str, ...]) -> tuple[frozenset[Species], tuple[str, ...]]:
    species: set[Species] = set()
    unknown = []
    for name in names:
        match = checklist.read(name)
        if match and match.kind not in _NOT_SEEN_WILD:
            species.update(match.species)
        else:
            unknown.append(name)
    return frozenset(species), tuple(unknown)
