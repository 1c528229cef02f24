"""The earlier name of `covey_agents.specialists.registry`."""

from covey_agents.specialists.registry import CLASSES, PREFIX, RELEASED_PATHS, TOOL_MODULES

__all__ = ["CLASSES", "PREFIX", "RELEASED_PATHS", "TOOL_MODULES"]
