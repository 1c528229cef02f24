"""An unsafe step happens once unless a person says otherwise, and an unknown outcome is never hidden."""

from pathlib import Path

import pytest

from covey.testing import call, refuse
from covey_core.errors import Conflict
from covey_store.tables.tasks import tasks
from covey_store.tasks import approvals, lifecycle
from tests.bench import of_type
from tests.servers import wait_until

HEAD = """
import threading, time
from pathlib import Path
import covey

def note(word="paid"):
    with open("ledger", "a") as ledger:
        print(word, file=ledger)

@covey.tool(safe_to_repeat=False, timeout=TIMEOUT)
def pay() -> str:
    note()
    if Path("hang").exists():
        threading.Event().wait(30)
    return "paid"

@covey.tool(safe_to_repeat=False, timeout=3)
def unsafely(ctx, code: str) -> str:
    return eval(code)

@covey.tool(timeout=0.5)
def safely(ctx, code: str) -> str:
    return eval(code)

@covey.tool(needs_approval=True)
def approved(ctx, code: str) -> str:
    return eval(code)

def throw(error):
    raise error

def ask_model(ctx, text="Hello"):
    return ctx.model(covey.ModelRequest(messages=[covey.Message(role="user", content=text)])).text

class Base(covey.Agent):
    tools = [pay, unsafely, safely, approved]
"""


@pytest.fixture
def deploy(write_agent):
    """`deploy(a="STATEMENTS")` writes agents whose `respond` runs those statements."""

    def write(timeout=30, attributes="", **agents):
        classes = [
            f"class {name.title()}(Base):\n    purpose = 'It is {name}.'\n    {attributes}\n"
            f"    def respond(self, ctx):\n        {body}\n        return 'Done.'\n"
            for name, body in agents.items()
        ]
        write_agent("team.py", "\n".join([HEAD.replace("TIMEOUT", str(timeout)), *classes]))

    return write


def ledger():
    return Path("ledger").read_text().split() if Path("ledger").exists() else []


def retry(bench, task_id, **options):
    assert bench.store.write(lifecycle.retry, task_id, **options)
    return bench.finish(task_id)[0]


def redeployed(bench, deploy, before, after, **others):
    """The ended task of an agent that was edited while it waited."""
    deploy(a=before, **others)
    task_id = bench.submit("a", "Go.")
    assert bench.deliver() == "waiting"
    if LONG_WAIT in before:
        bench.drain()
    deploy(a=after, **others)
    return bench.finish(task_id)[0]


WAIT = "ctx.wait(0.2, 'It sleeps.')"
LONG_WAIT = "ctx.wait(1, 'It sleeps.')"
ASK_B = "ctx.child('b', 'Pay.').state"


def test_a_retry_that_would_repeat_a_payment_is_refused_until_it_is_forced(bench, store, deploy):
    code = "ctx.step('plan', int, input={!r}); ctx.tool('pay'); " + WAIT
    task = redeployed(bench, deploy, code.format("one"), code.format("other"))
    assert task.error.code == "replay_diverged"
    with pytest.raises(Conflict, match=r"pay \(step 0/2 "):
        retry(bench, task.id)
    assert ledger() == ["paid"]
    assert retry(bench, task.id, force=True).state == "succeeded"
    assert ledger() == ["paid", "paid"]


