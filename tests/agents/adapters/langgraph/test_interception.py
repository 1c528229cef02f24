"""The contract with LangChain: every public way to call a model or a tool passes exactly one wrapped method."""

import asyncio
import dataclasses
from typing import Annotated

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import InjectedToolArg, Tool, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel._loop import SyncPregelLoop

from covey_agents.adapters.langgraph import interception
from covey_agents.adapters.langgraph.interception import SAVING_JOBS
from covey_agents.adapters.langgraph.invocation import SCRATCHPAD
from tests.bench import of_type

WAYS = """
from itertools import repeat
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.prompt_values import StringPromptValue
from langchain_core.tools import BaseTool, Tool

class Counting(GenericFakeChatModel):
    def _generate(self, *arguments, **named):
        note("model")
        return super()._generate(*arguments, **named)

class Subclass(BaseTool):
    name: str = "subclass"
    description: str = "A subclass."
    def _run(self, text: str):
        return note("tool")

@tool
async def coroutine(text: str):
    "A coroutine."
    return note("tool")

fake = Counting(messages=repeat("Hi"))
plain = Counting(messages=repeat("Hi"), disable_streaming=True)
tools = [Subclass(), Tool("simple", lambda text: note("tool"), "Simple.")]
tools.append(tool("wrapped", description="W")(lambda text: note("tool")))

def call_sync(runnable):
    runnable.invoke("a"), runnable.batch(["b"]), list(runnable.stream("c")), runnable.with_retry().invoke("d")

async def call_async(runnable):
    await runnable.ainvoke("e"), await runnable.abatch(["f"]), [each async for each in runnable.astream("g")]
    [each async for each in runnable.astream_events("h")]

def threads(state):
    for runnable in (fake, plain, *tools):
        call_sync(runnable)
    fake.generate_prompt([StringPromptValue(text="i")]), tools[0].run("j")

async def loop(state):
    for runnable in (fake, plain, *tools, coroutine):
        await call_async(runnable)
    await fake.agenerate_prompt([StringPromptValue(text="k")]), await tools[0].arun("l")
    return reply("Done.")

graph = chain(threads, loop)
"""


def test_every_way_to_call_is_one_step(graphs):
    graphs.write(WAYS)
    task = graphs.run()
    events = graphs.bench.events(task.id)
    assert task.result.text == "Done."
    assert len(of_type(events, "model_call")) == graphs.ledger.count("model") == 18
    assert len(of_type(events, "tool_call")) == graphs.ledger.count("tool") == 30


def test_outside_a_graphs_run_nothing_changes():
    interception.install()
    model = GenericFakeChatModel(messages=iter(["a", "b c", "d"]))
    assert model.invoke("Hi").text == "a"
    assert [chunk.text for chunk in model.stream("Hi")] == ["b", " ", "c"]
    assert asyncio.run(model.ainvoke("Hi")).text == "d"
    assert Tool("upper", str.upper, "Upper.").invoke("a") == "A"


@pytest.mark.parametrize(
    ("package", "name"), [("langchain_openai", "ChatOpenAI"), ("langchain_anthropic", "ChatAnthropic")]
)
def test_the_providers_models_override_no_wrapped_method(package, name):
    kind = getattr(pytest.importorskip(package), name)
    for owner, method in interception.STAND_INS:
        if issubclass(kind, owner):
            assert getattr(kind, method) is getattr(owner, method)


def test_the_private_parts_that_are_used_are_there():
    @tool
    def orders(query: str, user: Annotated[str, InjectedToolArg]) -> str:
        """Orders."""
        return query

    seen = []
    node = lambda state, config: seen.append(config["configurable"][SCRATCHPAD])  # noqa: E731
    StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile().invoke({"messages": []})
    assert {"interrupt_counter", "subgraph_counter", "resume"} <= {field.name for field in dataclasses.fields(seen[0])}
    assert orders._filter_injected_args({"query": "a", "user": "b"}) == {"query": "a"}
    assert hasattr(SyncPregelLoop, SAVING_JOBS[1])
