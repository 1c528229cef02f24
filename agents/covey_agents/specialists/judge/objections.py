"""Finding the words of an answer that an objection points at."""

import re

from covey_agents.specialists.judge import prose
from covey_agents.specialists.judge.ballots import Ballot

_QUOTATION = re.compile(r"""["“`]([^"“”`]+)["”`]|(?<!\w)['‘]([^'‘’]+)['’](?!\w)""")
_TOKEN = re.compile(r"\w+|[^\w\s.,;:!?'\"“”‘’`*…]")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
"""Letters of the scripts that put no space between words."""
_MOST_QUOTES = 20


def quoted_words(ballot: Ballot, answer: str) -> list[str]:
    """What the ballot lists as faulty, or else quotes in its feedback, that is in the answer."""
    whole = _normal(answer)
    in_feedback = [double or single for double, single in _QUOTATION.findall(ballot.feedback)]
    for quotes in (ballot.sentences or [], in_feedback):
        if found := [each for each in quotes[:_MOST_QUOTES] if _points_at(each, whole)]:
            return list(dict.fromkeys(found))
    return []


def sentences_with(quotes: list[str], answer: str) -> list[str]:
    """The sentences of the answer that the quotations touch. All of them, if one cannot be placed."""
    sentences = {sentence: _normal(sentence) for sentence in prose.sentences(answer)}
    found: list[str] = []
    for part in (_normal(part) for quote in quotes for part in prose.sentences(quote)):
        found += [sentence for sentence, normal in sentences.items() if part in normal] or sentences
    return list(dict.fromkeys(found))


def _points_at(quote: str, whole: str) -> bool:
    """Whether the quotation is the `whole` normalized answer, or a part that says something. "The" does not."""
    normal = _normal(quote)
    if not normal.strip() or normal not in whole:
        return False
    has_content = bool(prose.terms(quote) or prose.numbers(quote) or _UNSPACED.search(quote))
    return has_content or normal == whole or prose.is_negated(quote)


def _normal(text: str) -> str:
    """The text without case, accents and punctuation. Each word has a space on both sides, to match only whole."""
    tokens = _TOKEN.findall(_UNSPACED.sub(r" \g<0> ", prose.plain(text).casefold()))
    return f" {' '.join(tokens)} "
