"""Agents and tools that await their context: concurrency, replay, waits, cancellation and mistakes."""

import asyncio
import sys
import threading
import time

import httpx
import pytest

import covey
from covey.testing import check_replay, run_agent
from covey_core.threads import run_coroutine
from covey_store.tasks import lifecycle
from covey_workers.runtime import replay
from tests.servers import wait_until


def agent_of(respond, *tools, **attributes):
    return type("Tested", (covey.Agent,), {"purpose": "Is tested.", "respond": respond, "tools": tools, **attributes})


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @covey.tool(safe_to_repeat=False)
    def pay(who: str) -> str:
        paid.append(who)
        return who

    return pay


class Echo(covey.Agent):
    purpose = "Echoes."

    def respond(self, ctx):
        return ctx.request.text


def test_each_kind_of_call_is_awaited_and_a_shared_client_lasts(scripted):
    client = httpx.AsyncClient(base_url=scripted.url, trust_env=False)

    async def status():
        return (await client.get("/models")).status_code

    @covey.tool
    async def nested(ctx) -> int:
        return await ctx.step("status", status)

    async def respond(self, ctx):
        ctx.progress("Starting.")
        hello = [covey.Message(role="user", content="Hello")]
        return [
            await status(),
            await ctx.tool("nested"),
            await ctx.step("plain", lambda: ctx.tool("nested")),
            (await ctx.model(covey.ModelRequest(messages=hello))).text,
            await self.ask(ctx),
            await covey.structured(ctx, hello, {"type": "object"}),
            (await ctx.child("echo", "Echo.")).result.text,
            await ctx.ask_user("Which?"),
            await ctx.wait(3600, "It rests."),
            await ctx.parallel([lambda branch: branch.tool("nested"), nested.function]),
        ]

    run = run_agent([agent_of(respond, nested), Echo], "Go.", model=["One.", "Two.", '{"a": 3}'], answers=["That."])
    run_coroutine(client.aclose(), 10)
    assert run.result.data == [200, 200, 200, "One.", "Two.", {"a": 3}, "Echo.", "That.", None, [200, 200]]
    assert [event.message for event in run.events if event.type == "progress"] == ["Starting."]


def test_gathered_calls_run_at_once_and_leave_the_loop_free():
    meeting = threading.Barrier(4, timeout=10)

    @covey.tool
    def meet(number: int) -> int:
        meeting.wait()
        return number

    async def respond(self, ctx):
        calls = asyncio.gather(*(ctx.tool("meet", number=number) for number in range(3)))
        while meeting.n_waiting < 3:
            await asyncio.sleep(0.01)
        await asyncio.to_thread(meeting.wait)
        return await calls

    assert run_agent(agent_of(respond, meet)).result.data == [0, 1, 2]


@pytest.mark.parametrize("way", ["gather", "group", "as_completed"])
def test_tasks_replay_though_they_finish_in_another_order(way, pay, paid):
    delays = [0, 0.02]

    async def settle(ctx, who, delay):
        await asyncio.sleep(delay)
        return await ctx.tool("pay", who=await ctx.step("name", who.upper))

    async def respond(self, ctx):
        delays.reverse()
        if way == "as_completed":
            return sorted([await each for each in asyncio.as_completed([ctx.tool("pay", who=who) for who in "ABC"])])
        work = [settle(ctx, "a", delays[0]), settle(ctx, "b", delays[1]), ctx.tool("pay", who="C")]
        if way == "gather":
            return await asyncio.gather(*work)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
        return [task.result() for task in tasks]

    runs = check_replay(agent_of(respond, pay))
    assert [run.result.data for run in runs] == [["A", "B", "C"]] * len(runs)
    assert sorted(paid) == sorted("ABC" * len(runs))


@pytest.mark.parametrize("way", ["group", "swallowed", "parent"])
def test_a_park_gets_out_and_lets_a_siblings_unsafe_step_end(way, paid):
    started = threading.Event()

    @covey.tool(safe_to_repeat=False)
    async def slow(ctx) -> str:
        started.set()
        await asyncio.sleep(0.25)
        paid.append(await ctx.step("inner", lambda: "paid"))
        return "paid"

    async def ask(ctx):
        await asyncio.to_thread(started.wait, 10)
        try:
            return await ctx.ask_user("Sure?")
        except BaseException:
            return "swallowed"

    async def respond(self, ctx):
        if way == "swallowed":
            return await asyncio.gather(ask(ctx), ctx.tool("slow"), return_exceptions=True)
        async with asyncio.TaskGroup() as group:
            paying = group.create_task(ctx.tool("slow"))
            answer = await (ask(ctx) if way == "parent" else group.create_task(ask(ctx)))
        return [answer, paying.result()]

    run = run_agent(agent_of(respond, slow), answers=["yes"])
    assert run.result.data == ["yes", "paid"]
    assert paid == ["paid"]
    assert "waiting" in [event.type for event in run.events]


def test_children_all_start_before_the_parent_parks_even_with_one_behind_a_semaphore():
    async def respond(self, ctx):
        limit = asyncio.Semaphore(2)

        async def one(text):
            async with limit:
                return (await ctx.child("echo", await ctx.step("upper", text.upper))).result.text

        return await asyncio.gather(*map(one, "abc"))

    run = run_agent([agent_of(respond), Echo])
    assert run.result.data == ["A", "B", "C"]
    kinds = [event.type for event in run.events]
    assert kinds[: kinds.index("waiting")].count("child_started") == 2


