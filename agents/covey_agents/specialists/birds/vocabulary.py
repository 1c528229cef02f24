"""The `birds` vocabulary: bird names as evidence for routing, and the headings of a column of them."""

import re
from typing import ClassVar

from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.checklist.spelling import words_of

NAMES_KEY = "bird_names"
LONGEST_NAME = 80
# Every name reads the same, so the classifier learns from what is asked, and not from the birds in the examples.
STAND_IN = "bird species"

_CAPITALISED_BEFORE = re.compile(r"\b[A-Z][a-z]+ $")
_CAPITALISED_AFTER = re.compile(r" [A-Z][a-z]+\b")
_SENTENCE_START = re.compile(r"(?:^|[.?!:]\s+)\W*$")


class BirdNames:
    noun: ClassVar[str] = "a bird's name"
    headings: ClassVar[tuple[str, ...]] = (
        "species",
        "species name",
        "common name",
        "English name",
        "scientific name",
        "Latin name",
        "bird",
        "bird name",
        "vernacular name",
        "taxon",
        "taxon name",
    )
    context_key: ClassVar[str] = NAMES_KEY

    def __init__(self) -> None:
        self._checklist = get_checklist()

    def is_name(self, text: str) -> bool:
        """Whether the text is nothing but the name of a species, genus, family or order."""
        name = text.strip(" \t\r\n?!.,;\"'“”*_")
        if len(name) > LONGEST_NAME:
            return False
        forms = self._checklist.forms
        if meaning := forms.read(name):
            # Many banding codes are ordinary words, so only capitals mark one.
            is_code = meaning == forms.names.code(name) and forms.names.whole(words_of(name)) is None
            return not is_code or name.isupper() or not name.isalpha()
        if self._checklist.members(name) or (name[-1:].isdecimal() and forms.taxon(name)):
            return True
        found = self._checklist.find_in(name)
        if found and found[0].kind == "code" and name.lower().split() == ["code", found[0].text.lower()]:
            return True
        # A cell may hold two names of one bird: "Snow Goose (Anser caerulescens)".
        return len(found) > 1 and _count_letters(name) == sum(_count_letters(each.text) for each in found)

    def generalise(self, text: str) -> str:
        """The text with a stand-in for each species, and without bird words that are part of some other name."""
        for match in reversed(self._checklist.find_in(text)):
            before, after = text[: match.start], text[match.end :]
            vague = match.kind in ("ambiguous", "partial")
            if vague and match.text.istitle() and _is_in_longer_name(before, after):
                text = before + after
            elif not vague and match.kind != "code":
                text = before + STAND_IN + after
        return text


def _count_letters(text: str) -> int:
    return sum(character.isalpha() for character in text)


def _is_in_longer_name(before: str, after: str) -> bool:
    """Whether a capitalised word stands next to the name, as in "Robin Hood"."""
    if _CAPITALISED_AFTER.match(after):
        return True
    word = _CAPITALISED_BEFORE.search(before)
    # A sentence's first word has a capital anyway, so it counts only if the two words are all there is.
    return word is not None and (not after.strip() or not _SENTENCE_START.search(before[: word.start()]))
