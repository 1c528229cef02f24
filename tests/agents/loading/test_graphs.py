import json
import os
from unittest.mock import patch

import pytest

from covey_agents.loading import load
from covey_core.settings import get_settings

FLOW = '''"""Says a word.

And no more."""
from langchain.messages import AIMessage
from langchain.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
{imports}

@tool
def refund(order: str) -> str:
    """Refund."""

def saying(word):
    speak = lambda state: {{"messages": [AIMessage(word)]}}
    return StateGraph(MessagesState).add_node("speak", speak).add_edge(START, "speak")

builder = saying(WORD)
graph = builder.compile()
make = lambda: builder
configured = lambda config: saying(config["configurable"]["word"]).compile()
broken = lambda: 1 / 0
wrong = lambda: "text"

async def make_async(checkpointer):
    return builder.compile(checkpointer=checkpointer)
'''


def flow(imports="WORD = 'hello'"):
    return FLOW.format(imports=imports)


def agent(name="speaker", graph="./flow.py:graph", more=""):
    return f"name: {name}\ndescription: Speaks.\ngraph: {graph}\n{more}"


def problems():
    loaded = load(get_settings())
    return "\n".join(map(str, loaded.errors)), "\n".join(map(str, loaded.warnings))


@pytest.mark.parametrize("name", ["graph", "builder", "make", "make_async", "configured"])
def test_a_graph_a_builder_or_a_factory_runs_with_no_prompt_and_no_model(write_agent, run_task, name):
    write_agent("flow.py", flow())
    write_agent("speaker.yaml", agent(graph=f"./flow.py:{name}", more="options: {word: hello}"))
    assert run_task("speaker", "Hi")[0].result.text == "hello"


def test_each_graph_imports_its_own_siblings_and_takes_up_their_edits(write_agent, run_task):
    for name in ("first", "second"):
        write_agent(f"{name}/agent.py", flow("from words import WORD"))
        write_agent(f"{name}/words.py", f"WORD = '{name}'")
        write_agent(f"{name}/{name}.yaml", agent(name, "agent.py:graph"))
    assert [run_task(name, "Hi")[0].result.text for name in ("first", "second")] == ["first", "second"]
    write_agent("first/words.py", "WORD = 'edited since'")
    assert [run_task(name, "Hi")[0].result.text for name in ("first", "second")] == ["edited since", "second"]


def test_a_graphs_file_offers_no_agent_or_tool_and_a_class_may_still_keep_a_graph(write_agent):
    wrapper = "import covey\nWORD = ''\nclass {}(covey.Agent):\n    purpose = 'Wraps.'\n    graph = object()"
    write_agent("flow.py", flow(wrapper.format("Hidden")))
    write_agent("wrapper.py", wrapper.format("Wrapper"))
    write_agent("speaker.yaml", agent())
    loaded = load(get_settings())
    assert loaded.errors == []
    assert "hidden" not in loaded.roster.agents
    assert loaded.roster.agents["wrapper"].graph is None
    assert not any("flow.py" in module for module in loaded.roster.modules)


@pytest.mark.parametrize(
    ("graph", "more", "said"),
    [
        ("./flow.py", "", "as ./file.py:name"),
        ("./flaw.py:graph", "", "There is no file"),
        ("./flow.ts:graph", "", "only graphs in Python"),
        ("./flow.py:agent", "", "nothing named agent. Its graphs are: builder, graph."),
        ("./flow.py:WORD", "", "WORD is a str, which is no LangGraph graph"),
        ("./flow.py:MessagesState", "", "which is no LangGraph graph"),
        ("./flow.py:wrong", "", "wrong returned a str"),
        ("./flow.py:broken", "", "Cannot build broken: ZeroDivisionError"),
        ("./flow.py:saying", "", "needs the argument word"),
        ("./_bad.py:graph", "", "line 1: ModuleNotFoundError"),
        ("./flow.py:graph", "code: json:loads", "not both"),
        ("./flow.py:graph", "approvals: [refnud]", "no tool named refnud. Did you mean refund?"),
        ("./flow.py:graph", "approvals: [refund]\ntools: []", "refund is not in tools"),
    ],
)
def test_a_mistake_is_explained(write_agent, graph, more, said):
    write_agent("flow.py", flow())
    write_agent("_bad.py", "import no_such_package")
    write_agent("speaker.yaml", agent(graph=graph, more=more))
    assert said in problems()[0]


def test_tools_and_approvals_name_the_graphs_own_and_what_has_no_effect_is_a_warning(write_agent):
    write_agent("flow.py", flow())
    write_agent("speaker.yaml", agent(more="tools: [refund, later]\napprovals: [refund, later]\ntemperature: 1"))
    errors, warnings = problems()
    assert errors == ""
    assert "no tool named later" in warnings
    assert "temperature: A graph has its own" in warnings


@pytest.mark.parametrize("folder", ["", "project/"])
def test_a_langgraph_project_loads_as_it_is(write_agent, run_task, folder):
    project = {
        "dependencies": [".", "langchain"],
        "env": ".env",
        "auth": {"path": "./auth.py:auth"},
        "graphs": {
            "plain": "./src/speech/flow.py:graph",
            "described": {"path": "speech.flow:builder", "description": "Described."},
            "gated": "./src/speech/flow.py:make",
        },
    }
    files = {
        "langgraph.json": json.dumps(project),
        ".env": "SPOKEN=hello",
        "src/speech/__init__.py": "",
        "src/speech/flow.py": flow("from .words import WORD"),
        "src/speech/words.py": "from speech.variables import SPOKEN as WORD",
        "src/speech/variables.py": "import os\nSPOKEN = os.environ['SPOKEN']",
        "tests/test_flow.py": "raise SystemExit",
        "package.json": '{"name": "front", "description": "A front end."}',
        "venv/pyvenv.cfg": "",
        "venv/lib/module.py": "import covey_missing",
        "compose.yaml": "services: {}",
        "careful.yaml": agent("careful", "src/speech/flow.py:make", "approvals: [refund]"),
    }
    for name, text in files.items():
        write_agent(folder + name, text)
    with patch.dict(os.environ):
        loaded = load(get_settings())
        assert loaded.errors == []
        assert [warning.key for warning in loaded.warnings] == ["auth"]
        graphs = {name: each.description for name, each in loaded.roster.specialists.items() if each.graph}
        assert graphs == {"plain": "Says a word.", "described": "Described.", "careful": "Speaks."}
        assert run_task("plain", "Hi")[0].result.text == "hello"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{", "not valid JSON"),
        ("[]", "must be an object"),
        ("{}", "no graph"),
        ('{"graphs": {"a": 1}}', "needs a path"),
    ],
)
def test_a_broken_langgraph_json_is_explained(write_agent, text, said):
    write_agent("langgraph.json", text)
    assert said in problems()[0]