@pytest.mark.parametrize("change", ["argument", "longer list", "no longer gathered"])
def test_a_changed_replay_diverges_and_repeats_no_effect(change, pay, paid, monkeypatch):
    monkeypatch.setattr(replay, "_TASK_SECONDS", 0.1)

    async def respond(self, ctx):
        if paid and change == "no longer gathered":
            return await ctx.tool("pay", who="a")
        names = "ab" if not paid else "ac" if change == "argument" else "cab"
        return await asyncio.gather(*(ctx.tool("pay", who=who) for who in names))

    run = run_agent(agent_of(respond, pay), crash_after=2)
    assert run.task.error.code == "replay_diverged"
    assert sorted(paid) == ["a", "b"]


def test_a_failure_in_a_task_group_keeps_its_code_and_waits_for_the_step_beside_it(paid):
    started = threading.Event()

    def slow():
        started.set()
        time.sleep(0.1)
        paid.append("once")

    async def fail():
        await asyncio.to_thread(started.wait, 10)
        raise covey.TaskFailure("No stock.", code="no_stock")

    async def respond(self, ctx):
        async with asyncio.TaskGroup() as group:
            group.create_task(ctx.step("slow", slow, safe_to_repeat=False))
            group.create_task(fail())

    run = run_agent(agent_of(respond))
    assert run.task.error.code == "no_stock"
    assert run.steps == ["slow"]


HANGING = """
import asyncio, pathlib, covey

async def hang(name):
    pathlib.Path(f"{name}.started").touch()
    try:
        await asyncio.Event().wait()
    finally:
        pathlib.Path(f"{name}.cancelled").touch()

class Hanging(covey.Agent):
    purpose = "Hangs."
    limits = {"timeout": SECONDS}
    async def respond(self, ctx):
        background = asyncio.create_task(hang("task"))
        await asyncio.gather(hang("bare"), ctx.step("hang", lambda: hang("step")))
"""


@pytest.mark.parametrize("cause", ["cancel", "deadline"])
def test_cancelling_and_the_deadline_cancel_the_coroutine(cause, bench, write_agent, tmp_path):
    write_agent("hanging.py", HANGING.replace("SECONDS", "60" if cause == "cancel" else "1"))
    task_id = bench.submit("hanging")
    slot = bench.deliver_in_background()
    wait_until(lambda: len(list(tmp_path.glob("*.started"))) == 3)
    if cause == "cancel":
        bench.store.write(lifecycle.cancel, [task_id])
        bench.worker.leases.tend()
    wait_until(lambda: len(list(tmp_path.glob("*.cancelled"))) == 3)
    slot.join(10)
    task = bench.task(task_id)
    assert task.state == "cancelled" if cause == "cancel" else task.error.code == "deadline_exceeded"


def test_a_call_that_is_not_awaited_fails_the_task_with_its_line(pay, paid):
    async def respond(self, ctx):
        await ctx.tool("pay", who="a")
        ctx.tool("pay", who="b")
        return "Paid both."

    error = run_agent(agent_of(respond, pay)).task.error
    assert error.code == "not_awaited"
    assert f"ctx.tool (test_running.py, line {respond.__code__.co_firstlineno + 2})" in error.message
    assert paid == ["a"]


def test_an_await_that_the_source_does_not_show_names_the_annotation_that_mends_it():
    class Helper:
        def __init__(self, ctx):
            self.ctx = ctx

        async def go(self):
            return await self.ctx.step("one", lambda: 1)

    async def hidden(self, ctx):
        return await Helper(ctx).go()

    async def annotated(self, ctx: covey.AsyncContext):
        return await Helper(ctx).go()

    error = run_agent(agent_of(hidden)).task.error
    assert error.code == "not_awaitable"
    assert "covey.AsyncContext" in error.message
    assert run_agent(agent_of(annotated)).result.data == 1


def test_a_half_run_task_goes_on_after_its_agent_gains_awaits(bench, write_agent):
    text = """
    import covey
    class Resting(covey.Agent):
        purpose = "Rests."
        async def respond(self, ctx):
            first = AWAIT ctx.step("first", lambda: "WORD", safe_to_repeat=False)
            AWAIT ctx.wait(0.2, "It rests.")
            return first
    """
    write_agent("resting.py", text.replace("AWAIT ", "").replace("WORD", "old"))
    task_id = bench.submit("resting")
    bench.deliver()
    write_agent("resting.py", text.replace("AWAIT", "await").replace("WORD", "new"))
    assert bench.finish(task_id)[0].result.text == "old"


def test_an_async_direct_plan_serves_both_engines():
    class Counter(covey.Agent):
        purpose = "Counts."
        evidence_first = True

        async def direct(self, ctx):
            counts = await asyncio.gather(ctx.step("a", lambda: 1), ctx.step("b", lambda: 2))
            return covey.Result(text=f"{sum(counts)} in all.")

    assert run_agent(Counter).result.text == "3 in all."
    assert run_agent(Counter, model=["There are 3."]).result.text == "There are 3."


def test_a_handoff_cannot_be_swallowed_and_an_exit_does_not_stop_the_loop():
    async def leave():
        sys.exit(1)

    async def respond(self, ctx):
        async def hand_on():
            await ctx.handoff("echo", "It echoes.")

        await asyncio.gather(leave(), hand_on(), return_exceptions=True)
        return "Swallowed."

    assert run_agent([agent_of(respond), Echo], "Echo.").result.text == "Echo."
