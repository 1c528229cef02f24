"""Reading agent files into a roster."""

from covey_agents.loading.assembly import Loaded, load, load_roster
from covey_agents.loading.sources import stamp

__all__ = ["Loaded", "load", "load_roster", "stamp"]
