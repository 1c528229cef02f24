"""A second reading of the answer by an entailment model, which knows rewordings and is careless of who did what.

So a sentence passes only if it follows from the sources, and more surely than it does once one of its figures, names or
subjects is exchanged for another of the sources'. The thresholds were chosen on 130 model-labelled pairs of claims,
which are not those that benchmarks/claims.py scores.
"""

import heapq
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice, pairwise
from typing import Literal

from covey_agents.specialists.judge.cancellation import checkpoint
from covey_agents.specialists.judge.checks.conflicts import Sentence
from covey_agents.specialists.judge.checks.statements import Statement, Word, read_statements
from covey_agents.specialists.judge.opinion import Opinion
from covey_agents.specialists.judge.settings import JudgeSettings
from covey_toolkit.text.entailment import Entailment, get_entailment

FOLLOWS = 0.9
CONTRADICTS = 0.99
MOST_SENTENCES = 12
_MOST_VARIANTS = 8
_WHOLE_REPLY = 5
"""A reply of fewer words takes its meaning from the question, which the model does not read."""
_PRONOUN = re.compile(r"(?:It|Its|He|His|She|Her|They|Their|This|These)\b")
_NEAREST = 3
_LONGEST_PREMISE = 1200


@dataclass(frozen=True)
class Reading:
    outcome: Literal["follows", "contradicted", "confused", "open"]
    rival: str = ""
    """For a confused one: a sentence that the model would pass as well."""

    def doubt(self, claim: str) -> str:
        if self.outcome == "confused":
            return f'the sources bear out "{claim}" no better than "{self.rival}"'
        return f'the sources may {"contradict" if self.outcome == "contradicted" else "not say"} "{claim}"'


def reconsidered(by_words: Opinion, claims: list[Sentence], sources: list[Sentence], question: Sentence) -> Opinion:
    """The opinion on a brief answer, once the model has read it too. Where the two disagree outright, it abstains."""
    is_bare = any(len(claim.text.split()) < (_WHOLE_REPLY if question.text else 3) for claim in claims)
    model = None if is_bare else _model_for(claims)
    if model is None:
        return by_words
    readings = {claim.text: _read(model, claim, sources) for claim in _with_antecedents(claims)}
    contradicted = [text for text, each in readings.items() if each.outcome == "contradicted"]
    doubts = [each.doubt(text) for text, each in readings.items() if each.outcome != "follows"]
    if by_words.vote == "reject":
        disputed = Opinion.abstain(
            "It cannot tell: it seems to follow, but its words are not the sources'.", untied=True
        )
        return by_words if doubts else disputed
    if by_words.vote == "approve":
        return Opinion.abstain(f"It cannot tell: {'; '.join(doubts)}.", untied=True) if doubts else by_words
    if contradicted:
        named = " ".join(f'"{text}" (the sources say otherwise).' for text in contradicted)
        at_fault = [claim.text for claim in claims if any(text.endswith(claim.text) for text in contradicted)]
        opinion = Opinion.reject(f"Remove or correct what the sources do not support: {named}", 0, at_fault)
        return opinion.as_exact(by_words.untied)
    is_on_topic = not question.terms or any(claim.terms.keys() & question.terms.keys() for claim in claims)
    return Opinion.approve("It follows from the sources.", FOLLOWS) if is_on_topic and not doubts else by_words


def uncontradicted(approval: Opinion, claims: list[Sentence], sources: list[Sentence]) -> Opinion:
    """A long answer's approval, unless the model finds one of its freely worded sentences contradicted."""
    copied = {each.text for each in sources}
    free = [claim for claim in claims if claim.text not in copied and len(claim.terms) > 2][:MOST_SENTENCES]
    model = _model_for(free) if free else None
    for claim in free:
        if model and (reading := _read(model, claim, sources, with_rivals=False)).outcome == "contradicted":
            return Opinion.abstain(f"It cannot tell: {reading.doubt(claim.text)}.")
    return approval


