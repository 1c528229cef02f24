"""English text as the checks read it: statements, terms, numbers and names."""

import re
from decimal import Decimal
from functools import lru_cache

from covey_agents.specialists.judge.cancellation import checkpoint
from covey_toolkit.text.accents import unaccented
from covey_toolkit.text.sentences import split_sentences
from covey_toolkit.text.stemming import stem

FENCE = re.compile(r"^[ \t]*+```++[ \t]*+([\w+#-]*+)[^\n]*+\n(.*?)(?:^[ \t]*+```+|\Z)", re.M | re.S)
NEGATION = re.compile(r"\b(?:not(?! only| just)|no|never|cannot|neither|nor|none|without|unable)\b|n't\b", re.I)
APPROXIMATE = re.compile(r"\b(?:about|around|roughly|approximately|nearly|almost|some|over|under|than)\b|~", re.I)

_LIST_MARK = re.compile(r"^\s*(?:[-*•#>+]+\s+|\(?\d{1,2}[.)]\s+)+")
_POINTER = re.compile(
    r"\[\d+(?:[,-] ?\d+)*\]|\b(?:passage|source|step|method|option|document)s? #?\d{1,2}\b(?:(?:,|,? and| &) \d\b)*",
    re.I,
)
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?")

# "One" is left out: it is a pronoun more often than a count.
_NUMBER_WORDS = """
    two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
    nineteen twenty thirty forty fifty sixty seventy eighty ninety
"""
_SPELLED = dict(zip(_NUMBER_WORDS.split(), [*range(2, 20), *range(20, 100, 10)], strict=True))
_COMPOUND = re.compile(r"\b([a-z]{3,5}ty)-([a-z]+)\b")

_GRAMMAR = """
    a about above across after again against all almost along already also although always am among an and another any
    anything are around as at be because been before being below between both but by can cannot could did do does doing
    done down during each either else enough etc even ever every few for from further get got had has have having he
    her here hers him his how however i if in into is it its itself just least less let like many may me might more
    most much must my neither never no none nor not now of off often on once one only onto or other others otherwise our
    out over own per quite rather same several shall she should since so some something sometimes still such than that
    the their them themselves then there therefore these they this those though through thus to too toward towards
    under unless until up upon us very via was we well were what when where whereas whether which while who whom whose
    why will with within without would yes yet you your yourself don't doesn't didn't isn't aren't wasn't weren't can't
    won't
"""
_DISCOURSE = """
    according additionally alternatively answer approximately based brief briefly conclusion context contrast describe
    detail difference different example explain finally first follow furthermore generally given hand help hope
    important include indicate information instance lastly main mean mention moreover next note overall passage please
    provide question refer regarding respectively roughly say said second source specific specifically state step
    suggest summary sure text third typically unable use usually various way
"""


def plain(text: str) -> str:
    """`text` without accents and typographic apostrophes."""
    return unaccented(text.replace("’", "'"))


def sentences(text: str) -> list[str]:
    """The sentences and list items of `text`, without their bullets."""
    found = []
    for line in text.splitlines():
        checkpoint()
        parts = split_sentences(_LIST_MARK.sub("", line).strip())
        found += [part for part in parts if any(map(str.isalnum, part))]
    return found


def words(text: str) -> list[str]:
    checkpoint()
    return [word.removesuffix("'s") for word in _WORD.findall(plain(text))]


@lru_cache(maxsize=1)
def _empty_stems() -> frozenset[str]:
    return frozenset(map(stem, [*_GRAMMAR.split(), *_DISCOURSE.split(), *_SPELLED]))


def terms(text: str) -> dict[str, str]:
    """The words that carry content, in order: each one's stem, and how it was written."""
    found = {}
    for word in words(text):
        checkpoint()
        root = stem(word)
        if len(word) > 1 and root not in _empty_stems() and "'" not in root:
            found[root] = word
    return found


def numbers(text: str) -> set[Decimal]:
    """The quantities in `text`, in figures or in words. Citation marks and "step 2" are none."""
    text = _COMPOUND.sub(_in_figures, _POINTER.sub(" ", plain(text)).lower())
    spelled = {Decimal(_SPELLED[word]) for word in words(text) if word in _SPELLED}
    return spelled | {Decimal(figure.replace(",", "")) for figure in _NUMBER.findall(text)}


def without_pointers(text: str) -> str:
    """`text` made plain, with no citation marks, and with "twenty-one" in figures."""
    return _COMPOUND.sub(_in_figures, _POINTER.sub(" ", plain(text)))


def _in_figures(compound: re.Match[str]) -> str:
    tens = _SPELLED.get(compound[1])
    units = 1 if compound[2] == "one" else _SPELLED.get(compound[2])
    return str(tens + units) if tens and units else compound[0]


def is_negated(text: str) -> bool:
    return NEGATION.search(plain(text)) is not None


def names(sentence: str) -> dict[str, str]:
    """The terms that look like proper names. Any first word has a capital, so it counts only if it is uninflected."""
    first = next(iter(words(sentence)), "")
    return {
        root: word
        for root, word in terms(sentence).items()
        if word[0].isupper() and not (word == first and word.endswith(("s", "ing", "ly", "ed")))
    }


def measures(text: str) -> set[tuple[Decimal, str]]:
    """Each number in figures, with the stem of the term that follows it: "4 eggs" gives (4, "egg")."""
    # The word is optional, so that a long number without one is passed over once, and not again from each digit.
    found = re.findall(rf"({_NUMBER.pattern})(?: ?([^\W\d_]+))?", _POINTER.sub(" ", plain(text)))
    return {(Decimal(figure.replace(",", "")), unit) for figure, word in found for unit in terms(word)}
