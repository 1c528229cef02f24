"""Keyed blocks replay in whatever order they come."""

from pathlib import Path

AGENT = """
from pathlib import Path
import covey

@covey.tool(safe_to_repeat=False)
def pay(who: str) -> str:
    with open("paid", "a") as file:
        print(who, file=file)
    return who

class Payer(covey.Agent):
    purpose = "Pays."
    tools = (pay,)

    def respond(self, ctx):
        is_replay = Path("paid").exists()
        for who in ["c", "b/2", "a"] if is_replay else ["a", "b/2"]:
            with ctx.keyed(who):
                assert ctx.tool("pay", who=who) == who
        try:
            with ctx.keyed("rest"):
                ctx.wait(0.3, "It rests.")
        except BaseException:
            return "It swallowed the wait."
        return {"effects": ctx.effects(), "results": len(ctx.tool_results())}
"""


def test_each_block_runs_once_though_the_order_changes_and_its_wait_cannot_be_swallowed(write_agent, request):
    write_agent("payer.py", AGENT)
    task, _ = request.getfixturevalue("bench").run("payer", "go")
    assert Path("paid").read_text().split() == ["a", "b/2", "c"]
    assert task.result.data == {"effects": ["pay"] * 3, "results": 3}
