"""The stages that choose a specialist: rules and corrections, the classifier, the thread, the fallback."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from covey_agents.definition import Definition, Rules
from covey_agents.roster import Roster
from covey_core.tasks import Candidate, Example, Request, Route
from covey_router.routing.classifier import Classifier, Lesson, Verdict
from covey_router.routing.corrections import Corrections
from covey_router.routing.features import Meanings
from covey_router.routing.no_route import NoRoute
from covey_router.routing.reading import LONGEST_READ, is_fragment, passages, refers_back
from covey_router.routing.rules import Claims, Rulebook
from covey_router.routing.typos import Speller
from covey_toolkit.text.embeddings import get_encoder

CLEAR_LEAD = 0.15
# How well another agent must fit (see `Verdict.fit`) to take a short turn away from the thread's specialist.
FIT_TO_LEAVE = 2.0
FIT_TO_LEAVE_DESPITE_BACK_REFERENCE = 3.0
# A quantised encoder's vectors shift a little with their batch. A verdict this near to going otherwise is made alone.
CLOSE_CALL = 0.4
BATCH = 512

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
        pairs = [(text, agent.name) for agent in roster.agents.values() for text in _teachings(agent)]
        pairs = [pair for pair in pairs if pair[0] not in corrected] + self._corrections.pairs
        self._lessons = [
            Lesson(text[:LONGEST_READ], self._rules.generalise(passages(text)[0].text), name) for text, name in pairs
        ]
        self._speller = Speller((each.read_as for each in self._lessons), encoder.knows if encoder else lambda _: False)
        self._vectors = self._meanings.encode([each.read_as for each in self._lessons]) if self._meanings else None
        self._classifier_for = lru_cache(maxsize=64)(self._train)
        self._classifier_for(frozenset(roster.agents))

    def route(
        self,
        request: Request,
        *,
        allowed: Collection[str] | None = None,
        previous: str | None = None,
    ) -> Route:
        """`previous` is the specialist of the thread's last turn. Raises `NoRoute` only if there is no fallback."""
        choices = self._choices(allowed)
        if route := self._without_classifying(request, choices):
            return route
        [verdict] = self._classify([request.text], choices)
        if previous is not None and previous in choices and _stays(request.text, verdict, previous):
            reason = f"The request is a short follow-up, so it stays with {previous}."
            others = sum(each.score for each in verdict.candidates if each.specialist != previous)
            # A follow-up says little of its subject, so even a clear vote for another agent leaves even odds.
            return _explained(previous, "thread", 1 - others / 2, reason, verdict)
        return self._conclude(request.text, verdict, choices)

    def route_many(self, requests: Sequence[Request], *, allowed: Collection[str] | None = None) -> list[Route]:
        """What `route` would choose for each request, though scores may differ slightly."""
        choices = self._choices(allowed)
        routes = [self._without_classifying(request, choices) for request in requests]
        undecided = [at for at, route in enumerate(routes) if route is None]
        for start in range(0, len(undecided), BATCH):
            chosen = undecided[start : start + BATCH]
            for at, verdict in zip(chosen, self._classify([requests[at].text for at in chosen], choices), strict=True):
                alone = self._classify([requests[at].text], choices)[0] if _is_close(verdict) else verdict
                routes[at] = self._conclude(requests[at].text, alone, choices)
        return [route for route in routes if route]

    def _choices(self, allowed: Collection[str] | None) -> Choices:
        return frozenset(name for name in self._roster.agents if allowed is None or name in allowed)

    def _without_classifying(self, request: Request, choices: Choices) -> Route | None:
        # A correction knows only a request's text, so it overrules the rules on text but not those on attachments.
        if claims := self._rules.by_attachment(request, choices):
            return self._settle(claims, request.text)
        if found := self._corrections.find(request.text, choices):
            reason = f"A request like this one was corrected to {found.specialist}."
            return _certain(found.specialist, "correction", reason, found)
        if claims := self._rules.by_text(request.text, choices):
            return self._settle(claims, request.text)
        return None

    def _settle(self, claims: Claims, text: str) -> Route:
        if len(claims) == 1:
            [(name, reason)] = claims.items()
            return _certain(name, "rule", reason)
        [verdict] = self._classify([text], frozenset(claims))
        best = verdict.candidates[0]
        reason = f"{claims[best.specialist]} Rules of {', '.join(sorted(claims))} match; it fits this one best."
        return _explained(best.specialist, "rule", best.score + verdict.nobody / len(claims), reason, verdict)

    def _train(self, choices: Choices) -> Classifier | None:
        """A classifier that has never seen the other agents, so that they neither sway it nor show in its reasons."""
        rows = [row for row, lesson in enumerate(self._lessons) if lesson.specialist in choices]
        vectors = None if self._vectors is None else self._vectors[rows]
        return Classifier([self._lessons[row] for row in rows], vectors) if rows else None

    def _classify(self, texts: Sequence[str], choices: Choices) -> list[Verdict]:
        classifier = self._classifier_for(choices)
        if classifier is None:
            return [Verdict([], nobody=1, fit=0, lead=0, nearest=[]) for _ in texts]
        readings = [passages(text) for text in texts]
        read = [self._speller.mend(self._rules.generalise(passage.text)) for reading in readings for passage in reading]
        scores, similarities = classifier.score(read, self._meanings.encode(read) if self._meanings else None)
        verdicts, start = [], 0
        for reading in readings:
            fits = scores[start : start + len(reading)].max(axis=1) * [passage.weight for passage in reading]
            best = start + int(np.argmax(fits))
            verdicts.append(classifier.verdict(scores[best], similarities[best]))
            start += len(reading)
        return verdicts

    def _conclude(self, text: str, verdict: Verdict, choices: Choices) -> Route:
        is_sure = verdict.fit >= 1 and verdict.lead >= CLEAR_LEAD
        is_taken = is_sure and self._roster.agents[verdict.candidates[0].specialist].role != "fallback"
        if not is_taken and (claims := self._rules.by_hint(text, choices)):
            return self._settle(claims, text)
        return self._decide(verdict, choices)

    def _decide(self, verdict: Verdict, choices: Choices) -> Route:
        agents = reversed(self._roster.agents.values())
        fallback = next((agent.name for agent in agents if agent.role == "fallback" and agent.name in choices), None)
        if verdict.fit < 1:
            doubt = "The request fits no specialist"
        else:
            best = verdict.candidates[0]
            if verdict.lead >= CLEAR_LEAD:
                reason = f"The request is most like the examples of {best.specialist}."
                return _explained(best.specialist, "classifier", best.score, reason, verdict)
            doubt = f"The classifier is unsure between {' and '.join(c.specialist for c in verdict.candidates[:2])}"
            if fallback is None:
                reason = f"{doubt}. With no fallback agent, it goes to the likelier."
                return _explained(best.specialist, "fallback", best.score, reason, verdict)
        if fallback is None:
            names = ", ".join(sorted(choices))
            fix = f"Name one of {names} as `specialist`" if choices else "No agent of this fleet is allowed: allow one"
            likeliest = verdict.candidates and _explained(
                verdict.candidates[0].specialist, "fallback", 0, f"{doubt}.", verdict
            )
            raise NoRoute(f"{doubt}. {fix}, or add an agent with `role: fallback`.", likeliest or None)
        confidence = verdict.nobody + sum(each.score for each in verdict.candidates if each.specialist == fallback)
        return _explained(fallback, "fallback", confidence, f"{doubt}, so it goes to {fallback}.", verdict)


