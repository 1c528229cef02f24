"""Reading a name whole, in the forms that records use: slashes, hybrids, "sp.", brackets and the like."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from covey_agents.specialists.birds.checklist.groups import GROUPS, group_named
from covey_agents.specialists.birds.checklist.latin import RANK_MARKERS, without_author
from covey_agents.specialists.birds.checklist.names import Names
from covey_agents.specialists.birds.checklist.species import Kind, Meaning, Species, in_order
from covey_agents.specialists.birds.checklist.spelling import words_of

LONGEST_FORM = 200
_MOST_PARTS = 6

_DENIAL = re.compile(r"(?:not|no|non)[\s-]+(?:(?:an?|the)\s+)?(.+)", re.I)
_HYBRID_MARK = re.compile(r"[(\[]?\b(?:f\d )?(?:hybrids?\b|hybr?\b\.?|intergrades?\b|cross$)[)\]]?", re.I)
_CROSSING = re.compile(r"\s+[xX]\s+(?!\d)|\s*×\s*(?!\s*\d)")
_SLASH = re.compile(r"\s*/\s*")
_DOMESTIC_MARK = re.compile(
    r"[(\[]?\b(?:(?:f|forma|var)\.?\s+domestic\w*|(?:domestic(?:ated)?|farmyard)(?:\s+(?:type|form|breed))?)\b[)\]]?",
    re.I,
)
_DOMESTIC_EPITHET = re.compile(r"(\w+ \w+) domestic(?:us|a)", re.I)
_UNIDENTIFIED_MARK = re.compile(r"\b(?:spp?|spec|indet|unid|agg)\b\.?|\b(?:unidentified|unknown)\b", re.I)
_BRACKETED = re.compile(r"([^()\[\]]+?)\s*[(\[](.+)[)\]]")
_BREEDS = {"chicken": "Gallus gallus", "racingpigeon": "Columba livia"}
_BREEDS |= dict.fromkeys(["pekinduck", "aylesburyduck", "indianrunnerduck"], "Anas platyrhynchos")
_BROAD_GROUPS = {"duck": "Anatidae", "goose": "Anatidae", "peep": "Calidris", "bird": ""}
"""What a recorder's "sp." covers, where that is more than the everyday group."""
_LIKENESSES = ("cf", "aff", "nr")
_SISTERS_APART = 4
"""How far apart in the checklist's sequence the species of one split may stand."""
_PLUMAGES = frozenset(words_of("white black brown blue grey red dark light pale morph phase"))


