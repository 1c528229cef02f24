"""Sentences read as statements: clauses, each with its subject and the part that each word plays.

There is no parser. Verbs are told by their endings and their helpers, and a word's part by the preposition before it.
"""

import re
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Literal

from covey_agents.specialists.judge import prose
from covey_agents.specialists.judge.cancellation import checkpoint
from covey_agents.specialists.judge.checks.opposites import direction
from covey_toolkit.text.stemming import stem

Kind = Literal["term", "name", "number", "year", "date", "direction"]

_BREAK = re.compile(
    r"[;()]|: |, (?!\d{4}\b|before|after)|\b(?:and|but|while|whereas|although|though|because)\b| (?=(?:which|who) )"
)
_PIECE = re.compile(r"\d+(?:[,.]\d+)*|[^\W\d_]+(?:'[^\W\d_]+)?|,")
_BE = frozenset(["is", "are", "was", "were", "be", "been", "being"])
_HELPERS = _BE | {"has", "have", "had", "do", "does", "did", "can", "cannot", "could", "will", "would", "may", "must"}
_PRONOUNS = frozenset(["it", "its", "he", "his", "she", "her", "they", "their", "this", "these"])
_ARTICLES = frozenset(["the", "a", "an"])
_PREPOSITIONS = {
    **{each: each for each in ("by", "from", "to", "of", "than", "with", "for", "near", "against", "as", "since")},
    "under": "under",
    **dict.fromkeys(["in", "on", "at", "during"], "in"),
    "into": "to",
}
_IRREGULAR_FORMS = """
    beat/beaten win/won lose/lost write/wrote/written build/built buy/bought sell/sold teach/taught take/took/taken
    give/gave/given make/made lead/led eat/ate/eaten hold/held pay/paid send/sent begin/began/begun catch/caught
    become/became rise/rose/risen fall/fell/fallen grow/grew/grown find/found leave/left run/ran fly/flew/flown born
    overtake/overtook/overtaken drive/drove/driven spend/spent bite/bit/bitten strike/struck sink/sank/sunk meet/met
    feed/fed draw/drew/drawn know/knew/known see/saw/seen keep/kept bring/brought choose/chose/chosen steal/stole/stolen
    breed/bred lend/lent lay/laid sow/sown dig/dug get/got go/went/gone come/came put set hit cut stand/stood tell/told
    break/broke/broken freeze/froze/frozen throw/threw/thrown fight/fought speak/spoke/spoken
"""
_IRREGULAR = {
    form: stem(forms.split("/")[0]) for forms in _IRREGULAR_FORMS.split() for form in forms.split("/")[1:] or [forms]
} | {"beat": "beat"}
_DATES = frozenset(
    """january february march april may june july august september october november december monday tuesday wednesday
    thursday friday saturday sunday""".split()  # noqa: SIM905
)
_MOVES = _BE | {"go", "goes", "went", "gone", "going", "crept", "shot", "pushed", "edged", "moved", "came", "brought"}
_LIGHT_WORDS = """
    come go get make take give put set see find hold keep contain near beside place work people member team group day
    time period number count total figure amount level rate stand reach report record show happen occur turn way side
    part role job post new area site size long old worth cost involve receive run carry bring head travel move fall
    lead host contribute mr mrs ms dr
"""
_LONGEST_SUBJECT = 8
_LONGEST_WORD = 100


@dataclass(frozen=True)
class Word:
    key: str
    """What all its forms share. Opposites share it too, and differ in `side`."""
    text: str
    kind: Kind
    marker: str = ""
    """The preposition that governs it."""
    side: int = 0
    phrase: int = 0
    """The same for words that no grammar word parts."""
    is_verb: bool = False
    is_passive: bool = False


