"""What the names and codes of older and other checklists mean in AviList.

No table of splits and lumps ships with the lists, so both are worked out by comparing them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import cast

from covey_agents.specialists.birds.checklist.species import Kind, Meaning, Species, in_order
from covey_agents.specialists.birds.checklist.spelling import key_of, words_of
from covey_agents.specialists.birds.checklist.tables import (
    BANDING_LISTS,
    BIRDLIFE,
    EBIRD_EDITIONS,
    Entry,
    read_entries,
    read_own_table,
    stem,
)

# The banding codes that the usual rule does not give, or whose names are not among those of eBird 2021 and later.
_RETIRED_CODES = {
    "BANO": "Barn Owl",
    "BNOW": "Barn Owl",
    "HERG": "Herring Gull",
    "YWAR": "Yellow Warbler",
    "GRAJ": "Gray Jay",
    "MEGU": "Mew Gull",
    "WESJ": "Western Scrub Jay",
    "THGU": "Thayer's Gull",
    "NOCR": "Northwestern Crow",
    "MCLO": "McCown's Longspur",
    "OLDS": "Oldsquaw",
    "RSTO": "Rufous-sided Towhee",
    "SOVI": "Solitary Vireo",
    "WPWI": "Whip-poor-will",
    "SAGS": "Sage Sparrow",
}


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
    """Other lists' `names` as written, and their `codes` in lower case.

    `splits` has what each split gave, by the species that kept the old scientific name. `current_codes` has each
    species' eBird code and banding code.
    """

    def __init__(self, species: Sequence[Species]) -> None:
        self.names: dict[str, Meaning] = {}
        self.codes: dict[str, Meaning] = {}
        self.splits: dict[Species, tuple[Species, ...]] = {}
        self.current_codes: dict[Species, dict[str, str]] = defaultdict(dict)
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
            if edition == EBIRD_EDITIONS[0]:
                self._note_codes(placed, "ebird_code")
            later, later_names = listed, {key_of(entry.common_name) for entry in placed}
        placed = self._placer.place(read_entries(BIRDLIFE))
        self._add(placed, {each for meaning in placed.values() for each in meaning.species}, {})
        for regional in BANDING_LISTS:
            placed = self._placer.place(read_entries(regional))
            self._add(placed, set(species), {})
            self._note_codes(placed, "banding_code")
        self._add_regional_names({each.scientific_name: each for each in species})
        self._add_retired_codes()

    def _note_codes(self, placed: dict[Entry, Meaning], kind: str) -> None:
        for entry, meaning in placed.items():
            if meaning.kind == "synonym" and entry.codes:
                self.current_codes[meaning.species[0]].setdefault(kind, entry.codes[0])

    def _add_regional_names(self, by_name: dict[str, Species]) -> None:
        """A split name's first species is the one that kept its scientific name."""
        for row in read_own_table("regional_names"):
            species = [by_name[name] for name in row["species"].split(";")]
            meaning = Meaning(cast(Kind, row["kind"]), in_order(species))
            self.names[row["name"]] = join(self.names.get(row["name"]), meaning)
            if meaning.kind == "split":
                self.splits.setdefault(species[0], meaning.species)

    def _add_retired_codes(self) -> None:
        """The banding codes of names that eBird has dropped, where no bird has taken the code since."""
        current = {key_of(entry.common_name) for entry in read_entries(EBIRD_EDITIONS[0])}
        retired = {code: self.names[name] for code, name in _RETIRED_CODES.items()}
        for entry in read_entries(EBIRD_EDITIONS[-1]):
            meaning = self.names.get(entry.common_name)
            if meaning is None or (key_of(entry.common_name) in current and meaning.kind != "split"):
                continue
            if any("banding_code" in self.current_codes.get(each, ()) for each in meaning.species):
                code = _banding_code(entry.common_name)
                retired[code] = join(retired.get(code), meaning)
        self.codes = {code.lower(): meaning for code, meaning in retired.items()} | self.codes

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
                    self.splits[parent] = in_order([*split_into, *self.splits.get(parent, ())])
            for name in (entry.common_name, entry.scientific_name):
                self.names[name] = join(self.names.get(name), meaning)
            for code in entry.codes:
                # Codes are handed on to one successor, so the newest list decides.
                self.codes.setdefault(code.lower(), self.names[entry.common_name])


def _banding_code(name: str) -> str:
    """The four letters that the banders' rule makes of an English name."""
    words = words_of(name)
    if len(words) == 3 and "-" in name.split()[-1]:
        sizes = [2, 1, 1]
    else:
        sizes = {1: [4], 2: [2, 2], 3: [1, 1, 2]}.get(len(words), [1, 1, 1, 1])
    return "".join(word[:size] for word, size in zip(words, sizes, strict=False)).upper()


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
