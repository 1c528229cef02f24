"""What the names and codes of older and other checklists mean in AviList.

No table of splits and lumps ships with the lists, so both are worked out by comparing them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from covey_agents.specialists.birds.checklist.species import Kind, Species
from covey_agents.specialists.birds.checklist.spelling import key_of
from covey_agents.specialists.birds.checklist.tables import (
    BANDING_LISTS,
    BIRDLIFE,
    EBIRD_EDITIONS,
    Entry,
    read_entries,
    stem,
)


class Meaning(NamedTuple):
    """The species that a name stands for, and what kind of name it is."""

    kind: Kind
    species: tuple[Species, ...]


def in_order(species: Iterable[Species]) -> tuple[Species, ...]:
    return tuple(sorted(set(species), key=lambda each: each.sequence))


class Placer:
    """Finds the AviList species that holds the type of another list's species."""

    def __init__(self, species: Sequence[Species]) -> None:
        self.by_english = {key_of(each.common_name): each for each in species}
        self._by_scientific = {each.scientific_name: each for each in species}
        self._families = {each.genus: each.family for each in species}
        self._species: dict[tuple[str, str], set[Species]] = defaultdict(set)
        self._subspecies: dict[tuple[str, str], set[Species]] = defaultdict(set)
        for each in species:
            for taxon in (each.genus, each.family):
                self._species[taxon, stem(each.scientific_name)].add(each)
                for name in each.subspecies:
                    self._subspecies[taxon, stem(name)].add(each)

    def place(self, entries: Sequence[Entry]) -> dict[Entry, Meaning]:
        """The entries that can be placed, in their list's order."""
        by_name = {
            entry: self._by_scientific.get(entry.scientific_name) or self.by_english.get(key_of(entry.common_name))
            for entry in entries
        }
        taken = {found for found in by_name.values() if found}
        placed = {}
        for entry, found in by_name.items():
            meaning = Meaning("synonym", (found,)) if found else self._by_epithet(entry, taken)
            if meaning:
                placed[entry] = meaning
        return placed

    def _by_epithet(self, entry: Entry, taken: set[Species]) -> Meaning | None:
        """Place an entry that AviList has under neither name: it was moved to another genus, or lumped."""
        genus, *epithets = entry.scientific_name.split()
        epithet = stem(entry.scientific_name)
        if len(epithets) == 2:
            found = self._subspecies.get((genus, epithet), set()) | self._species.get((genus, epithet), set())
            only = found.pop() if len(found) == 1 else self._by_scientific.get(f"{genus} {epithets[0]}")
            return Meaning("subspecies", (only,)) if only else None

        def moved(taxon: str) -> Meaning:
            # A species that the list already has under another name merely shares the epithet.
            return Meaning("synonym", in_order(self._species.get((taxon, epithet), set()) - taken))

        def lumped(taxon: str) -> Meaning:
            return Meaning("lumped", in_order(self._subspecies.get((taxon, epithet), ())))

        family = self._families.get(genus, entry.family)
        for meaning in (moved(genus), moved(family), lumped(genus), moved(entry.family)):
            if meaning.species:
                return meaning if len(meaning.species) == 1 else Meaning("ambiguous", meaning.species)
        # Epithets recur all over a family, so a lump into another genus needs the English names to agree as well.
        noun = key_of(entry.common_name.split()[-1])
        akin = tuple(each for each in lumped(family).species if key_of(each.common_name).endswith(noun))
        return Meaning("lumped" if len(akin) == 1 else "ambiguous", akin) if akin else None


class Synonyms:
    """Other lists' `names` as written, and their `codes` in lower case."""

    def __init__(self, species: Sequence[Species]) -> None:
        self.names: dict[str, Meaning] = {}
        self.codes: dict[str, Meaning] = {}
        self._placer = Placer(species)
        self._genera: dict[str, list[Species]] = defaultdict(list)
        for each in species:
            self._genera[each.genus].append(each)
        self._successors: dict[Species, set[Species]] = {}

        later = list(species)
        later_names = set(self._placer.by_english)
        for edition in EBIRD_EDITIONS:
            placed = self._placer.place(read_entries(edition))
            listed = list(dict.fromkeys(each for meaning in placed.values() for each in meaning.species))
            self._note_splits(placed, later, later_names)
            self._add(placed, set(listed), self._successors)
            later, later_names = listed, {key_of(entry.common_name) for entry in placed}
        placed = self._placer.place(read_entries(BIRDLIFE))
        self._add(placed, {each for meaning in placed.values() for each in meaning.species}, {})
        for regional in BANDING_LISTS:
            self._add(self._placer.place(read_entries(regional)), set(species), {})

    def _note_splits(self, placed: dict[Entry, Meaning], later: list[Species], later_names: set[str]) -> None:
        """A name was split if the next edition drops it and sets new species of its genus right beside its bird."""
        listed = {each for meaning in placed.values() for each in meaning.species}
        positions = {each: position for position, each in enumerate(later)}
        for entry, meaning in placed.items():
            parent = meaning.species[0]
            if meaning.kind == "synonym" and parent in positions and key_of(entry.common_name) not in later_names:
                for new in _new_neighbours(later, positions[parent], listed):
                    successors = self._successors.setdefault(parent, set())
                    successors.add(new)
                    successors.update(self._successors.get(new, ()))

    def _add(self, placed: dict[Entry, Meaning], listed: set[Species], successors: dict[Species, set[Species]]) -> None:
        """Record a list's names and codes. A name that now covers several species is recorded as split."""
        for entry, meaning in placed.items():
            key = key_of(entry.common_name)
            if meaning.kind == "synonym" and key not in self._placer.by_english:
                parent = meaning.species[0]
                namesakes = (
                    each
                    for each in self._genera[parent.genus]
                    if each not in listed and key_of(each.common_name).endswith(key)
                )
                split_into = in_order([parent, *namesakes, *successors.get(parent, ())])
                if len(split_into) > 1:
                    meaning = Meaning("split", split_into)
            for name in (entry.common_name, entry.scientific_name):
                self.names[name] = join(self.names.get(name), meaning)
            for code in entry.codes:
                # Codes are handed on to one successor, so the newest list decides.
                self.codes.setdefault(code.lower(), self.names[entry.common_name])


def _new_neighbours(edition: list[Species], position: int, old: set[Species]) -> Iterator[Species]:
    """The unbroken runs of new species of the same genus on either side of a position."""
    for step in (-1, 1):
        at = position + step
        while 0 <= at < len(edition) and edition[at] not in old and edition[at].genus == edition[position].genus:
            yield edition[at]
            at += step


def join(first: Meaning | None, second: Meaning) -> Meaning:
    """What a name means when two lists use it."""
    if first is None or first == second:
        return second
    both = in_order(first.species + second.species)
    for meaning in (first, second):
        if meaning.species == both:
            return meaning
    return Meaning("split" if "split" in (first.kind, second.kind) else "ambiguous", both)