@dataclass(frozen=True)
class Statement:
    text: str
    words: tuple[Word, ...]
    sentence: int
    subject: tuple[Word, ...]
    is_carried: bool
    """Whether its subject is an earlier statement's, which it leaves out or gives as a pronoun."""

    @cached_property
    def by_key(self) -> dict[str, Word]:
        """In order."""
        return {word.key: word for word in self.words}

    @cached_property
    def places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.by_key)}

    def role(self, key: str, pivot: str) -> str:
        """The part that one word plays towards another, the same in the active and the passive voice."""
        marker, verb = self.by_key[key].marker, self.by_key[pivot]
        is_before = self.places[key] < self.places[pivot]
        if marker == "by" and verb.is_verb and not is_before:
            return "doer"
        if marker == verb.marker or not marker or (verb.kind == "direction" and marker in ("to", "than", "of")):
            return "doer" if is_before and not verb.is_passive else "done"
        return marker


def read_statements(sentences: list[str]) -> list[Statement]:
    """The statements of one text's sentences."""
    found: list[Statement] = []
    subject: tuple[Word, ...] = ()
    for place, sentence in enumerate(sentences):
        for nth, clause in enumerate(_clauses(prose.without_pointers(sentence))):
            words = _words(clause)
            is_carried = _lacks_subject(clause, words, is_first=nth == 0)
            if nth and (left_out := _left_out(clause, words, found[-1])):
                words = [*(replace(each, phrase=-1) for each in left_out), *words]
                found.append(Statement(clause.strip(), tuple(words), place, left_out, is_carried=True))
                continue
            if is_carried:
                words = [*(replace(each, phrase=-1) for each in subject), *words]
            elif nth == 0 or any(each.is_verb for each in words) or _HELPERS & set(clause.split()):
                subject = _subject(words)
            found.append(Statement(clause.strip(), tuple(words), place, subject, is_carried))
    return found


def base_form(word: str) -> str:
    """The word's stem, which for "wrote" is that of "write"."""
    return _IRREGULAR.get(word.lower()) or stem(word)


def is_light(word: str) -> bool:
    """Whether it is a word that joins a sentence's facts, and adds none."""
    return base_form(word) in _light_forms()


@cache
def _light_forms() -> frozenset[str]:
    return frozenset(map(base_form, _LIGHT_WORDS.split()))


def _left_out(clause: str, words: list[Word], previous: Statement) -> tuple[Word, ...]:
    """What "which" or "who" stands for, or the words that "...and 5 for children" does not repeat."""
    if clause.startswith(("which ", "who ")):
        last = next((each for each in reversed(previous.words) if each.kind in ("name", "term")), previous.words[-1])
        phrase = [
            replace(each, marker="") for each in previous.words if each.phrase == last.phrase and not each.is_verb
        ]
        return tuple(phrase[-_LONGEST_SUBJECT:])
    if words[0].kind == "number" and not any(each.is_verb for each in words):
        end = next((n for n, each in enumerate(previous.words) if each.kind == "number"), 0)
        return previous.words[: min(end, _LONGEST_SUBJECT)]
    return ()


def _clauses(sentence: str) -> list[str]:
    """A name, a date or an item of a list is no clause, and stays with its neighbour."""
    found: list[list[str]] = []
    is_open = False
    for part in _BREAK.split(sentence):
        if not (words := _words(part)):
            continue
        has_verb = any(each.is_verb for each in words) or bool(_HELPERS & set(part.split()))
        is_scrap = not has_verb and (len(words) == 1 or all(each.kind == "name" for each in words))
        if found and (is_open or is_scrap):
            found[-1].append(part)
        else:
            is_open = not found
            found.append([part])
        is_open = is_open and not has_verb and (is_scrap or len(words) <= 2 or all(each.marker for each in words))
    return [", ".join(each.strip() for each in parts) for parts in found]


