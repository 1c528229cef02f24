"""The checklist: its species, its higher taxa and its names."""

import copy
import threading
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import cache, reduce
from typing import Self

from covey_agents.specialists.birds.checklist.forms import Forms, together
from covey_agents.specialists.birds.checklist.mentions import DOUBTS, find_mentions, read_cell
from covey_agents.specialists.birds.checklist.names import Names
from covey_agents.specialists.birds.checklist.sentences import find_names
from covey_agents.specialists.birds.checklist.species import Match, Meaning, Species
from covey_agents.specialists.birds.checklist.tables import read_species


class Checklist:
    """AviList's species, with look-ups by taxon and by name. Threads may share it."""

    def __init__(self) -> None:
        self.species = read_species()
        self._indexing = threading.Lock()
        self._names: Names | None = None
        members = defaultdict(list)
        for each in self.species:
            for taxon in (each.order, each.family, each.genus, each.scientific_name):
                members[taxon.lower()].append(each)
        self._members = {taxon: tuple(found) for taxon, found in members.items()}

    def index_names(self) -> Names:
        """The index of names. It is built on first use, since it is slow to build and listing a taxon needs none."""
        with self._indexing:
            if self._names is None:
                self._names = Names(self.species)
            return self._names

    def with_translations(self, translations: Mapping[str, Meaning]) -> Self:
        """A copy that also knows these names."""
        extended = copy.copy(self)
        extended._names = self.index_names().with_translations(translations)
        return extended

    @property
    def forms(self) -> Forms:
        return Forms(self.index_names(), self.members)

    def members(self, taxon: str) -> tuple[Species, ...]:
        """The species of an order, family or genus, in checklist order; none if there is no such taxon."""
        return self._members.get(taxon.strip().lower(), ())

    def resolve(self, name: str) -> Match | None:
        """What `name` means, taken whole: a name, the end of a name ("robin"), a code, or a name mistyped."""
        meaning = self.forms.plain(name.strip())
        return Match(name.strip(), *meaning) if meaning else None

    def read(self, cell: str) -> Match | None:
        """What a record's name means, in any of its forms, and with any notes that stand beside it."""
        return read_cell(self.forms, cell)

    def read_together(self, cells: Sequence[str]) -> Match | None:
        """What the names of one record mean. A cell that names no bird is left `unread`."""
        matches = [self.read(cell) for cell in cells]
        known = [match for match in matches if match]
        if not known:
            return None
        # Beside a species' name, a bare genus or family only says where that belongs.
        has_species = any(match.is_certain for match in known)
        ranks = [match for match in known if has_species and match.kind == "sp" and self.members(match.text)]
        meanings = [Meaning("ambiguous" if match in ranks else match.kind, match.species) for match in known]
        meaning = reduce(lambda one, other: together(self.index_names(), one, other), meanings)
        unread: list[str] = []
        for cell, match in zip(cells, matches, strict=True):
            is_used = match and (match.kind != "near" or set(match.species) & set(meaning.species))
            unread += match.unread if match and is_used else [cell]
        if meaning.is_certain and any(word == "?" or word.lower().rstrip(".") in DOUBTS for word in unread):
            meaning = Meaning("near", meaning.species)
        return Match(" / ".join(cells), *meaning, unread=tuple(unread))

    def mentions_in(self, text: str, ordinary: Container[str]) -> list[Match]:
        """The birds that a text mentions, each with the words that belong to its name. `ordinary` words never do."""
        return find_mentions(self.forms, text, ordinary)

    def find_in(self, text: str) -> list[Match]:
        """The names that a text holds, in its order, whatever stands beside them."""
        names = self.index_names()
        found = find_names(names, text)
        if found:
            return found
        # A text that is nothing but a code needs no capitals to mark it as one.
        code = names.code(text.strip())
        if code is None:
            return []
        start = len(text) - len(text.lstrip())
        return [Match(text.strip(), *code, start)]


_loading = threading.Lock()
_load = cache(Checklist)


def get_checklist() -> Checklist:
    """This process's checklist, loaded on first use."""
    with _loading:
        return _load()
