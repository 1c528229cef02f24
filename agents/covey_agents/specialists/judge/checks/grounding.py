"""Whether the sources support an answer, told from its words and numbers, and then by `inference`.

A long answer may word things freely, and fails when too many of its words are foreign to the sources. In a short one a
single word is the whole point, so each must be accounted for, and the check abstains where it cannot tell.

`MOST_NEW_WORDS`, `MOST_NEW_WORDS_UNSIFTED`, `GENERAL`, `SHARED_START` and `ties.RESTATED` were chosen on the questions
on the odd lines (1, 3, 5...) of the RAGTruth QA sample. benchmarks/grounding.py scores the even lines. `SYNONYM`,
`SHORT_ANSWER_TERMS` and `BRIEF_ANSWER_TERMS` were set by inspecting a few made-up short answers.
"""

import heapq
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from covey_agents.specialists.judge import prose
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.conflicts import (
    Sentence,
    SentenceIndex,
    TooMuchWork,
    find_conflict,
    implies_no,
    unknown_numbers,
)
from covey_agents.specialists.judge.checks.inference import MOST_SENTENCES, reconsidered, uncontradicted
from covey_agents.specialists.judge.checks.opposites import direction, is_of_amount
from covey_agents.specialists.judge.checks.rivals import Mismatch
from covey_agents.specialists.judge.checks.statements import base_form, is_light, read_statements
from covey_agents.specialists.judge.checks.ties import SourceStatements
from covey_agents.specialists.judge.opinion import Opinion

MOST_NEW_WORDS = 4
MOST_NEW_WORDS_UNSIFTED = 6
"""With no encoder to sift out the general words."""
GENERAL = 0.5
"""A word this near to the mean of `_GENERAL_WORDS` adds no fact."""
SHARED_START = 5
"""Stems that agree in this many letters are one word."""
SYNONYM = 0.5
SHORT_ANSWER_TERMS = 14
BRIEF_ANSWER_TERMS = 24
"""Up to here each clause must be tied to the sources. Past it, only those that nearly copy a source's are compared."""

_GENERAL_WORDS = (
    "ensure provide various depending factor important appropriate effective consider involve determine overall"
)
_ABOUT_THE_SOURCES = re.compile(
    r"\b(?:passages?|sources|documents?|context|information|text)\b.{0,80}(?:\bnot|\bno|n't)\b.{0,30}"
    r"\b(?:provide|mention|contain|specif|give|state|say|includ|address|offer|discuss|clear)"
    r"|(?:\bno|\bnot|n't)\b.{0,80}\b(?:passages?|sources|information|mention)\b"
    r"|\b(?:unable to|cannot) (?:answer|determine|provide)|let me know|\bhope th|^sure\b|happy to",
    re.I,
)
# Enough for any answer that could pass, and a bound on the encoder's work for one that cannot.
_MOST_ENCODED = 200
_MOST_DOUBTS = 5
_UNCOMPARED = "the answer and its sources have too many long or alike sentences to compare them all"


@dataclass(frozen=True)
class _Sources:
    texts: list[str]

    @cached_property
    def sentences(self) -> list[Sentence]:
        split = [prose.sentences(text) for text in self.texts]
        return [Sentence(each, " ".join(one[max(n - 3, 0) : n])) for one in split for n, each in enumerate(one)]

    @cached_property
    def index(self) -> SentenceIndex:
        return SentenceIndex(self.sentences)

    @cached_property
    def statements(self) -> SourceStatements:
        return SourceStatements([prose.sentences(text) for text in self.texts], self.index.spend)

    @cached_property
    def numbers(self) -> list[Decimal]:
        """In order."""
        # In a source, the 2 of "step 2" counts too: an answer may call it "part 2".
        whole = "\n".join(self.texts)
        figures = re.findall(r"(?<![\d,.])\d++(?![\d,]*\.?\d)", whole)
        return sorted(prose.numbers(whole) | set(map(Decimal, figures)))

    @cached_property
    def _starts(self) -> set[str]:
        return {root[:SHARED_START] for text in self.texts for root in prose.terms(text)}

    def lacks(self, claim: Sentence) -> dict[str, str]:
        return {root: word for root, word in claim.terms.items() if root[:SHARED_START] not in self._starts}

    @cached_property
    def base_forms(self) -> set[str]:
        return {base_form(word) for text in self.texts for word in prose.words(text)}

    @cached_property
    def directions(self) -> set[tuple[int, int]]:
        return {way for text in self.texts for word in prose.words(text) if (way := direction(word))}

    @cached_property
    def tells_amounts(self) -> bool:
        return any(is_of_amount(word) for text in self.texts for word in prose.words(text))


