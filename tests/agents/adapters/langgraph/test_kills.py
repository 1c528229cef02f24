import re
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pytest

from covey.testing import ScriptedModel, call, hang, say, together
from tests import graphs
from tests.fleets import Fleet
from tests.servers import wait_until

MODEL_CALLS = {"tool_agent": 3, "supervisor": 7, "interrupting": 2}
ANSWERS = {
    "tool_agent": "Charged 30 for order {0}.",
    "supervisor": "<Report: <Criticise: {0}a, {0}b> | <Polish: <Draft a note from: facts about {0}a>> | "
    "<Polish: <Draft a note from: facts about {0}b>>>",
    "interrupting": "<Confirm: Sent to {0}: <Draft: {0}>>",
}
CASES = {f"#{name}-{call}#": (name, call) for name, calls in MODEL_CALLS.items() for call in range(1, calls + 1)}
"""A task for each model call of each graph. Its text is a tag that all its prompts repeat."""


class Script:
    """Until the kill, it leaves each task's chosen call unanswered."""

    def __init__(self):
        self.is_killed = False
        self.before, self.after = Counter(), Counter()

    def reply(self, request):
        messages = request["messages"]
        tag = re.search(r"#\w+-\d#", str(messages))[0]
        (self.after if self.is_killed else self.before)[tag] += 1
        if not self.is_killed and self.before[tag] == CASES[tag][1]:
            return hang()
        if "tools" not in request:
            prompt = messages[-1]["content"]
            return say(f"{tag}a, {tag}b" if prompt.startswith("Plan") else f"<{prompt}>")
        results = [message["content"] for message in messages if message["role"] == "tool"]
        if not results:
            return together(call("look_up_order", order=f"{tag}a"), call("look_up_order", order=f"{tag}b"))
        return call("charge_card", order=tag, amount=30) if len(results) == 2 else say(results[-1])


@pytest.mark.full
def test_each_graph_outlives_kill_9_at_each_model_call_and_repeats_no_finished_call(write_agent, tmp_path):
    folder = Path(graphs.__path__[0])
    for name in MODEL_CALLS:
        agents = write_agent(
            f"{name}.yaml", f"name: {name}\ndescription: {name}\ngraph: {folder}/{name}.py:graph"
        ).parent
    script, ledger = Script(), tmp_path / "ledger"
    settings = dict(COVEY_AGENTS_DIR=agents, COVEY_AGENTS=",".join(MODEL_CALLS), COVEY_LEASE_SECONDS=2, COVEY_SLOTS=20)
    with (
        ScriptedModel().script(script.reply) as model,
        Fleet(**model.env | {"COVEY_MODEL": None}, **settings, LEDGER=ledger) as fleet,
    ):
        client = fleet.client
        ids = {tag: client.submit(tag, specialist=name).id for tag, (name, _) in CASES.items()}

        def answer(tag):
            assert client.wait(ids[tag], 60, until_asked=True).needs_input
            client.answer(ids[tag], tag)

        answer("#interrupting-2#")
        wait_until(lambda: all(script.before[tag] >= call for tag, (_, call) in CASES.items()), what="the calls")
        fleet.kill("worker")
        script.is_killed = True
        answer("#interrupting-1#")

        for tag, (name, _) in CASES.items():
            task = client.wait(ids[tag], 60)
            assert task.result, task.error
            assert task.result.text == ANSWERS[name].format(tag)
            types = [event.type for event in client.trace(task.id)]
            finished = list(takewhile(lambda type: type != "lease_expired", types)).count("model_call")
            assert script.after[tag] == MODEL_CALLS[name] - finished
            assert types.count("model_call") == MODEL_CALLS[name]
        assert {each.engine for each in client.specialists()} == {"model"}

    # A safe call of the supervisor's may have been in flight beside the held one.
    effects = Counter(line for line in ledger.read_text().splitlines() if not line.startswith("search"))
    assert list(effects.values()) == [1] * (3 * MODEL_CALLS["tool_agent"] + MODEL_CALLS["interrupting"])
