"""`covey.testing` as a user's own tests use it."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import covey
from covey.testing import Decision, call, check_replay, run_agent
from covey_core.errors import SetupError
from covey_core.settings import get_settings
from tests.paths import ROOT

refunds = []


@covey.tool(needs_approval=True)
def refund(ctx, amount: int) -> str:
    """Refund the user."""
    refunds.append((ctx.private.get("user"), amount))
    return f"Refunded {amount}."


class Desk(covey.Agent):
    purpose = "Gives refunds."
    tools = ("refund",)


class Asker(covey.Agent):
    purpose = "Asks."

    def respond(self, ctx):
        return ctx.ask_user("How many?", {"type": "integer"})


SCRIPT = [call("refund", amount=50), "Done."]


@pytest.fixture(autouse=True)
def no_refunds():
    refunds.clear()


@pytest.mark.parametrize(
    ("approvals", "made"),
    [
        ([True], [("u1", 50)]),
        ([False], []),
        ([Decision(arguments={"amount": 5})], [("u1", 5)]),
        (lambda tool, arguments: arguments["amount"] < 10, []),
    ],
)
def test_a_class_runs_with_its_scripted_model_and_approver(approvals, made):
    run = run_agent(Desk, "Refund me.", model=SCRIPT, approvals=approvals, private={"user": "u1"})
    assert run.result.text == "Done."
    assert refunds == made
    assert run.steps == ["model_call", "refund", "model_call"]
    assert run.model_requests[0]["messages"][-1]["content"] == "Refund me."


def test_a_question_is_answered_or_left_waiting_and_a_misfit_is_the_tests_error():
    assert run_agent(Asker, answers=[3]).result.data == 3
    waiting = run_agent(Asker)
    assert waiting.task.waiting_for.question == "How many?"
    with pytest.raises(AssertionError, match="How many"):
        _ = waiting.result
    with pytest.raises(ValueError, match="does not fit"):
        run_agent(Asker, answers=["three"])


def test_a_crash_after_each_step_repeats_nothing():
    runs = check_replay(Desk, "Refund me.", model=SCRIPT, approvals=[True])
    assert len(refunds) == len(runs) == 4
    assert [len(run.model_requests) for run in runs] == [2] * 4
    assert [[event.type for event in run.events].count("lease_expired") for run in runs] == [0, 1, 1, 1]


def test_a_crash_during_a_step_repeats_a_model_call_but_not_an_unsafe_tool():
    run = run_agent(Desk, "Refund me.", model=SCRIPT, approvals=[True], crash_during=1)
    assert (run.result.text, len(run.model_requests)) == ("Done.", 3)
    refunds.clear()
    run = run_agent(Desk, "Refund me.", model=SCRIPT, approvals=[True], crash_during=2)
    assert (run.task.error.code, len(refunds)) == ("outcome_unknown", 1)
    with pytest.raises(ValueError, match="no step 9"):
        run_agent(Asker, answers=[3], crash_after=9)


def test_an_agent_that_does_not_replay_is_caught_even_at_its_last_step():
    clock = itertools.count()

    class Careless(covey.Agent):
        purpose = "Reads the clock outside a step."

        def respond(self, ctx):
            return ctx.step("stamp", lambda: "stamped", input=next(clock))

    with pytest.raises(AssertionError, match=r"step 1 \(stamp\).*replay_diverged"):
        check_replay(Careless)
    with pytest.raises(AssertionError, match="Even without a crash"):
        check_replay(Asker)


def test_an_answer_that_a_crash_changes_is_caught():
    class Summing(covey.Agent):
        purpose = "Keeps its work outside the step's result."

        def respond(self, ctx):
            found = []
            ctx.step("find", lambda: found.append(6))
            return f"total {sum(found)}"

    with pytest.raises(AssertionError, match=r"step 1 \(find\) the answer was .*total 0"):
        check_replay(Summing)


def test_files_and_folders_run_on_the_scripted_model_whichever_they_name():
    Path("team").mkdir()
    keys = "name: {}\ndescription: Talks.\nsystem_prompt: Talk.\nmodel: {}\n"
    Path("team/one.yaml").write_text(keys.format("one", "anthropic:claude-haiku-4-5"))
    Path("team/two.yaml").write_text(keys.format("two", "ours:big"))
    assert run_agent("team/one.yaml", "Hi.", model=["One."]).result.text == "One."
    assert run_agent(Path("team"), "Hi.", specialist="two", model=["Two."], endpoints=["ours"]).result.text == "Two."
    with pytest.raises(SetupError, match="Those given are: one, two"):
        run_agent("team", endpoints=["ours"])
    with pytest.raises(SetupError, match="no file or folder"):
        run_agent("tean")


def test_none_of_the_users_settings_is_read_and_all_are_left_as_they_were(configure, write_agent):
    configure(COVEY_AGENTS_OFF="asker", COVEY_DATABASE_URL="sqlite:///theirs.db")
    write_agent("broken.yaml", "name: [")
    Path(".env").write_text("COVEY_MODE=nonesuch\n")
    Path("covey.toml").write_text('agents = ["taxonomy"]\n')
    before = dict(os.environ)
    assert run_agent(Asker, answers=[3]).result.data == 3
    assert dict(os.environ) == before
    assert get_settings().agents == ["taxonomy"]
    assert not Path("theirs.db").exists()


@pytest.mark.full
def test_a_first_run_imports_no_providers_package():
    """They take seconds."""
    [agent, *_] = re.findall(r"file=\S+\n(.*?)```", (ROOT / "docs/writing-agents.md").read_text(), re.DOTALL)
    Path("agent.py").write_text(agent)
    code = """
import sys
from covey.testing import run_agent
assert run_agent("agent.py", "A-17", model=["It has shipped."]).result.engine == "model"
assert not {"openai", "langchain_openai", "alembic", "genai_prices"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
