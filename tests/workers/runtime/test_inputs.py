"""Questions to the user and edited approvals, on the real runner."""

import pytest

from covey.testing import call
from covey_core.errors import Conflict
from covey_store.admin import webhooks
from covey_store.tasks import approvals, lifecycle, questions
from tests.bench import of_type

AGENTS = """
from pathlib import Path
from pydantic import BaseModel, field_validator
import covey

@covey.tool(needs_approval=True)
def pay(amount: int) -> str:
    with open("ledger", "a") as ledger:
        print(amount, file=ledger)
    return "Paid."

class Seats(BaseModel):
    count: int

    @field_validator("count")
    @classmethod
    def even(cls, count):
        assert count % 2 == 0, "seats come in pairs"
        return count

class Asker(covey.Agent):
    purpose = "Does what its request says."
    tools = [pay]
    def respond(self, ctx):
        return covey.Result(text="Done.", data=[getattr(self, ctx.request.text)(ctx, **ctx.request.context)])

    def plain(self, ctx, question="Which?", **options):
        return ctx.ask_user(question, **options)

    def patient(self, ctx):
        try:
            return ctx.ask_user("Which?", timeout=0)
        except covey.ToolError as error:
            return error.code

    def typed(self, ctx):
        return ctx.ask_user("How many?", Seats).count

    def both(self, ctx):
        return ctx.parallel([lambda ctx: ctx.ask_user("Left?"), lambda ctx: ctx.ask_user("Right?")])

    def beside_a_timer(self, ctx):
        return ctx.parallel([lambda ctx: ctx.wait(600, "It sleeps."), self.plain])

    def beside_a_handoff(self, ctx):
        return ctx.parallel([self.plain, lambda ctx: ctx.handoff("sleeper", "Yours.")])

    def nested(self, ctx, depth=2):
        return ctx.child("asker", "nested", context={"depth": depth - 1}).result.data[0] if depth else self.plain(ctx)

    def unsafe(self, ctx):
        return ctx.step("charge", lambda: self.plain(ctx), safe_to_repeat=False)

    def fragile(self, ctx):
        return [self.plain(ctx), ctx.step("check", Path("healthy").read_text)]

    def paying(self, ctx):
        return ctx.parallel([self.plain, lambda ctx: ctx.tool("pay", amount=5)])

class Awaiter(covey.Agent):
    purpose = "Awaits its context."
    tools = [pay]
    async def respond(self, ctx):
        await ctx.tool("pay", amount=await ctx.ask_user("How much?"))
        return covey.Result(text="Done.", data=ctx.approved.arguments)

class Sleeper(covey.Agent):
    purpose = "Sleeps."
    def respond(self, ctx):
        ctx.wait(600, "It sleeps.")
"""


@pytest.fixture
def start(bench, write_agent):
    """`start(method, **context)` runs that method of the agent until it waits, and gives the task's id."""
    write_agent("agents.py", AGENTS)

    def run(method, webhook=None, **context):
        task_id = bench.submit("asker", method, context=context, webhook=webhook)
        bench.drain()
        return task_id

    return run


def shown(bench, task_id):
    task = bench.task(task_id)
    bench.store.read(questions.show, [task])
    return task.waiting_for


def answer(bench, task_id, value, input_id=None):
    bench.store.write(questions.answer, bench.store.read(questions.to_answer, task_id, input_id), value)
    bench.drain()


def test_any_json_value_is_a_question_and_an_answer(bench, store, start):
    for value in (None, False, 1.0, "", 10**30, {"a": [None]}):
        task_id = start("plain", question=value)
        wait = shown(bench, task_id)
        assert (wait.reason, repr(wait.question), wait.until) == ("input", repr(value), None)
        answer(bench, task_id, value)
        assert repr(bench.task(task_id).result.data) == repr([value])


def test_a_question_is_asked_once_and_its_answer_survives_a_crash_and_a_retry(bench, start, tmp_path):
    task_id = start("fragile")
    question = bench.store.read(questions.to_answer, task_id)
    bench.store.write(questions.answer, question, "first")
    with pytest.raises(Conflict, match="already answered"):
        bench.store.write(questions.answer, question, "second")
    bench.store.write_batched(lifecycle.claim, lifecycle.ClaimRequest(task_id, bench.messages.pop().queue, "lost", 15))
    bench.crash(task_id)
    assert bench.finish(task_id)[0].state == "failed"
    (tmp_path / "healthy").write_text("fine")
    bench.store.write(lifecycle.retry, task_id)
    task, events = bench.finish(task_id)
    assert task.result.data == [["first", "fine"]]
    assert len(of_type(events, "input_asked")) == 1


def test_a_timeout_can_be_caught_and_a_late_answer_is_refused(bench, start):
    task_id = start("patient")
    [asked] = of_type(bench.events(task_id), "input_asked")
    assert shown(bench, task_id).reason == "timer"
    with pytest.raises(Conflict, match="no longer open"):
        answer(bench, task_id, "late", asked.input_id)
    assert bench.finish(task_id)[0].result.data == ["input_timeout"]


def test_a_retry_after_a_timeout_asks_again(bench, start):
    task_id = start("plain", timeout=0)
    assert bench.finish(task_id)[0].error.code == "input_timeout"
    bench.store.write(lifecycle.retry, task_id)
    assert len(of_type(bench.finish(task_id)[1], "input_asked")) == 2


