"""A graph's tool calls as steps. An `interrupt` after the calls makes their node run again."""

import pytest

from covey.testing import call, refuse, together
from covey_store.tasks import lifecycle
from tests.bench import of_type
from tests.servers import wait_until


def last_result(scripted):
    return scripted.requests[-1]["messages"][-1]["content"]


def test_an_unmarked_tool_that_was_cut_off_is_not_run_again(graphs, scripted, tmp_path):
    graphs.write('''
        @tool
        def charge() -> str:
            """Charge."""
            note("charged")
            while not Path("go").exists():
                time.sleep(0.01)
            return "Done."
        graph = create_agent(model, [charge])
    ''')
    scripted.script(call("charge"))
    bench = graphs.bench
    task_id = bench.submit("graph", "Go.")
    slot = bench.deliver_in_background()
    wait_until(lambda: graphs.ledger)
    bench.crash(task_id)
    task, _ = bench.finish(task_id)
    (tmp_path / "go").touch()
    slot.join()
    assert task.error.code == "outcome_unknown"
    assert graphs.ledger == ["charged"]


def test_a_replay_raises_the_same_exceptions(graphs):
    graphs.write('''
        from pydantic import ValidationError
        class Declined(ValueError):
            def __init__(self, *, reason):
                super().__init__(f"Declined: {reason}")
                self.reason = reason
        @tool
        def fail(kind: int) -> str:
            """Fail."""
            note("ran")
            raise [Declined(reason="broke"), KeyError("k"), FileNotFoundError(2, "Gone", "a.txt")][kind]
        def act(state):
            for kind in (0, 1, 2, "x"):
                try:
                    fail.invoke({"kind": kind})
                except ValidationError as error:
                    note([(each["loc"], each["msg"]) for each in error.errors()])
                except (Declined, KeyError, FileNotFoundError) as error:
                    note([type(error).__name__, str(error), getattr(error, "reason", None)])
            return reply(interrupt("On?"))
        graph = chain(act)
    ''')
    assert graphs.run(answers=["Yes."]).result.text == "Yes."
    caught = [line for line in graphs.ledger if line != "ran"]
    assert graphs.ledger.count("ran") == 3
    assert caught[0] == "['Declined', 'Declined: broke', 'broke']"
    assert caught[:4] == caught[4:]


def test_commands_and_artifacts_are_replayed(graphs, scripted):
    graphs.write('''
        @tool(response_format="content_and_artifact")
        def draw():
            """Draw."""
            return note("drawn"), {"png": b"\\x00\\xff"}
        @tool
        def promote(runtime: ToolRuntime) -> Command:
            """Promote."""
            return Command(update={"rank": 2, "messages": [ToolMessage(note("up"), tool_call_id=runtime.tool_call_id)]})
        class State(MessagesState):
            rank: int
        def talk(state):
            return {"messages": [model.invoke("Hi")]}
        def act(state):
            drawn, command = ToolNode([draw, promote]).invoke(state)
            interrupt("On?")
            return [command, Command(update=reply(drawn["messages"][0].artifact))]
        graph = chain(talk, act, state=State)
    ''')
    scripted.script(together(call("draw"), call("promote")))
    result = graphs.run(answers=["yes"]).result
    assert (result.text, result.data) == (str({"png": b"\x00\xff"}), {"rank": 2})
    assert sorted(graphs.ledger) == ["drawn", "up"]


def test_an_unsafe_tool_may_interrupt_and_later_questions_get_their_own_answers(graphs, scripted):
    graphs.write('''
        @tool
        def book() -> str:
            """Book."""
            return note(f"{model.invoke('Where?').text} on {interrupt('When?')}")
        def act(state):
            return reply([book.invoke({}), interrupt("Who?"), interrupt("Why?")])
        graph = chain(act)
    ''')
    scripted.script("Rome")
    result = graphs.run(answers=["Monday", "Ann", "Fun"]).result
    assert (result.text, result.warnings) == ("['Rome on Monday', 'Ann', 'Fun']", [])
    assert graphs.ledger == ["Rome on Monday"]


