"""A bare `create_agent` saves a checkpoint only where the journal alone could not bring it back."""

import pytest

from covey.testing import call, hang
from covey_store.tasks import checkpoints

WRAPPER = """
    from langchain.agents.middleware import wrap_model_call
    @wrap_model_call
    def watch(request, handler):
        return handler(request)
"""


@pytest.mark.parametrize(
    ("middleware", "thread_id", "expected"), [("[]", None, 1), ("[]", "t", 2), ("[watch]", None, 5)]
)
def test_it_is_saved_before_an_effect_and_for_a_thread(graphs, scripted, monkeypatch, middleware, thread_id, expected):
    saved, save = [], checkpoints.save

    def counted(connection, savings):
        saved.extend(each.checkpoint for each in savings if each.checkpoint)
        return save(connection, savings)

    monkeypatch.setattr(checkpoints, "save", counted)
    graphs.write(f"{WRAPPER}    graph = create_agent(model, [pay], middleware={middleware})")
    scripted.script(call("pay", amount=1), "Paid.")
    assert graphs.run(thread_id=thread_id).result.text == "Paid."
    assert len(saved) == expected


def test_a_crash_and_a_new_prompt_repeat_no_effect(graphs, scripted):
    bench = graphs.bench
    graphs.write('graph = create_agent(model, [pay], system_prompt="Be kind.")')
    scripted.script(call("pay", amount=1), hang())
    task_id = bench.submit("graph", "Go.")
    bench.deliver_in_background()
    scripted.wait_for(2)
    bench.crash(task_id)
    graphs.write('graph = create_agent(model, [pay], system_prompt="Be very brief.")')
    scripted.script(lambda body: body["messages"][-1]["content"])
    assert (bench.finish(task_id)[0].result.text, graphs.ledger) == ("paid 1", ["paid 1"])
