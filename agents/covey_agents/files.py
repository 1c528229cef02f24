"""Reading agent files into a roster."""

from pathlib import Path

import yaml
from pydantic import ValidationError

from covey_agents.definition import Definition
from covey_agents.roster import Roster
from covey_agents.tools import find_tool
from covey_core.errors import SetupError
from covey_core.settings import Settings

BUILT_IN = Path(__file__).with_name("specialists")


def load_roster(settings: Settings) -> Roster:
    paths = sorted(BUILT_IN.glob("*/agent.yaml"))
    if settings.agents_dir:
        paths += sorted(settings.agents_dir.glob("*.y*ml"))
    agents = {definition.name: definition for definition in map(read_definition, paths)}
    if unknown := [name for name in settings.agents if name not in agents]:
        raise SetupError(f"COVEY_AGENTS names {', '.join(unknown)}, but the agents are {', '.join(agents)}.")
    return Roster(agents={name: agents[name] for name in settings.agents or agents})


def read_definition(path: Path) -> Definition:
    source = "built-in" if path.is_relative_to(BUILT_IN) else str(path)
    try:
        definition = Definition.model_validate({**yaml.safe_load(path.read_bytes()), "source": source})
    except (yaml.YAMLError, ValidationError, TypeError) as error:
        raise SetupError(f"{path}: {error}") from None
    if unknown := [name for name in definition.tools if find_tool(name) is None]:
        raise SetupError(f"{path}: tools: there is no tool named {', '.join(unknown)}.")
    return definition
