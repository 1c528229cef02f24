"""Ways in which a sentence can contradict its sources while using nearly their words."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TypeVar

from covey_agents.specialists.judge import prose
from covey_agents.specialists.judge.cancellation import checkpoint

T = TypeVar("T")

SAME_STATEMENT = 0.6
"""The share of a claim's terms that a source sentence must hold to be taken as its origin."""
NEAR_COPY = 0.8
"""The share that each must hold of the other, where a claim is one of many and a chance likeness is likelier."""
MOST_WORK = 50_000_000
"""What one check may spend on comparing sentences. The unit is the time of one look-up in an index."""

_CLAUSE_END = re.compile(r"[;:()]|,? \b(?:but|while|whereas|although|though|because|and|so|if|unless|which)\b|, ")
_SLACK = Decimal("0.05")
_IMPLIED_NO = re.compile(
    r"\b(?:\w{3,}less|non\w+|un[a-z]{4,}|in\w+ble|lack\w*|avoid\w*|fail\w*|rarely|only|rather|instead)\b", re.I
)
_REFUSAL = re.compile(
    r"\b(?:un(?!der|til|it|ion|iver|anim)[a-z]{3,}(?:ed|able|en)|[a-z]{4,}less|ban(?:s|ned)?|(?:reject|refus|declin|den)(?:e?s|ed|ied)"
    r"|miss(?:es|ed)?|fail(?:s|ed)?|lack\w*|absent|suspended|cancell?ed|spared|survived|escaped|intact|closed|shut"
    r"|vacant|nobody|nothing|free|exempt|prevent\w*|stopped)\b",
    re.I,
)


@dataclass(frozen=True)
class Sentence:
    text: str
    before: str = ""
    """The earlier text of its source."""

    @cached_property
    def terms(self) -> dict[str, str]:
        return prose.terms(self.text)

    @cached_property
    def numbers(self) -> list[Decimal]:
        """In order."""
        return sorted(prose.numbers(self.text))

    @cached_property
    def is_approximate(self) -> bool:
        return prose.APPROXIMATE.search(self.text) is not None

    @cached_property
    def clauses(self) -> list["Sentence"]:
        return [Sentence(part) for part in _CLAUSE_END.split(self.text)]

    def share_in(self, other: "Sentence") -> float:
        return len(self.terms.keys() & other.terms.keys()) / max(len(self.terms), 1)


class TooMuchWork(Exception):
    """So many sentences are alike, or they are so long, that comparing them would pass `MOST_WORK`."""


