"""The rules that agent files declare. Each method gives the agents that claim a request, with their reasons."""

import re
from collections.abc import Collection

from covey_agents.extensions import load_vocabulary
from covey_agents.roster import Roster
from covey_core.tasks import Request

# A request may be a megabyte long, and a user's pattern may take quadratic time.
LONGEST_SEARCHED = 10_000

Claims = dict[str, str]
"""The reason for each claim, by the agent's name."""


class Rulebook:
    def __init__(self, roster: Roster) -> None:
        agents = roster.agents.values()
        self._take_photos = [agent.name for agent in agents if "image" in agent.rules.attachments]
        self._take_keys = [(agent.name, key) for agent in agents for key in agent.rules.context]
        self._patterns = [
            (agent.name, re.compile(each, re.IGNORECASE)) for agent in agents for each in agent.rules.patterns
        ]
        self._hints = [(agent.name, re.compile(each, re.IGNORECASE)) for agent in agents for each in agent.rules.hints]
        self._cues = {
            agent.name: [re.compile(each, re.IGNORECASE) for each in agent.rules.cues]
            for agent in agents
            if agent.rules.cues
        }
        self._vocabulary_of = {agent.name: agent.rules.vocabulary for agent in agents if agent.rules.vocabulary}
        self._vocabularies = {name: load_vocabulary(name) for name in sorted(set(self._vocabulary_of.values()))}
        self._take_keys += [(name, self._vocabularies[each].context_key) for name, each in self._vocabulary_of.items()]

    def by_attachment(self, request: Request, choices: Collection[str]) -> Claims:
        """Claims on the request's photos or, failing those, on the keys of its context."""
        if request.images and self._take_photos:
            takers = [name for name in self._take_photos if name in choices]
            return {name: f"The request has a photo, and {name} takes photos." for name in takers}
        return {
            name: f"The context has `{key}`, which {name} reads."
            for name, key in self._take_keys
            if name in choices and key in request.context
        }

    def by_text(self, text: str, choices: Collection[str]) -> Claims:
        """Claims by pattern or, failing those, on a text that is just a name from an agent's vocabulary."""
        return _by_pattern(self._patterns, text, choices) or self._by_vocabulary(text, choices)

    def by_hint(self, text: str, choices: Collection[str]) -> Claims:
        return _by_pattern(self._hints, text, choices)

    def is_name(self, text: str) -> bool:
        return any(vocabulary.is_name(text) for vocabulary in self._vocabularies.values())

    def uncued(self, text: str) -> list[str]:
        """The agents that the classifier may not pick, since the text has none of their cues."""
        searched = text[:LONGEST_SEARCHED]
        return [name for name, cues in self._cues.items() if not any(cue.search(searched) for cue in cues)]

    def generalise(self, text: str) -> str:
        """The text as the classifier should read it, with placeholders for the vocabularies' names."""
        for vocabulary in self._vocabularies.values():
            text = vocabulary.generalise(text)
        return text

    def _by_vocabulary(self, text: str, choices: Collection[str]) -> Claims:
        claims = {}
        for name, vocabulary_name in self._vocabulary_of.items():
            vocabulary = self._vocabularies[vocabulary_name]
            if name in choices and vocabulary.is_name(text):
                claims[name] = f"The request is {vocabulary.noun}, and {name} knows those."
        return claims


def _by_pattern(patterns: list[tuple[str, re.Pattern[str]]], text: str, choices: Collection[str]) -> Claims:
    claims = {}
    for name, pattern in patterns:
        if name not in choices:
            continue
        found = pattern.search(text[:LONGEST_SEARCHED])
        if found:
            claims[name] = f"The text {found[0][:80]!r} matches a pattern of {name}."
    return claims