def _words(clause: str) -> list[Word]:
    checkpoint()
    found: list[Word] = []
    marker, phrase, helper, last = "", 0, "", ""
    for piece in _PIECE.findall(clause):
        lower = piece.lower()
        word = _word(piece[:_LONGEST_WORD], is_first=not last)
        if lower in ("under", "over") and not re.search(
            rf"\b{piece} (?:\W?\d|half|(?:\w+ )?(?:target|budget))", clause
        ):
            word = None  # "Over the year" tells no amount.
        if lower in ("up", "down") and last in _MOVES:
            word = _word("increase" if lower == "up" else "decrease", is_first=False)
        if word is None:
            phrase += 1
            is_over = (
                lower == "," or lower in _HELPERS or (lower in _ARTICLES | _PRONOUNS and last not in _PREPOSITIONS)
            )
            marker = _PREPOSITIONS.get(lower, "" if is_over else marker)
            helper = lower if lower in _HELPERS else "" if lower in _ARTICLES or lower in _PREPOSITIONS else helper
        else:
            is_past = piece.islower() and (lower in _IRREGULAR or (lower.endswith("ed") and len(lower) > 3))
            is_verb = is_past and last not in _ARTICLES
            marker = "" if is_verb else marker
            is_passive = is_verb and helper in _BE
            governor = "of" if lower.endswith("'s") else marker
            found.append(replace(word, marker=governor, phrase=phrase, is_verb=is_verb, is_passive=is_passive))
            helper = helper if lower.endswith("ly") else ""
        if lower == "by" and found and found[-1].is_verb and found[-1].text.lower() == last:
            found[-1] = replace(found[-1], is_passive=found[-1].is_passive or found[-1].kind != "direction")
        last = lower
    return found


@lru_cache(maxsize=10_000)
def _word(piece: str, *, is_first: bool) -> Word | None:
    text = piece.removesuffix("'s")
    if numbers := prose.numbers(text):
        is_year = re.fullmatch(r"1\d{3}|20\d\d", text)
        return Word(f"{float(min(numbers))}", text, "year" if is_year else "number")
    if text.istitle() and text.lower().removesuffix("s") in _DATES and (text != "May" or not is_first):
        return Word(text.lower().removesuffix("s"), text, "date")
    if len(text) == 1 and text.isupper() and text != "I" and not is_first:  # Ward A
        return Word(text, text, "name")
    if way := direction(text):
        return Word(f"<{way[0]}>", text, "direction", side=way[1])
    if not prose.terms(text):
        return None
    is_name = text[0].isupper() and (not is_first or bool(prose.names(text)))
    return Word(base_form(text), text, "name" if is_name else "term")


def _lacks_subject(clause: str, words: list[Word], *, is_first: bool) -> bool:
    pieces = _PIECE.findall(clause.lower())
    before_verb = pieces[: next((n for n, each in enumerate(pieces) if each in _HELPERS or each.endswith("ed")), 1)]
    if pieces[0] in _PRONOUNS or {"it", "he", "she", "they"} & set(before_verb):
        return True
    if is_first or pieces[0] in _ARTICLES:
        return False
    first = words[0]
    has_later_verb = any(each.is_verb for each in words[1:2]) or bool(_HELPERS & set(pieces[1:3]))
    is_present = first.text.islower() and first.text.endswith(("s", "ing")) and not first.marker and not has_later_verb
    return pieces[0] in _HELPERS or first.is_verb or is_present


def _subject(words: list[Word]) -> tuple[Word, ...]:
    """The first phrase that no preposition governs, up to its verb."""
    start = next((n for n, each in enumerate(words) if each.marker in ("", "of")), 0)
    subject = [words[start]]
    for word in words[start + 1 : start + _LONGEST_SUBJECT]:
        is_after_plural = subject[-1].kind == "term" and subject[-1].text.endswith("s")
        is_present = word.text.islower() and word.text.endswith("s")
        if word.is_verb or is_present or is_after_plural or (word.phrase != subject[-1].phrase and word.marker != "of"):
            break
        subject.append(word)
    return tuple(subject)