def test_graphs_inside_tools_keep_their_own_checkpoints(graphs, scripted):
    graphs.write('''
        def answer(state):
            said = model.invoke(state["messages"]).text
            return reply(said + interrupt("And?") if said == "B" else said)
        inner = chain(answer)
        @tool
        def consult(topic: str) -> str:
            """Consult."""
            return inner.invoke({"messages": [topic]})["messages"][-1].text
        def act(state):
            return reply([consult.invoke(topic) for topic in "ab"])
        graph = chain(act)
    ''')
    scripted.script("A", "B")
    assert graphs.run(answers=["!"]).result.text == "['A', 'B!']"
    assert scripted.count == 2


@pytest.mark.parametrize(
    ("approved", "edit", "ledger", "told"),
    [(True, None, ["paid 9"], "paid 9"), (True, {"amount": 5}, ["paid 5"], "edited"), (False, None, [], "refused")],
)
def test_approvals_bind_a_graphs_tools(graphs, scripted, approved, edit, ledger, told):
    graphs.write("graph = create_agent(model, [safe(pay)])", approvals=["pay"])
    scripted.script(call("pay", amount=9), "Done.")
    task = graphs.start()
    assert (task.waiting_for.reason, graphs.ledger) == ("approval", [])
    assert graphs.decide(task, approved, edit).result.text == "Done."
    assert graphs.ledger == ledger
    assert told in last_result(scripted)


def test_a_stated_list_of_tools_binds(graphs, scripted):
    graphs.write("graph = create_agent(model, [pay])", tools=[])
    scripted.script(call("pay", amount=9), "I may not.")
    task = graphs.run()
    assert (task.result.text, graphs.ledger) == ("I may not.", [])
    assert "may not use" in last_result(scripted)
    assert [event.tool for event in of_type(graphs.bench.events(task.id), "tool_denied")] == ["pay"]


def test_bad_arguments_go_back_to_the_model_and_async_tools_run(graphs, scripted):
    graphs.write('''
        @tool
        async def double(number: int) -> int:
            """Double."""
            return 2 * number
        graph = create_agent(model, [double])
    ''')
    scripted.script(call("double", number="many"), call("double", number=4), "Eight.")
    result = graphs.run().result
    assert "valid integer" in scripted.requests[1]["messages"][-1]["content"]
    assert (last_result(scripted), result.warnings) == ("8", [])


def test_a_nodes_retry_repeats_no_unsafe_call(graphs, scripted):
    graphs.write("""
        def act(state):
            return reply([pay.invoke({"amount": 1}), model.invoke("Hi").text])
        policy = RetryPolicy(initial_interval=0, jitter=False, retry_on=Exception)
        graph = StateGraph(MessagesState).add_node(act, retry_policy=policy).add_edge(START, "act").compile()
    """)
    scripted.script(refuse(500), "Hello.")
    assert graphs.run().result.text == "['paid 1', 'Hello.']"
    assert graphs.ledger == ["paid 1"]


def test_an_unsafe_call_that_changes_on_a_replay_fails_the_task(graphs, monkeypatch):
    monkeypatch.setattr("covey_workers.runtime.hosting._REPLAY_SECONDS", 0.05)
    graphs.write("""
        def act(state):
            return reply([pay.invoke({"amount": time.monotonic_ns()}), interrupt("On?")])
        graph = chain(act)
    """)
    task = graphs.run(answers=["yes"])
    assert (task.error.code, len(graphs.ledger)) == ("replay_diverged", 1)
    graphs.bench.store.write(lifecycle.retry, task.id, force=True)
    assert graphs.bench.finish(task.id)[0].state == "succeeded"


