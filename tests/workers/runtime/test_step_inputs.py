"""What is kept of each step for people to read, and of a call that is stopped."""

import pytest
import sqlalchemy as sa

from covey.testing import call, drip, hang
from covey_core.errors import NotFound
from covey_store.tables.tasks import events as event_table
from covey_store.tasks import lifecycle, steps
from tests.bench import of_type
from tests.servers import wait_until


def detail(bench, task_id, event):
    return bench.store.read(steps.get, "local", task_id, event.seq)


def test_each_call_shows_what_was_sent_and_a_loop_stores_each_message_once(store, bench, write_agent, scripted):
    write_agent("a", tools=["think", "ask_user"])
    thoughts = [call("think", thought=f"{n} " + "long " * 200) for n in range(8)]
    scripted.script(*thoughts[:4], call("ask_user", question="Well?", timeout=0.01), *thoughts[4:], "Done.")
    task, events = bench.run("a", "The one question.")  # The question parks it, so it is replayed halfway.

    calls = [detail(bench, task.id, each) for each in of_type(events, "model_call")]
    shown = [[(each["role"], each.get("content", "")) for each in one.input["messages"]] for one in calls]
    sent = [[(each["role"], each["content"] or "") for each in body["messages"]] for body in scripted.requests]
    assert shown == sent
    assert (calls[-1].input["tools"], calls[-1].output["message"]["content"]) == (["think", "ask_user"], "Done.")
    stored = store.read(lambda connection: connection.scalars(sa.select(event_table.c.input)).all())
    assert str(stored).count("The one question.") == 1
    assert max(len(each.get("messages", ())) for each in stored if each) == 3

    tool = detail(bench, task.id, of_type(events, "tool_call")[0])
    assert (tool.input, tool.output) == ({"thought": "0 " + "long " * 200}, "Noted.")
    with pytest.raises(NotFound):
        detail(bench, task.id, events[0])


def test_a_setting_keeps_prompts_out(bench, write_agent, scripted, configure):
    configure(COVEY_STORE_PROMPTS=0)
    write_agent("a")
    scripted.script("Done.")
    task, events = bench.run("a", "Go.")
    shown = detail(bench, task.id, of_type(events, "model_call")[0])
    assert (shown.input, shown.output["message"]["content"]) == (None, "Done.")
    assert "COVEY_STORE_PROMPTS" in shown.note


def test_no_step_shows_a_private_value(bench, write_agent, scripted):
    write_agent(
        "a.py",
        """
        import covey

        class A(covey.Agent):
            purpose = "A."

            def respond(self, ctx):
                token = ctx.step("read", lambda: ctx.private["token"], input=ctx.private["token"])
                return self.ask(ctx, f"Careless: {token}")
        """,
    )
    scripted.script("Done.")
    task, events = bench.run("a", "Go.", private={"token": "tulip-tulip-42"})
    shown = [detail(bench, task.id, each) for each in events if each.type in ("step", "model_call")]
    assert "Careless: ***" in str(shown)
    assert "tulip" not in str(shown)


def test_a_cancelled_call_is_in_the_trace_and_the_usage_with_its_text(store, bench, write_agent, scripted):
    write_agent("a")
    scripted.script(drip("So far " * 1000, interval=0.02))
    written = []
    bench.worker.notify = written.append
    task_id = bench.submit("a", "Go.", stream=True)
    running = bench.deliver_in_background()
    wait_until(lambda: len(written) > 3)
    store.write(lifecycle.cancel, [task_id])
    bench.worker.leases.tend()
    running.join()

    *_, stopped, finished = bench.events(task_id)
    assert (stopped.stopped, finished.type, finished.seq) == (True, "finished", stopped.seq + 1)
    assert detail(bench, task_id, stopped).output["message"]["content"].startswith("So far")
    usage = bench.task(task_id).usage
    assert (usage.model_calls, usage.output_tokens) == (1, stopped.output_tokens)
    assert usage.output_tokens > 0


def test_a_call_that_the_deadline_stops_counts_too(bench, write_agent, scripted):
    write_agent("a", limits={"timeout": 3})
    scripted.script("Warm.", hang())
    bench.run("a", "Go.")
    task, events = bench.run("a", "Go.")
    assert (task.error.code, task.usage.model_calls) == ("deadline_exceeded", 1)
    assert [each.type for each in events[-2:]] == ["model_call", "finished"]
