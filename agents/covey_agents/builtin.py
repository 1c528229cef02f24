"""The code that comes with Covey, by the names under which agent files and stored rosters know it."""

PREFIX = "builtin:"

CLASSES = {
    "builtin:flashcards": "covey_agents.specialists.flashcards.agent:FlashcardAgent",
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

RELEASED_PATHS = {
    "covey_agents.specialists.flashcards.agent:FlashcardAgent": "builtin:flashcards",
    "covey_agents.specialists.image.agent:ImageAgent": "builtin:image",
    "covey_agents.specialists.judge.agent:PanelAgent": "builtin:judge",
    "covey_agents.specialists.research.agent:ResearchAgent": "builtin:research",
    "covey_agents.teams.internal:Arbiter": "builtin:router",
    "covey_agents.specialists.taxonomy.agent:TaxonomyAgent": "builtin:taxonomy",
}
"""What the rosters of release 0.1.0 hold, and so do users' copies of its agent files. Never change these keys."""
