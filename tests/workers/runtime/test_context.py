"""What the run context gives an agent, and what it refuses."""

import pytest

from covey_core.tasks import SCORING_ARM
from covey_store.tasks import approvals, queries
from tests.bench import of_type

AGENTS = """
import asyncio, covey

@covey.tool(timeout=0.1)
async def linger() -> None:
    await asyncio.sleep(30)

@covey.tool(timeout=0.1, safe_to_repeat=False)
async def pay_slowly() -> None:
    await asyncio.sleep(30)

@covey.tool
def flood() -> str:
    return "x" * 6_000_000

@covey.tool(needs_approval=True)
def launch() -> None:
    pass

class Evaluator(covey.Agent):
    purpose = "Evaluates its request."
    tools = [linger, pay_slowly, flood, launch]
    def respond(self, ctx):
        return [eval(ctx.request.text, {"ctx": ctx, "asyncio": asyncio, "covey": covey})]
"""


@pytest.fixture
def evaluate(bench, write_agent):
    write_agent("agents.py", AGENTS)
    return lambda code, **options: bench.run("evaluator", code, **options)[0]


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("ctx.tool('linger')", "tool_timeout"),
        ("ctx.tool('pay_slowly')", "outcome_unknown"),
        ("ctx.tool('flood')", "result_too_large"),
        ("ctx.step('nap', asyncio.sleep)", "agent_error"),
        ("ctx.attachment('missing')", "no_attachment"),
        ("ctx.attachment('dataset:missing')", "no_attachment"),
        ("ctx.model(covey.ModelRequest(messages=[]))", "no_model"),
        ("ctx.child('nobody', 'Hello')", "unknown_specialist"),
        ("ctx.handoff('evaluator', 'Again.')", "handoff_refused"),
    ],
)
def test_what_cannot_be_done_fails_with_its_own_code(evaluate, code, error):
    assert evaluate(code).error.code == error


def test_a_specialist_that_the_key_does_not_allow_cannot_be_asked(evaluate):
    assert evaluate("ctx.child('chat', 'Hello')", allowed=["evaluator"]).error.code == "forbidden"


def test_the_model_engine_is_refused_without_a_model(evaluate):
    assert evaluate("1", engine="model").error.code == "no_model"


def test_children_nest_only_so_deep(bench, evaluate):
    evaluate("ctx.child('evaluator', ctx.request.text).state")
    tasks = bench.store.read(queries.list_tasks, "local", limit=20).tasks
    assert len(tasks) == 5
    assert [task.error.code for task in tasks if task.error] == ["too_deep"]


def test_a_thread_gives_its_earlier_turns_and_answers(evaluate):
    evaluate("1 + 1", thread_id="talk")
    task = evaluate("[turn.content for turn in ctx.history()], ctx.answers()[0][0]", thread_id="talk")
    assert task.result.data == [[["1 + 1", "[2]"], "evaluator"]]


def test_a_task_outside_a_thread_has_no_earlier_answers(evaluate):
    assert evaluate("ctx.answers()").result.data == [[]]


def test_a_refused_call_does_not_start_and_the_agent_is_told_why(bench, write_agent):
    write_agent("agents.py", AGENTS)
    task_id = bench.submit("evaluator", "ctx.tool('launch')")
    bench.deliver()
    [approval] = bench.store.read(approvals.pending)
    bench.store.write(approvals.decide, approval.id, False, "local", "Not today.")
    task, events = bench.finish(task_id)
    assert task.error.message == "An operator refused this call. Not today."
    assert not of_type(events, "started")


def test_an_experiments_answer_is_scored_by_one_task_of_its_own(bench, evaluate):
    answered = evaluate("1", arm="trial:a")
    tasks = bench.store.read(queries.list_tasks, "local", limit=20).tasks
    assert [(task.specialist, task.metadata) for task in tasks if task.id != answered.id] == [
        ("judge", {"scores": answered.id})
    ]


def test_a_scoring_task_is_not_scored_in_turn(bench, evaluate):
    evaluate("1", arm="trial:a" + SCORING_ARM)
    assert len(bench.store.read(queries.list_tasks, "local", limit=20).tasks) == 1
