"""A roster with all that is needed to accept requests for it."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING

from covey_agents.agent import Agent, build_agent
from covey_agents.definition import Definition
from covey_agents.modes import rosters_by_mode
from covey_agents.roster import Roster
from covey_core.errors import SetupError
from covey_core.settings import Settings

if TYPE_CHECKING:
    from covey_router.routing.cascade import Routing


class RoutingSnapshot:
    """Never changed: an edit to the agents makes a new one, and requests under way finish with the old."""

    def __init__(self, roster: Roster, settings: Settings, corrections: Sequence[tuple[str, str]] = ()) -> None:
        self.roster = roster
        self.rosters = rosters_by_mode(roster, settings)
        self.models = list(dict.fromkeys(filter(None, [settings.model, *settings.models, *_models_of(roster)])))
        self.corrected = {text for text, _ in corrections}
        self.agents = {name: _for_refusals(definition) for name, definition in roster.agents.items()}
        self.trained: Future[Routing] = Future()
        """The classifier is trained in the background, since a first start downloads the encoder."""
        threading.Thread(target=self._train, args=(corrections,), name="training", daemon=True).start()

    @property
    def routing(self) -> "Routing":
        return self.trained.result()

    def _train(self, corrections: Sequence[tuple[str, str]]) -> None:
        try:
            from covey_router.routing.cascade import Routing  # Slow to import, so it is done on this thread.

            self.trained.set_result(Routing(Roster(agents=self.roster.off | self.roster.specialists), corrections))
        except Exception as error:
            self.trained.set_exception(error)


def _for_refusals(definition: Definition) -> Agent:
    """An agent that cannot be built here refuses nothing. Its worker fails the task if it cannot either."""
    try:
        return build_agent(definition)
    except SetupError:
        return Agent(definition)


def _models_of(roster: Roster) -> list[str | None]:
    return [model for agent in roster.agents.values() for model in (agent.model, *agent.fallbacks)]