def check_grounding(case: Case) -> Opinion:
    if not case.sources:
        return Opinion.abstain("No sources were given.")
    said = [Sentence(each) for each in prose.sentences(case.answer) if not _ABOUT_THE_SOURCES.search(prose.plain(each))]
    claims = [each for each in said if not each.text.endswith((":", "?"))] or said
    claims = [each for each in claims if each.terms or each.numbers]
    if not claims:
        return Opinion.abstain("The answer states nothing that can be looked for in the sources.")
    sources, question = _Sources(case.sources), Sentence(case.question)
    terms = sum(len(claim.terms) for claim in claims)
    if terms <= SHORT_ANSWER_TERMS:
        opinion = _check_short(claims, sources, question)
    else:
        opinion = _check_long(claims, _Sources([*case.sources, case.question]), sources)
    if opinion.vote == "approve" and _is_copied(case):
        return opinion.as_exact()
    if terms > BRIEF_ANSWER_TERMS or len(claims) > MOST_SENTENCES:
        return uncontradicted(opinion, claims, sources.sentences) if opinion.vote == "approve" else opinion
    if opinion.vote == "reject" and _unknown_numbers(claims, sources):
        return opinion
    return reconsidered(opinion, claims, sources.sentences, question)


def _is_copied(case: Case) -> bool:
    """Whether each sentence of the answer is a whole sentence of a source."""
    stated = {each.casefold().rstrip(".") for source in case.sources for each in prose.sentences(source)}
    return all(each.casefold().rstrip(".") in stated for each in prose.sentences(case.answer))


def _check_long(claims: list[Sentence], sources: _Sources, without_question: _Sources) -> Opinion:
    faults, compared_all = _contradictions(claims, sources)
    untied, doubts = _mismatches(claims, without_question)
    faults = untied | faults
    is_contradicted = bool(faults)
    new = {claim.text: sources.lacks(claim) for claim in claims}
    general = _general(list(dict.fromkeys(word for each in new.values() for word in each.values())))
    new = {text: {k: word for k, word in each.items() if word not in (general or ())} for text, each in new.items()}
    count = len({root for each in new.values() for root in each})
    limit = MOST_NEW_WORDS_UNSIFTED if general is None else MOST_NEW_WORDS
    if count > limit:
        least = min(2, max(map(len, new.values())))
        faults = {text: _absent([*each.values()]) for text, each in new.items() if len(each) >= least} | faults
    if faults:
        return _rejection(faults, claims).as_exact(is_contradicted)
    if doubts or not compared_all:
        return Opinion.abstain(f"It cannot tell: {'; '.join(doubts) or _UNCOMPARED}.", untied=_any_untied(doubts))
    return Opinion.approve("Its numbers and nearly all its words are in the sources.", 1 - count / limit / 2.5)