def test_a_divergence_after_the_payment_is_retried_without_it(bench, deploy):
    code = "ctx.tool('pay'); ctx.step('plan', int, input={!r}); " + WAIT
    task = redeployed(bench, deploy, code.format("one"), code.format("other"))
    assert retry(bench, task.id).state == "succeeded"
    assert ledger() == ["paid"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"ctx.tool('pay'); {WAIT}", "ctx.parallel([lambda ctx: ctx.tool('pay')])"),
        (f"ctx.parallel([lambda ctx: ctx.tool('pay')]); {WAIT}", "ctx.tool('pay')"),
        (f"ctx.step('all', lambda: (ctx.tool('pay'), {WAIT}))", "ctx.tool('pay')"),
        (f"ctx.parallel([lambda ctx: ctx.tool('pay')]); {WAIT}", "ctx.parallel([id, lambda ctx: ctx.tool('pay')])"),
        (f"ctx.parallel([lambda ctx: ctx.tool('pay')]); {WAIT}", "ctx.child('b', 'Pay.')"),
        (f"ctx.step('all', lambda: ctx.tool('pay')); {WAIT}", f"ctx.step('all', int); {WAIT}; ctx.tool('pay')"),
        (f"ctx.step('all', lambda: {ASK_B}); {LONG_WAIT}", f"ctx.step('all', int); {LONG_WAIT}; {ASK_B}"),
        ("ctx.child('b', 'Pay.')", "ctx.tool('pay')"),
        ("ctx.child('b', 'Pay.')", "ctx.child('b', 'Pay twice.')"),
        ("ctx.child('b', 'Pay.')", "ctx.child('c', 'Pay.')"),
    ],
)
def test_a_deploy_that_moves_a_payment_does_not_repeat_it(bench, deploy, before, after):
    task = redeployed(bench, deploy, before, after, b="ctx.tool('pay')", c="ctx.tool('pay')")
    assert task.error.code == "replay_diverged"
    with pytest.raises(Conflict):
        retry(bench, task.id)
    assert ledger() == ["paid"]
    assert retry(bench, task.id, force=True).state == "succeeded"
    assert ledger() == ["paid", "paid"]


def test_a_new_payment_waits_for_a_slow_branch_to_replay_its_own(bench, deploy):
    slow, late = "(time.sleep(0.3), ctx.tool('pay'))", "(ctx.wait(0.6, 'It sleeps.'), ctx.tool('pay'))"
    deploy(a=f"ctx.parallel([lambda ctx: {slow}, lambda ctx: {late}])")
    assert bench.run("a", "Go.")[0].state == "succeeded"
    assert ledger() == ["paid", "paid"]


def test_a_retry_reopens_every_failed_descendant_where_it_stopped(bench, store, deploy, scripted):
    need = "ctx.child({!r}, 'Go.').result or throw(covey.TaskFailure('No answer.'))"
    both = f"ctx.parallel([lambda ctx: {need.format('b')}] * 2)"
    deploy(a=both, b=need.format("c"), c="ctx.tool('pay'); ask_model(ctx)")
    scripted.script(lambda _: refuse(401))
    task, _ = bench.run("a", "Go.")
    scripted.script(lambda _: "Fine.")
    assert retry(bench, task.id).state == "succeeded"
    assert ledger() == ["paid", "paid"]


def test_an_earlier_failures_steps_are_not_forgotten_again(bench, store, deploy):
    declining = "Path('ok').exists() and note() or Path('ok').exists() or throw(covey.ToolError('Declined.'))"
    deploy(a=f"ctx.tool('unsafely', code={declining!r}); {WAIT}")
    task, _ = bench.run("a", "Go.")
    Path("ok").touch()
    bench.store.write(lifecycle.retry, task.id)
    assert bench.deliver() == "waiting"
    crashing = tasks.update().values(state="running", crashes=2, lease_until=0)
    bench.store.write(lambda connection: connection.execute(crashing))
    bench.store.write(lifecycle.rescue_expired)
    assert bench.task(task.id).error.code == "worker_lost"
    assert retry(bench, task.id).state == "succeeded"
    assert ledger() == ["paid"]


@pytest.mark.parametrize(
    "failing", ["1 / 0", "ask_model(ctx)", "ctx.tool('missing')", "ctx.attachment('missing')", "'x' * 6_000_000"]
)
def test_a_tool_that_fails_after_it_may_have_acted_is_not_retried_unforced(bench, deploy, scripted, failing):
    scripted.script(refuse(401))
    deploy(a=f"ctx.tool('unsafely', code={f'note() or {failing}'!r})")
    task, _ = bench.run("a", "Go.")
    with pytest.raises(Conflict, match="unsafely"):
        retry(bench, task.id)


