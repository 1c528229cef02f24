"""The stages that choose a specialist, in order."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from covey_agents.roster import Roster
from covey_core.embeddings import get_encoder
from covey_core.errors import BadRequest
from covey_core.tasks import Candidate, Request, Route


class Routing:
    """Trained once for a roster; immutable and thread-safe afterwards."""

    def __init__(self, roster: Roster, corrections: Sequence[tuple[str, str]] = ()) -> None:
        self._roster = roster
        self._encoder = get_encoder()
        examples = [
            (text, agent.name) for agent in roster.agents.values() for text in [agent.description, *agent.examples]
        ]
        examples += corrections
        self._labels = np.array([label for _, label in examples])
        self._vectors = self._encoder.encode([text for text, _ in examples]) if self._encoder else None

    def route(
        self,
        request: Request,
        *,
        named: str | None = None,
        allowed: Collection[str] | None = None,
        previous: str | None = None,
    ) -> Route:
        if named is not None:
            return Route(specialist=named, method="named", confidence=1, reason="The request named this specialist.")
        agents = [agent for agent in self._roster.agents.values() if allowed is None or agent.name in allowed]
        for agent in agents:
            if (request.images and agent.rules.attachments) or any(
                re.search(p, request.text, re.I) for p in agent.rules.patterns
            ):
                return Route(specialist=agent.name, method="rule", confidence=1, reason="A rule in its file matches.")
        if self._encoder and self._vectors is not None and agents:
            near = self._vectors @ self._encoder.encode([request.text[:2000]])[0]
            scores = [Candidate(specialist=a.name, score=float(near[self._labels == a.name].max())) for a in agents]
            scores.sort(key=lambda candidate: -candidate.score)
            if (best := scores[0]).score > 0.25:
                reason = "It is nearest to this specialist's examples."
                return Route(
                    specialist=best.specialist,
                    method="classifier",
                    confidence=best.score,
                    candidates=scores,
                    reason=reason,
                )
        for agent in reversed(agents):
            if agent.role == "fallback":
                return Route(specialist=agent.name, method="fallback", confidence=0, reason="It fits no specialist.")
        raise BadRequest(f"No specialist fits. Name one of: {', '.join(a.name for a in agents)}.", code="no_route")

    def route_many(self, requests: Sequence[Request], *, allowed: Collection[str] | None = None) -> list[Route]:
        return [self.route(request, allowed=allowed) for request in requests]