def _check_short(claims: list[Sentence], sources: _Sources, question: Sentence) -> Opinion:
    faults, compared_all = _unknown_numbers(claims, sources), True
    untied, doubts = _mismatches(claims, sources)
    faults = untied | faults
    is_contradicted = bool(faults)
    is_untied = _any_untied(doubts)
    for claim in (claim for claim in claims if claim.text not in faults):
        # What the question supplies is the topic, unless the answer only says it back.
        own = {root: word for root, word in claim.terms.items() if root not in question.terms} or claim.terms
        new = [word for root, word in sources.lacks(claim).items() if root in own]
        new = [word for word in new if base_form(word) not in sources.base_forms]
        new = [word for word in new if not _is_reworded_direction(word, claim, sources)]
        strangers = [word for word in prose.names(claim.text).values() if word in new]
        is_capital_by_place = strangers == prose.words(claim.text)[:1] and len(claim.terms) > 1
        synonyms = _synonyms(claim, sources) if new else {}
        unexplained = [word for word in new if base_form(word) not in synonyms and not is_light(word)]
        if strangers and not is_capital_by_place:
            faults[claim.text] = _absent(strangers)
        elif len(unexplained) > len(own) / 2 and not claim.numbers:
            faults[claim.text] = _absent(unexplained)
        elif len(unexplained) > 1 or (unexplained and not _adds_no_fact(unexplained)):
            doubts.append(f"{_absent(unexplained)}, which may or may not be a rewording")
        elif compared_all:
            try:
                if _is_elsewhere(claim, own, question, sources):
                    is_untied = True
                    doubts.append(f'the sources have the words of "{claim.text}", but not about the same thing')
                elif rival := _rival_of_reply(claim, question, sources):
                    is_untied = is_untied or rival.is_plain
                    doubts.append(rival.why)
            except TooMuchWork:
                compared_all = False
                doubts.append(_UNCOMPARED)
    if faults:
        return _rejection(faults, claims).as_exact(is_contradicted)
    if doubts:
        return Opinion.abstain(f"It cannot tell: {'; '.join(doubts)}.", untied=is_untied)
    return Opinion.approve("The sources say the same, in the same or like words.")


def _is_reworded_direction(word: str, claim: Sentence, sources: _Sources) -> bool:
    """Whether the sources have a like or an opposite word, which `_mismatches` has set against this one."""
    way = direction(word)
    if way is None:
        return False
    is_amount = is_of_amount(word) and sources.tells_amounts
    return (
        way in sources.directions
        or is_amount
        or (not prose.is_negated(claim.text) and any(group == way[0] for group, _ in sources.directions))
    )


def _is_elsewhere(claim: Sentence, own: dict[str, str], question: Sentence, sources: _Sources) -> bool:
    """Whether a bare reply is missing from the source sentences that speak of what was asked."""
    # "The colony had 57 nests in 2024" says what its figure is of, so `_mismatches` has placed it.
    is_whole = len(claim.numbers) > 1 and len(claim.terms.keys() & question.terms.keys()) > 0
    is_bare = len(claim.terms) <= 2 and not (is_whole and set(question.numbers) <= set(claim.numbers))
    asked = sources.index.origins(question) if is_bare else []
    if not asked:
        return False
    if not claim.numbers:
        return not sources.lacks(claim) and not any(own.keys() & each.terms.keys() for each in asked)
    return all(sources.index.compare(_has_other_numbers, claim, each) for each in asked)


def _rival_of_reply(claim: Sentence, question: Sentence, sources: _Sources) -> Mismatch | None:
    """A bare reply says nothing but through its question, so the sources must give that no other answer."""
    asked, replies = read_statements([question.text]), read_statements([claim.text])
    is_bare = len(replies) == 1 and not any(word.is_verb for word in replies[0].words) and len(claim.terms) <= 3
    if not asked or not is_bare or len(claim.numbers) > 1:
        return None
    whole = replace(asked[0], words=tuple(word for each in asked for word in each.words))
    return sources.statements.rival_of_reply(whole, replies[0])


def _has_other_numbers(claim: Sentence, origin: Sentence) -> bool:
    return bool(unknown_numbers(claim, origin.numbers))


def _unknown_numbers(claims: list[Sentence], sources: _Sources) -> dict[str, str]:
    unknown = {claim.text: unknown_numbers(claim, sources.numbers) for claim in claims}
    return {text: _absent([str(number) for number in numbers]) for text, numbers in unknown.items() if numbers}


