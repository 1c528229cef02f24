"""The code that comes with Covey, by the names under which agent files, stored rosters and general code know it.

This is the only module under `specialists` that general code may import. It holds strings, and imports no specialist.
"""

from typing import NamedTuple


class Export(NamedTuple):
    """A file that can be made from a task's result. The router serves it at `/v1/tasks/{id}/NAME`."""

    exporter: str
    """`module:name` of an `extensions.Exporter`."""
    formats: tuple[str, ...]
    """The first is the default."""
    description: str


PREFIX = "builtin:"

CLASSES = {
    "builtin:flashcards": "covey_agents.specialists.flashcards.agent:FlashcardAgent",
    "builtin:graph": "covey_agents.adapters.langgraph.agent:GraphAgent",
    "builtin:image": "covey_agents.specialists.birds.image.agent:ImageAgent",
    "builtin:judge": "covey_agents.specialists.judge.agent:PanelAgent",
    "builtin:research": "covey_agents.specialists.research.agent:ResearchAgent",
    "builtin:router": "covey_agents.teams.internal:Arbiter",
    "builtin:taxonomy": "covey_agents.specialists.birds.taxonomy.agent:TaxonomyAgent",
}
"""Where each class is today. Nothing stores these paths, so they may change."""

TOOL_MODULES = (
    "covey_agents.specialists.birds.image.tools",
    "covey_agents.specialists.birds.taxonomy.tools",
    "covey_agents.specialists.research.tools",
)

VOCABULARIES = {"birds": "covey_agents.specialists.birds.vocabulary:BirdNames"}
"""Each `extensions.Vocabulary`, by the name that an agent file gives as `rules.vocabulary`."""

EXPORTS = {
    "deck": Export(
        exporter="covey_agents.specialists.flashcards.export:export_deck",
        formats=("apkg", "tsv", "csv"),
        description="The task's flashcards, for Anki or a spreadsheet.",
    ),
}

ROLES = ("card_maker", "photo_learner")
"""The roles by which commands find a specialist, beside those that the fleet itself uses."""

RELEASED_PATHS = {
    "covey_agents.specialists.flashcards.agent:FlashcardAgent": "builtin:flashcards",
    "covey_agents.specialists.image.agent:ImageAgent": "builtin:image",
    "covey_agents.specialists.judge.agent:PanelAgent": "builtin:judge",
    "covey_agents.specialists.research.agent:ResearchAgent": "builtin:research",
    "covey_agents.teams.internal:Arbiter": "builtin:router",
    "covey_agents.specialists.taxonomy.agent:TaxonomyAgent": "builtin:taxonomy",
}
"""What the rosters of release 0.1.0 hold, and so do users' copies of its agent files. Never change these keys."""
