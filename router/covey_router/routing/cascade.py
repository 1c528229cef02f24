"""The stages that choose a specialist: rules and corrections, the classifier, the thread, the fallback."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from covey_agents.definition import Definition, Rules
from covey_agents.roster import Roster
from covey_core.tasks import Candidate, Example, Request, Route
from covey_router.routing.classifier import Classifier, TrainingExample, Verdict
from covey_router.routing.corrections import Corrections
from covey_router.routing.features import Meanings
from covey_router.routing.no_route import NoRoute
from covey_router.routing.reading import LONGEST_READ, leans_on_thread, passages, refers_back, without_opener
from covey_router.routing.rules import Claims, Rulebook
from covey_router.routing.typos import Speller
from covey_toolkit.text.embeddings import get_encoder

CLEAR_LEAD = 0.15
# How well another agent must fit (see `Verdict.fit`) to take a short turn away from the thread's specialist.
FIT_TO_LEAVE = 2.0
FIT_TO_LEAVE_DESPITE_BACK_REFERENCE = 3.0
LEAD_TO_LEAVE = 7.0
"""With such a lead, even a turn that says "it" asks for another specialist's work."""
# A quantised encoder's vectors shift a little with their batch. A verdict this near to going otherwise is made alone.
CLOSE_CALL = 0.4
ALIKE_IN_SPELLING = 0.2
BATCH = 512

_UNREADABLE = "The encoder cannot read the request's language (see COVEY_ENCODER), and the classifier is unsure"

Choices = frozenset[str]


