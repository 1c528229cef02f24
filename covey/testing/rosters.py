"""Makes a roster of the agents that a test names."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from covey_agents.agent import Agent
from covey_agents.loading import load_roster, sources
from covey_agents.modes import rosters_by_mode
from covey_agents.roster import Roster
from covey_core.errors import SetupError
from covey_core.settings import get_settings

Source = type[Agent] | str | os.PathLike[str]
"""An agent class, an agent file, or a folder of them."""


def folder_among(given: Sequence[Source]) -> Path | None:
    """The first folder, which stands for the agents folder and so may hold an `mcp.json`."""
    paths = (Path(each) for each in given if isinstance(each, str | os.PathLike))
    return next((path for path in paths if path.is_dir()), None)


@contextmanager
def loaded(given: Sequence[Source], specialist: str | None) -> Iterator[tuple[Roster, str]]:
    """The roster of these and the built-in agents, and whom to ask: `specialist`, or the agent of the first."""
    modules: list[str] = []
    places: list[list[Path | str]] = []
    try:
        for source in given:
            if isinstance(source, str | os.PathLike):
                places.append([*_files_at(Path(source))])
            else:
                modules.append(_module_holding(source))
                places.append([modules[-1]])
        settings = get_settings()
        roster = load_roster(settings, own=[place for each in places for place in each])
        yield rosters_by_mode(roster, settings)[settings.mode], _choose(roster, specialist, places[0] if places else [])
    finally:
        for name in modules:
            sys.modules.pop(name, None)


def _files_at(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise SetupError(f"There is no file or folder {path}. Give an agent's class, its file, or a folder of agents.")
    return sources.agent_files(path.resolve())


def _module_holding(kind: type[Agent]) -> str:
    """The name of a new module with this very class, and all that its own module has but for other agents."""
    if not (isinstance(kind, type) and issubclass(kind, Agent)):
        raise SetupError(f"{kind!r} is not a subclass of covey.Agent, a file or a folder.")
    if not kind.purpose:
        raise SetupError(f"{kind.__name__} has no `purpose`. Give it one, or test the agent file that names it.")
    module = ModuleType(f"covey_tested_{id(kind):x}")
    for name, value in getattr(sys.modules.get(kind.__module__), "__dict__", {}).items():
        if not name.startswith("__") and not (isinstance(value, type) and issubclass(value, Agent)):
            setattr(module, name, value)
    setattr(module, kind.__name__, kind)
    sys.modules[module.__name__] = module
    return module.__name__


def _choose(roster: Roster, specialist: str | None, first: list[Path | str]) -> str:
    if specialist in roster.specialists:
        return str(specialist)
    if specialist:
        raise SetupError(f"There is no specialist {specialist}. There are: {', '.join(roster.specialists)}.")
    names = [name for name, agent in roster.specialists.items() if agent.source in map(str, first)]
    if len(names) != 1:
        raise SetupError(f"Say which agent to ask, with specialist=. Those given are: {', '.join(names) or 'none'}.")
    return names[0]
