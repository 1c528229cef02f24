"""The grounding check with its real entailment model. The cases are model-labelled."""

import pytest

from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.grounding import check_grounding

pytestmark = pytest.mark.full

MILL = "The abbot owned the mill and took a tenth of the grain. The sheriff controlled the ferry and its tolls."
AUDIT = "The auditors uncovered the missing payments. The trustees then reported the matter to the police."
TRIAL = "The jury convicted Sallis of fraud. It acquitted him on the charge of perjury."


@pytest.fixture(autouse=True)
def default_model(configure):
    configure(COVEY_JUDGE_ENTAILMENT_MODEL=None)


def vote(answer, source, question=""):
    return check_grounding(Case(question=question, answer=answer, sources=[source])).vote


@pytest.mark.parametrize(
    ("source", "true", "false"),
    [
        (MILL, "The mill belonged to the abbot.", "The mill belonged to the sheriff."),
        (AUDIT, "The police were alerted by the trustees.", "The police were alerted by the auditors."),
        (TRIAL, "Sallis was found guilty of fraud.", "Sallis was found guilty of perjury."),
    ],
)
def test_a_rewording_passes_and_its_twin_with_one_fact_swapped_does_not(source, true, false):
    assert (vote(true, source), vote(false, source) == "approve") == ("approve", False)


def test_a_true_sentence_that_answers_another_question_is_not_passed_on_the_models_word():
    assert vote("The mill belonged to the abbot.", MILL, "Who ran the ferry?") != "approve"


@pytest.mark.parametrize("name", ["none", "./no-such-folder"])
def test_without_the_model_a_rewording_is_left_open(configure, name):
    configure(COVEY_JUDGE_ENTAILMENT_MODEL=name)
    assert vote("The mill belonged to the abbot.", MILL) == "abstain"
