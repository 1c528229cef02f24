"""The `auto` engine, for a user's own agent."""

import pytest

import covey
from covey.testing import run_agent

MODELS = "The model's answer."


@covey.tool(safe_to_repeat=False)
def reorder() -> str:
    """Order more bolts."""
    return "Ordered."


class Stock(covey.Agent):
    purpose = "Counts the stock."
    tools = (reorder,)

    def direct(self, ctx):
        words = ctx.request.text.split()
        if "reorder" in words:
            ctx.tool("reorder")
        if "poem" in words:
            raise covey.TaskFailure("That needs a model.", code="no_model")
        if "broken" in words:
            raise covey.TaskFailure("The ledger is broken.", code="ledger")
        if "bolts" not in words:
            return covey.Result(text="No such part.", unanswered="no match")
        return covey.Result(text="Many bolts.", data={"ignored": [word for word in words if word != "bolts"]})


class Careful(Stock):
    purpose = "Counts the stock, evidence first."
    evidence_first = True


class Doubtful(Stock):
    purpose = "Counts the stock, and trusts no count."

    def is_whole(self, direct):
        return False


class Plain(covey.Agent):
    purpose = "Has no direct plan."


@pytest.mark.parametrize(
    ("agent", "text", "engine"),
    [
        (Stock, "bolts", "direct"),
        (Stock, "red bolts", "model"),
        (Stock, "nuts", "model"),
        (Stock, "a poem", "model"),
        (Stock, "reorder red bolts", "direct"),
        (Careful, "bolts", "direct"),
        (Careful, "red bolts", "model"),
        (Doubtful, "bolts", "model"),
        (Plain, "bolts", "model"),
    ],
)
def test_the_model_is_asked_only_if_the_direct_answer_is_not_whole(agent, text, engine):
    run = run_agent(agent, text, engine="auto", model=[MODELS])
    assert run.result.engine == engine
    assert len(run.model_requests) == (engine == "model")


def test_without_a_model_it_is_the_direct_engine():
    assert run_agent(Stock, "red bolts", engine="auto").result.text == "Many bolts."


def test_a_plan_that_fails_for_its_own_reason_fails_the_task():
    assert run_agent(Stock, "broken", engine="auto", model=[MODELS]).task.error.code == "ledger"


def test_an_answer_that_must_fit_the_agents_schema_is_the_models():
    class Typed(Stock):
        purpose = "Counts the stock, as a number."
        output_schema = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}  # noqa: RUF012

    assert run_agent(Typed, "bolts", engine="auto", model=['{"count": 3}']).result.output == {"count": 3}