@pytest.mark.parametrize(
    "parent",
    [
        "ctx.child('b', 'Pay.'); ctx.child('b', 'Pay.')",
        "ctx.child('c', 'Have it paid.')",
        "ctx.tool('safely', code='ctx.step(\"pay\", lambda: note() or time.sleep(9), safe_to_repeat=False)')",
    ],
)
def test_an_unknown_outcome_reaches_the_top_and_only_a_retry_runs_it_again(bench, deploy, parent):
    deploy(timeout=0.3, a=parent, b="ctx.tool('pay')", c="ctx.child('b', 'Pay.')")
    Path("hang").touch()
    task, _ = bench.run("a", "Go.")
    assert task.error.code == "outcome_unknown"
    assert ledger() == ["paid"]
    assert retry(bench, task.id).error.code == "outcome_unknown"
    assert ledger() == ["paid", "paid"]


@pytest.mark.parametrize("mode", ["agents", "hybrid"])
def test_a_deadline_or_a_fallback_does_not_hide_an_unknown_outcome(bench, store, deploy, scripted, mode):
    deploy(attributes="limits = {'timeout': 1}", a="ctx.tool('pay')")
    Path("hang").touch()
    task, events = bench.run("a", "Go.", mode=mode)
    assert task.error.code == "outcome_unknown"
    assert "deadline_exceeded" in task.error.message
    assert events[-1].error == task.error.model_dump()


def test_a_task_that_has_paid_does_not_fall_back(bench, deploy, scripted):
    deploy(a="ctx.tool('pay'); 1 / 0")
    assert bench.run("a", "Go.", mode="hybrid")[0].error.code == "agent_error"


@pytest.mark.parametrize("whom", ["parent", "child"])
def test_a_cancel_that_cuts_off_a_payment_says_so(bench, store, deploy, whom):
    deploy(a="ctx.child('b', 'Pay.')", b="ctx.tool('pay')")
    Path("hang").touch()
    task_id = bench.submit("a", "Go.")
    bench.deliver()
    child_id = bench.messages[0].task_id
    bench.deliver_in_background()
    wait_until(ledger)
    bench.store.write(lifecycle.cancel, [task_id if whom == "parent" else child_id])
    assert bench.finish(task_id)[0].error.code == "outcome_unknown"


def test_a_model_is_not_left_to_ask_again_a_subagent_that_paid_and_failed(bench, deploy, scripted, write_agent):
    deploy(b="ctx.tool('pay'); Path('mended').stat()")
    write_agent("boss", subagents=["b"])
    scripted.script(call("delegate", subagent="b", task="Pay."), "Paid.")
    task, _ = bench.run("boss", "Go.")
    assert task.error.code == "subagent_failed"
    Path("mended").touch()
    assert retry(bench, task.id).result.text == "Paid."
    assert ledger() == ["paid"]


def test_a_call_that_may_have_acted_is_not_made_again_and_the_answer_warns(bench, deploy, scripted, write_agent):
    deploy(b="pass")
    write_agent("a", tools=["unsafely"])
    scripted.script(*[call("unsafely", code="note() or throw(TimeoutError())")] * 2, "Paid.")
    task, _ = bench.run("a", "Go.")
    assert ledger() == ["paid"]
    assert task.result.warnings == ["unsafely failed after it had started, and may have taken effect."]


def test_a_retry_does_not_renew_the_limit_on_identical_unsafe_calls(bench, deploy, scripted, write_agent):
    deploy(b="pass")
    write_agent("a", tools=["pay"], limits={"identical_calls": 1})
    scripted.script(call("pay"), call("pay"), call("pay"), "Paid.")
    task, _ = bench.run("a", "Go.")
    assert retry(bench, task.id).error.code == "loop_detected"
    assert retry(bench, task.id).result.text == "Paid."
    assert ledger() == ["paid"]


def test_a_model_that_is_handed_a_task_does_not_pay_for_it_again(bench, deploy, scripted, write_agent):
    deploy(a="ctx.tool('pay'); ctx.handoff('b', 'Paid.')")
    write_agent("b", tools=["pay"])
    scripted.script(call("pay"), "Paid.")
    bench.run("a", "Go.")
    assert ledger() == ["paid"]
    assert "already_run" in scripted.requests[-1]["messages"][-1]["content"]


