"""Ways in which a sentence can contradict its sources while using nearly their words."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property

from covey_agents.specialists.judge import prose

SAME_STATEMENT = 0.6
"""The share of a claim's terms that a source sentence must hold to be taken as its origin."""
NEAR_COPY = 0.8
"""The share that each must hold of the other, where a claim is one of many and a chance likeness is likelier."""

_CLAUSE_END = re.compile(r"[;:()]|,? \b(?:but|while|whereas|although|though|because|and|so|if|unless|which)\b|, ")
_APPROXIMATE = re.compile(r"\b(?:about|around|roughly|approximately|nearly|almost|some|over|under|than)\b|~", re.I)
_IMPLIED_NO = re.compile(
    r"\b(?:\w{3,}less|non\w+|un[a-z]{4,}|in\w+ble|lack\w*|avoid\w*|fail\w*|rarely|only|rather|instead)\b", re.I
)

# Words of one group exclude each other, yet an encoder finds them as alike as synonyms. Slashes join words that agree.
_EXCLUSIVE = """
    large/larger/largest/big/bigger/biggest small/smaller/smallest/tiny; high/higher/highest low/lower/lowest;
    long/longer/longest/tall/taller/tallest short/shorter/shortest; fast/faster/fastest slow/slower/slowest;
    heavy/heavier/heaviest lighter/lightest; old/older/oldest young/younger/youngest; hot/warm cold/cool; wet dry;
    increase/rise/rose/grow/grew/raise decrease/fall/fell/decline/reduce/shrink; win/won lose/lost; male female;
    early/earlier late/later; common/abundant rare/scarce; safe dangerous/unsafe; legal illegal; true false;
    day/daytime/diurnal night/nocturnal; north/northern south/southern; east/eastern west/western; maximum minimum;
    spring summer autumn winter; red orange yellow green blue purple pink brown black white grey/gray
"""


@cache
def _exclusive() -> dict[str, tuple[int, int]]:
    return {
        prose.stem(word): (group, side)
        for group, line in enumerate(_EXCLUSIVE.split(";"))
        for side, alike in enumerate(line.split())
        for word in alike.split("/")
    }


@dataclass(frozen=True)
class Sentence:
    text: str
    before: str = ""
    """The earlier text of its source."""

    @cached_property
    def terms(self) -> dict[str, str]:
        return prose.terms(self.text)

    @cached_property
    def clauses(self) -> list["Sentence"]:
        return [Sentence(part) for part in _CLAUSE_END.split(self.text)]

    def share_in(self, other: "Sentence") -> float:
        return len(self.terms.keys() & other.terms.keys()) / max(len(self.terms), 1)


def origins(claim: Sentence, sources: list[Sentence]) -> list[Sentence]:
    """The source sentences that `claim` most nearly restates. A conflict counts only if it is with all of them."""
    shares = [claim.share_in(each) for each in sources]
    best = max([SAME_STATEMENT, *shares])
    return [each for each, share in zip(sources, shares, strict=True) if share == best]


def find_conflict(claim: Sentence, sources: list[Sentence], *, near_copies_only: bool) -> str | None:
    found = origins(claim, sources)
    if near_copies_only and any(min(claim.share_in(each), each.share_in(claim)) < NEAR_COPY for each in found):
        return None
    for conflict in (_moved_number, _swapped_name, _opposite_word, _flipped_negation):
        reasons = [conflict(claim, origin) for origin in found]
        if reasons and all(reasons):
            return reasons[0]
    return None


def unknown_numbers(claim: str, known: set[Decimal]) -> list[Decimal]:
    """The claim's numbers that are not among `known`. "About 50" may stand for 48."""
    slack = Decimal("0.05") if _APPROXIMATE.search(claim) else 0

    def is_known(number: Decimal) -> bool:
        is_year = 1000 <= number <= 2100 and number % 100 != 0
        return number in known or (not is_year and any(abs(number - each) <= each * slack for each in known))

    return sorted(number for number in prose.numbers(claim) if not is_known(number))


def _moved_number(claim: Sentence, origin: Sentence) -> str | None:
    """A unit that the origin counts differently, though the claim's number occurs somewhere in the sources."""
    ours, theirs = prose.measures(claim.text), prose.measures(origin.text)
    for number, unit in sorted(ours):
        given = {other for other, each in theirs if each == unit}
        is_elsewhere = number not in prose.numbers(origin.text) or any(other == number for other, _ in theirs)
        is_replaced = given and not any((other, unit) in ours for other in given)
        if is_replaced and is_elsewhere and number in unknown_numbers(claim.text, given):
            return f"the source has {min(given)} where this has {number}"
    return None


def _swapped_name(claim: Sentence, origin: Sentence) -> str | None:
    ours = [word for root, word in prose.names(claim.text).items() if root not in origin.terms]
    theirs = [word for root, word in prose.names(origin.text).items() if root not in claim.terms]
    # A name that the sources use nearby may stand for their "it" or "he".
    if re.search(r"\b(?:it|its|he|his|she|her|they|their)\b", origin.text, re.I):
        ours = [word for word in ours if word not in origin.before]
    return f"the source names {' '.join(theirs[:3])}, not {' '.join(ours[:3])}" if ours and theirs else None


def _opposite_word(claim: Sentence, origin: Sentence) -> str | None:
    if prose.is_negated(claim.text) != prose.is_negated(origin.text):
        return None
    ours, theirs = (
        {_exclusive()[root]: word for root, word in each.terms.items() if root in _exclusive()}
        for each in (claim, origin)
    )
    for place in sorted(ours.keys() - theirs.keys()):
        for other in sorted(theirs.keys() - ours.keys()):
            if place[0] == other[0]:
                return f"the source says {theirs[other]}, not {ours[place]}"
    return None


def _flipped_negation(claim: Sentence, origin: Sentence) -> str | None:
    for ours in (clause for clause in claim.clauses if len(clause.terms) > 1 or len(claim.clauses) == 1):
        alike = [each for each in origins(ours, origin.clauses) if ours.share_in(each) == 1 or len(ours.terms) > 3]
        if alike and all(_disagree(ours.text, theirs.text) for theirs in alike):
            return "the source says the opposite"
    return None


def _disagree(ours: str, theirs: str) -> bool:
    if prose.is_negated(ours) == prose.is_negated(theirs):
        return False
    negated, other = (ours, theirs) if prose.is_negated(ours) else (theirs, ours)
    before, after = prose.NEGATION.split(prose.plain(negated), maxsplit=1)
    denied = prose.terms(after) or prose.terms(before)
    # "Cannot fly" agrees with "flightless", and "eats worms" with "eats worms and no seeds".
    implied = set(_IMPLIED_NO.findall(other)) - set(_IMPLIED_NO.findall(negated))
    return not implied and next(iter(denied), None) in prose.terms(other)
