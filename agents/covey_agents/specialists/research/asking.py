"""What kind of thing an English question asks for, and whether a text has one."""

import re
from collections.abc import Collection
from itertools import pairwise

from covey_toolkit.text.relevance import content_words, terms
from covey_toolkit.text.stemming import stem

_LENGTHS = r"[ck]?m|\w*met(?:re|er)s?|miles?|f[eo]{2}t|ft|inch(?:es)?|yards?"
_TIMES = r"seconds?|minutes?|hours?|days?|nights?|weeks?|months?|years?|decades?|centur(?:y|ies)"
_SIGNS = {
    "how (?:big|large)": rf"{_LENGTHS}|ha|hectares?|acres?|square|sq|lit(?:re|er)s?|k?g|\w*grams?|tonn?e?s?|[kmgt]b"
    r"|siz\w+|area|cover\w*|hold\w*|capacity|population|big\w*|larg\w+|small\w*",
    "how old": rf"{_TIMES}|aged?|old|born|built|founded|dates?|\d{{4}}",
    "how far": rf"{_LENGTHS}|{_TIMES}|far|away|distan\w+",
    "how long": rf"{_LENGTHS}|{_TIMES}|long|length|last\w*|until|since|from|\d{{4}}",
    "how often": rf"{_TIMES}|every|each|once|twice|times|\w+ly|often|never|always",
    "where": r"in|on|near|by|from|to|beside|between|along|under|behind|off|(?:north|south|east|west)\w*|lies|located",
    "why": r"because|since|as|so|due|owing|reasons?|caus\w+|therefore|thus|to|for|after|when|le[ad]+|result\w*",
}
_KINDS = [
    (re.compile(rf"^\W*(?:and )?({asked})\b", re.IGNORECASE), re.compile(rf"(?<![^\W\d])(?:{signs})\b", re.IGNORECASE))
    for asked, signs in _SIGNS.items()
]
_FOCUS = re.compile(
    r"\bwhat(?:['’]s| is| was| are| were) the ((?:\w+ ){1,3}?\w+)(?= (?:of|at|in|on|for|near)\b|\W*$)", re.IGNORECASE
)


def kind_lacking(question: str, text: str) -> str | None:
    """The question's words for a size, an age, a place, a reason or the like, if the text shows no sign of one."""
    for asked, signs in _KINDS:
        if found := asked.search(question):
            return None if signs.search(text) else found[1].lower()
    return None


def has_another_focus(question: str, text: str, missing: Collection[str]) -> bool:
    """Whether the text has another word in the place of the noun asked for: "annual rent" for "the annual yield".

    `missing` are the question's terms of which the text has no form and no synonym.
    """
    focus = _FOCUS.search(question)
    words = content_words(focus[1]) if focus else []
    if len(words) < 2 or stem(words[-1]) not in missing:
        return False
    asked = terms(question)
    for word, following in pairwise(text.casefold().split()):
        if word == words[-2] and (other := terms(following)) and other[0].isalpha() and other[0] not in asked:
            return True
    return False
