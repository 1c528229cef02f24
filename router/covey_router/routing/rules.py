"""The rules that agent files declare. Each method gives the agents that claim a request, with their reasons."""

import re
from collections.abc import Collection

from covey_agents.roster import Roster
from covey_agents.specialists.birds.vocabulary import BirdNames
from covey_core.tasks import Request

# A request may be a megabyte long, and a user's pattern may take quadratic time.
LONGEST_SEARCHED = 10_000

Claims = dict[str, str]


class Rulebook:
    def __init__(self, roster: Roster) -> None:
        agents = roster.agents.values()
        self._take_photos = [agent.name for agent in agents if "image" in agent.rules.attachments]
        self._take_keys = [(agent.name, key) for agent in agents for key in agent.rules.context]
        self._patterns = [
            (agent.name, re.compile(each, re.IGNORECASE)) for agent in agents for each in agent.rules.patterns
        ]
        self._hints = [(agent.name, re.compile(each, re.IGNORECASE)) for agent in agents for each in agent.rules.hints]
        self._know_birds = [agent.name for agent in agents if agent.rules.vocabulary == "birds"]
        self._birds = BirdNames() if self._know_birds else None

    def by_attachment(self, request: Request, choices: Collection[str]) -> Claims:
        takers = self._take_photos if request.images else []
        claims = {name: f"The request has a photo, and {name} takes photos." for name in takers} or {
            name: f"The context has `{key}`, which {name} reads."
            for name, key in self._take_keys
            if key in request.context
        }
        return {name: reason for name, reason in claims.items() if name in choices}

    def by_text(self, text: str, choices: Collection[str]) -> Claims:
        claims = _matches(self._patterns, text, choices)
        knowers = [name for name in self._know_birds if name in choices]
        if not claims and knowers and self._birds and self._birds.is_name(text):
            return {name: f"The request is a bird's name, and {name} knows those." for name in knowers}
        return claims

    def by_hint(self, text: str, choices: Collection[str]) -> Claims:
        return _matches(self._hints, text, choices)

    def generalise(self, text: str) -> str:
        """The text as the classifier should read it."""
        return self._birds.generalise(text) if self._birds else text


def _matches(patterns: list[tuple[str, re.Pattern[str]]], text: str, choices: Collection[str]) -> Claims:
    return {
        name: f"The text {found[0][:80]!r} matches a pattern of {name}."
        for name, pattern in patterns
        if name in choices and (found := pattern.search(text[:LONGEST_SEARCHED]))
    }
