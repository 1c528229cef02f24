"""Whether a passage answers a question, and is not only on its subject.

It is told by words and meanings, and then by a reader model if there is one. The constants were fitted
to model-written articles, notes and questions, and none to XQuAD, which measures them.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from covey_agents.specialists.research.asking import has_another_focus, kind_lacking
from covey_agents.specialists.research.evidence import Evidence, weigh
from covey_agents.specialists.research.excerpts import rows_asked, units_of
from covey_agents.specialists.research.settings import ResearchSettings
from covey_core.context import Passage
from covey_toolkit.text.embeddings import get_encoder
from covey_toolkit.text.reader import get_reader
from covey_toolkit.text.relevance import content_words, terms
from covey_toolkit.text.sentences import split_sentences
from covey_toolkit.text.stemming import stem

_WEIGHT_OF_ALL_TERMS = 1.5
_WEIGHT_OF_ASKED_TERMS = 1.2
_WEIGHT_OF_MEANING = 6.5
_COST_OF_A_MISSING_NAME = 2.6
_COST_OF_A_MISSING_FIGURE = 1.8
_ENOUGH = 3.9
_ENOUGH_BY_WORDS = 0.5
_LEAST_ASKED = 0.1
_MOST_STRANGE = 0.5
"""The share of what is asked that may be words which no document has, in any form."""
_MOST_STRANGE_NOUNS = 0.3
"""People reword a verb freely, but a noun that no document has is most often another thing."""
_UNLIKE, _AKIN, _SYNONYM, _ALIKE = 0.4, 0.5, 0.62, 0.7
"""Cosines of two words."""
_SHARED_START = 5
_MOST_UNITS = 40
_MOST_READ = 3
_WEIGHT_OF_RANK = 6.0
_ABSENT, _UNLIKELY, _SURE = -8, -5, 4
"""Margins of the reader's."""

