"""Choosing species by taxon, everyday group and Red List category."""

import difflib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from covey_agents.specialists.birds.checklist import Species, get_checklist
from covey_agents.specialists.birds.checklist.groups import GROUPS, group_named
from covey_agents.specialists.birds.checklist.spelling import WORD, words_of
from covey_agents.specialists.birds.taxonomy.statuses import codes_of
from covey_core.errors import ToolError


@dataclass(frozen=True)
class Selection:
    """The conditions of a list. Its fields are the arguments of `list_species`."""

    taxon: list[str] = field(default_factory=list)
    status: list[str] = field(default_factory=list)
    within: list[list[str]] = field(default_factory=list)
    """A species must also be in one taxon of each of these."""
    without: list[str] = field(default_factory=list)
    place: str | None = None

    def as_arguments(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or name in ("taxon", "status")}


def select(
    taxa: Sequence[str], statuses: Sequence[str], within: Sequence[Sequence[str]] = (), without: Sequence[str] = ()
) -> list[Species]:
    """The species that have any of the statuses and are in any of the taxa. A taxon within another narrows it."""
    sets = [frozenset(members(taxon)) for taxon in taxa]
    narrowest = [each for each in sets if not any(other < each for other in sets)]
    chosen = frozenset().union(*narrowest) if taxa else frozenset(get_checklist().species)
    for others in within:
        chosen &= {each for taxon in others for each in members(taxon)}
    chosen -= {each for taxon in without for each in members(taxon)}
    codes = {code for status in statuses for code in codes_of(status)}
    rated = (each for each in chosen if not statuses or each.category in codes or each.iucn in codes)
    return sorted(rated, key=lambda each: each.sequence)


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
    if called := called_so(taxon):
        return list(called)
    known = {name for each in checklist.species for name in (each.order, each.family, each.genus)}
    near = difflib.get_close_matches(taxon.strip().title(), known, n=1, cutoff=0.8)
    hint = f" Did you mean {near[0]}?" if near else ""
    raise ToolError(f"AviList has no order, family, genus or group named {taxon[:80]}.{hint}", code="unknown_taxon")


def called_so(noun: str) -> tuple[Species, ...]:
    """Eagles are no taxon, only the birds whose names end so. None unless there are several."""
    ending = get_checklist().index_names().ending(words_of(noun))
    if ending is None or ending.kind != "ambiguous":
        return ()
    # A small letter after a hyphen marks a bird that is not of the kind: the Stone-curlew is no curlew.
    size = len(words_of(noun))
    proper = tuple(each for each in ending.species if WORD.findall(each.common_name)[-size:][0][0].isupper())
    return proper if len(proper) > 1 else ending.species