def _contradictions(claims: list[Sentence], sources: _Sources) -> tuple[dict[str, str], bool]:
    """Each faulty claim with its fault, and whether all claims could be compared with the sources' sentences."""
    faults = _unknown_numbers(claims, sources)
    compared_all = True
    for claim in dict.fromkeys(claims):
        if compared_all and claim.text not in faults:
            try:
                if conflict := find_conflict(claim, sources.index):
                    faults[claim.text] = conflict
            except TooMuchWork:
                compared_all = False
    return faults, compared_all


def _mismatches(claims: list[Sentence], sources: _Sources) -> tuple[dict[str, str], list[str]]:
    """Each claim that puts the sources' words together in a way that they contradict, and doubts about the others."""
    is_long = sum(len(claim.terms) for claim in claims) > BRIEF_ANSWER_TERMS
    faults = {}
    doubts: list[str] = []
    try:
        for statement in read_statements([claim.text for claim in claims]):
            text = claims[statement.sentence].text
            if text in sources.index.texts and not statement.is_carried:
                continue
            if is_long:
                mismatch = sources.statements.mismatch_of_copy(statement)
            else:
                mismatch = sources.statements.mismatch(statement, _synonyms(claims[statement.sentence], sources))
            if mismatch and mismatch.is_plain:
                faults[text] = mismatch.why
            elif mismatch and len(doubts) < _MOST_DOUBTS:
                doubts.append(f'in "{statement.text}", {mismatch.why}')
    except TooMuchWork:
        doubts.append(_UNCOMPARED)
    return faults, doubts


def _any_untied(doubts: list[str]) -> bool:
    """Whether the doubts of `_mismatches` are about a statement, and not only about the work of comparing."""
    return any(doubt != _UNCOMPARED for doubt in doubts)


def _absent(words: list[str]) -> str:
    return f"the sources do not have {', '.join(words[:8])}"


def _rejection(faults: dict[str, str], claims: list[Sentence]) -> Opinion:
    named = " ".join(f'"{text}" ({why}).' for text, why in faults.items())
    score = 0.5 * sum(claim.text not in faults for claim in claims) / len(claims)
    return Opinion.reject(f"Remove or correct what the sources do not support: {named}", score, [*faults])


def _adds_no_fact(words: list[str]) -> bool:
    return _general(words) == set(words)


def _general(words: list[str]) -> set[str] | None:
    """Those of `words` that could stand in any text. None without an encoder."""
    from covey_toolkit.text.embeddings import get_encoder

    if (encoder := get_encoder()) is None:
        return None
    words = words[:_MOST_ENCODED]
    centre = encoder.encode(_GENERAL_WORDS.split()).mean(axis=0)
    nearness = encoder.encode([word.lower() for word in words]) @ centre / (centre @ centre) ** 0.5
    return {word for word, near in zip(words, nearness, strict=True) if near >= GENERAL}


def _synonyms(claim: Sentence, sources: _Sources) -> dict[str, str]:
    """For the claim's words that the sources lack: a like word of their nearest sentences. Both as base forms."""
    from covey_toolkit.text.embeddings import get_encoder

    new = [word for word in claim.terms.values() if base_form(word) not in sources.base_forms]
    new = [word for word in new if not direction(word) and not is_light(word)]
    nearest = heapq.nlargest(2, sources.sentences, key=claim.share_in) if new else []
    known = [word for each in nearest for root, word in each.terms.items() if root not in claim.terms]
    known = [word for word in known if not direction(word) and not implies_no(word)][:_MOST_ENCODED]
    found = {base_form(word): base_form(each) for word in new for each in known if _starts_alike(word, each)}
    first = prose.words(claim.text)[:1]
    new = [word for word in new if base_form(word) not in found and (word.islower() or word in first)]
    if new and known and (encoder := get_encoder()):
        cosines = encoder.encode([word.lower() for word in new]) @ encoder.encode([word.lower() for word in known]).T
        for word, row in zip(new, cosines, strict=True):
            if row.max() >= SYNONYM:
                found.setdefault(base_form(word), base_form(known[int(row.argmax())]))
    return found


def _starts_alike(one: str, other: str) -> bool:
    return min(len(one), len(other)) >= SHARED_START and one[:SHARED_START].lower() == other[:SHARED_START].lower()