@dataclass(frozen=True)
class Forms:
    names: Names
    members: Callable[[str], tuple[Species, ...]]

    def read(self, text: str) -> Meaning | None:
        """What the whole text means as a name. None if any of it is no part of one."""
        text = " ".join(text.split())
        if len(text) > LONGEST_FORM:
            return None
        readers = (self._denied, self._hybrid, self._domestic, self._unidentified, self._slash, self._bracketed)
        # No mark is looked for in a listed name: the House Sparrow is Passer domesticus, and the Rock Dove no "sp.".
        meaning = None if re.search(r"[/×()\[\]]", text) else self.names.whole(words_of(text))
        for reader in readers:
            meaning = meaning or reader(text)
        return meaning or self.plain(text)

    def plain(self, name: str) -> Meaning | None:
        """A name with no mark of a form. It may be inverted, shortened or mistyped, or be a code."""
        words = words_of(name)
        if not words:
            return None
        noun, comma, rest = name.replace(" - ", ",").partition(",")
        meaning = self.names.whole(words_of(f"{rest} {noun}")) if comma else None
        meaning = meaning or self.names.whole(words) or self._scientific(name)
        if comma:
            return meaning or self._inverted(noun, rest)
        meaning = meaning or self.names.ending(words) or self.names.code(name)
        # A genus is spelled as it was meant, however near it is to some species' name.
        if meaning is None and not self.members(name):
            meaning = self.names.mistyped(words)
        return meaning

    def taxon(self, name: str) -> tuple[Species, ...]:
        """The species of an order, a family or a genus, which may have its author or be out of use."""
        bare = without_author(name.strip(), needs_year=True)
        return self.members(bare) or self.names.latin.relatives(bare.lower())

    def _inverted(self, noun: str, rest: str) -> Meaning | None:
        """ "Sparrow, House". Two birds with a comma between them are no name."""
        if self.names.ending(words_of(noun)) is None or self.names.whole(words_of(rest)) or "," in rest:
            return None
        words = words_of(f"{rest} {noun}")
        return self.names.ending(words) or self.names.mistyped(words)

    def _scientific(self, name: str) -> Meaning | None:
        bare = without_author(name)
        if len(bare.split()) == 1:  # In "Anas Strepera" the second word is no author.
            bare = name
        genus, *epithets = [word for word in words_of(bare) if word not in RANK_MARKERS] or [""]
        if not self.names.latin.is_genus(genus) or len(epithets) not in (1, 2):
            return None
        if epithets[0] in _LIKENESSES:
            like = self._scientific(" ".join([genus, *epithets[1:]]))
            return like and Meaning("near", like.species)
        if listed := self.names.whole([genus, *epithets]):
            return listed
        binomial = self.names.whole([genus, epithets[0]]) or self.names.latin.inferred(genus, epithets[0])
        if len(epithets) == 1:
            return binomial or (self.names.mistyped([genus, *epithets]) if bare != name else None)
        relatives = Meaning("near", self.names.latin.relatives(genus))
        return self.names.latin.with_third(binomial or relatives, epithets[1])

    def _denied(self, text: str) -> Meaning | None:
        denial = _DENIAL.fullmatch(text)
        meaning = self.plain(denial[1]) if denial else None
        return Meaning("denied", meaning.species) if meaning and meaning.kind != "code" else None

    def _hybrid(self, text: str) -> Meaning | None:
        rest, marks = _HYBRID_MARK.subn("", text)
        parts = _CROSSING.split(rest.strip(" ,"))
        if len(parts) == 1 and not marks:
            return None
        if bracketed := _BRACKETED.fullmatch(rest.strip()):
            crossed, outer = _CROSSING.split(bracketed[2]), self.plain(bracketed[1])
            if len(crossed) > 1 and not _CROSSING.search(bracketed[1]):
                # "Northern Flicker (Yellow-shafted x Red-shafted)" is a cross within one species.
                within = self._either("hybrid", crossed, bracketed[1])
                return within or (outer and Meaning("hybrid", outer.species))
        parts = [part for each in parts for part in _SLASH.split(each)]
        if len(parts) == 1:
            species = self._loosely(parts[0])
            if not species and text.endswith(")") and parts[0]:  # "Brewster's Warbler (hybrid)" has no parents in it.
                species = self._loosely(parts[0].split()[-1])
            return Meaning("hybrid", species) if species else None
        return self._either("hybrid", parts)

    def _domestic(self, text: str) -> Meaning | None:
        if ancestor := _BREEDS.get("".join(words_of(text))):
            return Meaning("domestic", self.members(ancestor))
        rest, marks = _DOMESTIC_MARK.subn("", text)
        if not marks and (trinomial := _DOMESTIC_EPITHET.fullmatch(without_author(text))):
            rest, marks = trinomial[1], 1
        species = self._loosely(_UNIDENTIFIED_MARK.sub("", rest).strip(" ,-")) if marks else ()
        return Meaning("domestic", species) if species else None

    def _unidentified(self, text: str) -> Meaning | None:
        rest, marks = _UNIDENTIFIED_MARK.subn("", text)
        if not marks:
            return None
        # In eBird's "Aythya sp. (scaup sp.)" and "large gull sp.", the rest only narrows what is not known anyway.
        parts = [words_of(part) for part in _SLASH.split(re.split(r"[(\[]", rest)[0])]
        if not all(0 < len(words) <= 3 for words in parts):
            return None
        found: list[Species] = []
        for words in parts:
            if words[-1] in _BROAD_GROUPS:
                found += self.members(_BROAD_GROUPS[words[-1]])
                continue
            species = self._loosely(" ".join(words))
            if not species and all(map(self.names.knows, words)):
                species = self._loosely(words[-1])
            found += species
        return Meaning("sp", in_order(found)) if found or parts == [["bird"]] else None

    def _slash(self, text: str) -> Meaning | None:
        outer = re.sub(r"^([^,/]+), ([^,]+)$", r"\2 \1", re.split(r"[(\[]", text)[0].strip())  # "Scaup, Greater/Lesser"
        return self._either("slash", _SLASH.split(outer)) if "/" in outer else None

    def _either(self, kind: Kind, parts: Sequence[str], noun: str = "") -> Meaning | None:
        """Names that share a genus or a noun, as in "Greater/Lesser Scaup". Of one species, they are that species."""
        parts = [re.split(r"[(\[]", part)[0].strip() for part in parts]
        if len(parts) > _MOST_PARTS or not all(parts):
            return None
        first, last = parts[0].split(), [*parts[-1].split(), *noun.split()]
        found = [self._completed(part, first, last) for part in parts]
        known = [meaning for meaning in found if meaning]
        if not known:
            return None
        species = in_order(each for meaning in known for each in meaning.species)
        if len(species) == 1 and len(known) == len(parts):
            return known[0]
        is_name_like = all(len(part.split()) <= 3 for part, meaning in zip(parts, found, strict=True) if not meaning)
        return Meaning(kind, species) if is_name_like else None

    def _completed(self, part: str, first: Sequence[str], last: Sequence[str]) -> Meaning | None:
        """A part as it stands, or with the genus of the first part, or with the noun of the last."""
        if listed := self.names.whole(words_of(part)):
            return listed
        for size in (2, 1):
            if len(first) > size and (latin := self._scientific(" ".join([*first[:size], part.split()[-1]]))):
                return latin
        for start in range(len(last)):
            if english := self.names.whole(words_of(" ".join([part, *last[start:]]))):
                return english
        species = self._loosely(part) or (self._loosely(f"{part} {last[-1]}") if last else ())
        return Meaning("ambiguous", species) if species else None

    def _loosely(self, name: str) -> tuple[Species, ...]:
        """The species of a taxon, a group or a name."""
        if group := group_named(words_of(name)):
            return in_order(each for taxon in GROUPS[group] for each in self.members(taxon))
        meaning = self.plain(name.strip())
        if meaning and meaning.kind not in ("code", "typo"):
            return meaning.species
        return self.taxon(name) or (meaning.species if meaning else ())

    def _bracketed(self, text: str) -> Meaning | None:
        """A name with its other name, a subspecies, or one of eBird's forms in brackets."""
        bracketed = _BRACKETED.fullmatch(text)
        outer = self.plain(bracketed[1]) if bracketed else None
        if bracketed is None or outer is None:
            return None
        if authored := self._scientific(text):
            return authored
        inner = self.read(bracketed[2])
        if inner and inner.kind not in ("ambiguous", "partial", "near", "typo", "code"):
            return together(self.names, outer, inner)
        forms = [self._form_of(outer, bracketed[1], part) for part in _SLASH.split(bracketed[2])]
        species = in_order(each for form in forms if form for each in form.species)
        if not species:
            return None
        return Meaning("subspecies" if len(species) == 1 else "ambiguous", species)

    def _form_of(self, outer: Meaning, name: str, qualifier: str) -> Meaning | None:
        """The species that holds the form of a bird which this English word or epithet names."""
        words = [word for word in words_of(qualifier) if word not in RANK_MARKERS]
        if not words or _PLUMAGES.issuperset(words):
            return None
        if len(words) == 1 and (third := self.names.latin.with_third(outer, words[0])):
            return third
        genera, name_words = {each.genus for each in outer.species}, words_of(name)
        for start in range(len(name_words)):
            meaning = self.names.whole([*words, *name_words[start:]])
            if meaning and all(each.genus in genera for each in meaning.species):
                return meaning
        # The form may be a species now, under another noun: "Mallard (Mexican)" and the Mexican Duck.
        sisters = [
            other
            for each in outer.species
            for other in self.members(each.genus)
            if 0 < abs(other.sequence - each.sequence) <= _SISTERS_APART and words_of(other.common_name)[:-1] == words
        ]
        return Meaning("ambiguous", in_order([*outer.species, *sisters])) if sisters else None


