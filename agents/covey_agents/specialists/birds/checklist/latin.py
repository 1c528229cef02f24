"""Scientific names that no list has as they are written: old genera, third names, and those with their authors."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from covey_agents.specialists.birds.checklist.species import Meaning, Species, in_order
from covey_agents.specialists.birds.checklist.spelling import words_of
from covey_agents.specialists.birds.checklist.synonyms import Synonyms
from covey_agents.specialists.birds.checklist.tables import read_own_table, stem

RANK_MARKERS = frozenset({"subsp", "ssp", "race", "group"})
_WITH_YEAR = re.compile(r"(?:\s*[(\[][^()\[\]]{1,80}|\s+[^\W\d].{0,80}?)[, ]\s*(?:1[789]|20)\d\d[)\]]?\.?")
_AUTHOR = re.compile(r"\s*\(?(?:(?:de|von|van) )?(?:[A-Z]\. ?)*[A-Z][^\W\d]*\.?(?: (?:&|et) [^\W\d]+\.?)?\)?")
_EPITHET = re.compile(r"\s+(?:(?:subsp|ssp)\.?\s+)?(?!(?:de|von|van|du|da|la|des) )([a-z]{2,})\b(?![-'’])")


class LatinNames:
    def __init__(self, species: Sequence[Species], synonyms: Synonyms) -> None:
        self._splits = synonyms.splits
        self._species: dict[str, set[Species]] = defaultdict(set)
        self._subspecies: dict[str, set[Species]] = defaultdict(set)
        self._genera: dict[str, set[Species]] = defaultdict(set)
        for each in species:
            self._genera[each.genus.lower()].add(each)
            self._species[_stem(each.scientific_name)].add(each)
            for name in each.subspecies:
                self._subspecies[_stem(name)].add(each)
        current = set(self._genera)
        for row in read_own_table("retired_genera"):
            self._genera[row["genus"].lower()] = {
                each for genus in row["now"].split(";") for each in self._genera[genus.lower()]
            }
        for name, meaning in synonyms.names.items():
            genus, _, epithet = name.lower().partition(" ")
            if name == name.capitalize() and epithet.isalpha() and genus not in current:
                self._genera[genus].update(meaning.species)

    def relatives(self, genus: str) -> tuple[Species, ...]:
        """The species of a genus or, of one that is no longer used, those of the genera that took its place."""
        return in_order(self._genera.get(genus, ()))

    def is_genus(self, word: str) -> bool:
        return word in self._genera

    def inferred(self, genus: str, epithet: str) -> Meaning | None:
        """The bird with this epithet among the genus's relatives, since a bird that moves genus keeps its epithet."""
        relatives = self._genera.get(genus)
        if not relatives:
            return None
        found = self._among_relatives(stem(epithet), relatives)
        if len(found) == 1 and found[0] in self._splits and found[0].genus.lower() != genus:
            return Meaning("split", self._splits[found[0]])  # A name in an old genus is older than the split.
        return Meaning("inferred" if len(found) == 1 else "ambiguous", found) if found else None

    def with_third(self, binomial: Meaning, epithet: str) -> Meaning | None:
        """The species that now holds a subspecies of `binomial`. No two birds of a genus share an epithet."""
        genera = {each.genus for each in binomial.species}
        holders = self._species.get(stem(epithet), set()) | self._subspecies.get(stem(epithet), set())
        found = {each for each in holders if each.genus in genera}
        found = found.intersection(binomial.species) or found
        if not found:
            return None
        return Meaning("subspecies" if len(found) == 1 else "ambiguous", in_order(found))

    def namesakes(self, epithet: str) -> tuple[Species, ...]:
        """The species of any genus that have this epithet."""
        return in_order(self._species.get(stem(epithet), ()))

    def _among_relatives(self, root: str, relatives: Collection[Species]) -> tuple[Species, ...]:
        def within(rank: str, index: dict[str, set[Species]]) -> set[Species]:
            taxa = {getattr(each, rank) for each in relatives} - {"Passeriformes"}  # Every epithet recurs in that.
            return {each for each in index.get(root, ()) if getattr(each, rank) in taxa}

        if found := within("genus", self._species):
            return in_order(found)
        if found := within("family", self._species) | within("genus", self._subspecies):
            return _nearest(found, relatives)
        return in_order(within("family", self._subspecies) or within("order", self._species))


def _stem(name: str) -> str:
    return stem(words_of(name)[-1])


def _nearest(found: Collection[Species], relatives: Collection[Species]) -> tuple[Species, ...]:
    """The species that stands far nearer to the relatives than the others do, or else all of them."""
    distances = {each: min(abs(each.sequence - other.sequence) for other in relatives) for each in found}
    first, *others = sorted(found, key=distances.__getitem__)
    is_clear = all(distances[other] > 2 * distances[first] > 0 for other in others)
    return (first,) if is_clear else in_order(found)


def without_author(name: str, *, needs_year: bool = False) -> str:
    """A scientific name as its genus and epithets alone. Any other text comes back as it is."""
    opening = re.match(r"[^\W\d_]+", name)
    if opening is None:
        return name
    if name.isupper():
        name = name.capitalize()
    words, at = [opening[0]], opening.end()
    while at < len(name):
        if epithet := _EPITHET.match(name, at):
            words.append(epithet[1])
            at = epithet.end()
        elif author := _WITH_YEAR.match(name, at) or (not needs_year and _AUTHOR.match(name, at)):
            at = author.end()
        else:
            return name
    return " ".join(words)
