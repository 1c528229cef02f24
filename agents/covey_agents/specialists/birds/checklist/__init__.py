"""The world's birds (AviList 2025), and finding them by name. Importing this package loads no data."""

from covey_agents.specialists.birds.checklist.checklist import Checklist, get_checklist
from covey_agents.specialists.birds.checklist.species import Kind, Match, Species

__all__ = ["Checklist", "Kind", "Match", "Species", "get_checklist"]
