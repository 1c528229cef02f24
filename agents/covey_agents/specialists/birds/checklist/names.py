"""Every name that a bird goes by, indexed by key."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Self

from rapidfuzz import process
from rapidfuzz.distance import OSA

from covey_agents.specialists.birds.checklist.latin import LatinNames
from covey_agents.specialists.birds.checklist.species import Meaning, Species, in_order
from covey_agents.specialists.birds.checklist.spelling import FUNCTION_WORDS, singular_keys, words_of
from covey_agents.specialists.birds.checklist.synonyms import Synonyms, join

SHORTEST_FOR_ONE_TYPO = 6
SHORTEST_FOR_TWO_TYPOS = 14
_SHORT_NOUN = 4
# These end some species' names, but whoever writes one alone means no particular bird.
NOT_A_NAME = frozenset({"bird", "paradise", "ofparadise", "eye", "will", "widow", "rock", "therock", "oftherock"})
# Birders drop these at home: a "robin" is the European or the American long before it is a Lesser Ground Robin.
DROPPED_WORDS = ("Common", "Eurasian", "European", "American", "Northern")


class Names:
    """Looks up names, which are given as the folded words that `words_of` returns."""

    def __init__(self, species: Sequence[Species]) -> None:
        synonyms = Synonyms(species)
        self.codes = synonyms.codes
        self.current_codes = dict(synonyms.current_codes)
        self.splits = synonyms.splits
        self.latin = LatinNames(species, synonyms)
        self._whole: dict[str, Meaning] = {}
        self._one_word: set[str] = set()
        self._vocabulary: set[str] = set()
        for name, meaning in synonyms.names.items():
            key = self._add_words(name)
            self._whole[key] = join(self._whole.get(key), meaning)

        endings = defaultdict(list)
        for each in species:
            # Written after the synonyms, so that a current name wins over an old one.
            scientific_key = self._add_words(each.scientific_name)
            self._whole[scientific_key] = Meaning("scientific", (each,))
            english_key = self._add_words(each.common_name)
            self._whole[english_key] = Meaning("english", (each,))
            words = words_of(each.common_name)
            if len(words) > 1:
                self._one_word.discard(english_key)  # The Corn Crake is also the Corncrake.
            hyphenated = len(words_of(each.common_name.split()[0]))
            # "Red-tailed Hawk" ends in "hawk", but "tailed hawk" is no name.
            for start in range(hyphenated, len(words)):
                endings["".join(words[start:])].append(each)
        self._endings = {key: _likeliest_first(found) for key, found in endings.items() if key not in NOT_A_NAME}
        self._trinomials = {name.replace(" ", "").lower(): each for each in species for name in each.subspecies}
        self._by_end: dict[tuple[int, str], list[str]] = defaultdict(list)
        for key in self._whole:
            for end in _ends(key):
                self._by_end[len(key), end].append(key)

    def with_translations(self, translations: Mapping[str, Meaning]) -> Self:
        """A copy that also knows these names. One that the checklist has already keeps its meaning."""
        extended = copy.copy(self)
        extended._vocabulary, extended._one_word = set(self._vocabulary), set(self._one_word)
        added: dict[str, Meaning] = {}
        for name, meaning in translations.items():
            key = extended._add_words(name)
            if key not in self._endings:
                added[key] = join(added.get(key), meaning)
        extended._whole = added | self._whole
        return extended

    def _add_words(self, name: str) -> str:
        """Record the name's words, and return its key."""
        words = words_of(name)
        self._vocabulary.update(words)
        if len(words) == 1:
            self._one_word.add(words[0])
        return "".join(words)

    def is_one_word(self, words: Sequence[str]) -> bool:
        """Whether these words, run together, spell a name of one word, as "red head" does."""
        return any(key in self._one_word for key in singular_keys(words))

    def knows(self, word: str) -> bool:
        """Whether any bird's name has this word."""
        return any(key in self._vocabulary for key in singular_keys([word]))

    def whole(self, words: Sequence[str]) -> Meaning | None:
        """The species that have these words as a whole name, current or old, or as a subspecies."""
        for key in singular_keys(words):
            if key in self._whole:
                return self._whole[key]
            if key in self._trinomials:
                return Meaning("subspecies", (self._trinomials[key],))
        return None

    def ending(self, words: Sequence[str]) -> Meaning | None:
        """The species whose English names end in these words."""
        for key in singular_keys(words):
            found = self._endings.get(key, ())
            living = tuple(each for each in found if each.category != "EX")
            if len(living) == 1 and len(words) == 1 and key == words[0]:
                return Meaning("partial", living)
            if len(found) > 1:
                return Meaning("ambiguous", found)
            if found:
                # The only bird to end in "Pied Wagtail" is African, and whoever writes that means another.
                is_short_for_it = len(words) == 1 or found[0].common_name.startswith(DROPPED_WORDS)
                return Meaning("partial" if is_short_for_it else "near", found)
        return None

    def mistyped(self, words: Sequence[str]) -> Meaning | None:
        """The names one typo away, or two for a long name."""
        # "Southern Cardinal" is two letters from a real bird, but it is spelled as its writer meant it.
        if all(map(self.knows, words)) or (len(words) > 1 and words[0] in FUNCTION_WORDS):
            return None
        if any(word.isdecimal() for word in words):
            return None
        if "the" in words and "of" not in words:  # "List the penguins" is two letters from the Little Penguin.
            return None
        for key in singular_keys(words):
            if len(key) < SHORTEST_FOR_ONE_TYPO:
                continue
            # Two slips in one short word make another word: Coues's Flycatcher is not the Cocos Flycatcher.
            strange_letters = sum(len(word) for word in words if not self.knows(word))
            is_long = len(key) >= SHORTEST_FOR_TWO_TYPOS and strange_letters > SHORTEST_FOR_ONE_TYPO
            typos = 2 if is_long and len(words) > 1 else 1
            near = self._near(key, typos)
            if len(words) == 1:
                near = [(name, distance) for name, distance in near if name[0] == key[0]]
            elif len(noun := words[-1]) <= _SHORT_NOUN:  # With another first letter it is another word: Grey Seal.
                near = [(name, distance) for name, distance in near if not _rhymes(name, key, len(noun))]
            if near:
                least = min(distance for _, distance in near)
                meanings = [self._whole[name] for name, distance in near if distance == least]
                found = in_order(each for meaning in meanings for each in meaning.species)
                if len(found) == 1:
                    return Meaning("typo", found)
                return Meaning("split" if meanings == [Meaning("split", found)] else "ambiguous", found)
        return None

    def _near(self, key: str, typos: int) -> list[tuple[str, int]]:
        """Only names that start or end as the key does are compared: one slip cannot spoil both."""
        lengths = range(len(key) - typos, len(key) + typos + 1)
        alike = {name for length in lengths for end in _ends(key) for name in self._by_end.get((length, end), ())}
        near = process.extract(key, list(alike), scorer=OSA.distance, score_cutoff=typos, limit=None)
        return [(name, distance) for name, distance, _ in near]

    def code(self, text: str) -> Meaning | None:
        """The species of an eBird or banding code. A code that was split or is ambiguous keeps that kind."""
        found = self.codes.get(text.lower())
        if found and len(found.species) == 1:
            return Meaning("code", found.species)
        return found


def _ends(key: str) -> tuple[str, str]:
    return f"{key[:3]}-", f"-{key[-3:]}"


def _likeliest_first(species: list[Species]) -> tuple[Species, ...]:
    return tuple(sorted(species, key=lambda each: each.common_name.rpartition(" ")[0] not in DROPPED_WORDS))


def _rhymes(name: str, key: str, size: int) -> bool:
    """Whether the two differ only in the first of their last `size` letters."""
    return len(name) == len(key) and name[:-size] == key[:-size] and name[1 - size :] == key[1 - size :]