def together(names: Names, one: Meaning, other: Meaning) -> Meaning:
    """What two names of one record mean, such as its English name and its scientific name."""
    for meaning, beside in ((one, other), (other, one)):
        is_apart = meaning.species and beside.is_certain and beside.species[0] not in meaning.species
        if meaning.kind in ("slash", "sp") and is_apart:
            return Meaning("conflict", (*one.species, *other.species))
        if meaning.kind in ("hybrid", "domestic", "slash", "sp", "denied", "conflict"):
            return meaning
    common = in_order(set(one.species) & set(other.species))
    narrow, wide = sorted((one, other), key=lambda meaning: (not meaning.is_certain, len(meaning.species)))
    if not common:
        # "Guillemot" ends the names of other auks than Uria aalge, and still is no quarrel with it.
        families = {each.family for each in wide.species}
        is_loose = wide.kind == "near" or (wide.kind == "ambiguous" and narrow.species[0].family in families)
        return narrow if is_loose and narrow.is_certain else Meaning("conflict", (*one.species, *other.species))
    if wide.kind == "split" and narrow.kind in ("scientific", "inferred") and narrow.species[0] in names.splits:
        return wide  # Before the split, every one of its species had this scientific name.
    if len(common) > 1:
        return Meaning("split" if "split" in (one.kind, other.kind) else "ambiguous", common)
    if narrow.is_certain:
        is_guess = narrow.kind in ("typo", "partial", "inferred") and wide.is_certain and wide.kind != "typo"
        return wide if is_guess else narrow
    return Meaning("near" if narrow.kind == wide.kind == "near" else "inferred", common)
