"""A graph's model calls as steps. An `interrupt` after the calls makes their node run again."""

import pytest

from covey.testing import call, refuse, say
from covey_core.tasks import Budget
from covey_store.tasks import budgets, lifecycle
from tests.bench import of_type

AGENT = "graph = create_agent(model, [safe(pay)])"


def echo(request):
    return '{"name": "wren"}' if "response_format" in request else request["messages"][-1]["content"].upper()


@pytest.mark.parametrize(
    "node",
    [
        """
        def talk(state):
            said = [model.invoke("a").text, *(each.text for each in model.batch(["b", "b"]))]
            said += [[chunk.text for chunk in model.stream("c d") if chunk.text], typed.invoke("e").name]
            return reply([note(said), interrupt("On?")])
        """,
        """
        async def talk(state):
            said = [each.text for each in await asyncio.gather(*map(model.ainvoke, "abb"))]
            said += [[chunk.text async for chunk in model.astream("c d") if chunk.text]]
            said += [(await typed.ainvoke("e")).name]
            return reply([note(said), interrupt("On?")])
        """,
    ],
    ids=["sync", "async"],
)
def test_every_kind_of_call_in_one_node_is_made_once(graphs, scripted, node):
    graphs.write(f"""
        class Bird(BaseModel):
            name: str
        typed = model.with_structured_output(Bird)
        {node}
        graph = chain(talk)
    """)
    scripted.script(echo)
    task = graphs.run(answers=["yes"])
    assert graphs.ledger == ["['A', 'B', 'B', ['C ', 'D'], 'wren']"] * 2
    assert scripted.count == task.usage.model_calls == 5


def test_a_subgraph_without_checkpoints_is_replayed(graphs, scripted):
    graphs.write("""
        inner = create_agent(model, [pay], checkpointer=False)
        def talk(state):
            said = [inner.invoke({"messages": ["Pay."]})["messages"][-1].text for _ in range(2)]
            interrupt("On?")
            return reply(said)
        graph = chain(talk)
    """)
    scripted.script(call("pay", amount=1), "First.", call("pay", amount=2), "Second.")
    assert graphs.run(answers=["yes"]).result.text == "['First.', 'Second.']"
    assert (scripted.count, graphs.ledger) == (4, ["paid 1", "paid 2"])


def test_the_trace_has_tokens_and_cost(graphs, scripted, tmp_path, configure):
    (tmp_path / "covey.toml").write_text('[models."openai:gpt-4o-mini"]\ninput_price = 1\noutput_price = 2')
    configure()
    graphs.write(AGENT)
    scripted.script(call("pay", amount=1).using(100, 10), say("Done.").using(200, 20))
    task = graphs.run()
    events = graphs.bench.events(task.id)
    first, _ = of_type(events, "model_call")
    assert (first.model, first.input_tokens, first.output_tokens, first.calls) == (
        "openai:gpt-4o-mini",
        100,
        10,
        ["pay"],
    )
    assert task.usage.cost == pytest.approx(360e-6)
    assert [(event.arguments, event.result) for event in of_type(events, "tool_call")] == [({"amount": 1}, "paid 1")]
    assert "max_completion_tokens" not in scripted.requests[0]


def test_a_budget_caps_and_stops_the_calls(graphs, scripted):
    graphs.write(AGENT)
    scripted.script(lambda _: call("pay", amount=1).using(700, 100))
    budget = graphs.bench.store.write(budgets.create, Budget(tokens=2000))
    assert graphs.run(budget_ids=[budget]).error.code == "budget_exceeded"
    assert scripted.count == 2
    assert scripted.requests[1]["max_completion_tokens"] < scripted.requests[0]["max_completion_tokens"] < 2000


def test_stated_limits_bind(graphs, scripted):
    graphs.write(AGENT, limits={"model_calls": 2, "output_tokens": 50})
    scripted.script(lambda _: call("pay", amount=1))
    assert graphs.run().error.code == "limit_exceeded"
    assert [request["max_completion_tokens"] for request in scripted.requests] == [50, 50]


def test_a_rate_limit_parks_the_task(graphs, scripted, tmp_path, configure):
    (tmp_path / "covey.toml").write_text('[models."openai:gpt-4o-mini"]\nrequests_per_minute = 1')
    configure()
    graphs.write(AGENT)
    scripted.script(call("pay", amount=1))
    assert graphs.start().waiting_for.reason == "rate_limit"
    assert scripted.count == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_a_429_parks_past_catch_alls_and_error_handlers_and_cuts_off_no_neighbour(graphs, scripted, is_async):
    define, wait, invoke = ("async def", "await", "ainvoke") if is_async else ("def", "", "invoke")
    graphs.write(f'''
        @tool
        def slow() -> str:
            """Act slowly."""
            Path("started").touch()
            time.sleep(0.3)
            return note("acted")
        {define} talk(state):
            while not Path("started").exists():
                time.sleep(0) if not {is_async} else {wait} asyncio.sleep(0.01)
            try:
                return {{"messages": [{wait} model.{invoke}("Hi")]}}
            except BaseException:
                return reply("Swallowed.")
        {define} act(state):
            {wait} slow.{invoke}({{}})
        builder = StateGraph(MessagesState).add_node(act).add_node(talk, error_handler=lambda state: reply("Handled."))
        graph = builder.add_edge(START, "act").add_edge(START, "talk").compile()
    ''')
    scripted.script(refuse(429, retry_after=60), "Hello.")
    task = graphs.start()
    assert task.waiting_for.reason == "cool_down"

    bench = graphs.bench
    bench.redis.flushall()
    bench.worker.limiter._paused_until.clear()
    bench.store.write(lifecycle.wake, task.id)
    assert bench.finish(task.id)[0].result.text == "Hello."
    assert graphs.ledger == ["acted"]


def test_a_models_error_is_the_graphs_to_catch_also_on_a_replay(graphs, scripted):
    graphs.write("""
        import openai
        def talk(state):
            try:
                model.invoke("Hi")
            except openai.InternalServerError as error:
                note([error.status_code, str(error)])
            interrupt("On?")
            return {"messages": [model.invoke("Again")]}
        graph = chain(talk)
    """)
    scripted.script(refuse(503), refuse(401), "Mended.")
    task = graphs.run(answers=["yes"])
    first, replayed = graphs.ledger
    assert first == replayed
    assert first.startswith("[503")
    assert task.error.code == "bad_api_key"

    graphs.bench.store.write(lifecycle.retry, task.id)
    scripted.script(lambda _: "Mended.")
    assert graphs.bench.finish(task.id)[0].result.text == "Mended."


def test_only_the_answer_is_streamed(graphs, scripted, monkeypatch):
    graphs.write('''
        @tool
        def consult() -> str:
            """Ask a colleague."""
            return model.invoke("Well?").text
        graph = create_agent(model, [consult])
    ''')
    scripted.script(call("consult"), "Not for the user.", say("The whole answer.").using(7, 3))
    pieces, notify = [], graphs.bench.worker.notify

    def record(notifications):
        pieces.extend(piece for *_, piece in notifications.text)
        notify(notifications)

    monkeypatch.setattr(graphs.bench.worker, "notify", record)
    task = graphs.run(stream=True)
    assert pieces == ["The ", "whole ", "answer."]
    assert task.result.text == "The whole answer."
    assert of_type(graphs.bench.events(task.id), "model_call")[-1].output_tokens == 3