def _model_for(claims: list[Sentence]) -> Entailment | None:
    from covey_toolkit.text.embeddings import get_encoder

    encoder = get_encoder()
    if encoder and not encoder.can_read(" ".join(claim.text for claim in claims).lower()):
        return None
    return get_entailment(JudgeSettings.load().entailment_model)


def _with_antecedents(claims: list[Sentence]) -> Iterator[Sentence]:
    """A sentence that opens with a pronoun is read together with the one before."""
    text = ""
    for claim in claims:
        text = f"{text} {claim.text}".lstrip() if _PRONOUN.match(claim.text) else claim.text
        yield Sentence(text)


def _read(model: Entailment, claim: Sentence, sources: list[Sentence], *, with_rivals: bool = True) -> Reading:
    checkpoint()
    premise = _premise(claim, sources)
    text = " ".join(premise)
    [own] = model.infer(text, [claim.text])
    if own.contradicts >= CONTRADICTS:
        return Reading("contradicted")
    if own.follows < FOLLOWS:
        return Reading("open")
    variants = list(islice(dict.fromkeys(_variants(claim.text, premise)), _MOST_VARIANTS)) if with_rivals else []
    for variant, inference in zip(variants, model.infer(text, variants) if variants else [], strict=True):
        if inference.follows >= own.follows:
            return Reading("confused", variant)
    return Reading("follows")


def _premise(claim: Sentence, sources: list[Sentence]) -> list[str]:
    """The sentences most like the claim and their neighbours, in their order, as far as the model can read."""
    nearest = heapq.nlargest(_NEAREST, range(len(sources)), key=lambda at: claim.share_in(sources[at]))
    beside = [at + step for at in nearest for step in (-1, 1) if 0 <= at + step < len(sources)]
    kept: list[int] = []
    room = _LONGEST_PREMISE
    for at in dict.fromkeys([*nearest, *beside]):
        room -= len(sources[at].text)
        if room >= 0 or not kept:
            kept.append(at)
    return [sources[at].text[:_LONGEST_PREMISE] for at in sorted(kept)]


def _variants(claim: str, premise: list[str]) -> Iterator[str]:
    """The claim with two names changing places, or with a figure, name or subject exchanged for one of the premise."""
    ours = {word.key: word for statement in read_statements([claim]) for word in statement.words}
    phrases = [each for statement in read_statements(premise) for each in _phrases(statement)]
    names = dict.fromkeys(" ".join(word.text for word in each) for kind, each in phrases if kind == "name")
    for one, two in pairwise(name for name in names if name in claim):
        is_pair = re.search(rf"(?:{one}|{two})(?:,| and| or) (?:{one}|{two})", claim)
        if not is_pair and one not in two and two not in one:
            yield two.join(part.replace(two, one) for part in claim.split(one))
    for kind, phrase in phrases:
        said = [re.escape(ours[word.key].text) for word in phrase if word.key in ours]
        found = re.search(rf"(?<![\w.,]){r'[ -]'.join(said)}(?!\w|[.,]\d)", claim) if said else None
        if found is None:
            continue
        for other_kind, other in phrases:
            rival = " ".join(word.text for word in other)
            is_another = not (_keys(other) <= ours.keys() or _keys(phrase) & ours.keys() <= _keys(other))
            if other_kind == kind and is_another:
                yield claim[: found.start()] + rival + claim[found.end() :]


def _phrases(statement: Statement) -> Iterator[tuple[str, list[Word]]]:
    """Its figures, its names and its subject, each with its kind."""
    own = [word for word in statement.words if word.phrase >= 0]
    for (kind, _), words in groupby(own, key=lambda word: (word.kind, word.phrase)):
        if kind == "name":
            yield kind, list(words)
        elif kind not in ("term", "direction"):
            yield from ((kind, [word]) for word in words)
    subject = [word for word in statement.subject if word in own and word.phrase == statement.subject[0].phrase]
    if subject and all(word.kind in ("term", "direction") for word in subject):
        yield "subject", subject


def _keys(words: list[Word]) -> set[str]:
    return {word.key for word in words}