class Routing:
    """Trained once for a roster and its corrections, which are (text, specialist) pairs. Threads may share it."""

    def __init__(self, roster: Roster, corrections: Sequence[tuple[str, str]] = ()) -> None:
        encoder = get_encoder()
        self._roster = roster
        self._rules = Rulebook(roster)
        self._meanings = Meanings(encoder) if encoder else None
        self._corrections = Corrections([pair for pair in corrections if pair[1] in roster.agents], self._meanings)
        corrected = {text for text, _ in self._corrections.pairs}
        pairs = [(text, agent.name) for agent in roster.agents.values() for text in _training_texts(agent)]
        pairs = [pair for pair in pairs if pair[0] not in corrected] + self._corrections.pairs
        self._examples = [
            TrainingExample(text[:LONGEST_READ], self._rules.generalise(passages(text)[0].text), name)
            for text, name in pairs
        ]
        texts = [example.read_as for example in self._examples]
        is_word = encoder.knows if encoder else lambda _: False
        self._speller = Speller(texts, is_word)
        self._vectors = self._meanings.encode(texts) if self._meanings else None
        self._classifier_for = lru_cache(maxsize=64)(self._train)
        self._classifier_for(frozenset(roster.agents))  # Trained now, so that the first request does not wait.

    def route(
        self,
        request: Request,
        *,
        allowed: Collection[str] | None = None,
        previous: str | None = None,
    ) -> Route:
        """Choose one of the `allowed` specialists. Raises `NoRoute` only if there is no fallback agent among them.

        `previous` is the specialist of the thread's last turn.
        """
        choices = self._choices(allowed)
        if route := self._without_classifying(request, choices):
            return route
        [verdict] = self._classify([request.text], choices)
        if previous is not None and previous in choices and self._stays_in_thread(request.text, verdict, previous):
            reason = f"The request is a short follow-up, so it stays with {previous}."
            others = sum(each.score for each in verdict.candidates if each.specialist != previous)
            # A follow-up says little of its subject, so even a clear vote for another agent leaves even odds.
            return _classified_route(previous, "thread", 1 - others / 2, reason, verdict)
        return self._conclude(request.text, verdict, choices)

    def route_many(self, requests: Sequence[Request], *, allowed: Collection[str] | None = None) -> list[Route]:
        """What `route` would choose for each request, though scores may differ slightly."""
        choices = self._choices(allowed)
        routes = [self._without_classifying(request, choices) for request in requests]
        undecided = [at for at, route in enumerate(routes) if route is None]
        for start in range(0, len(undecided), BATCH):
            chosen = undecided[start : start + BATCH]
            texts = [requests[at].text for at in chosen]
            for at, text, verdict in zip(chosen, texts, self._classify(texts, choices), strict=True):
                if _is_close_call(verdict):
                    [verdict] = self._classify([text], choices)
                routes[at] = self._conclude(text, verdict, choices)
        return [route for route in routes if route]

    def _stays_in_thread(self, text: str, verdict: Verdict, previous: str) -> bool:
        """Whether the text is a short follow-up that no other agent fits well enough to take."""
        if not leans_on_thread(text):
            return False
        best = verdict.candidates[0].specialist
        if best == previous or self._rules.is_name(without_opener(text)):  # "And the kea?" asks the same of another.
            return True
        is_other_work = self._roster.agents[best].role != "fallback" and verdict.lead >= LEAD_TO_LEAVE
        enough = FIT_TO_LEAVE_DESPITE_BACK_REFERENCE if refers_back(text) and not is_other_work else FIT_TO_LEAVE
        return verdict.fit < enough or verdict.lead < CLEAR_LEAD

    def _choices(self, allowed: Collection[str] | None) -> Choices:
        return frozenset(name for name in self._roster.agents if allowed is None or name in allowed)

    def _without_classifying(self, request: Request, choices: Choices) -> Route | None:
        # A correction knows only a request's text, so it overrules the rules on text but not those on attachments.
        if claims := self._rules.by_attachment(request, choices):
            return self._choose_claim(claims, request.text)
        if found := self._corrections.find(request.text, choices):
            reason = f"A request like this one was corrected to {found.specialist}."
            return _unclassified_route(found.specialist, "correction", reason, found)
        if claims := self._rules.by_text(request.text, choices):
            return self._choose_claim(claims, request.text)
        return None

    def _choose_claim(self, claims: Claims, text: str) -> Route:
        """Route to the agent whose rule matches. If several match, the classifier chooses among them."""
        if len(claims) == 1:
            [(name, reason)] = claims.items()
            return _unclassified_route(name, "rule", reason)
        [verdict] = self._classify([text], frozenset(claims), heed_cues=False)
        best = verdict.candidates[0]
        reason = f"{claims[best.specialist]} Rules of {', '.join(sorted(claims))} match; it fits this one best."
        return _classified_route(best.specialist, "rule", best.score + verdict.nobody / len(claims), reason, verdict)

    def _train(self, choices: Choices, by_meaning: bool = True) -> Classifier | None:
        """A classifier that has never seen the other agents, so that they neither sway it nor show in its reasons."""
        rows = [row for row, example in enumerate(self._examples) if example.specialist in choices]
        vectors = self._vectors[rows] if self._vectors is not None and by_meaning else None
        return Classifier([self._examples[row] for row in rows], vectors) if rows else None

    def _classify(self, texts: Sequence[str], choices: Choices, *, heed_cues: bool = True) -> list[Verdict]:
        """A verdict for each text, on whichever of its passages fits an agent best."""
        classifier = self._classifier_for(choices)
        if classifier is None:
            return [Verdict([], nobody=1, fit=0, lead=0, nearest=[]) for _ in texts]
        readings = [passages(text) for text in texts]
        read = [
            self._speller.correct(self._rules.generalise(passage.text)) for reading in readings for passage in reading
        ]
        scores, similarities = classifier.score(read, self._meanings.encode(read) if self._meanings else None)
        verdicts, start = [], 0
        for text, reading in zip(texts, readings, strict=True):
            own = classifier.without(
                scores[start : start + len(reading)], self._rules.uncued(text) if heed_cues else ()
            )
            best = int(np.argmax(own.max(axis=1) * [passage.weight for passage in reading]))
            if self._meanings is None or self._meanings.can_read(read[start + best]):
                verdicts.append(classifier.verdict(own[best], similarities[start + best]))
            else:
                verdicts.append(self._by_spelling(read[start + best], choices))
            start += len(reading)
        return verdicts

    def _by_spelling(self, text: str, choices: Choices) -> Verdict:
        """For a text whose vector means nothing. Only examples in its own language can then claim it."""
        classifier = self._classifier_for(choices, False)
        assert classifier
        [scores], [similarities] = classifier.score([text], None)
        verdict = classifier.verdict(scores, similarities)
        if similarities.max() >= ALIKE_IN_SPELLING and verdict.fit >= 1:
            return verdict
        even = [Candidate(specialist=each.specialist, score=round(1 / len(choices), 4)) for each in verdict.candidates]
        return Verdict(even, nobody=0, fit=0, lead=0, nearest=[], is_readable=False)

    def _conclude(self, text: str, verdict: Verdict, choices: Choices) -> Route:
        """Route by the verdict, or by a hint if the request would otherwise go to the fallback agent."""
        is_sure = verdict.fit >= 1 and verdict.lead >= CLEAR_LEAD
        is_taken = is_sure and self._roster.agents[verdict.candidates[0].specialist].role != "fallback"
        claims = {} if is_taken else self._rules.by_hint(text, choices)
        if claims:
            return self._choose_claim(claims, text)
        return self._decide(verdict, choices)

    def _decide(self, verdict: Verdict, choices: Choices) -> Route:
        agents = reversed(self._roster.agents.values())
        fallback = next((agent.name for agent in agents if agent.role == "fallback" and agent.name in choices), None)
        if verdict.fit < 1:
            doubt = "The request fits no specialist" if verdict.is_readable else _UNREADABLE
        else:
            best = verdict.candidates[0]
            if verdict.lead >= CLEAR_LEAD:
                reason = f"The request is most like the examples of {best.specialist}."
                return _classified_route(best.specialist, "classifier", best.score, reason, verdict)
            doubt = f"The classifier is unsure between {' and '.join(c.specialist for c in verdict.candidates[:2])}"
            if fallback is None:
                reason = f"{doubt}. With no fallback agent, it goes to the likelier."
                return _classified_route(best.specialist, "fallback", best.score, reason, verdict)
        if fallback is None:
            raise _no_route(doubt, verdict, choices)
        confidence = verdict.nobody + sum(each.score for each in verdict.candidates if each.specialist == fallback)
        return _classified_route(fallback, "fallback", confidence, f"{doubt}, so it goes to {fallback}.", verdict)


