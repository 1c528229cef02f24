"""What a resumed, cancelled or retried task does and does not do again."""

import threading
from pathlib import Path

import pytest

from covey.testing import call, drip, hang, refuse, say
from covey_store.tasks import lifecycle
from tests.bench import of_type
from tests.servers import wait_until

TOOLS = """
import os, threading, time
from pathlib import Path
import covey

def note(word):
    with open("notes", "a") as file:
        print(word, file=file)

@covey.tool
def ping() -> str:
    note("ping")
    return "pong"

@covey.tool(safe_to_repeat=False)
def pay() -> str:
    note("pay")
    if Path("hang").exists():
        threading.Event().wait(60)
    return "paid"

@covey.tool(timeout=0.2)
def stuck() -> str:
    threading.Event().wait(60)

class Stubborn(covey.Agent):
    purpose = "Swallows everything."
    tools = ["ping"]
    def respond(self, ctx):
        try:
            ctx.wait(3600, "It sleeps.")
        except BaseException:
            pass
        try:
            ctx.tool("ping")
        except BaseException:
            return "It got away."

class Drifting(covey.Agent):
    purpose = "Reads the clock outside a step."
    def respond(self, ctx):
        ctx.step("a", lambda: 1, input=time.time())
        ctx.wait(0.05, "It sleeps.")
        return "Done."

class Branching(covey.Agent):
    purpose = "Finishes its branches in another order each time."
    def respond(self, ctx):
        branch = lambda n: lambda ctx: ctx.step("n", lambda: note(n) or n)
        found = ctx.parallel([branch(n) for n in range(5)])
        ctx.wait(0.05, "It sleeps.")
        return found
"""


@pytest.fixture(autouse=True)
def agents(write_agent):
    write_agent("tools.py", TOOLS)
    write_agent("doer", tools=["ping", "pay", "stuck"])


def notes():
    return Path("notes").read_text().split() if Path("notes").exists() else []


def test_after_a_crash_only_the_call_in_flight_is_made_again(bench, store, scripted):
    scripted.script(call("ping"), hang(), "Done.")
    task_id = bench.submit("doer", "Go.")
    bench.deliver_in_background()
    scripted.wait_for(2)
    bench.crash(task_id)
    task, events = bench.finish(task_id)
    assert (task.result.text, notes(), scripted.count, task.usage.model_calls) == ("Done.", ["ping"], 3, 2)
    assert len(of_type(events, "tool_call")) == 1


def test_an_unsafe_tool_that_was_cut_off_is_not_run_again_until_someone_retries(bench, scripted):
    scripted.script(call("pay"), "Done.")
    Path("hang").touch()
    task_id = bench.submit("doer", "Go.")
    bench.deliver_in_background()
    wait_until(notes)
    bench.crash(task_id)
    assert bench.finish(task_id)[0].error.code == "outcome_unknown"
    assert notes() == ["pay"]
    Path("hang").unlink()
    bench.store.write(lifecycle.retry, task_id)
    assert bench.finish(task_id)[0].result.text == "Done."
    assert notes() == ["pay", "pay"]


def test_a_retry_starts_at_the_step_that_failed(bench, store, scripted):
    scripted.script(call("pay"), refuse(401), "Done.")
    task, _ = bench.run("doer", "Go.")
    assert task.error.code == "bad_api_key"
    assert bench.store.write(lifecycle.retry, task.id)
    assert bench.finish(task.id)[0].result.text == "Done."
    assert notes() == ["pay"]
    assert scripted.count == 3


def test_a_retry_leaves_an_earlier_failure_that_the_agent_survived(bench, scripted):
    scripted.script(call("stuck"), refuse(401), "Done.")
    task, _ = bench.run("doer", "Go.")
    bench.store.write(lifecycle.retry, task.id)
    assert len(of_type(bench.finish(task.id)[1], "tool_call")) == 1


def test_a_cancelled_task_frees_its_slot_and_starts_no_further_step(bench, scripted):
    answer = threading.Event()
    scripted.script(call("ping").after(answer))
    task_id = bench.submit("doer", "Go.")
    slot = bench.deliver_in_background()
    scripted.wait_for(1)
    bench.store.write(lifecycle.cancel, [task_id])
    bench.worker.leases.tend()
    slot.join(10)
    assert not slot.is_alive()
    answer.set()
    assert [event.type for event in bench.events(task_id)] == ["routed", "claimed", "model_call", "finished"]
    assert not notes()


def test_a_stopping_worker_keeps_the_step_in_flight_and_hands_the_task_back(bench, scripted):
    answer = threading.Event()
    scripted.script(call("ping").after(answer), "Done.")
    task_id = bench.submit("doer", "Go.")
    slot = bench.deliver_in_background()
    scripted.wait_for(1)
    bench.worker.leases.stopping.set()
    answer.set()
    slot.join(10)
    assert [event.type for event in bench.events(task_id)][-2:] == ["model_call", "handed_back"]
    bench.worker.leases.stopping.clear()
    assert bench.finish(task_id)[0].result.text == "Done."
    assert scripted.count == 2


@pytest.mark.parametrize("reply", [hang(), drip()])
def test_the_deadline_holds_when_a_call_hangs_or_drips(run_task, scripted, write_agent, reply):
    write_agent("hasty", timeout=1)
    scripted.script(reply)
    assert run_task("hasty", "Go.")[0].error.code == "deadline_exceeded"


def test_a_tool_that_hangs_times_out_and_the_model_is_told(run_task, scripted):
    scripted.script(call("stuck"), "Never mind.")
    assert run_task("doer", "Go.")[0].result.text == "Never mind."
    assert "tool_timeout" in scripted.requests[1]["messages"][-1]["content"]


def test_an_agent_cannot_swallow_its_parking(bench):
    task_id = bench.submit("stubborn", "Go.")
    assert bench.deliver() == "waiting"
    assert not notes()
    assert bench.task(task_id).waiting_for.message == "It sleeps."


def test_a_step_whose_input_changed_fails_the_replay(run_task):
    assert run_task("drifting", "Go.")[0].error.code == "replay_diverged"


def test_parallel_branches_each_get_their_own_results_back(run_task, store):
    assert run_task("branching", "Go.")[0].result.data == [0, 1, 2, 3, 4]
    assert sorted(notes()) == list("01234")


def test_a_task_keeps_the_agent_file_that_it_was_accepted_under(bench, scripted, write_agent):
    scripted.script("Done.")
    task_id = bench.submit("doer", "Go.")
    write_agent("doer", system_prompt="Edited.")
    bench.finish(task_id)
    assert scripted.requests[0]["messages"][0]["content"] == "doer"


def test_no_connection_is_held_while_the_model_thinks(bench, store, scripted):
    answer = threading.Event()
    scripted.script(say("Done.").after(answer))
    task_id = bench.submit("doer", "Go")
    running = bench.deliver_in_background()
    scripted.wait_for(1)
    assert bench.store.engine.pool.checkedout() == 0
    assert store.write(lifecycle.cancel, [task_id])  # Another process would wait here for an open transaction.
    answer.set()
    running.join()
