"""The events that real runs store have the bodies that `covey_core.events` declares."""

import json
from typing import get_type_hints

from pydantic import TypeAdapter

from covey.testing import refuse
from covey_core.events import BODIES, EventType, describe
from covey_core.tasks import Review
from covey_store.tasks import approvals, lifecycle, queries
from covey_workers.runtime.resources import ParkedResources

AGENTS = """
from contextlib import suppress
from pathlib import Path
import covey

@covey.tool(needs_approval=True)
def launch(text: str) -> str:
    return text

@covey.tool(safe_to_repeat=False)
def decline() -> str:
    raise covey.ToolError("No.")

class Busy(covey.Agent):
    purpose = "Does some of everything."
    tools = [launch, decline]
    def respond(self, ctx):
        ctx.progress("Starting.")
        ctx.step("pay", int, safe_to_repeat=False)
        ctx.tool("launch", text="long " * 500)
        for name in ("decline", "forbidden"):
            with suppress(covey.ToolError):
                ctx.tool(name)
        with suppress(covey.ToolError):
            ctx.child("nobody", "Hello")
        ctx.child("thrifty", "Hello")
        ctx.child("thrifty", "Hello")
        with suppress(covey.ToolError):
            ctx.ask_user("Go on?", timeout=0)
        ctx.wait(0.01, "It sleeps.")
        ctx.step("check", lambda: Path("healthy").read_text())
        ctx.handoff("chat", "Enough.")

class Starter(covey.Agent):
    purpose = "Starts a process, and waits for a person."
    tools = [launch, "background_terminal"]
    approvals = {"background_terminal": False}
    def respond(self, ctx):
        ctx.tool("background_terminal", command="sleep 1", wait_ms=0)
        return ctx.tool("launch", text="Go.")
"""


def model(body):
    if body["model"] == "broken":
        return refuse(400)
    if "one judge on a panel" in body["messages"][0]["content"]:
        return json.dumps({"vote": "approve", "score": 0.9, "feedback": "Fine."})
    return "Hello."


def lose_a_process(bench):
    task_id = bench.submit("starter", "Go.")
    bench.drain()
    bench.worker.parked_resources = ParkedResources("bench", bench.store)
    [approval] = bench.store.read(approvals.pending)
    bench.store.write(approvals.decide, approval.id, True, "local", None)
    bench.finish(task_id)


def test_every_type_of_event_has_its_declared_body_and_is_described(bench, scripted, write_agent, configure, tmp_path):
    configure(COVEY_WORKSPACE=tmp_path)
    write_agent("agents.py", AGENTS)
    write_agent("thrifty", cache={"ttl": 60})
    write_agent("doomed", model="openai:broken")
    scripted.script(model)
    store = bench.store

    task_id = bench.submit("busy", "Go.")
    message = bench.messages.popleft()
    claim = lifecycle.ClaimRequest(task_id, message.queue, "other", 15, False)
    first = store.write_batched(lifecycle.claim, claim)
    store.write(lifecycle.hand_back, lifecycle.Fence(task_id, first.attempt, (), "busy"))
    store.write_batched(lifecycle.claim, claim)
    bench.crash(task_id)
    bench.drain()
    [approval] = store.read(approvals.pending)
    store.write(approvals.decide, approval.id, True, "local", None)
    bench.finish(task_id)
    (tmp_path / "healthy").touch()
    store.write(lifecycle.retry, task_id)
    bench.finish(task_id)
    bench.run("doomed", "Hello")
    lose_a_process(bench)
    bench.run("chat", "Write it.", review=Review())

    tasks = store.read(queries.list_tasks, "local", limit=200).tasks
    events = [event for task in tasks for event in bench.events(task.id)]
    assert {event.type for event in events} == set(EventType)
    for event in events:
        body, fields = BODIES[event.type], event.model_extra
        TypeAdapter(body).validate_json(json.dumps(fields), strict=True)
        assert set(fields) <= set(get_type_hints(body)), event.type
        assert describe(event.type, fields) != event.type
