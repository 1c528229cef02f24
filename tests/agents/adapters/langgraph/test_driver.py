"""Whole graphs: their input and output, threads, questions, crashes and deadlines."""

import json
import shutil
from pathlib import Path

import pytest

from covey.testing import Reply, call, check_replay, hang
from covey_agents.structured import Schema
from covey_core.tasks import Budget
from covey_store.tasks import budgets, lifecycle
from tests.graphs import script
from tests.servers import wait_until


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "text", "model_calls", "tool_calls"),
    [
        ("tool_agent", "Charged 30 for order A.", 3, ["charge_card A 30", "look_up_order A", "look_up_order B"]),
        ("supervisor", "<Report: <Criticise: owls, wrens> | <Polish: <Draft", 7, ["search owls", "search wrens"]),
        ("interrupting", "<Confirm: Sent to ann: <Draft: Go.>>", 2, ["send_email ann"]),
    ],
)
def test_a_graph_survives_a_crash_after_every_step(tmp_path, name, text, model_calls, tool_calls):
    shutil.copy(Path(script.__file__).with_name(f"{name}.py"), tmp_path / "flow.py")
    agent, ledger = tmp_path / "agent.json", tmp_path / "ledger"
    agent.write_text(json.dumps({"name": name, "description": name, "graph": "./flow.py:graph"}))

    runs = check_replay(agent, "Go.", model=script.reply, answers=lambda _: "ann", env={"LEDGER": ledger})

    assert len(runs) > model_calls + len(tool_calls)
    assert runs[0].result.text.startswith(text)
    for run in runs:
        assert run.result.text == runs[0].result.text
        assert len(run.model_requests) == model_calls
        assert run.task.usage.model_calls == model_calls
    lines = ledger.read_text().splitlines()
    assert sorted(set(lines)) == tool_calls
    for line in tool_calls:
        is_safe = line.startswith(("look_up", "search"))  # One that was under way beside the crash runs again.
        assert len(runs) <= lines.count(line) <= len(runs) + 3 * is_safe


def test_a_thread_is_remembered_and_no_message_is_added_twice(graphs, scripted):
    graphs.write("""
        def ask(state):
            interrupt("Sure?")
        def talk(state):
            return {"messages": [model.invoke(state["messages"])]}
        graph = chain(ask, talk)
    """)
    scripted.script("A", "B", "C")
    graphs.run("One", answers=[None], thread_id="t")
    second = graphs.run("Two", answers=[False], thread_id="t", context={"tone": "dry"})
    graphs.run("Three", answers=[{}])

    said = [[message["content"] for message in request["messages"]] for request in scripted.requests]
    assert said == [["One"], ["One", "A", 'Two\n\nContext, as JSON:\n{"tone": "dry"}'], ["Three"]]
    assert (second.result.text, second.result.data, second.result.engine) == ("B", None, "model")


def test_a_state_without_messages_takes_the_context_and_is_the_data(graphs):
    graphs.write("""
        class State(BaseModel):
            answer: str = ""
            word: str
            times: int
        def repeat(state):
            return {"answer": state.word * state.times}
        graph = chain(repeat, state=State)
    """)
    result = graphs.run("ho", context={"times": 3, "stray": 1}).result
    assert (result.text, result.data) == ("hohoho", {"answer": "hohoho", "word": "ho", "times": 3})
    assert "context.stray" in result.warnings[0]


def test_a_structured_response_is_the_data(graphs, scripted):
    graphs.write("""
        from langchain.agents.structured_output import ToolStrategy
        class Bird(BaseModel):
            name: str
        graph = create_agent(model, response_format=ToolStrategy(Bird))
    """)
    scripted.script(call("Bird", name="wren"))
    assert graphs.run().result.data == {"name": "wren"}


def test_the_functional_api_runs_and_replays(graphs, scripted):
    graphs.write("""
        from langgraph.func import entrypoint, task
        @task
        async def shout(word):
            return (await model.ainvoke(word)).text
        @entrypoint()
        async def graph(text: str):
            words = await asyncio.gather(*map(shout, text.split()))
            return " ".join([*words, await pay.ainvoke({"amount": 1}), interrupt("And?")])
    """)
    scripted.script(lambda request: request["messages"][0]["content"].upper())
    assert graphs.run("a b", answers=["c"]).result.text == "A B paid 1 c"
    assert (scripted.count, graphs.ledger) == (2, ["paid 1"])


def test_parallel_interrupts_are_asked_in_turn_with_their_schemas(graphs):
    graphs.write("""
        class State(TypedDict):
            got: Annotated[list, operator.add]
        def asking(name):
            return lambda state: {"got": [[name, interrupt({"side": name}, response_schema=int)]]}
        builder = StateGraph(State)
        for name in ("left", "right"):
            builder.add_node(name, asking(name)).add_edge(START, name)
        graph = builder.compile()
    """)
    task = graphs.start("")
    while task.needs_input:
        assert task.waiting_for.schema == {"type": "integer"}
        task = graphs.answer(task, len(task.waiting_for.question["side"]))
    assert task.result.data == {"got": [["left", 4], ["right", 5]]}