class SentenceIndex:
    """Source sentences by their terms, so that a claim meets only those with which it shares one."""

    def __init__(self, sentences: list[Sentence]) -> None:
        self.sentences = sentences
        self.texts = {each.text for each in sentences}
        self._work = 0
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, sentence in enumerate(sentences):
            for root in sentence.terms:
                self._places[root].append(place)

    def origins(self, claim: Sentence) -> list[Sentence]:
        """The sentences that `claim` most nearly restates. A conflict counts only if it is with all of them."""
        places = [self._places.get(root, ()) for root in claim.terms]
        self.spend(3 * (len(places) + sum(map(len, places))))
        shared: Counter[int] = Counter()
        for each in places:
            shared.update(each)
        most = max(shared.values(), default=0)
        if most / max(len(claim.terms), 1) < SAME_STATEMENT:
            return []
        return [self.sentences[place] for place in sorted(place for place, count in shared.items() if count == most)]

    def compare(self, how: Callable[[Sentence, Sentence], T], claim: Sentence, origin: Sentence) -> T:
        """`how(claim, origin)`, charged as if it read both sentences and set the parts of each against the other's."""
        ours, theirs = len(claim.text), len(origin.text)
        self.spend(1000 + 10 * (ours + theirs) + ours * (theirs + len(origin.before) // 100) // 20)
        return how(claim, origin)

    def spend(self, work: int) -> None:
        """Raises `TooMuchWork` once the total passes `MOST_WORK`."""
        checkpoint()
        self._work += work
        if self._work > MOST_WORK:
            raise TooMuchWork


def find_conflict(claim: Sentence, sources: SentenceIndex) -> str | None:
    if claim.text in sources.texts:
        return None
    found = sources.origins(claim)
    if any(min(claim.share_in(each), each.share_in(claim)) < NEAR_COPY for each in found):
        return None
    # One origin that agrees settles the matter, and one with the claim's own numbers is the likeliest to.
    likeliest_first = sorted(found, key=lambda origin: origin.numbers != claim.numbers)
    for conflict in (_moved_number, _swapped_name, _flipped_negation):
        if found and all(sources.compare(conflict, claim, origin) for origin in likeliest_first):
            return conflict(claim, found[0])
    return None


def unknown_numbers(claim: Sentence, known: Sequence[Decimal]) -> list[Decimal]:
    """The claim's numbers that are not among `known`, which is in order."""
    return [number for number in claim.numbers if not _is_known(number, known, claim)]


def _is_known(number: Decimal, known: Sequence[Decimal], claim: Sentence) -> bool:
    """A claim's "about 50" may stand for 48."""
    at = bisect_left(known, number)
    nearest = known[max(at - 1, 0) : at + 1]
    if number in nearest:
        return True
    is_year = 1000 <= number <= 2100 and number % 100 != 0
    return claim.is_approximate and not is_year and any(abs(number - each) <= each * _SLACK for each in nearest)


def _moved_number(claim: Sentence, origin: Sentence) -> str | None:
    """A unit that the origin counts differently, though the claim's number occurs somewhere in the sources."""
    ours, theirs = prose.measures(claim.text), prose.measures(origin.text)
    for number, unit in sorted(ours):
        checkpoint()
        given = sorted(other for other, each in theirs if each == unit)
        is_elsewhere = number not in origin.numbers or any(other == number for other, _ in theirs)
        is_replaced = given and not any((other, unit) in ours for other in given)
        if is_replaced and is_elsewhere and number in claim.numbers and not _is_known(number, given, claim):
            return f"the source has {given[0]} where this has {number}"
    return None


def _swapped_name(claim: Sentence, origin: Sentence) -> str | None:
    ours = [word for root, word in prose.names(claim.text).items() if root not in origin.terms]
    theirs = [word for root, word in prose.names(origin.text).items() if root not in claim.terms]
    # A name that the sources use nearby may stand for their "it" or "he".
    if re.search(r"\b(?:it|its|he|his|she|her|they|their)\b", origin.text, re.I):
        ours = [word for word in ours if word not in origin.before]
    return f"the source names {' '.join(theirs[:3])}, not {' '.join(ours[:3])}" if ours and theirs else None


def _flipped_negation(claim: Sentence, origin: Sentence) -> str | None:
    clauses = SentenceIndex(origin.clauses)
    for ours in (clause for clause in claim.clauses if len(clause.terms) > 1 or len(claim.clauses) == 1):
        alike = [each for each in clauses.origins(ours) if ours.share_in(each) == 1 or len(ours.terms) > 3]
        if alike and all(disagree(ours.text, theirs.text) for theirs in alike):
            return "the source says the opposite"
    return None


def disagree(ours: str, theirs: str) -> bool:
    """Whether one clause denies what the other states."""
    if prose.is_negated(ours) == prose.is_negated(theirs):
        return False
    negated, other = (ours, theirs) if prose.is_negated(ours) else (theirs, ours)
    before, after = prose.NEGATION.split(prose.plain(negated), maxsplit=1)
    denied = prose.terms(after) or prose.terms(before)
    # "Cannot fly" agrees with "flightless", and "eats worms" with "eats worms and no seeds".
    implied = set(_IMPLIED_NO.findall(other)) - set(_IMPLIED_NO.findall(negated))
    return not implied and next(iter(denied), None) in prose.terms(other)


def implies_no(text: str) -> bool:
    """Whether it has a word that denies without a "not", such as "untouched" or "banned"."""
    return _REFUSAL.search(text) is not None
