"""A built-in specialist whose replay diverges starts again, once, unless that could repeat an effect."""

import pytest

from covey_agents.specialists.research.agent import ResearchAgent
from covey_core.tasks import Result


@pytest.fixture
def release(monkeypatch):
    """`release(plan)` gives research a new first step, as an upgrade would."""

    def install(plan, safe_to_repeat=True):
        def run(self, ctx):
            ctx.step("plan", lambda: plan, input=plan, safe_to_repeat=safe_to_repeat)
            ctx.wait(0.01, "It sleeps.")
            return Result(text=plan)

        monkeypatch.setattr(ResearchAgent, "run", run)

    return install


def test_it_starts_again_on_the_new_plan(bench, release):
    release("old")
    task_id = bench.submit("research", "Go.")
    assert bench.deliver() == "waiting"
    release("new")
    task, _ = bench.finish(task_id)
    assert (task.result.text, task.specialist, task.route.method) == ("new", "research", "named")
    assert task.route.reason.endswith("An upgrade made it start again.")


def test_it_does_not_after_an_unsafe_step(bench, release):
    release("old", safe_to_repeat=False)
    task_id = bench.submit("research", "Go.")
    bench.deliver()
    release("new", safe_to_repeat=False)
    assert bench.finish(task_id)[0].error.code == "replay_diverged"


def test_it_starts_again_only_once(bench, monkeypatch):
    runs = []

    def run(self, ctx):
        runs.append(len(runs))
        ctx.step("plan", lambda: None, input=runs[-1])
        ctx.wait(0.01, "It sleeps.")

    monkeypatch.setattr(ResearchAgent, "run", run)
    assert bench.run("research", "Go.")[0].error.code == "replay_diverged"
    assert len(runs) == 4
