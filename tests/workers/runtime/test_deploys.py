"""A task keeps its agent's declaration, and runs the code that is on disk, on a warm worker as on a new one."""

from pathlib import Path

import pytest

from covey_store.tasks import lifecycle

AGENT = """
import covey
from wording import LAST

class Writer(covey.Agent):
    purpose = "Writes."
    prompt = "PROMPT: {input}"
    options = {"tone": "TONE"}

    def respond(self, ctx):
        first = self.ask(ctx, tone=self.options["tone"])
        ctx.wait(0.1, "It sleeps.")
        return f"{first} {self.options['tone']} CODE {LAST}"
"""


@pytest.fixture
def waiting(bench, scripted, write_agent, request):
    """A waiting task of a Python agent, and a function that edits that agent."""
    helper = f"wording_{abs(hash(request.node.name))}"  # The tests share one process, and so its modules.

    def edit(prompt="one", tone="dry", code="old", last="first"):
        source = AGENT.replace("PROMPT", prompt).replace("TONE", tone).replace("CODE", code)
        write_agent(f"{helper}.py", f"LAST = {last!r}")
        write_agent("writer.py", source.replace("wording", helper))

    edit()
    scripted.script("Hello.")
    task_id = bench.submit("writer", "Go.")
    assert bench.deliver() == "waiting"
    return task_id, edit


def test_a_waiting_task_keeps_its_prompt_and_settings(bench, waiting):
    task_id, edit = waiting
    edit(prompt="another", tone="warm")
    assert bench.finish(task_id)[0].result.text == "Hello. dry old first"


def test_a_warm_worker_runs_the_edited_code_and_helpers(bench, waiting):
    task_id, edit = waiting
    edit(code="newer", last="second")
    assert bench.finish(task_id)[0].result.text == "Hello. dry newer second"


def test_a_broken_file_fails_its_own_agent_until_it_is_mended_and_no_other(bench, waiting, write_agent):
    task_id, edit = waiting
    write_agent("tools.py", "import covey\n@covey.tool\ndef ping() -> str:\n    return 'pong'\n")
    write_agent("pinger", tools=["ping"], code="builtin:taxonomy")
    others = [bench.submit(name, "Kea", engine="direct") for name in ("taxonomy", "pinger")]
    Path(".covey/agents/writer.py").write_text("def half_typed(:")
    failed, _ = bench.finish(task_id)
    assert failed.error.code == "bad_setup"
    assert "writer.py" in failed.error.message
    assert bench.task(others[0]).state == "succeeded"
    assert bench.task(others[1]).error.code == "tool_denied"  # It was loaded, and lacks only taxonomy's own tools.
    edit()
    bench.store.write(lifecycle.retry, task_id)
    assert bench.finish(task_id)[0].state == "succeeded"
