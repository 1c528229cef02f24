"""The checklist: its species, its higher taxa and its names."""

import threading
from collections import defaultdict
from functools import cache

from covey_agents.specialists.birds.checklist.names import Names
from covey_agents.specialists.birds.checklist.sentences import find_names
from covey_agents.specialists.birds.checklist.species import Match, Species
from covey_agents.specialists.birds.checklist.spelling import words_of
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

    def members(self, taxon: str) -> tuple[Species, ...]:
        """The species of an order, family or genus, in checklist order; none if there is no such taxon."""
        return self._members.get(taxon.strip().lower(), ())

    def resolve(self, name: str) -> Match | None:
        """What `name` means, taken whole: a name, the end of a name ("robin"), a code, or a name mistyped."""
        name = name.strip()
        words = words_of(name)
        if not words:
            return None
        names = self.index_names()
        meaning = names.whole(words) or names.ending(words) or names.code(name)
        # A genus is spelled as it was meant, however near it is to some species' name.
        if meaning is None and not self.members(name):
            meaning = names.mistyped(words)
        return Match(name, *meaning) if meaning else None

    def find_in(self, text: str) -> list[Match]:
        """The birds that a text names, in its order."""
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
