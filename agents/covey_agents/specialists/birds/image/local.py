"""A user's list of local species."""

import re
from functools import lru_cache

from covey_agents.specialists.birds.checklist import Species, get_checklist
from covey_core.errors import BadRequest

_NAMES_SHOWN = 10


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
    names = names_in(listed)
    species, unknown = _resolve(names)
    if not unknown:
        return species, []
    shown = ", ".join(unknown[:_NAMES_SHOWN])
    if len(unknown) > _NAMES_SHOWN:
        shown += " and more"
    if not species:
        raise BadRequest(f"No name on the list of local species is on the checklist: {shown}. Check their spelling.")
    return species, [f"These local species are not on the checklist, and were left out: {shown}."]


@lru_cache(maxsize=16)  # Every photo of a batch brings the same list.
def _resolve(names: tuple[str, ...]) -> tuple[frozenset[Species], tuple[str, ...]]:
    checklist = get_checklist()
    species: set[Species] = set()
    unknown = []
    for name in names:
        match = checklist.resolve(name)
        found = match.species if match else checklist.members(name)
        species.update(found)
        if not found:
            unknown.append(name)
    return frozenset(species), tuple(unknown)
