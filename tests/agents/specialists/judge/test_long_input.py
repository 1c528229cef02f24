import threading

import pytest

from covey_agents.specialists.birds import fact_check
from covey_agents.specialists.judge.cancellation import cancellable, checkpoint
from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks import conflicts
from covey_agents.specialists.judge.checks.code import has_code
from covey_agents.specialists.judge.checks.registry import CHECKS
from covey_agents.specialists.judge.typed import read_typed
from covey_store.tasks import lifecycle


def boats(count, verb="counted"):
    return " ".join(f"The council {verb} {n} boats beside the northern harbour bridge." for n in range(count))


def checkpoints(check, case):
    """A measure of a check's work: it passes one for each text that it reads."""
    CHECKS[check](case)  # Fills the caches.
    passed = []
    with cancellable(lambda: passed.append(None)):
        CHECKS[check](case)
    return len(passed)


def long_case(count):
    answer = boats(count, "has counted") + "\n```json\n{}\n```\n" * count
    return Case(question="Kea " * count, answer=answer, sources=[boats(count)], others=["Why?"] * count)


@pytest.mark.parametrize("check", ["grounding", "bird_facts", "readability", "code", "duplicates"])
def test_four_times_the_input_is_about_four_times_the_work(check):
    assert checkpoints(check, long_case(40)) < 5 * checkpoints(check, long_case(10))


def test_a_long_question_is_searched_for_birds_once(monkeypatch):
    searched, birds = [], fact_check._birds
    monkeypatch.setattr(fact_check, "_birds", lambda text: searched.append(text) or birds(text))
    CHECKS["bird_facts"](Case(question="Which family is the Kea in?", answer="Strigopidae. " * 20))
    assert searched.count("Which family is the Kea in?") == 1


def test_grounding_abstains_when_it_cannot_compare_every_sentence(monkeypatch):
    case = Case(answer=boats(50, "has counted"), sources=[boats(50)])
    assert CHECKS["grounding"](case).vote == "approve"
    monkeypatch.setattr(conflicts, "MOST_WORK", 10_000)
    assert CHECKS["grounding"](case).vote == "abstain"


def test_grounding_still_finds_a_wrong_number_after_that(monkeypatch):
    monkeypatch.setattr(conflicts, "MOST_WORK", 10_000)
    case = Case(answer=boats(50, "has counted") + " It has 777 boats.", sources=[boats(50)])
    assert CHECKS["grounding"](case).sentences == ["It has 777 boats."]


def test_a_clause_too_long_to_check_is_not_approved():
    answer = "The Blue Jay is in the family Corvidae. " + "Kea " * 300
    assert CHECKS["bird_facts"](Case(answer=answer)).vote == "abstain"


@pytest.mark.parametrize(
    ("language", "piece", "count"), [("python", "a = 1\n", 40_000), ("yaml", "[", 5000), ("toml", '"a:".', 5000)]
)
def test_code_past_a_limit_is_not_read(language, piece, count):
    assert "was not read" in CHECKS["code"](Case(answer=f"```{language}\n{piece * count}a = 1\n```")).feedback


@pytest.mark.parametrize(("start", "piece"), [("", "*"), ("", "`"), ("```", "a"), ("`", "("), ("X", " a:")])
def test_text_that_would_make_a_pattern_backtrack_for_hours_is_read(start, piece):
    text = start + piece * (2**20 // len(piece))
    assert not has_code(text)
    assert "answer" in read_typed(text)


def test_a_check_stops_when_its_task_is_cancelled(bench, monkeypatch):
    started, stopped, test_over = threading.Event(), threading.Event(), threading.Event()

    def endless(case):
        started.set()
        try:
            while not test_over.wait(0.01):
                checkpoint()
        finally:
            stopped.set()

    monkeypatch.setitem(CHECKS, "readability", endless)
    task_id = bench.submit("judge", "Judge this.", context={"answer": "Yes.", "judges": ["clarity"]})
    running = bench.deliver_in_background()
    assert started.wait(30)
    bench.store.write(lifecycle.cancel, [task_id])
    bench.worker.leases.tend()
    has_stopped = stopped.wait(30)
    test_over.set()
    running.join()
    assert has_stopped
