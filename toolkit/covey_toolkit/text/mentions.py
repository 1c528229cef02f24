"""The numbers and dates that a text mentions, however it writes them."""

import math
import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from functools import cached_property

_FIGURE = re.compile(r"\d+(?:[.,'’]\d+)*|(?<![\w.])\.\d+")
_SPACED = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)")
_MINUS = re.compile(r"(?:(?<![\w%)-])[-−][$€£]?|minus )$")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_LONGEST_FIGURE = 40
_WITH_POINT = re.compile(r"(?:\d{1,3}(?:[,'’ ]\d{2,3})*[,'’ ]\d{3}|\d*)(?:\.\d+)?")
_SCALE = re.compile(r" ?(%|percent|k|thousand|m|million|bn|billion)(?!\w)")
_SCALES = {"%": 0.01, "percent": 0.01, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
_WORDS |= {"once": 1, "single": 1, "twice": 2, "both": 2, "pair": 2}
_FACTORS = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6}
_WORD = "|".join([*_WORDS, *_FACTORS])
_SPELT = re.compile(rf"\b(?:{_WORD})(?:(?:[ -]|(?:(?<=hundred)|(?<=thousand)) and )(?:{_WORD})){{0,8}}\b")

# English, German, French, Spanish, Italian, Portuguese and Dutch, by how each name starts.
_MONTHS = (
    *("jan|ene|gen", "feb|fév|fev", "mar|mär|maa|mrt", "apr|avr|abr", "may|mai|mag|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|aoû|aou|ago", "sep|set", "oct|okt|ott|out", "nov", "dec|déc|dez|dic"),
)
_DAY = r"0?{day}(?:st|nd|rd|th|er|º|\.)?"
_NUMERIC_DATE = re.compile(r"(?<!\d)(\d{1,4}) ?[-/.年] ?(\d{1,2}) ?[-/.月] ?(\d{1,4})(?!\d)")


class Mentions:
    def __init__(self, text: str) -> None:
        self._text = unicodedata.normalize("NFKC", text).casefold()

    def has_number(self, value: float) -> bool:
        """Whether some figure or word can be read as this number."""
        return abs(value) < 1e300 and any(math.isclose(value, each, rel_tol=1e-13) for each in self._numbers)

    def new_figures(self, text: str) -> Iterator[str]:
        """The figures of another text that this one does not have."""
        for figure in _FIGURE.findall(text):
            is_copied = re.search(rf"(?<!\d){re.escape(figure)}(?!\d)", self._text)
            if not is_copied and not any(map(self.has_number, _readings(figure))):
                yield figure

    def has_date(self, wanted: date) -> bool:
        """Whether the day, the month and the year are all there. 3/4/25 can be read in either order."""
        years = (wanted.year, wanted.year % 100)
        for found in _NUMERIC_DATE.findall(self._text):
            first, second, third = map(int, found)
            if first in years and (second, third) == (wanted.month, wanted.day):
                return True
            if third in years and sorted((first, second)) == sorted((wanted.month, wanted.day)):
                return True
        day, month = _DAY.format(day=wanted.day), rf"(?:{_MONTHS[wanted.month - 1]})[^\W\d]{{0,7}}\.?"
        in_words = rf"(?<!\d){day}[ /-]?(?:of |de )?{month}|\b{month}[ /-](?:the )?{day}(?!\d)"
        year = rf"(?:,? (?:de |of )?|[/-]|,)(?:{wanted.year}|['’]?{wanted.year % 100:02})(?![\d:])"
        return f"{wanted:%Y%m%d}" in self._text or bool(re.search(f"(?:{in_words}){year}", self._text))

    @cached_property
    def _numbers(self) -> set[float]:
        numbers = {_spelt(found) for found in _SPELT.findall(self._text)}
        for figure in (*_FIGURE.finditer(self._text), *_SPACED.finditer(self._text)):
            signs = self._signs_before(figure.start())
            readings = [sign * each for each in _readings(figure[0]) for sign in signs]
            numbers.update(readings)
            if scale := _SCALE.match(self._text, figure.end()):
                numbers.update(each * _SCALES[scale[1]] for each in readings)
        return numbers

    def _signs_before(self, start: int) -> tuple[int, ...]:
        """A hyphen after a word or a figure is no minus. Brackets may be an accountant's."""
        before = self._text[max(0, start - 8) : start]
        if _MINUS.search(before):
            return (-1,)
        return (1, -1) if before.rstrip("$€£").endswith("(") else (1,)


def _readings(figure: str) -> list[float]:
    """A figure's values with a decimal point and with a decimal comma. One that is neither is a list, as 3,4,5 is."""
    if len(figure) > _LONGEST_FIGURE:
        return []
    forms = [figure] if _THOUSANDS.fullmatch(figure) else [figure, figure.translate(str.maketrans(".,", ",."))]
    readings = [float(re.sub(r"[^\d.]", "", form)) for form in forms if _WITH_POINT.fullmatch(form)]
    return readings or [float(part) for part in re.findall(r"\d+", figure)]


def _spelt(words: str) -> float:
    total = group = 0
    for word in re.findall(r"\w+", words):
        if word in _FACTORS:
            group = max(group, 1) * _FACTORS[word]
            if _FACTORS[word] >= 1000:
                total, group = total + group, 0
        else:
            group += _WORDS.get(word, 0)
    return total + group
