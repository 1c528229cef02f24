"""A fleet on a server that answers one call at a time."""

import time

import pytest

from covey.testing import ScriptedModel, say
from tests.fleets import Fleet

CALL_SECONDS = 0.2
ROWS = 20


@pytest.mark.full
def test_more_calls_than_fit_in_a_timeout_are_each_answered_at_the_first_try(write_agent):
    queued_for = []
    free_at = 0

    def one_at_a_time(_):
        nonlocal free_at
        free_at = max(free_at, time.monotonic()) + CALL_SECONDS
        queued_for.append(free_at - time.monotonic())
        return say("Done.", delay=queued_for[-1])

    folder = write_agent("helper", limits={"model_timeout": 3}).parent
    with ScriptedModel().script(one_at_a_time) as ollama:
        variables = {"COVEY_MODEL": "ollama:small", "OLLAMA_HOST": ollama.url, "COVEY_AGENTS": "helper"}
        with Fleet(COVEY_AGENTS_DIR=folder, **variables) as fleet:
            rows = [fleet.client.submit("Go", specialist="helper", priority="batch") for _ in range(ROWS)]
            assert [fleet.client.wait(row.id, timeout=90).state for row in rows] == ["succeeded"] * ROWS
    assert len(queued_for) == ROWS
    assert max(queued_for) <= 2 * CALL_SECONDS
