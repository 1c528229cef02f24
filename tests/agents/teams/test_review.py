import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from covey.testing import ScriptedModel, refuse
from covey_core.tasks import Review
from covey_router.reports.experiments import compare
from covey_router.reports.stats import read_stats
from covey_store import metrics
from tests.bench import of_type
from tests.fleets import Fleet


def author_and_panel(*drafts):
    """The panel rejects what holds "bad", and the accuracy judge alone rejects what holds "poor"."""
    drafts = iter(drafts)

    def reply(body):
        system, material = body["messages"][0]["content"], body["messages"][-1]["content"]
        if "one judge on a panel" not in system:
            return next(drafts)
        rejects = "bad" in material or ("poor" in material and "true" in system.split("Reply with")[0].lower())
        vote = {"vote": "reject", "score": 0.1} if rejects else {"vote": "approve", "score": 0.9}
        return json.dumps(vote | {"feedback": "Add a date.", "sentences": ["bad", "poor"]})

    return reply


def test_a_rejected_draft_returns_to_its_author_with_the_feedback(bench, scripted):
    scripted.script(author_and_panel("A bad draft.", "A fine draft."))
    task, events = bench.run("chat", "Write it.", review=Review(), stream=True)
    assert (task.result.text, task.result.review.passed, task.result.review.rounds) == ("A fine draft.", True, 2)
    assert [event.verdict for event in of_type(events, "review")] == ["rejected", "approved"]
    assert any(
        "Add a date." in each["messages"][-1]["content"] and each["messages"][-2]["content"] == "A bad draft."
        for each in scripted.requests
    )
    assert not any(each.get("stream") for each in scripted.requests)
    bench.store.write(metrics.roll_up)
    stats = bench.store.read(read_stats, 0, 2e9)
    assert (stats.review.rescued, stats.panel.rejected, stats.judges["clarity"].approval_rate) == (1, 1, 0.5)


def test_the_best_draft_is_kept_and_marked_when_none_passes(run_task, scripted, write_agent):
    write_agent("gated", review=True)
    scripted.script(author_and_panel("A bad one.", "A poor one.", "A bad one again."))
    result = run_task("gated", "Write it.")[0].result
    assert (result.text, result.review.passed, result.review.rounds) == ("A poor one.", False, 3)
    assert "did not pass review" in result.warnings[0]


def test_a_review_that_cannot_be_had_is_no_pass(run_task, scripted):
    scripted.script("A draft.")
    review = run_task("chat", "Write it.", review=Review(), allowed=["chat"])[0].result.review
    assert (review.passed, review.verdict) == (False, "undecided")


@pytest.mark.full
def test_100_reviewed_tasks_on_one_slot_a_queue_all_end():
    with (
        ScriptedModel() as model,
        Fleet("--no-flower", light=False, COVEY_AGENTS="chat,judge", COVEY_SLOTS=1, **model.env) as fleet,
    ):
        model.script(author_and_panel(*["A fine draft."] * 100))
        with ThreadPoolExecutor(100) as pool:
            tasks = pool.map(
                lambda n: fleet.client.ask(f"Write {n}.", specialist="chat", review=True, timeout=150), range(100)
            )
        assert [task.result.review.passed for task in tasks] == [True] * 100


def test_hybrid_falls_back_on_a_plain_call_and_agents_does_not(run_task, scripted):
    scripted.script(refuse(400), refuse(400), "Plainly.")
    assert run_task("taxonomy", "Kea")[0].state == "failed"
    task, events = run_task("taxonomy", "Kea", mode="hybrid")
    assert (task.specialist, task.result.text, task.route.method) == ("single", "Plainly.", "fallback")
    assert "tools" not in scripted.requests[-1]
    assert of_type(events, "handoff")


@pytest.mark.full
def test_an_experiment_keeps_each_user_to_an_arm_and_scores_both():
    experiment = {"name": "trial", "modes": ["agents", "single"]}
    variables = {
        "COVEY_AGENTS": "chat,judge,taxonomy",
        "COVEY_AGENTS_OFF": "taxonomy",
        "COVEY_EXPERIMENT": json.dumps(experiment),
    }
    with ScriptedModel() as model, Fleet(**variables, **model.env) as fleet:
        model.script(author_and_panel(*["A fine joke."] * 99))
        arms = [
            {fleet.client.ask("Tell me a joke", metadata={"user": f"u{n}"}).specialist for _ in range(2)}
            for n in range(8)
        ]
        assert all(len(each) == 1 for each in arms)
        assert set().union(*arms) == {"chat", "single"}
        for task in list(fleet.client.tasks(specialist="judge")):
            fleet.client.wait(task.id)
        quality = json.loads(fleet.run("experiment", "--json").stdout)["measures"]["quality"]
        assert sum(arm["n"] for arm in quality["arms"].values()) == 16
        assert "Too little data" in quality["finding"]
        assert (
            fleet.http.post("/v1/tasks", json={"input": "Kea", "specialist": "taxonomy"}).json()["error"]["code"]
            == "switched_off"
        )
        assert fleet.client.ask("Kea", mode="hybrid").specialist == "single"


def test_a_difference_is_claimed_only_when_its_interval_leaves_out_zero():
    low, high = [0.4, 0.6] * 20, [0.7, 0.9] * 20
    found = compare("quality", {"a": low, "b": high})
    assert found.finding == "b scores higher."
    assert found.difference.low == pytest.approx(0.3 - 0.0444, abs=1e-3)
    assert compare("quality", {"a": low, "b": [0.41, 0.61] * 20}).finding == "No difference is shown."
