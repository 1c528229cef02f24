"""What a sentence asks of the checklist, and which of its words an answer has accounted for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from covey_agents.specialists.birds.checklist import Checklist, Match, get_checklist
from covey_agents.specialists.birds.checklist.species import CATEGORIES
from covey_agents.specialists.birds.checklist.spelling import WORD, fold, words_of
from covey_agents.specialists.birds.taxonomy import phrases
from covey_agents.specialists.birds.taxonomy.phrases import SUBJECT, Ask
from covey_agents.specialists.birds.taxonomy.selection import Selection
from covey_agents.specialists.birds.taxonomy.statuses import STATUS, combined, status_of
from covey_agents.specialists.birds.taxonomy.subjects import Subject, find_subjects

LONGEST_READ = 5000

Span = tuple[int, int]

_NOT = (
    r"(?:(?:are|is|do|does)n'?t|not|non|never|neither|no longer|other than|except(?: for)?|excluding|outside(?: of)?"
    r"|apart from|aside from|besides|without|minus|leaving out)"
)
_DENIAL = re.compile(
    rf"\b{_NOT}\b(?=[\s-]*(?:\b(?:in|of|an?|the|part|members?|belongs?|to|placed|from|currently|globally|considered"
    r"|counting|including|ones|those|yet)\s+)*$)"
)
_ANOTHER = re.compile(r"\s*(?:,|/|&|\+|,? ?\b(?:and|or|nor|plus|vs|versus)\b\.?)\s*(?:(?:the|an?|in|of)\s+)*")
_INSTEAD = re.compile(r",\s*(?:the|an?)\s+")
_AUXILIARY = re.compile(
    r"(?:^|[.?!:;,—–]|\s-\s|\s{4})\W*(?:(?:so|and|but|hi|hey|ok|please)\W+)*((?:is|are|do|does|has|have|was|were|would)(?:n'?t)?)\b"
    r"|\b(?:whether|if)\b|\b(?:right|correct|true)\W*$|(?:isn'?t it|aren'?t they)\W*$|(?=\b(?:same|related)\b)"
)
_CLAUSE_END = re.compile(r"[.!:;,—–]\s+|\s-\s")
_OPENS_A_QUESTION = re.compile(
    r"\W*(?:(?:so|but|and|just|please)\s+)*(?:what'?s?|which|who'?s?|how|is|are|do|does|can|could|list|give|tell)\b",
    re.I,
)
_FIXED_FACTS = {"code", "scientific name", "English name", "meaning", "history", "family", "genus", "order"}
"""What is the same of a bird wherever, whenever and by whomever it was seen."""
_DOUBT = re.compile(r"\b(?:like|similar|resembl\w+|looked|but|not|except|than|cross|or|maybe|perhaps)\b|n['’]t", re.I)
_ASKS_WHICH = re.compile(r"\b(?:what(?:'?s)?|which|how many)\b(?! about)")


@dataclass
class Question:
    text: str
    subjects: list[Subject] = field(default_factory=list)
    statuses: list[str] = field(default_factory=list)
    place: str | None = None
    is_yes_or_no: bool = False
    earlier: Selection | None = None
    """The list that a follow-up narrows."""
    page: int = 1
    phrases: dict[Ask | str, list[Span]] = field(default_factory=dict)
    """Where it has each `Ask`, its "statuses", its "place" and its "denials"."""
    unknown: list[Span] = field(default_factory=list)
    """The words that mean nothing here."""
    _answered: set[Ask | str] = field(default_factory=set)
    _dropped: list[Span] = field(default_factory=list)

    @property
    def names(self) -> list[Match]:
        return [each.match for each in self.subjects if each.match]

    @property
    def taxa(self) -> list[str]:
        """Orders, families, genera and everyday groups."""
        return [each.text for each in self.subjects if not each.match]

    def asks(self, *asks: Ask) -> bool:
        return any(ask in self.phrases for ask in asks)

    def answer(self, *asks: Ask | str) -> bool:
        """Note that the answer gives these, and return whether any was asked for."""
        self._answered.update(asks)
        return any(ask in self.phrases for ask in asks)

    @property
    def is_partly_answered(self) -> bool:
        """Whether the answer gives something that was asked for in so many words."""
        is_list = bool(self.taxa) and re.search(r"\b(?:list|which|species|name)\b", self.text, re.IGNORECASE)
        return bool(is_list or (self._answered & self.phrases.keys()) - {"earlier", "all", "some"})

    def drop(self, subjects: Sequence[Subject]) -> None:
        """Note that the answer leaves these subjects out."""
        self._dropped += [(each.start, each.end) for each in subjects]

    def said(self, ask: Ask) -> str:
        """The first phrase that asks for this, in lower case."""
        start, end = self.phrases[ask][0]
        return self.text[start:end].lower()

    def are_listed(self, first: Subject, second: Subject) -> bool:
        """Whether only a comma, an "and" or an "or" stands between two subjects, or one "they" stands for both."""
        between = self.text[first.end : second.start].lower()
        return first.start == second.end or _ANOTHER.fullmatch(between) is not None

    def left_out(self) -> list[str]:
        """The runs of words that the answer has not taken into account, as they were written."""
        spans = [*self.unknown, *self._dropped]
        for ask, found in self.phrases.items():
            spans += [] if ask in self._answered else found
        runs: list[Span] = []
        for start, end in sorted(spans):
            is_filler = phrases.FILLER.issuperset(words_of(self.text[start:end]))
            if is_filler and (start, end) not in self.phrases.get("beyond", ()):
                continue
            if runs and not self.text[runs[-1][1] : start].strip(" -"):
                runs[-1] = (runs[-1][0], max(end, runs[-1][1]))
            else:
                runs.append((start, end))
        return [self.text[start:end] for start, end in runs]


class _Ordinary:
    """The words that a question uses for itself, and so no part of a name unless the name is whole."""

    @staticmethod
    @lru_cache(maxsize=10_000)
    def __contains__(word: object) -> bool:
        said = phrases.corrected(str(word))
        patterns = (STATUS, *phrases.ASKS.values())
        return said in phrases.FILLER or said in _PARTS or any(pattern.fullmatch(said) for pattern in patterns)


_PARTS = frozenset(words_of("concern deficient evaluated risk many except excluding non saw"))


def parse_question(text: str, checklist: Checklist | None = None, places: Sequence[str] = ()) -> Question:
    """Read a saved place first, then names and taxa, and the rest from the words that are left."""
    checklist = checklist or get_checklist()
    question = Question(text.strip())
    read = question.text[:LONGEST_READ]
    if found := _find_place(checklist, read, places):
        question.place, span = found
        question.phrases["place"] = [span]
        read = _blanked(read, span, ",")
    question.subjects = find_subjects(checklist, read, _Ordinary())
    rest = _Rest(read, question.subjects)
    rest.take(phrases.COURTESIES)
    question.is_yes_or_no = rest.is_yes_or_no()
    _read_denied_subjects(question, rest)
    for ask, pattern in phrases.ASKS.items():
        if spans := rest.take(pattern):
            question.phrases[ask] = spans
        if ask == "status":  # After "more threatened", and before "least".
            _read_statuses(question, rest)
    if question.asks("page"):
        question.page = max(1, int(question.said("page").split()[-1]))
    question.unknown = rest.unknown()
    _pass_over_remarks(question)
    if len(question.text) > LONGEST_READ:
        question.unknown.append((LONGEST_READ, min(len(question.text), LONGEST_READ + 40)))
    return question


class _Rest:
    """The words of a question that have not been read yet, in lower case and with slips corrected."""

    def __init__(self, text: str, subjects: Sequence[Subject]) -> None:
        for subject in subjects:
            text = _blanked(text, (subject.start, subject.end), SUBJECT)
        text = re.sub(rf"(?<={SUBJECT})['’]s\b", "  ", text)
        self.text = ""
        self._origins: list[int] = []
        """For each character, its place in the question. A corrected word has another length."""
        for piece in re.finditer(r"\w+|.", text, re.S):
            word = piece[0] if piece[0] in CATEGORIES else phrases.corrected(piece[0].lower().replace("’", "'"))
            self.text += word
            self._origins += [*[piece.start()] * (len(word) - 1), piece.end() - 1]

    def take(self, pattern: re.Pattern[str], start: int = 0, end: int | None = None) -> list[Span]:
        """Read each match of the pattern, and return their places in the question."""
        matches = list(pattern.finditer(self.text, start, len(self.text) if end is None else end))
        for match in matches:
            self.text = _blanked(self.text, match.span(), " ")
        return [self.origin(match.span()) for match in matches]

    def origin(self, span: Span) -> Span:
        return self._origins[span[0]], self._origins[span[1] - 1] + 1

    def place_of(self, origin: int) -> int:
        return self._origins.index(origin)

    def is_yes_or_no(self) -> bool:
        """A denial that only opens the question, as in "Isn't it a parrot?", is read with it."""
        found = _AUXILIARY.search(self.text)
        if found is None or _ASKS_WHICH.search(self.text):
            return False
        if found[0] and found[1] not in ("was", "were"):
            self.text = _blanked(self.text, found.span(1 if found[1] else 0), " ")
        return True

    def unknown(self) -> list[Span]:
        words = re.finditer(rf"{WORD.pattern}|[%$€£<>]", self.text)
        return [self.origin(word.span()) for word in words if fold(word[0]) not in phrases.FILLER and word[0] != "%"]


def _pass_over_remarks(question: Question) -> None:
    """A remark before the question, such as "I'm filling in a spreadsheet", is no condition if it cannot be one."""
    text = question.text[:LONGEST_READ]
    ends = [0, *(end.end() for end in _CLAUSE_END.finditer(text))]
    start = next((end for end in ends if _OPENS_A_QUESTION.match(text, end)), 0)
    asked = {ask for ask, spans in question.phrases.items() if any(at >= start for at, _ in spans)} - {"earlier"}
    is_of_one_bird = len(question.subjects) == len(question.names) == 1 and question.names[0].is_certain
    is_fixed = is_of_one_bird and asked and asked <= _FIXED_FACTS and not _DOUBT.search(text, 0, start)

    def counts(span: Span) -> bool:
        is_chatter = phrases.CHATTER.issuperset(words_of(text[span[0] : span[1]]))
        return span[0] >= start or not (is_fixed or is_chatter)

    question.unknown = list(filter(counts, question.unknown))
    for ask in ("past", "all", "presence", "same"):
        if spans := list(filter(counts, question.phrases.pop(ask, ()))):
            question.phrases[ask] = spans


def _read_denied_subjects(question: Question, rest: _Rest) -> None:
    """A denial runs on through a list, as in "except owls and hawks", but not in "not the crow, the rook"."""
    for at, subject in enumerate(question.subjects):
        before = question.subjects[at - 1] if at else None
        spans = rest.take(_DENIAL, rest.place_of(before.end - 1) if before else 0, rest.place_of(subject.start))
        runs_on = before and before.is_denied and question.are_listed(before, subject)
        if before and at == len(question.subjects) - 1 and _INSTEAD.fullmatch(question.text, before.end, subject.start):
            runs_on = False
        if spans or runs_on:
            question.subjects[at] = replace(subject, is_denied=True)
            question.phrases.setdefault("denials", []).extend(spans)


def _read_statuses(question: Question, rest: _Rest) -> None:
    stated: list[str] = []
    denied: list[str] = []
    spans: list[Span] = []
    last_denied_end = None
    for found in list(STATUS.finditer(rest.text)):
        between = rest.text[last_denied_end : found.start()] if last_denied_end else ""
        denial = rest.take(_DENIAL, max(0, found.start() - 60), found.start())
        is_denied = bool(denial or _ANOTHER.fullmatch(between))
        status = status_of(found[0])
        if is_denied and status.startswith("not ") and status != "not evaluated":
            is_denied, status = False, status.removeprefix("not ")
        (denied if is_denied else stated).append(status)
        last_denied_end = found.end() if is_denied else None
        spans += [*denial, *rest.take(re.compile(".+"), *found.span())]
    if spans:
        rest.take(re.compile(r"\bnor\b"))
        question.statuses = combined(stated, denied)
        question.phrases["statuses"] = spans


def _find_place(checklist: Checklist, text: str, places: Sequence[str]) -> tuple[str, Span] | None:
    """The longest of the saved places that the text names, other than within a bird's name."""
    tokens = list(WORD.finditer(text))
    words = [fold(token[0]) for token in tokens]
    names = [match for match in checklist.find_in(text) if match.is_certain] if places else []
    for place in sorted(places, key=len, reverse=True):
        wanted = words_of(place)
        for at in range(len(words) - len(wanted) + 1):
            if not wanted or words[at : at + len(wanted)] != wanted:
                continue
            start, end = tokens[at].start(), tokens[at + len(wanted) - 1].end()
            if not any(name.start <= start and end <= name.end for name in names):
                return place, (start, end)
    return None


def _blanked(text: str, span: Span, filling: str) -> str:
    start, end = span
    return text[:start] + filling * (end - start) + text[end:]
