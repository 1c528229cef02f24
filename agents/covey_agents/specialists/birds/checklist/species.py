"""A species, and a name that points at some."""

from dataclasses import dataclass
from typing import Literal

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

Kind = Literal[
    "english", "scientific", "synonym", "subspecies", "lumped", "split", "code", "typo", "partial", "ambiguous"
]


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
    """Its place in the checklist, where relatives stand together."""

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


@dataclass(frozen=True, slots=True)
class Match:
    text: str
    """The name as it was written."""
    kind: Kind
    species: tuple[Species, ...]
    """Several if the name is ambiguous or was split."""
    start: int = 0
    """Where `text` begins in what was searched."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)