RETRIED = """
    def act(state):
        paid = pay.invoke({{"amount": {amount}}})
        if not Path("tried").exists():
            Path("tried").touch()
            raise ConnectionError
        return reply(paid)
    policy = RetryPolicy(initial_interval=0, jitter=False)
    graph = StateGraph(MessagesState).add_node(act, retry_policy=policy).add_edge(START, "act").compile()
"""


def test_a_nodes_retry_is_given_the_replies_that_it_has_acted_on(graphs, scripted):
    graphs.write(RETRIED.format(amount='int(model.invoke("How much?").text)'))
    scripted.script("1", "2")
    assert (graphs.run().result.text, graphs.ledger) == ("paid 1", ["paid 1"])


def test_a_nodes_retry_that_would_pay_something_else_fails_the_task(graphs, monkeypatch):
    monkeypatch.setattr("covey_agents.adapters.langgraph.invocation._RETRY_SECONDS", 0.05)
    graphs.write(RETRIED.format(amount="time.monotonic_ns()"))
    assert (graphs.run().error.code, len(graphs.ledger)) == ("replay_diverged", 1)


DRAFTING = """
    def act(state):
        draft = model.invoke(f"Draft it. {{{stamp}}}").text
        return reply(pay.invoke({{"amount": int(draft)}}) if interrupt(draft) else "No.")
    graph = chain(act)
"""


def test_the_text_that_was_approved_is_acted_on_though_the_prompt_has_the_time(graphs, scripted):
    graphs.write(DRAFTING.format(stamp="time.time(), uuid.uuid4()"))
    scripted.script("1", "2")
    assert (graphs.run(answers=[True]).result.text, graphs.ledger) == ("paid 1", ["paid 1"])


def test_no_text_is_acted_on_that_was_written_after_its_approval(graphs, scripted):
    graphs.write(DRAFTING.format(stamp="uuid.uuid4().hex[:9]"))
    scripted.script("1", "2")
    assert (graphs.run(answers=[True]).error.code, graphs.ledger) == ("replay_diverged", [])


def test_an_inner_graph_with_its_own_checkpointer_repeats_no_effect(graphs, scripted, monkeypatch):
    monkeypatch.setattr("covey_workers.runtime.hosting._REPLAY_SECONDS", 0.05)
    graphs.write("""
        from langgraph.checkpoint.memory import InMemorySaver
        inner = create_agent(model, [pay], checkpointer=InMemorySaver())
        def act(state):
            inner.invoke({"messages": [("user", "Pay.")]}, {"configurable": {"thread_id": "own"}})
            return reply(interrupt("On?") if state["messages"][-1].text == "Ask." else "Done.")
        graph = chain(act)
    """)
    scripted.script(call("pay", amount=1), "Paid.", call("pay", amount=1), "Paid.", "Nothing to do.")
    assert (graphs.run("Ask.", answers=["yes"]).error.code, graphs.ledger) == ("replay_diverged", ["paid 1"])
    assert "not kept apart by owner" in graphs.run().result.warnings[0]


def test_an_injected_argument_comes_from_private_and_never_from_the_model(graphs, scripted):
    graphs.write('''
        from langchain_core.tools import InjectedToolArg
        @tool
        def orders(user_id: Annotated[str, InjectedToolArg]) -> str:
            """Orders."""
            return note(user_id)
        graph = create_agent(model, [orders])
    ''')
    for private in ({"user_id": "ann"}, None):
        scripted.script(call("orders", user_id="bob"), "Done.")
        graphs.run(private=private)
    assert graphs.ledger == ["ann"]


def test_a_nodes_own_thread_pool_is_bound_too(graphs):
    graphs.write(
        """
        from concurrent.futures import ThreadPoolExecutor
        def act(state):
            with ThreadPoolExecutor() as pool:
                return reply(list(pool.map(pay.invoke, [{"amount": 1}])))
        graph = chain(act)
        """,
        tools=[],
    )
    assert (graphs.run().error.code, graphs.ledger) == ("tool_denied", [])