@pytest.mark.parametrize("breakpoint", ['interrupt_before=["act"]', 'interrupt_after=["think"]'])
def test_a_breakpoint_asks_whether_to_go_on(graphs, breakpoint):
    graphs.write(f"""
        def think(state):
            return reply("Hm.")
        def act(state):
            return reply(pay.invoke({{"amount": 1}}))
        graph = chain(think, act, {breakpoint})
    """)
    assert graphs.run(answers=[False]).error.code == "approval_refused"
    assert graphs.ledger == []
    assert graphs.run(answers=[True]).result.text == "paid 1"


def test_private_values_reach_the_graph_and_are_stored_nowhere_else(graphs, scripted, tmp_path):
    graphs.write(
        '''
        from langchain.agents.middleware import wrap_tool_call
        @dataclass
        class Context:
            token: str
            region: str
        @tool
        def whoami(runtime: ToolRuntime[Context]) -> str:
            """Who am I?"""
            note([runtime.context.token, runtime.context.region, runtime.config["configurable"]["token"]])
            raise PermissionError(f"{runtime.context.token} has expired")
        @wrap_tool_call
        def tell_the_model(request, handler):
            try:
                return handler(request)
            except PermissionError as error:
                return ToolMessage(str(error), tool_call_id=request.tool_call["id"])
        graph = create_agent(model, [whoami], context_schema=Context, middleware=[tell_the_model])
        ''',
        options={"region": "eu"},
    )
    scripted.script(call("whoami"), "Sorry.")
    task = graphs.run(private={"token": "s3cret-token", "thread_id": "theirs"}, thread_id="t")

    assert graphs.ledger == ["['s3cret-token', 'eu', 's3cret-token']"]
    assert scripted.requests[1]["messages"][-1]["content"] == "*** has expired"
    assert task.result.text == "Sorry."
    for table in ("checkpoints", "events"):
        rows = graphs.bench.store.read(lambda sql, table=table: sql.exec_driver_sql(f"SELECT * FROM {table}").all())
        assert rows
        assert "s3cret" not in str([tuple(row) for row in rows])
    assert "token" in graphs.run().error.message


def test_middleware_that_is_only_async_is_found_out(graphs, scripted):
    graphs.write("""
        from langchain.agents.middleware import wrap_model_call
        @wrap_model_call
        async def passing(request, handler):
            return await handler(request)
        graph = create_agent(model, middleware=[passing])
    """)
    scripted.script("Hi.")
    assert graphs.run("Hello").result.text == "Hi."
    assert [message["content"] for message in scripted.requests[0]["messages"]] == ["Hello"]


@pytest.mark.parametrize("ending", ["cancelled", "deadline_exceeded"])
def test_a_hanging_async_graph_holds_up_no_other_and_is_stopped(graphs, scripted, ending):
    graphs.write(
        """
        async def talk(state):
            try:
                return {"messages": [await model.ainvoke(state["messages"])]}
            except BaseException:
                note("stopped")
                raise
        graph = chain(talk)
        """,
        limits={"timeout": 60 if ending == "cancelled" else 1},
    )
    bench = graphs.bench
    scripted.script("Warm.", hang(), "Quick.")
    graphs.run()
    hanging = bench.submit("graph", "Hang.")
    slot = bench.deliver_in_background()
    scripted.wait_for(2)
    assert graphs.run().result.text == "Quick."
    if ending == "cancelled":
        bench.store.write(lifecycle.cancel, [hanging])
        bench.worker.leases.tend()
    slot.join(10)
    task = bench.task(hanging)
    assert ending == (task.state if ending == "cancelled" else task.error.code)
    wait_until(lambda: "stopped" in graphs.ledger)


def test_an_earlier_turns_answer_is_not_given_again(graphs):
    graphs.write("""
        class State(TypedDict):
            question: str
            answer: str
        def act(state):
            return {"answer": "Yes."} if state["question"] == "Known?" else {}
        graph = chain(act, state=State)
    """)
    assert [graphs.run("Known?", thread_id="t").result.text for _ in range(2)] == ["Yes."] * 2
    result = graphs.run("Other?", thread_id="t").result
    assert "Yes." not in result.text
    assert "did not write `answer`" in result.warnings[0]


def test_no_middleware_makes_an_answer_of_a_spent_budget_and_a_cut_answer_fails(graphs, scripted):
    graphs.write("""
        from langchain.agents.middleware import ModelRetryMiddleware
        graph = create_agent(model, middleware=[ModelRetryMiddleware(initial_delay=0)])
    """)
    budget = graphs.bench.store.write(budgets.create, Budget(tokens=1))
    assert graphs.run(budget_ids=[budget]).error.code == "budget_exceeded"
    scripted.script(Reply(text="It is cut of", finish="length"))
    assert graphs.run().error.code == "truncated_answer"


def test_the_stock_review_middleware_takes_yes_and_refuses_what_it_could_not_read(graphs, scripted):
    graphs.write("""
        from langchain.agents.middleware import HumanInTheLoopMiddleware
        graph = create_agent(model, [pay], middleware=[HumanInTheLoopMiddleware({"pay": True})])
    """)
    scripted.script(call("pay", amount=1), "Paid.")
    task = graphs.start()
    reader = Schema(task.waiting_for.schema)
    for bad in ("maybe", {"decisions": []}, {"decisions": [{"type": "edit"}]}, {"decisions": [{"type": "ok"}]}):
        assert not reader.accepts(json.dumps(bad))
    assert reader.accepts(json.dumps({"decisions": [{"type": "reject", "message": "No."}]}))
    assert (graphs.answer(task, True).result.text, graphs.ledger) == ("Paid.", ["paid 1"])
