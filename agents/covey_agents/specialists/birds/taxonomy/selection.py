"""Choosing species by taxon, everyday group and Red List category."""

import difflib
import re
from collections.abc import Sequence

from covey_agents.specialists.birds.checklist import Species, get_checklist
from covey_agents.specialists.birds.checklist.groups import GROUPS, group_named
from covey_agents.specialists.birds.checklist.species import CATEGORIES, THREATENED
from covey_agents.specialists.birds.checklist.spelling import words_of
from covey_core.errors import ToolError

# Longest first, so that "critically endangered" is never read as "endangered".
STATUSES: dict[str, tuple[str, ...]] = {
    "critically endangered": ("CR",),
    "extinct in the wild": ("EW",),
    "possibly extinct": ("CR (PE)", "CR (PEW)"),
    "near threatened": ("NT",),
    "not threatened": ("LC", "NT"),
    "not endangered": ("LC", "NT", "VU"),
    "data deficient": ("DD",),
    "least concern": ("LC",),
    "not evaluated": ("NE",),
    "endangered": ("EN",),
    "threatened": THREATENED,
    "vulnerable": ("VU",),
    "extinct": ("EX",),
}


def select(taxa: Sequence[str], statuses: Sequence[str]) -> list[Species]:
    """The species that have any of the statuses and are in any of the taxa. A taxon within another narrows it."""
    sets = [frozenset(members(taxon)) for taxon in taxa]
    narrowest = [each for each in sets if not any(other < each for other in sets)]
    chosen = frozenset().union(*narrowest)
    codes = {code for status in statuses for code in codes_of(status)}
    return [
        each
        for each in get_checklist().species
        if (not taxa or each in chosen) and (not codes or each.category in codes or each.iucn in codes)
    ]


def as_list(value: str | list[str] | None) -> list[str]:
    if value is None:
        return []
    items = value.split(",") if isinstance(value, str) else value
    return [item for item in items if item.strip()]


def members(taxon: str) -> list[Species]:
    """The species of a taxon or an everyday group. Raises `ToolError` if there is none of that name."""
    checklist = get_checklist()
    group = group_named(words_of(taxon))
    # "Pitta" and "Trogon" are genera as well as groups, and only the genus is written with a capital.
    if group and not (taxon.istitle() and checklist.members(taxon)):
        return [each for part in GROUPS[group] for each in checklist.members(part)]
    if found := checklist.members(taxon):
        return list(found)
    match = checklist.resolve(taxon)
    if match and match.kind == "ambiguous":
        return list(match.species)  # Eagles are no taxon, only birds that are called so.
    known = {name for each in checklist.species for name in (each.order, each.family, each.genus)}
    near = difflib.get_close_matches(taxon.strip().title(), known, n=1, cutoff=0.8)
    hint = f" Did you mean {near[0]}?" if near else ""
    raise ToolError(f"AviList has no order, family, genus or group named {taxon[:80]}.{hint}", code="unknown_taxon")


def codes_of(status: str) -> tuple[str, ...]:
    """The Red List codes that a status covers, whether it is a code, words, or "not" and either."""
    words = re.sub(r"[\s_-]+", " ", status.strip().lower())
    if words.upper() in CATEGORIES:
        return (words.upper(),)
    if words not in STATUSES and words.startswith("not "):
        return tuple(code for code in CATEGORIES if code not in codes_of(words.removeprefix("not ")))
    if words not in STATUSES:
        choices = ", ".join([*CATEGORIES, "threatened", "possibly extinct"])
        raise ToolError(f"{status[:80]} is no Red List category. Use one of: {choices}.", code="bad_arguments")
    return STATUSES[words]