@pytest.mark.parametrize(
    ("method", "context", "code"),
    [
        ("plain", {"schema": {"type": "text"}}, "bad_arguments"),
        ("plain", {"schema": {"properties": {"a": {"$ref": "#/$defs/none"}}}}, "bad_arguments"),
        ("plain", {"schema": "string"}, "bad_arguments"),
        ("plain", {"timeout": -1}, "bad_arguments"),
        ("unsafe", {}, "cannot_wait"),
    ],
)
def test_a_question_that_could_not_be_answered_is_not_asked(bench, start, method, context, code):
    assert bench.task(start(method, **context)).error.code == code


def test_a_class_gives_an_instance_and_asks_again_if_its_validator_objects(bench, start):
    task_id = start("typed")
    assert shown(bench, task_id).schema["required"] == ["count"]
    answer(bench, task_id, {"count": 3})
    answer(bench, task_id, {"count": 4})
    assert bench.task(task_id).result.data == [4]
    assert "seats come in pairs" in of_type(bench.events(task_id), "progress")[0].message


def test_parallel_questions_are_open_together_and_each_gets_its_own_answer(bench, store, start):
    task_id = start("both")
    first, second = store.read(questions.open_in, task_id)
    assert bench.task(task_id).waiting_for == first.wait
    answer(bench, task_id, second.wait.question.upper(), second.id)
    assert shown(bench, task_id) == first.wait
    answer(bench, task_id, first.wait.question.upper())
    assert bench.task(task_id).result.data == [["LEFT?", "RIGHT?"]]


def test_a_question_shows_beside_another_wait_but_not_after_a_handoff(bench, start):
    assert shown(bench, start("beside_a_timer")).question == "Which?"
    assert shown(bench, start("beside_a_handoff")).reason == "timer"


def test_a_descendants_question_shows_on_every_ancestor_and_is_announced_once(bench, store, start):
    task_id = start("nested", webhook="http://127.0.0.1/hook")
    [child] = of_type(bench.events(task_id), "child_started")
    assert shown(bench, task_id).question == "Which?"
    assert shown(bench, child.child) == shown(bench, task_id)
    assert len(of_type(bench.events(task_id), "input_asked")) == 1
    answer(bench, task_id, "this")
    assert bench.task(task_id).result.data == ["this"]
    sent = store.read(webhooks.latest, "local", 10)
    assert [(each.type, each.subject_id) for each in sent] == [("task.succeeded", task_id), ("task.waiting", task_id)]


def test_both_kinds_of_wait_are_announced_once_however_often_the_task_parks(bench, start):
    task_id = start("paying", webhook="http://127.0.0.1/hook")
    [approval] = bench.store.read(approvals.pending)
    expected = [
        {"reason": "approval", "approval_id": approval.id},
        {"reason": "input", "input_id": shown(bench, task_id).input_id},
    ]
    bench.store.write(lifecycle.wake, task_id)
    bench.drain()
    answer(bench, task_id, "this")
    details = [each.details for each in bench.store.read(webhooks.latest, "local", 10)]
    assert sorted(details, key=lambda each: each["reason"]) == expected


def test_async_code_awaits_an_answer_and_reads_an_edit(bench, write_agent):
    write_agent("agents.py", AGENTS)
    task_id = bench.submit("awaiter", "Pay.")
    bench.drain()
    answer(bench, task_id, 9)
    [approval] = bench.store.read(approvals.pending)
    assert approval.arguments == {"amount": 9}
    bench.store.write(approvals.decide, approval.id, True, "ann", None, {"amount": 7})
    assert bench.finish(task_id)[0].result.data == {"amount": 7}


def test_a_cancelled_task_takes_no_answer(bench, start):
    task_id = start("nested")
    bench.store.write(lifecycle.cancel, [task_id])
    with pytest.raises(Conflict, match="cancelled"):
        answer(bench, task_id, "this")


def test_exactly_the_edited_call_runs_once_and_the_model_is_told_on_every_replay(
    bench, scripted, write_agent, tmp_path
):
    write_agent("agents.py", AGENTS)
    write_agent("cashier", tools=["pay", "ask_user"])
    scripted.script(call("pay", amount=500), call("ask_user", question="More?", schema={"type": "boolean"}), "Done.")
    task_id = bench.submit("cashier", "Pay.")
    bench.drain()
    [approval] = bench.store.read(approvals.pending)
    bench.store.write(approvals.decide, approval.id, True, "ann", "Over the limit.", {"amount": 50})
    bench.drain()
    assert shown(bench, task_id).schema == {"type": "boolean"}
    answer(bench, task_id, False)

    assert bench.task(task_id).result.text == "Done."
    assert (tmp_path / "ledger").read_text() == "50\n"
    paid, answered = [each["content"] for each in scripted.requests[-1]["messages"] if each["role"] == "tool"]
    assert '{"amount": 50}' in paid
    assert paid.endswith("Over the limit.\n\nPaid.")
    assert answered == "false"
    traced = of_type(bench.events(task_id), "tool_call")[0]
    assert (traced.arguments, traced.proposed_arguments) == ({"amount": 50}, {"amount": 500})
    assert (traced.decided_by, traced.reason) == ("ann", "Over the limit.")