def _no_route(doubt: str, verdict: Verdict, choices: Choices) -> NoRoute:
    names = ", ".join(sorted(choices))
    fix = f"Name one of {names} as `specialist`" if choices else "No agent of this fleet is allowed: allow one"
    likeliest = None
    if verdict.candidates:
        likeliest = _classified_route(verdict.candidates[0].specialist, "fallback", 0, f"{doubt}.", verdict)
    return NoRoute(f"{doubt}. {fix}, or add an agent with `role: fallback`.", likeliest)


def _training_texts(agent: Definition) -> list[str]:
    """An agent's examples, its description and its name."""
    if agent.role == "fallback" and not agent.examples and agent.rules == Rules():
        return []  # It gets what fits nobody, and "anything else" describes no subject.
    texts = [*agent.examples, agent.description, re.sub(r"[_.-]+", " ", agent.name)]
    return list(dict.fromkeys(text for text in texts if text.strip()))


def _is_close_call(verdict: Verdict) -> bool:
    return abs(verdict.fit - 1) < CLOSE_CALL / 5 or (verdict.fit > 1 and verdict.lead < CLEAR_LEAD + CLOSE_CALL)


def _unclassified_route(name: str, method: str, reason: str, example: Example | None = None) -> Route:
    confidence = example.similarity if example else 1
    nearest = [example] if example else []
    candidates = [Candidate(specialist=name, score=confidence)]
    return Route(
        specialist=name, method=method, confidence=confidence, candidates=candidates, reason=reason, nearest=nearest
    )


def _classified_route(name: str, method: str, confidence: float, reason: str, verdict: Verdict) -> Route:
    return Route(
        specialist=name,
        method=method,
        confidence=min(1, max(0, round(confidence, 4))),
        candidates=verdict.candidates,
        reason=reason,
        nearest=verdict.nearest,
    )
