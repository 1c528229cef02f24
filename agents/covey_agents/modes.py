"""Modes: named ways of using the roster."""

from covey_agents.roster import SINGLE, Roster
from covey_core.errors import SetupError
from covey_core.settings import Mode, Settings

BUILT_IN = {
    "agents": Mode(),
    "single": Mode(route=False, fallback=SINGLE),
    "hybrid": Mode(fallback=SINGLE),
}


def rosters_by_mode(roster: Roster, settings: Settings) -> dict[str, Roster]:
    """The roster in each mode. Raises `SetupError` if the settings name an unknown agent or mode."""
    modes = BUILT_IN | settings.modes
    known = [*roster.specialists, *roster.off, SINGLE]
    for name, mode in settings.modes.items():
        named = [*(mode.agents or ()), mode.fallback]
        unknown = [agent for agent in named if agent and agent not in known]
        if unknown:
            raise SetupError(f"[modes.{name}] names {', '.join(unknown)}, but the agents are {', '.join(known)}.")
        if not mode.route and not mode.fallback:
            raise SetupError(f"[modes.{name}] has route = false, so it needs a fallback to send its requests to.")
    in_use = [settings.mode]
    if settings.experiment:
        in_use.extend(settings.experiment.modes)
    for name in in_use:
        if name not in modes:
            raise SetupError(f"The settings use the mode {name}, but the modes are {', '.join(modes)}.")
    if settings.experiment and settings.experiment.modes[0] == settings.experiment.modes[1]:
        raise SetupError("[experiment] needs two different modes.")
    return {name: roster.in_mode(mode) for name, mode in modes.items()}
