import pytest
import sqlalchemy as sa

from covey_core.checkpoints import NewCheckpoint
from covey_core.tasks import LOCAL_OWNER
from covey_store.admin import retention
from covey_store.tables.checkpoints import checkpoints as table
from covey_store.tasks import checkpoints, lifecycle, threads
from covey_store.tasks.checkpoints import Holder, Saving
from covey_store.tasks.lifecycle import ClaimRequest, Fence

RECITING = """
from langgraph.checkpoint.memory import InMemorySaver

{kind} recite(state):
    said = [message.text[:9] for message in state["messages"] if message.type == "human"]
    if said[-1] == "fail" and not Path("mended").exists():
        raise ValueError("broken")
    return reply(" ".join(said))

graph = chain(recite, checkpointer=InMemorySaver())
"""
PLAIN = RECITING.format(kind="def")


def stored(bench):
    return bench.store.read(lambda connection: connection.execute(sa.select(table)).all())


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_state_is_kept_for_each_owner_specialist_and_thread(graphs, store, write_agent, tmp_path, kind):
    graphs.write(
        """
        class State(TypedDict):
            input: str
            seen: Annotated[list, operator.add]
            answer: str

        KIND add(state):
            return {"seen": [state["input"]], "answer": " ".join([*state["seen"], state["input"]])}

        graph = chain(add, state=State)
    """.replace("KIND", kind)
    )
    write_agent("twin", graph=f"{tmp_path}/flow.py:graph")
    assert graphs.run("a", thread_id="t").result.text == "a"
    assert graphs.run("b", thread_id="t", owner="other").result.text == "b"
    assert graphs.run("c", thread_id="u").result.text == "c"
    assert graphs.run("d").result.text == "d"
    assert graphs.bench.run("twin", "e", thread_id="t")[0].result.text == "e"
    assert graphs.run("f", thread_id="t").result.text == "a f"


def test_a_failed_turn_is_left_out_of_the_thread_and_its_retry_goes_on_from_its_own_state(graphs, store, tmp_path):
    graphs.write(PLAIN)
    graphs.run("a", thread_id="t")
    failed = graphs.run("fail", thread_id="t")
    assert failed.state == "failed"
    graphs.run("b", thread_id="t")
    assert graphs.run("c", thread_id="t").result.text == "a b c"
    (tmp_path / "mended").touch()
    graphs.bench.store.write(lifecycle.retry, failed.id)
    assert graphs.bench.finish(failed.id)[0].result.text == "a fail"


def test_a_long_thread_takes_room_in_proportion_to_its_length_even_with_a_subgraph(graphs):
    graphs.write(PLAIN + "graph = StateGraph(MessagesState).add_node('inner', graph).add_edge(START, 'inner')")
    for turn in range(10):
        task = graphs.run(f"{turn:9}" + "x" * 10_000, thread_id="t")
    assert task.result.text.split() == list("0123456789")
    assert sum(len(row.data) for row in stored(graphs.bench)) < 5 * 10 * 10_000


def test_a_delta_channel_and_a_subgraph_with_a_memory_keep_theirs(graphs):
    graphs.write("""
        from langgraph.channels import DeltaChannel

        class Count(TypedDict):
            calls: Annotated[int, operator.add]

        def count(state):
            return {"calls": 1}

        counter = chain(count, state=Count, checkpointer=True)

        class State(TypedDict):
            input: str
            seen: Annotated[list, DeltaChannel(lambda old, new: sum(new, old), snapshot_frequency=3)]
            answer: str

        def add(state):
            calls = counter.invoke({"calls": 0})["calls"]
            return {"seen": [state["input"]], "answer": f"{''.join(state['seen'])} {calls}"}

        graph = chain(add, state=State)
    """)
    answers = [graphs.run(letter, thread_id="t").result.text.strip() for letter in "abcdef"]
    assert answers == ["1", "a 2", "ab 3", "abc 4", "abcd 5", "abcde 6"]


def test_checkpoints_go_with_their_thread_and_by_retention(graphs, store):
    graphs.write(PLAIN)
    graphs.run("a", thread_id="t")
    other = graphs.run("b", thread_id="u")
    graphs.bench.store.write(threads.forget, LOCAL_OWNER, "t")
    assert {row.task_id for row in stored(graphs.bench)} == {other.id}
    assert graphs.run("c", thread_id="t").result.text == "c"
    retention.purge(graphs.bench.store, days=-1)
    assert stored(graphs.bench) == []


def test_a_run_that_has_lost_its_lease_saves_nothing(graphs, store):
    graphs.write(PLAIN)
    task_id = graphs.bench.submit("graph")

    def claim():
        [task] = store.write(lifecycle.claim, [ClaimRequest(task_id, "general", "worker", 60)])
        return Holder(Fence(task_id, task.attempt, (), "graph"), LOCAL_OWNER, None)

    def saving(holder, id):
        return Saving(holder, "", id, {}, NewCheckpoint("", id, 0, b"\x00\xff", False, False))

    stale = claim()
    graphs.bench.crash(task_id)
    current = claim()
    assert store.write(checkpoints.save, [saving(current, "1"), saving(stale, "2")]) == [True, False]
    assert [(row.id, row.data) for row in stored(graphs.bench)] == [("1", b"\x00\xff")]


def test_a_state_that_would_need_pickle_fails_the_task(graphs):
    graphs.write("""
        class State(MessagesState):
            lock: object

        def hold(state):
            return {"lock": object()}

        graph = chain(hold, state=State)
    """)
    assert "The graph's state cannot be saved" in graphs.run().error.message


def test_no_private_value_is_saved_even_in_an_error(graphs):
    graphs.write("""
        def leak(state, config):
            raise ValueError(f"refused {config['configurable']['token']}")

        graph = chain(leak)
    """)
    graphs.run(private={"token": "hunter2-hunter2"})
    saved = b"".join(row.data for row in stored(graphs.bench))
    assert b"refused ***" in saved
    assert b"hunter2" not in saved