def test_a_rejected_draft_is_not_revised_by_paying_again(bench, deploy, scripted):
    deploy(a="ctx.tool('pay')")
    scripted.script(lambda _: '{"vote": "reject", "score": 0, "feedback": "No.", "sentences": ["Done."]}')
    task, _ = bench.run("a", "Go.", review={"judges": ["accuracy"]})
    assert ledger() == ["paid"]
    assert "It was not revised, since that could run pay again." in task.result.warnings


@pytest.mark.parametrize("tool", ["unsafely", "approved"])
@pytest.mark.parametrize("waiting", [WAIT, "ctx.child('b', 'Go.').result.text", "ask_model(ctx)"])
def test_an_unsafe_tool_waits_in_its_slot_and_acts_once(bench, deploy, scripted, tool, waiting):
    scripted.script(refuse(429, retry_after=2.1), "Fine.")
    deploy(a=f"ctx.tool({tool!r}, code={f'(note(), {waiting})'!r})", b="pass")
    task_id = bench.submit("a", "Go.")
    bench.deliver()
    for approval in bench.store.read(approvals.pending):
        bench.store.write(approvals.decide, approval.id, True, "local", None)
    assert bench.finish(task_id)[0].state == "succeeded"
    assert ledger() == ["paid"]


@pytest.mark.parametrize(
    "waiting", ["ctx.wait(60, 'It sleeps.')", "ctx.tool('approved', code='1')", "ctx.child('b', '')"]
)
def test_a_wait_that_outlasts_an_unsafe_tool_is_refused_with_that_reason(bench, deploy, waiting):
    deploy(a=f"ctx.tool('unsafely', code={waiting!r})", b="ctx.wait(60, 'It sleeps.')")
    assert bench.run("a", "Go.")[0].error.code == "cannot_wait"


def test_an_unsafe_tool_may_hand_its_task_on(bench, deploy):
    deploy(a="""ctx.tool('unsafely', code="note() or ctx.handoff('b', 'Paid.')")""", b="pass")
    assert bench.run("a", "Go.")[0].state == "succeeded"


def test_tool_results_are_the_same_on_every_replay(bench, deploy):
    slow = "ctx.tool('safely', code=f'time.sleep(0.03 * (3 - {n})) or {n}')"
    nested = """ctx.step('outer', lambda: ctx.tool('safely', code='9'))"""
    seen = "ctx.step('seen', int, input=ctx.tool_results())"
    together = f"ctx.parallel([lambda ctx, n=n: {slow} for n in range(4)])"
    deploy(a=f"{together}; {nested}; {seen}; {WAIT}; return ctx.tool_results()")
    assert [result for _, result in bench.run("a", "Go.")[0].result.data] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("limits", "code", "calls"),
    [({}, None, 50), ({"tool_calls": 3}, "limit_exceeded", 3), ({"identical_calls": 2}, "loop_detected", 2)],
)
def test_only_the_limits_that_a_python_agent_states_bind_it_and_a_replay_uses_none(bench, deploy, limits, code, calls):
    deploy(attributes=f"limits = {limits}", a=f"ctx.tool('pay'); {WAIT}; [ctx.tool('pay') for _ in range(49)]")
    task, _ = bench.run("a", "Go.")
    assert (task.error and task.error.code, len(ledger())) == (code, calls)


def test_a_limit_on_model_calls_holds_across_branches_and_a_retry_has_it_afresh(bench, deploy, scripted):
    scripted.script(lambda _: "Fine.")
    deploy(attributes="limits = {'model_calls': 2}", a="ctx.parallel([ask_model] * 4)")
    task, events = bench.run("a", "Go.")
    assert (task.error.code, len(of_type(events, "model_call"))) == ("limit_exceeded", 2)
    assert retry(bench, task.id).state == "succeeded"
    assert scripted.count == 4
