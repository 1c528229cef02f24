"""`evidence_first` for a user's own agent."""

import pytest

STOCK = """
import covey

class Stock(covey.Agent):
    purpose = "Counts the stock."
    evidence_first = True

    def direct(self, ctx):
        return covey.Result(text="bolts: 1200", data={"bolts": 1200})
"""


@pytest.mark.parametrize(
    ("reply", "text", "engine"),
    [("We have 1,200 bolts.", "We have 1,200 bolts.", "model"), ("We have 120 bolts.", "bolts: 1200", "direct")],
)
def test_a_number_that_was_not_found_gives_way_to_the_direct_answer(
    run_task, scripted, write_agent, reply, text, engine
):
    write_agent("stock.py", STOCK)
    scripted.script(reply)
    result = run_task("stock", "How many bolts?")[0].result
    assert (result.text, result.engine, result.data) == (text, engine, {"bolts": 1200})
