"""A species, and a name that points at some."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

CATEGORIES = {
    "LC": "Least Concern",
    "NT": "Near Threatened",
    "VU": "Vulnerable",
    "EN": "Endangered",
    "CR": "Critically Endangered",
    "EW": "Extinct in the Wild",
    "EX": "Extinct",
    "DD": "Data Deficient",
    "NE": "not evaluated",
}
THREATENED = ("VU", "EN", "CR")
_FORMS = {"CR (PE)": ", possibly extinct", "CR (PEW)": ", possibly extinct in the wild"}

RANKS = ("genus", "family", "order")

Kind = Literal[
    "english",
    "scientific",
    "synonym",
    "subspecies",
    "lumped",
    "inferred",
    "translated",
    "code",
    "typo",
    "partial",
    "local",
    "ambiguous",
    "split",
    "slash",
    "hybrid",
    "sp",
    "domestic",
    "denied",
    "conflict",
    "near",
]
OPEN_KINDS = frozenset({"ambiguous", "split", "slash", "hybrid", "sp", "domestic", "denied", "conflict", "near"})
"""The kinds of name that are not one wild species, however few candidates they have."""


@dataclass(frozen=True, slots=True, eq=False)
class Species:
    scientific_name: str
    common_name: str
    genus: str
    family: str
    order: str
    iucn: str
    """The Red List code as published, so also `CR (PE)` and `CR (PEW)`. Filter on `category`."""
    iucn_source: Literal["AviList", "BirdLife"]
    """BirdLife where AviList says NE and BirdLife has assessed a species of this name."""
    subspecies: tuple[str, ...]
    sequence: int
    """Its place among the checklist's species, from 0. Relatives stand together."""
    listed_at: int
    """AviList's own sequence number, which counts its higher taxa and subspecies too."""

    @property
    def category(self) -> str:
        return self.iucn[:2]

    @property
    def status(self) -> str:
        """The Red List category in words."""
        return CATEGORIES[self.category] + _FORMS.get(self.iucn, "")

    def as_data(self) -> dict[str, str]:
        return {
            "scientific_name": self.scientific_name,
            "common_name": self.common_name,
            "family": self.family,
            "order": self.order,
            "iucn": self.iucn,
        }


class Meaning(NamedTuple):
    """The species that a name stands for, and what kind of name it is."""

    kind: Kind
    species: tuple[Species, ...]

    @property
    def is_certain(self) -> bool:
        return self.kind not in OPEN_KINDS


@dataclass(frozen=True, slots=True)
class Match:
    text: str
    """The name as it was written."""
    kind: Kind
    species: tuple[Species, ...]
    """Its one species, or else its candidates."""
    start: int = 0
    """Where `text` begins in what was searched."""
    unread: tuple[str, ...] = ()
    """The words of `text` that had no part in the match, such as a bird's age."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_certain(self) -> bool:
        """Whether it is one wild species."""
        return self.kind not in OPEN_KINDS


def in_order(species: Iterable[Species]) -> tuple[Species, ...]:
    return tuple(sorted(set(species), key=lambda each: each.sequence))


def shared_taxa(species: Collection[Species]) -> dict[str, str]:
    """The genus, family and order that hold all these species, lowest first, as far as any does."""
    found = {rank: {getattr(each, rank) for each in species} for rank in RANKS}
    return {rank: names.pop() for rank, names in found.items() if len(names) == 1}
