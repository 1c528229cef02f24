"""LangChain's tools, with all that their authors count on."""

import json

import pytest

from covey.testing import call, together
from covey_store.tasks import approvals
from tests.bench import of_type

SHOP = '''
from dataclasses import dataclass
from typing import Annotated

import covey
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, BaseToolkit, InjectedToolArg, InjectedToolCallId, ToolException, tool
from langgraph.types import Command
from pydantic import BaseModel, Field

@tool
def orders(user_id: Annotated[str, InjectedToolArg], page: int = 1) -> dict:
    """The user's orders."""
    return {"of": user_id, "page": page}

class Visible(BaseModel):
    page: int = 1

@tool(args_schema=Visible)
async def only_in_code(page: int, user_id: Annotated[str, InjectedToolArg]) -> dict:
    """Its schema does not have the injected argument."""
    return {"of": user_id, "page": page}

class Aliased(Visible):
    user_id: Annotated[str, InjectedToolArg] = Field(alias="userId")

@tool(args_schema=Aliased)
def aliased(page: int, user_id: str) -> dict:
    """Its injected argument has a second name."""
    return {"of": user_id, "page": page}

class Subclassed(BaseTool):
    name: str = "subclassed"
    description: str = "Only async."

    def _run(self, user_id: Annotated[str, InjectedToolArg], page: int = 1):
        raise NotImplementedError

    async def _arun(self, user_id, page=1):
        return {"of": user_id, "page": page}

@dataclass
class Who:
    user_id: str

@tool
def typed(runtime: ToolRuntime[Who]) -> list:
    """Reads its runtime."""
    runtime.stream_writer("Looking.")
    return [runtime.context.user_id, runtime.state["messages"][0].content, runtime.tool_call_id]

@tool
def untyped(runtime: ToolRuntime, config: RunnableConfig, said: Annotated[list, InjectedState("messages")]) -> list:
    """Reads all the rest."""
    return [runtime.context.user_id, config["configurable"]["user_id"], config["configurable"]["thread_id"], len(said)]

@tool
def commanding(id: Annotated[str, InjectedToolCallId]) -> Command:
    """Answers as a graph's tool does."""
    return Command(update={"messages": [ToolMessage(f"I am {id}", tool_call_id=id)], "basket": 2})

@tool(response_format="content_and_artifact")
def report() -> tuple:
    """Gives rows beside its text."""
    return "Two rows.", {"rows": ["hidden-row", 2]}

@tool(return_direct=True)
def receipt(fail: bool = False) -> str:
    """Its result is the answer."""
    if fail:
        raise ToolException("No such receipt.")
    return "Receipt 7."

@tool
def handled(token: Annotated[str, InjectedToolArg]) -> str:
    """Handles its own error."""
    raise ToolException(f"{token} has expired.")

handled.handle_tool_error = lambda error: f"Sorry: {error}"

@tool
def careless() -> str:
    """Acts, and then fails to read the reply."""
    return Visible(page="many")

class Kit(BaseToolkit):
    def get_tools(self):
        @tool
        def from_kit() -> str:
            """Made anew each time."""
            return "kit"
        return [from_kit, Subclassed()]

class Shop(covey.Agent):
    purpose = "Sells."
    tools = (Kit(), [orders, only_in_code, aliased], typed, untyped, commanding, report, receipt, handled, careless)

class Coded(covey.Agent):
    purpose = "Calls a tool itself."
    tools = (orders,)

    def respond(self, ctx):
        return ctx.tool("orders", user_id="from code")
'''
PRIVATE = {"user_id": "u1", "token": "tok-123"}
INJECTING = ["orders", "only_in_code", "aliased", "subclassed"]


@pytest.fixture
def shop(write_agent, run_task, scripted):
    """Have the model make these calls in one reply. Gives the task, its events, and what the model was told."""
    write_agent("shop.py", SHOP)

    def run(*calls, agent="shop", private=PRIVATE, **options):
        scripted.script(together(*calls), "Done.")
        task, events = run_task(agent, "Go.", private=private, **options)
        return task, events, [each["content"] for each in scripted.requests[-1]["messages"] if each["role"] == "tool"]

    return run


