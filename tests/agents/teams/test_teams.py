import pytest

from covey.testing import call, together
from tests.bench import of_type

PYTHON = """
import asyncio, covey
from langchain_core.tools import tool as their_tool

@their_tool
def shout(text: str) -> str:
    '''Shout.'''
    return text.upper()

@covey.tool
async def twice(number: int) -> int:
    await asyncio.sleep(0)
    return 2 * number

class Source(covey.Agent):
    purpose = "Gives numbers."
    provides = ["numbers"]
    def respond(self, ctx):
        return {"numbers": [1, 2]}

class Doubler(covey.Agent):
    purpose = "Doubles them."
    requires, provides, tools = ["numbers"], ["doubled"], [twice, shout]
    async def respond(self, ctx):
        return [ctx.tool("twice", number=n) for n in ctx.request.context["numbers"]] + [ctx.tool("shout", text="a")]

class Reporter(covey.Agent):
    purpose = "Reports."
    requires = ["doubled", "numbers"]
    def respond(self, ctx):
        return "{numbers} {doubled}".format(**ctx.request.context)

class Trespasser(covey.Agent):
    purpose = "Uses a tool that is not its own."
    def respond(self, ctx):
        return ctx.tool("twice", number=1)
"""


@pytest.fixture
def python_agents(write_agent):
    write_agent("agents.py", PYTHON)


def children(events):
    return [event.specialist for event in of_type(events, "child_started")]


def test_providers_run_first_each_once_and_only_for_what_is_lacking(run_task, python_agents):
    task, events = run_task("reporter", "Go.")
    assert (task.result.text, children(events)) == ("[1, 2] [2, 4, 'A']", ["source", "doubler"])
    assert children(run_task("reporter", "Go.", context={"numbers": [5]})[1]) == ["doubler"]
    run_task("source", "Go.", thread_id="t")
    assert children(run_task("reporter", "Go.", thread_id="t")[1]) == ["doubler"]


def test_a_missing_provider_a_forbidden_one_and_a_cycle_are_clear_errors(run_task, write_agent, python_agents):
    write_agent("hen", requires=["egg"], provides=["hen"])
    assert "Send it as context.egg" in run_task("hen", "Go.")[0].error.message
    write_agent("egg", requires=["hen"], provides=["egg"])
    assert "hen -> egg -> hen" in run_task("hen", "Go.")[0].error.message
    assert run_task("doubler", "Go.", allowed=["doubler"])[0].error.code == "no_provider"


def test_a_python_agent_is_held_to_its_allowlist(run_task, python_agents):
    task, events = run_task("trespasser", "Go.")
    assert task.error.code == "tool_denied"
    assert of_type(events, "tool_denied")


def test_a_deferral_moves_the_same_task_and_cannot_go_round(run_task, scripted, write_agent):
    write_agent("one", deferrals=["two"])
    write_agent("two", deferrals=["one"], queue="other")
    scripted.script(
        call("defer", specialist="two", reason="Not mine."), call("defer", specialist="one", reason="No."), "Fine."
    )
    task, events = run_task("one", "Go.")
    assert (task.specialist, task.queue, task.route.reason, task.result.text) == ("two", "other", "Not mine.", "Fine.")
    assert len(of_type(events, "handoff")) == 1
    assert "handoff_refused" in scripted.requests[2]["messages"][-1]["content"]


def test_a_keys_specialists_bound_deferral_and_delegation(run_task, scripted, write_agent):
    write_agent("one", deferrals=["chat"], subagents=["chat"])
    scripted.script(
        together(call("defer", specialist="chat", reason="r"), call("delegate", subagent="chat", task="t")), "No."
    )
    task, events = run_task("one", "Go.", allowed=["one"])
    assert task.specialist == "one"
    assert [event.error["code"] for event in of_type(events, "tool_call")] == ["forbidden"] * 2


def test_subagents_start_together_each_with_its_own_tools_and_model(bench, scripted, write_agent):
    team = [{"name": n, "description": n, "systemPrompt": n, "model": f"openai:{n}", "tools": ["think"]} for n in "ab"]
    write_agent("lead", subAgents=team)
    both = together(*(call("delegate", subagent=name, task="Help.") for name in "ab"))
    scripted.script(
        lambda body: (
            f"From {body['model']}." if len(body["model"]) == 1 else both if len(body["messages"]) == 2 else "Done."
        )
    )
    task_id = bench.submit("lead", "Go.")
    assert bench.deliver() == "waiting"
    assert len(bench.messages) == 2
    assert bench.task(task_id).waiting_for.reason == "child"
    task, _ = bench.finish(task_id)
    assert task.usage.model_calls == 4
    assert "From a." in scripted.requests[-1]["messages"][-2]["content"]
    assert [tool["function"]["name"] for tool in scripted.requests[1]["tools"]] == ["think"]


def test_a_parent_of_a_hundred_children_is_replayed_a_few_times(bench, write_agent):
    write_agent(
        "many.py",
        """
        import covey

        class Leaf(covey.Agent):
            purpose = "Repeats."
            def respond(self, ctx):
                return ctx.request.text

        class Stem(covey.Agent):
            purpose = "Fans out."
            subagents = ["leaf"]
            def respond(self, ctx):
                asks = [lambda ctx, n=n: ctx.child("leaf", str(n)).result.text for n in range(100)]
                return " ".join(ctx.parallel(asks))
        """,
    )
    task_id = bench.submit("stem", "Go.")
    bench.deliver()
    while bench.messages:
        bench.messages.rotate(1)  # The newest first, so a woken parent runs before the next child.
        bench.deliver()
    task, events = bench.finish(task_id)
    assert task.result.text.split() == [str(n) for n in range(100)]
    assert len(of_type(events, "claimed")) <= 5
