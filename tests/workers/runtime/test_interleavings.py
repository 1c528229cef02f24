"""Random histories of a whole family of tasks, with every effect counted."""

import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from covey_core.errors import Conflict
from covey_store.tasks import approvals, effects, lifecycle, queries
from covey_workers.runtime.journal import Journal
from tests.bench import of_type
from tests.servers import wait_until

AGENTS = """
from pathlib import Path
import covey

@covey.tool(safe_to_repeat=False)
def pay(what: str) -> None:
    with open("ledger", "a") as ledger:
        print(what, file=ledger)

@covey.tool(needs_approval=True)
def launch() -> None:
    pay("launch")

def flaky(ctx):
    ctx.step("flaky", lambda: Path("healthy").stat() and None)

def answer_of(ctx, specialist, text):
    child = ctx.child(specialist, text)
    if child.result is None:
        raise covey.TaskFailure(f"No answer from {specialist}.")

class Front(covey.Agent):
    purpose = "Pays, asks and hands on."
    tools = [pay]

    def respond(self, ctx):
        ctx.step("plan", int, input=PLAN)
        steps = [lambda ctx: ctx.tool("pay", what="front"), lambda ctx: answer_of(ctx, "middle", "Go.")]
        ctx.parallel(steps) if TOGETHER else [step(ctx) for step in steps]
        flaky(ctx)
        ctx.handoff("back", "Paid.")

class Middle(covey.Agent):
    purpose = "Pays, and asks two more."
    tools = [pay]

    def respond(self, ctx):
        ctx.tool("pay", what="middle")
        ctx.parallel([lambda ctx, name=name: answer_of(ctx, "leaf", name) for name in LEAVES])
        return "Done."

class Leaf(covey.Agent):
    purpose = "Pays."
    tools = [pay]

    def respond(self, ctx):
        ctx.tool("pay", what=ctx.request.text)
        flaky(ctx)
        return "Done."

class Back(covey.Agent):
    purpose = "Launches."
    tools = [launch]

    def respond(self, ctx):
        ctx.tool("launch")
        flaky(ctx)
        return "Done."
"""
EFFECTS = {"front", "middle", "left", "right", "launch"}
VERSIONS = ["PLAN, TOGETHER, LEAVES = " + each for each in ("1, 0, 'left right'", "2, 0, 'left right'")]
VERSIONS += ["PLAN, TOGETHER, LEAVES = " + each for each in ("1, 1, 'left right'", "1, 0, 'right left'")]


@pytest.mark.parametrize("seed", range(8))
def test_no_effect_is_repeated_without_a_persons_word(bench, store, write_agent, monkeypatch, seed):
    """Crashes come just before or after a commit. A person's word is a forced retry, or one of an unknown outcome."""
    chance = random.Random(seed)
    crash_rate = 0.1
    commit = Journal._commit

    def commit_or_crash(journal, *arguments):
        if chance.random() < crash_rate / 2:
            bench.crash(journal._lease.fence.task_id, if_running=True)
        recorded = commit(journal, *arguments)
        if chance.random() < crash_rate / 2:
            bench.crash(journal._lease.fence.task_id, if_running=True)
        return recorded

    def deploy(version):
        write_agent("team.py", f"{version}.split()\n{AGENTS}")

    def counted():
        return Counter(Path("ledger").read_text().split())

    def effect_of(step):
        started = of_type(bench.events(step.task_id), "started")[-1]
        return started.arguments.get("what", "launch")

    def retry(force):
        error = bench.task(root).error
        if error is None:
            return
        cut_off = [effect_of(each) for each in bench.store.read(effects.of_family, root) if each.outcome == "unknown"]
        with suppress(Conflict):
            bench.store.write(lifecycle.retry, root, force=force)
            if force or error.code == "outcome_unknown":
                for effect in EFFECTS if force else cut_off:
                    allowed[effect] = counted()[effect] + 1

    def approve():
        for approval in bench.store.read(approvals.pending):
            bench.store.write(approvals.decide, approval.id, True, "local", None)

    monkeypatch.setattr(Journal, "_commit", commit_or_crash)
    Path("ledger").touch()
    deploy(VERSIONS[0])
    allowed = Counter(EFFECTS)
    root = bench.submit("front", "Go.")
    for _ in range(80):
        match chance.choices(["deliver", "retry", "force", "approve", "deploy", "health"], [12, 4, 0.3, 2, 1, 3])[0]:
            case "deliver" if bench.messages:
                bench.messages.rotate(chance.randrange(len(bench.messages)))
                bench.deliver()
            case "retry" | "force" as word:
                retry(force=word == "force")
            case "approve":
                approve()
            case "deploy":
                deploy(chance.choice(VERSIONS))
            case "health":
                Path("healthy").touch() if chance.random() < 0.5 else Path("healthy").unlink(missing_ok=True)
        assert counted() <= allowed

    def succeeded():
        bench.store.write(lifecycle.publish_due)
        bench.drain()
        approve()
        retry(force=False)
        retry(force=True)
        assert counted() <= allowed
        return bench.task(root).state == "succeeded"

    crash_rate = 0
    Path("healthy").touch()
    wait_until(succeeded)
    assert set(counted()) == EFFECTS
    for task in bench.store.read(queries.list_tasks, "local", limit=200).tasks:
        events = bench.events(task.id)
        assert [event.seq for event in events] == list(range(1, len(events) + 1))
        assert events[-1].type == "finished"
