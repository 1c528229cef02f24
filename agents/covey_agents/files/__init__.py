"""Reading agent files into a roster."""

from covey_agents.files.assembly import Loaded, load, load_roster
from covey_agents.files.sources import stamp

__all__ = ["Loaded", "load", "load_roster", "stamp"]
