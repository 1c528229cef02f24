"""Rate limits, retries, fallbacks, budgets and the cache."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from covey.testing import disconnect, refuse, say
from covey_core.tasks import Budget
from covey_store.tasks import budgets
from covey_workers.models import calls
from covey_workers.models.limiter import Limiter
from tests.bench import of_type


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr(calls, "_backoff", lambda _: 0.01)


def test_a_429_pauses_the_model_for_every_task_and_holds_no_slot(bench, scripted):
    scripted.script(refuse(429, retry_after=60))
    ids = [bench.submit("chat", "Hello") for _ in range(3)]
    bench.drain()
    assert [bench.task(each).waiting_for.reason for each in ids] == ["cool_down"] * 3
    assert scripted.count == 1
    assert Limiter(bench.redis, 15).cooling("openai:scripted") > 50


def test_429s_use_up_no_retries(run_task, scripted):
    scripted.script(*[refuse(429, retry_after=0.01)] * 8, "Hello.")
    assert run_task("chat", "Hello")[0].result.text == "Hello."


def test_retries_have_one_owner_and_an_end(run_task, scripted):
    scripted.script(lambda _: refuse(500))
    assert run_task("chat", "Hello")[0].error.code == "model_unavailable"
    assert scripted.count == calls.MAX_TRIES
    scripted.script(disconnect(), "Hello.")
    assert run_task("chat", "Hello")[0].result.text == "Hello."


@pytest.mark.parametrize(
    ("reply", "code"), [(refuse(429, code="insufficient_quota"), "quota_exhausted"), (refuse(401), "bad_api_key")]
)
def test_exhausted_quota_and_bad_keys_fail_at_once(run_task, scripted, reply, code):
    scripted.script(reply)
    assert run_task("chat", "Hello")[0].error.code == code
    assert scripted.count == 1


def test_a_fallback_model_answers_and_the_result_says_so(run_task, scripted, write_agent):
    write_agent("careful", fallbacks=["openai:spare"])
    scripted.script(lambda body: "Hello." if body["model"] == "spare" else refuse(401))
    assert run_task("careful", "Hello")[0].result.warnings == ["openai:scripted could not answer, so openai:spare did."]


def test_a_known_price_is_summed_and_an_unknown_one_is_not_zero(run_task, scripted, configure):
    scripted.script(lambda _: say("Hello.").using(1000, 100))
    assert run_task("chat", "Hello")[0].usage.cost is None
    configure(COVEY_MODELS=json.dumps({"openai:scripted": {"input_price": 2, "output_price": 10}}))
    assert run_task("chat", "Hello")[0].usage.cost == pytest.approx(0.003)


def test_parallel_calls_cannot_overshoot_a_budget(bench, store, scripted, write_agent):
    write_agent("brief", output_tokens=100)
    scripted.script(lambda body: say("Hello.", delay=0.05).using(10, body["max_tokens"]))
    budget = [store.write(budgets.create, Budget(tokens=500))]
    ids = [bench.submit("brief", "Hello", budget_ids=budget) for _ in range(12)]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda _: bench.deliver(), ids))
    tasks = [bench.finish(each)[0] for each in ids]
    assert 300 < sum(task.usage.input_tokens + task.usage.output_tokens for task in tasks) <= 500
    assert {task.error.code for task in tasks if task.error} == {"budget_exceeded"}


def test_a_cost_budget_refuses_a_model_with_no_known_price(bench, scripted):
    budget = [bench.store.write(budgets.create, Budget(cost=1))]
    assert bench.run("chat", "Hello", budget_ids=budget)[0].error.code == "price_unknown"
    assert scripted.count == 0


def test_a_cached_reply_is_free_shows_in_the_trace_and_stays_with_its_owner(run_task, store, scripted, write_agent):
    write_agent("thrifty", cache={"ttl": 60})
    scripted.script("One.", "Two.", "Three.", "Four.")
    run_task("thrifty", "Hello")
    task, events = run_task("thrifty", "Hello")
    assert (task.result.text, task.usage.input_tokens, of_type(events, "model_call")[0].cached) == ("One.", 0, True)
    assert run_task("thrifty", "Hello", owner="other")[0].result.text == "Two."
    assert run_task("thrifty", "Goodbye")[0].result.text == "Three."
    write_agent("thrifty", cache={"ttl": 60}, temperature=1)
    assert run_task("thrifty", "Hello")[0].result.text == "Four."


def test_a_cached_reply_expires(run_task, scripted, write_agent):
    write_agent("thrifty", cache={"ttl": 1e-6})
    scripted.script("One.", "Two.")
    assert [run_task("thrifty", "Hello")[0].result.text for _ in range(2)] == ["One.", "Two."]


@pytest.mark.parametrize("failure", [refuse(500), refuse(429, retry_after=60), disconnect()])
def test_a_fallback_is_tried_after_one_passing_failure(run_task, scripted, write_agent, failure):
    write_agent("careful", fallbacks=["openai:spare"])
    scripted.script(failure, "Hello.")
    task, events = run_task("careful", "Hello")
    assert task.result.text == "Hello."
    assert [request["model"] for request in scripted.requests] == ["scripted", "spare"]
    assert not of_type(events, "waiting")


def test_a_model_that_is_ruled_out_is_left_out_of_later_rounds(run_task, scripted, write_agent):
    write_agent("careful", fallbacks=["openai:spare"])
    scripted.script(refuse(401), refuse(500), "Hello.")
    assert run_task("careful", "Hello")[0].result.text == "Hello."
    assert [request["model"] for request in scripted.requests] == ["scripted", "spare", "spare"]


def test_an_answer_that_the_budget_cuts_short_fails_and_does_not_fall_back(bench, scripted):
    scripted.script(lambda body: say("Hel", finish="length").using(10, body["max_tokens"]))
    budget = [bench.store.write(budgets.create, Budget(tokens=400))]
    task, _ = bench.run("chat", "Hello", budget_ids=budget, mode="hybrid")
    assert task.error.code == "budget_exceeded"
    assert task.specialist == "chat"
    assert 10 < task.usage.input_tokens + task.usage.output_tokens <= 400


def test_a_cost_budget_that_has_run_out_stops_the_next_call_before_it_is_made(bench, scripted, configure):
    configure(COVEY_MODELS=json.dumps({"openai:scripted": {"input_price": 10, "output_price": 10}}))
    scripted.script(lambda _: say("Hello.").using(500, 500))
    budget = [bench.store.write(budgets.create, Budget(cost=0.01))]
    assert bench.run("chat", "Hello", budget_ids=budget)[0].state == "succeeded"
    assert "The budget of $0.01 has too little left" in bench.run("chat", "Hello", budget_ids=budget)[0].error.message
    assert scripted.count == 1


def test_a_failed_call_gives_its_reservation_back(bench, scripted):
    scripted.script(refuse(500), "Hello.")
    budget = [bench.store.write(budgets.create, Budget(tokens=400))]
    assert bench.run("chat", "Hello", budget_ids=budget)[0].result.text == "Hello."
    assert scripted.requests[1]["max_tokens"] == scripted.requests[0]["max_tokens"]


@pytest.mark.parametrize("unusable", [say("On", finish="length"), say(" ")])
def test_a_cut_or_empty_reply_is_not_cached(run_task, scripted, write_agent, unusable):
    write_agent("thrifty", cache={"ttl": 60})
    scripted.script(unusable)
    run_task("thrifty", "Hello")
    scripted.script("Two.")
    assert run_task("thrifty", "Hello")[0].result.text == "Two."


def test_a_streamed_answer_is_published_piece_by_piece(bench, scripted):
    pieces = []
    bench.worker.notify = lambda notifications: pieces.extend(notifications.text)
    scripted.script("One two three.")
    bench.run("chat", "Hello", stream=True)
    text = ""
    for *_, offset, piece in pieces:
        assert offset == len(text)
        text += piece
    assert text == "One two three."
