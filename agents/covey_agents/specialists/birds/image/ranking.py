"""From a model's belief in each bird to its candidates, and the lowest taxon of which it is sure."""

from collections import defaultdict
from typing import Any

from covey_agents.specialists.birds.checklist import Species, get_checklist
from covey_agents.specialists.birds.checklist.species import shared_taxa
from covey_agents.specialists.birds.image.labels import Taxon

Ranked = list[tuple[Taxon, float]]

_CANDIDATES = 5
_NEGLIGIBLE = 0.01


def conclude(birds: Ranked, local: frozenset[Species], sure: float, sure_of_wider: float) -> dict[str, Any]:
    """A finding's `candidates`, and the one that is `named` if any is sure. `birds` has the likeliest first."""
    found: dict[str, Any] = {}
    if local:
        top_taxon, top_share = birds[0]
        if _is_foreign(top_taxon, local):
            found["not_local"] = top_taxon.as_candidate(top_share, local)
        # What is left is not scaled up to 100%: that would turn a bird from elsewhere into a sure local one.
        birds = [(taxon, share) for taxon, share in birds if not _is_foreign(taxon, local)]
    is_named = bool(birds) and birds[0][1] >= sure
    if not is_named and (wider := _wider(birds, sure_of_wider)):
        birds, is_named = [wider, *(each for each in birds if each[0].members != wider[0].members)], True
    candidates = [taxon.as_candidate(share, local) for taxon, share in birds[:_CANDIDATES] if share >= _NEGLIGIBLE]
    return found | {"candidates": candidates, "named": candidates[0] if is_named and candidates else None}


def _is_foreign(taxon: Taxon, local: frozenset[Species]) -> bool:
    return bool(taxon.members) and local.isdisjoint(taxon.members)


def _wider(birds: Ranked, sure: float) -> tuple[Taxon, float] | None:
    """The genus, or else the family, whose birds are sure together."""
    taxa = [(shared_taxa(taxon.members), share) for taxon, share in birds if share >= _NEGLIGIBLE / 10]
    for rank in ("genus", "family"):
        shares: dict[str, float] = defaultdict(float)
        for above, share in taxa:
            if rank in above:
                shares[above[rank]] += share
        for name, share in shares.items():
            if share >= sure:
                return Taxon(name, get_checklist().members(name)), share
    return None
