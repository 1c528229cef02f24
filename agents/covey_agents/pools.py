"""Which pool of workers serves which queue."""

from collections.abc import Iterable
from functools import cache

from covey_agents.loading import sources
from covey_agents.roster import Roster
from covey_core.broker.queues import GENERAL


@cache
def standard_pools() -> frozenset[str]:
    """The queues that have a pool of their own: `general`, and each one that a built-in agent's file names.

    Agents that a fleet leaves out or replaces count too, since a deployment still starts their workers, and tasks from
    earlier rosters may wait on their queues.
    """
    files = sources.BUILT_IN.rglob("agent.yaml")
    queues = {agent.get("queue", GENERAL) for file in files for agent in sources.written_agents(file)}
    return frozenset({GENERAL, *queues})


def pools_for(queues: Iterable[str]) -> list[str]:
    """The pools to start for these queues. The general pool serves any queue that has no pool of its own."""
    return sorted({queue if queue in standard_pools() else GENERAL for queue in queues})


def dedicated_queues(roster: Roster) -> set[str]:
    """The queues that only a worker which names them may serve."""
    return {agent.queue for agent in roster.agents.values() if agent.dedicated}
