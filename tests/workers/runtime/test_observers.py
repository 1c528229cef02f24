"""What observers are told, and what the log says."""

import json
import logging
from contextlib import contextmanager

import pytest

from covey.testing import refuse, say
from covey_core.logs import JsonLines

AGENTS = """
import covey

class Napper(covey.Agent):
    purpose = "Parks between two steps."
    def respond(self, ctx):
        ctx.step("before", int)
        ctx.child("chat", "Hello")
        ctx.step("after", int)
        return "Done."

class Clumsy(covey.Agent):
    purpose = "Quotes its request in two exceptions."
    def respond(self, ctx):
        try:
            ctx.step(ctx.request.text, lambda: int(ctx.request.text))
        except covey.ToolError:
            return {}[ctx.request.text]
"""


class Recorder:
    def __init__(self):
        self.runs, self.steps, self.model_calls = [], [], []
        self.order = []

    def run(self, run):
        return self._record("run", self.runs, run)

    def step(self, step):
        return self._record("step", self.steps, step)

    def model_call(self, call):
        return self._record("call", self.model_calls, call)

    @contextmanager
    def _record(self, hook, activities, activity):
        self.order.append(f"<{hook}")
        yield
        self.order.append(f"{hook}>")
        activities.append(activity)


class Faulty:
    """An observer whose hooks all raise, or swallow exceptions."""

    def __init__(self, fault):
        self.fault = fault

    def run(self, _):
        if self.fault == "call":
            raise RuntimeError
        return self

    step = model_call = run

    def __enter__(self):
        if self.fault == "enter":
            raise SystemExit

    def __exit__(self, *_):
        if self.fault == "exit":
            raise RuntimeError
        return True


@pytest.fixture
def recorder(bench, write_agent):
    write_agent("agents.py", AGENTS)
    recorder = Recorder()
    bench.worker.observers.append(recorder)
    return recorder


@pytest.fixture
def log_lines(caplog):
    caplog.set_level(logging.DEBUG, "covey_workers")
    caplog.handler.setFormatter(JsonLines())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_a_model_call_is_observed_inside_its_step_and_that_inside_its_run(bench, recorder, scripted):
    scripted.script(say("Hi.", delay=0.05).using(11, 3))
    bench.run("chat", "Hello")
    [call] = recorder.model_calls
    assert recorder.order == ["<run", "<step", "<call", "call>", "step>", "run>"]
    assert (call.model, call.usage.input_tokens, call.usage.output_tokens) == ("openai:scripted", 11, 3)
    assert 0.05 <= call.seconds <= recorder.steps[0].seconds <= recorder.runs[0].seconds


def test_each_try_of_a_model_is_observed_with_its_error(bench, recorder, scripted, write_agent):
    write_agent("careful", fallbacks=["openai:spare"])
    scripted.script(refuse(500), "Hi.")
    bench.run("careful", "Hello")
    assert [call.error_code for call in recorder.model_calls] == ["model_unavailable", None]


def test_a_replayed_step_is_not_observed_again(bench, recorder, scripted):
    scripted.script("Hi.")
    bench.run("napper", "Go.")
    assert [(run.specialist, run.ending) for run in recorder.runs] == [
        ("napper", "waiting"),
        ("chat", "succeeded"),
        ("napper", "succeeded"),
    ]
    assert [(step.name, step.interrupted) for step in recorder.steps] == [
        ("before", False),
        ("child_finished", True),
        ("model_call", False),
        ("child_finished", False),
        ("after", False),
    ]


@pytest.mark.parametrize("fault", ["call", "enter", "exit", "swallow"])
def test_a_faulty_observer_harms_neither_the_task_nor_other_observers(bench, recorder, scripted, log_lines, fault):
    bench.worker.observers.insert(1, Faulty(fault))
    scripted.script("Hi.")
    assert bench.run("napper", "Go.")[0].result.text == "Done."
    assert len(recorder.steps) == 5
    assert any(line.get("action") == "observer_failed" for line in log_lines()) == (fault != "swallow")


def test_the_log_names_each_action_and_its_task(bench, scripted, log_lines):
    scripted.script("Hi.")
    task, _ = bench.run("chat", "Hello")
    lines = log_lines()
    assert [line["action"] for line in lines] == ["model_call_ended", "step_ended", "run_ended"]
    assert {line["task_id"] for line in lines} == {task.id}
    assert (lines[-1]["specialist"], lines[-1]["ending"]) == ("chat", "succeeded")


def test_the_log_says_where_an_exception_was_raised_but_not_its_text(bench, recorder, log_lines):
    task, _ = bench.run("clumsy", "hush-hush")
    by_action = {line["action"]: line for line in log_lines()}
    assert by_action["step_raised"]["error"] == "ValueError"
    assert "agents.py" in by_action["run_raised"]["stack"]
    assert by_action["run_ended"]["code"] == "agent_error"
    assert "hush-hush" in task.error.message
    assert "hush-hush" not in json.dumps(log_lines())
