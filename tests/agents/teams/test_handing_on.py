"""A built-in specialist passes on a request that was routed to it by a wrong guess."""

import pytest

from covey_agents.loading import load_roster
from covey_core.messages import Message
from covey_core.settings import get_settings
from covey_core.tasks import Request, Route
from covey_store.admin import fleet
from covey_store.tasks import lifecycle
from tests.store.tasks.moves import look

ASKER = """
import covey
from covey_agents.teams.handing_on import hand_on

class Asker(covey.Agent):
    purpose = "Finds that nothing is for it."
    hands_on_to = ("absent", "keeper")

    def respond(self, ctx):
        hand_on(ctx, self.definition, "It is not for me.")
        return "Kept."

class Keeper(Asker):
    purpose = "Would give it back."
    hands_on_to = ("asker",)
"""


@pytest.mark.parametrize(
    ("method", "allowed", "specialist"),
    [
        ("classifier", None, "keeper"),
        ("thread", None, "keeper"),
        ("model", None, "keeper"),
        ("named", None, "asker"),
        ("rule", None, "asker"),
        ("correction", None, "asker"),
        ("classifier", ["asker"], "asker"),
    ],
)
def test_only_a_guess_is_handed_on_and_never_back(bench, write_agent, configure, method, allowed, specialist):
    write_agent("asker.py", ASKER)
    configure(COVEY_AGENTS="asker,keeper")
    bench.worker.settings = get_settings()
    roster = load_roster(get_settings())
    bench.store.write(fleet.adopt_roster, roster.hash, roster)
    route = Route(specialist="asker", method=method, confidence=1, reason="A test.")
    request = Request(messages=[Message(role="user", content="Hello")])
    bench.store.write(
        lifecycle.submit, [new := lifecycle.NewTask(request, route, "general", roster.hash, allowed=allowed)]
    )
    bench.drain()
    task = look(bench.store, new.id)
    assert (task.specialist, task.result.text) == (specialist, "Kept.")
    assert task.route.reason.startswith("It is not for me.") == (specialist == "keeper")