_LIGHT_WORDS = """
    get got give make made take took taken go went use happen say said tell mention kind type sort name call known each
    per some one also ever just exactly roughly please need want know find show list describe explain thing part
    example according did done about there during up out over other another most long often far big large old
"""
_LIGHT = frozenset(map(stem, _LIGHT_WORDS.split()))
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+|\b\d+\b")
_NOUN = re.compile(r"\b(?:the|an?|many|much|for|in|at|on|of)\s+(?=(\w+))", re.IGNORECASE)
_ASKS_WHAT = re.compile(r"\b(?:what|when|where|who[ms]?|whose|which|why|how)s?\b", re.IGNORECASE)
_ASKS_FOR_A_FIGURE = re.compile(r"\b(?:how (?:many|much)|what (?:year|date|percent\w*))\b", re.IGNORECASE)
_FIGURE = re.compile(
    r"\d|\b(?:no|none|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|hundreds?|thousands?"
    r"|[mb]illions?|half|third|quarter|dozens?|single|both|once|twice|few|several|free|\w+day)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Support:
    is_answer: bool
    score: float
    """Orders the passages of one question."""
    missing: list[str]
    """The question's words of which the passage has no form and no synonym."""


def weigh_documents(query: str, ranked: Sequence[Passage]) -> list[Evidence]:
    """A search's passages as evidence. Only the first few can be relevant, and the best supported of them leads."""
    evidence = weigh(query, ranked)
    supports = [_reread(support_of(query, passage), query, passage) for passage in ranked[:_MOST_READ]]
    # The search's own order counts too: it knows the whole passage, and the support mostly one sentence.
    merits = [each.score + _WEIGHT_OF_RANK * passage.score for each, passage in zip(supports, ranked, strict=False)]
    order = sorted(range(len(supports)), key=lambda at: (not supports[at].is_answer, -merits[at]))
    read = [
        replace(evidence[at], score=leader.score, relevant=supports[at].is_answer, missing=supports[at].missing)
        for at, leader in zip(order, evidence, strict=False)
    ]
    return read + [replace(each, relevant=False) for each in evidence[_MOST_READ:]]


def support_of(query: str, passage: Passage) -> Support:
    units = units_of(passage.text)
    question = _question_in(query)
    written = {stem(word): word for word in content_words(question)}
    written = {term: word for term, word in written.items() if term not in _LIGHT} or written
    if not written or not units:
        return Support(bool(units), 0, [])
    weights = {term: passage.rarities.get(term, 1.0) for term in written}
    titled = set(terms(f"{passage.title} {passage.file or ''}"))
    held = titled.union(terms(passage.text))
    best, meaning = _best_unit(question, weights, units)
    rows = rows_asked(question, passage.text) if f"{units[best].partition(': ')[0]} |" in passage.text else None
    if rows == []:  # Each of its values stands in some row, but no row has them all.
        return Support(False, 0, [])
    around = " ".join(rows or units[max(best - 1, 0) : best + 2])
    nearness = _nearness({term: word for term, word in written.items() if not _has(held, term)}, around)
    names = {stem(word) for word in _NAME.findall(question)} & written.keys()
    missing = [term for term, near in nearness.items() if near < _SYNONYM or term in names]
    words = [written[term] for term in missing]
    if kind := kind_lacking(question, around):
        words.insert(0, kind)
    # In "How big is Lake Bled?" every term only names the subject, so finding them all shows nothing.
    is_only_on_subject = kind is not None and not written.keys() - names - titled
    if is_only_on_subject or has_another_focus(question, around, missing):
        return Support(False, 0, words)

    def share(some: Collection[str]) -> float:
        credits = {term: np.clip((nearness.get(term, 1) - _UNLIKE) / (_ALIKE - _UNLIKE), 0, 1) for term in some}
        return float(np.average(list(credits.values()), weights=[weights[term] for term in credits]))

    lacks_name = not names.isdisjoint(missing)
    if meaning is None:
        return Support(share(written) >= _ENOUGH_BY_WORDS and not lacks_name, share(written), words)
    # Names and the title's words say what it is about. The rest is what is asked of that.
    asked = written.keys() - names - titled or written.keys()
    lacks_figure = _ASKS_FOR_A_FIGURE.search(question) is not None and not _FIGURE.search(around)
    score = _WEIGHT_OF_ALL_TERMS * share(written) + _WEIGHT_OF_ASKED_TERMS * share(asked) + _WEIGHT_OF_MEANING * meaning
    score -= _COST_OF_A_MISSING_NAME * lacks_name + _COST_OF_A_MISSING_FIGURE * lacks_figure
    strange = [term for term in missing if weights[term] == 1 and (nearness[term] < _AKIN or term in names)]
    nouns = {stem(word) for word in _NOUN.findall(question)}.intersection(strange)
    is_strange = len(strange) > _MOST_STRANGE * len(asked) or len(nouns) > _MOST_STRANGE_NOUNS * len(asked)
    is_strange = is_strange or not names.isdisjoint(strange)
    is_whole = not lacks_figure and all(_has(titled.union(terms(around)), term) for term in written)
    is_likely = score >= _ENOUGH and share(asked) >= _LEAST_ASKED and not is_strange
    return Support(is_whole or is_likely, score, words)


def _question_in(query: str) -> str:
    question = next((each for each in reversed(split_sentences(query)) if each.endswith("?")), query)
    return question if len(terms(question)) > 1 else query


def _reread(support: Support, query: str, passage: Passage) -> Support:
    """The reader's say. It was taught on questions that ask what, who or when, so it says less about any other."""
    question, encoder = _question_in(query), get_encoder()
    is_open = _ASKS_WHAT.search(question) is not None
    if support.is_answer and not support.missing and rows_asked(question, passage.text):
        return support  # It reads tables badly.
    if not (support.is_answer or support.score > 0) or not (is_open or support.missing):
        return support
    is_english = encoder is None or encoder.can_read(question.lower())
    reader = get_reader(ResearchSettings.load().reader_model) if is_english else None
    if reader is None:
        return support
    margin = reader.margin(question, f"{passage.title}. {passage.text}")
    if support.is_answer:
        return replace(support, is_answer=margin > (_UNLIKELY if is_open and support.missing else _ABSENT))
    lacks_name = not set(_NAME.findall(question)).isdisjoint(support.missing)
    return replace(support, is_answer=margin > _SURE and not lacks_name)


def _has(held: Collection[str], term: str) -> bool:
    if term in held or len(term) < _SHARED_START or not term.isalpha():
        return term in held
    return any(other.startswith(term[:_SHARED_START]) for other in held)


def _best_unit(question: str, weights: dict[str, float], units: list[str]) -> tuple[int, float | None]:
    """The place of the unit that is most like the question, and the highest cosine of any. None without an encoder."""
    held = [set(terms(unit)) for unit in units]
    found = [sum(weight for term, weight in weights.items() if _has(each, term)) for each in held]
    shares = np.array(found) / sum(weights.values())
    encoder = get_encoder()
    if encoder is None:
        return int(shares.argmax()), None
    likely = np.argsort(-shares, kind="stable")[:_MOST_UNITS]
    cosines = encoder.encode([units[at] for at in likely]) @ encoder.encode([question])[0]
    return int(likely[np.argmax(cosines + shares[likely] / 2)]), float(cosines.max())


def _nearness(words: dict[str, str], text: str) -> dict[str, float]:
    """For each term, how near its word comes to any word of the text."""
    encoder, others = get_encoder(), list(dict.fromkeys(content_words(text)))
    if encoder is None or not words or not others:
        return dict.fromkeys(words, 0.0)
    cosines = encoder.encode(list(words.values())) @ encoder.encode(others).T
    return dict(zip(words, cosines.max(axis=1).tolist(), strict=True))