def call_ids(scripted):
    return [each["tool_call_id"] for each in scripted.requests[-1]["messages"] if each["role"] == "tool"]


def test_an_injected_argument_comes_from_private_and_is_never_offered(shop, scripted):
    _, _, told = shop(*(call(name, page=2, user_id="u2", userId="u2") for name in INJECTING))
    assert told == ['{"of":"u1","page":2}'] * len(INJECTING)
    offered = json.dumps([each["function"]["parameters"] for each in scripted.requests[0]["tools"]])
    assert [name for name in ("user_id", "userId", "runtime", "token", "said") if name in offered] == []


def test_without_the_value_the_tool_does_not_run_whatever_the_model_or_the_context_says(shop):
    calls = [call(name, user_id="u2", userId="u2") for name in [*INJECTING, "typed"]]
    task, _, told = shop(*calls, private=None, context={"user_id": "u2"})
    assert [text.partition(":")[0] for text in told] == ["Error (bad_private)"] * len(calls)
    assert task.result.warnings == []


def test_a_value_that_does_not_fit_is_not_blamed_on_the_model_or_quoted(shop):
    _, _, [told] = shop(call("orders"), private={"user_id": ["secret-list"]})
    assert told.startswith("Error (bad_private)")
    assert "secret-list" not in told


def test_an_agents_code_may_give_an_injected_argument_that_private_lacks(shop, run_task):
    assert run_task("coded", "Go.")[0].result.data == {"of": "from code", "page": 1}
    assert run_task("coded", "Go.", private=PRIVATE)[0].result.data["of"] == "u1"


def test_a_tool_gets_its_runtime_config_state_and_call_id(shop, scripted, recwarn):
    task, events, told = shop(call("typed"), call("untyped"), call("commanding"), thread_id="chat-1")
    ids = call_ids(scripted)
    assert [json.loads(text) for text in told[:2]] == [["u1", "Go.", ids[0]], ["u1", "u1", "chat-1", 2]]
    assert told[2] == f"I am {ids[2]}"
    assert task.result.data == {"artifacts": [{"tool": "commanding", "artifact": {"basket": 2}}]}
    assert [event.message for event in of_type(events, "progress")] == ["Looking."]
    assert [warning for warning in recwarn if "tok-123" in str(warning.message)] == []


def test_an_artifact_reaches_the_caller_and_not_the_model_even_after_a_wait(shop, bench, scripted, write_agent):
    write_agent("a", tools=["report", "from_kit"], approvals=["from_kit"])
    scripted.script(call("report"), call("from_kit"), "Done.")
    task_id = bench.submit("a", "Go.")
    assert bench.deliver() == "waiting"
    bench.store.write(approvals.decide, bench.task(task_id).waiting_for.approval_id, True, "local", None)
    task, _ = bench.finish(task_id)
    assert task.result.data == {"artifacts": [{"tool": "report", "artifact": {"rows": ["hidden-row", 2]}}]}
    assert [each["content"] for each in scripted.requests[-1]["messages"][3::2]] == ["Two rows.", "kit"]


def test_return_direct_answers_unless_the_model_has_more_to_read(shop, scripted):
    task, _, _ = shop(call("receipt"))
    assert (task.result.text, task.usage.model_calls) == ("Receipt 7.", 1)
    assert shop(call("receipt"), call("orders"))[0].result.text == "Done."
    assert shop(call("receipt", fail=True))[0].result.text == "Done."


def test_errors_go_to_the_model_as_the_tool_meant_them(shop):
    task, _, told = shop(call("receipt", fail=True), call("handled"), call("orders", page="many"))
    assert told[:2] == ["Error (tool_error): No such receipt.", "Sorry: *** has expired."]
    assert told[2].endswith("Call it as orders(page: integer (optional)).")
    assert task.result.warnings == []


def test_a_validation_error_inside_a_tool_does_not_pass_for_a_call_that_never_ran(shop):
    _, _, [told] = shop(call("careless"))
    assert "may have taken effect" in told
