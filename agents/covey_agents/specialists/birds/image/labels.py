"""A classifier's labels on the checklist, each at the lowest rank that holds all that it may mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from covey_agents.specialists.birds.checklist import Species, get_checklist
from covey_agents.specialists.birds.checklist.mentions import NOTES
from covey_agents.specialists.birds.checklist.spelling import words_of
from covey_agents.specialists.birds.image import imagenet
from covey_agents.specialists.birds.image.odd_labels import ODD_LABELS


@dataclass(frozen=True)
class Taxon:
    """A bird that a classifier can name, and the species that it may be: none if the checklist lacks the name."""

    label: str
    members: tuple[Species, ...]

    @property
    def rank(self) -> str | None:
        """The lowest rank that holds all its members."""
        if len(self.members) <= 1:
            return "species" if self.members else None
        return next((rank for rank in ("genus", "family", "order") if self._shared(rank)), "group")

    def as_candidate(self, confidence: float, local: frozenset[Species]) -> dict[str, Any]:
        candidate: dict[str, Any] = {
            "label": self.label,
            "scientific_name": self._shared("scientific_name") or self._shared("genus"),
            "confidence": round(confidence, 4),
            "rank": self.rank,
            "family": self._shared("family"),
            "order": self._shared("order"),
            "iucn": self.members[0].iucn if self.rank == "species" else None,
        }
        if local and len(self.members) > 1:
            candidate["local_species"] = [species.common_name for species in self.members if species in local]
        return candidate

    def _shared(self, field: str) -> str | None:
        values = {getattr(species, field) for species in self.members}
        return values.pop() if len(values) == 1 else None


def map_labels(labels: Sequence[str]) -> dict[int, Taxon]:
    """The labels that are birds, by position."""
    if imagenet.is_imagenet(labels):
        return _imagenet_birds()
    taxa = dict(enumerate(map(_taxon_of_label, labels)))
    placed = {index: taxon for index, taxon in taxa.items() if taxon.members}
    # Where most labels are birds, the others are birds too, under names too odd to look up.
    return taxa if 2 * len(placed) > len(labels) else placed


def taught_taxon(name: str) -> Taxon:
    """What a person's name for some photos means. Its label is the one under which they are stored.

    That is a species' English name, a taxon's name, or else the name as it was written. A name that may mean several
    species has them all as its members, and any other, such as a hybrid's, has none.
    """
    checklist = get_checklist()
    written = " ".join(name.split())
    plain = " ".join(re.sub(r"^\d+[\W_]+", "", written).replace("_", " ").split())
    if taxon := checklist.members(plain):
        return Taxon(taxon[0].common_name if len(taxon) == 1 else plain.title(), taxon)
    match = checklist.read(plain)
    if match is None or (match.kind == "code" and plain.isalpha() and len(plain) == 4 and not plain.isupper()):
        return Taxon(written, ())  # "Nest" is a word, however like a banding code it looks.
    if match.is_certain and NOTES.issuperset(words_of(" ".join(match.unread))):
        return Taxon(match.species[0].common_name, match.species)
    is_open = match.kind in ("ambiguous", "split", "slash", "sp") and len(match.species) > 1 and not match.unread
    return Taxon(written, match.species if is_open else ())


def _imagenet_birds() -> dict[int, Taxon]:
    members = get_checklist().members
    birds = {index: _taxon(name, members(name)) for index, name in imagenet.SPECIES.items()}
    for index, (label, taxa) in imagenet.GROUPS.items():
        birds[index] = Taxon(label, tuple(species for taxon in taxa.split() for species in members(taxon)))
    return birds


def _taxon_of_label(label: str) -> Taxon:
    """Read a label such as "017.Snow_Goose", "SNOW GOOSE (blue morph)" or "snow goose, Anser caerulescens"."""
    plain = re.sub(r"^\d+\W*", "", label.replace("_", " ")).replace("&", "and")
    names = [" ".join(part.split()) for part in re.split(r"[,;()]", plain) if part.strip()] or [label]
    if taxa := ODD_LABELS.get(names[0]):
        members = tuple(species for taxon in taxa for species in get_checklist().members(taxon))
        return Taxon(taxa[0], members) if len(members) > len(taxa) == 1 else _taxon(names[0], members)
    for name in names:
        if members := _members(name):
            return _taxon(name, members)
    return Taxon(names[0].lower(), ())


def _members(name: str) -> tuple[Species, ...]:
    checklist = get_checklist()
    match = checklist.resolve(name)
    if match and match.kind != "code":  # A label is a word, however like a banding code it looks.
        return match.species
    if taxon := checklist.members(name):
        return taxon
    # "Mallard duck" is a whole name, followed by the kind of bird that it is.
    head, _, noun = name.rpartition(" ")
    bird, kind = checklist.resolve(head), checklist.resolve(noun)
    if bird and kind and bird.kind == "english" and bird.species[0].family in {each.family for each in kind.species}:
        return bird.species
    return ()


def _taxon(name: str, members: tuple[Species, ...]) -> Taxon:
    return Taxon(members[0].common_name if len(members) == 1 else name.lower(), members)