def _teachings(agent: Definition) -> list[str]:
    """An agent's examples, its description and its name."""
    if agent.role == "fallback" and not agent.examples and agent.rules == Rules():
        return []  # It gets what fits nobody, and "anything else" describes no subject.
    texts = [*agent.examples, agent.description, re.sub(r"[_.-]+", " ", agent.name)]
    return list(dict.fromkeys(text for text in texts if text.strip()))


def _stays(text: str, verdict: Verdict, previous: str) -> bool:
    if refers_back(text):
        enough = FIT_TO_LEAVE_DESPITE_BACK_REFERENCE
    elif is_fragment(text):
        enough = FIT_TO_LEAVE
    else:
        return False
    return verdict.fit < enough or verdict.lead < CLEAR_LEAD or verdict.candidates[0].specialist == previous


def _is_close(verdict: Verdict) -> bool:
    return abs(verdict.fit - 1) < CLOSE_CALL / 5 or (verdict.fit > 1 and verdict.lead < CLEAR_LEAD + CLOSE_CALL)


def _certain(name: str, method: str, reason: str, example: Example | None = None) -> Route:
    confidence, nearest = (example.similarity, [example]) if example else (1, [])
    candidates = [Candidate(specialist=name, score=confidence)]
    return Route(
        specialist=name, method=method, confidence=confidence, candidates=candidates, reason=reason, nearest=nearest
    )


def _explained(name: str, method: str, confidence: float, reason: str, verdict: Verdict) -> Route:
    return Route(
        specialist=name,
        method=method,
        confidence=min(1, max(0, round(confidence, 4))),
        candidates=verdict.candidates,
        reason=reason,
        nearest=verdict.nearest,
    )
