import datetime
import json

import pytest
from pydantic import BaseModel

from covey.testing import say
from covey_agents.structured import Schema
from covey_core.errors import BadRequest

COUNT = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
TEAM = {"type": "object", "properties": {"team": {"enum": ["billing", "technical"]}}, "required": ["team"]}
AGENT = """
import covey
from pydantic import BaseModel

class Count(BaseModel):
    count: int

class Counter(covey.Agent):
    purpose = "Counts."
    cache = {"ttl": 600}

    def respond(self, ctx):
        schema = ctx.request.context.get("schema") or Count
        value = covey.structured(ctx, [covey.Message(role="user", content=ctx.request.text)], schema)
        return {"kind": type(value).__name__, **dict(value)}
"""


@pytest.fixture
def count(run_task, write_agent, scripted):
    write_agent("counting.py", AGENT)
    return lambda schema=None: run_task("counter", "How many?", context={"schema": schema})[0]


@pytest.mark.parametrize(("schema", "kind"), [(None, "Count"), (COUNT, "dict")])
def test_the_schema_is_sent_and_an_unfit_reply_is_repaired(count, scripted, schema, kind):
    scripted.script('{"count": "many"}', '{"count": 3}')
    assert count(schema).result.data == {"kind": kind, "count": 3}
    first, second = scripted.requests
    assert first["response_format"]["json_schema"]["schema"]["required"] == ["count"]
    assert "cannot be used: count: " in second["messages"][-1]["content"]


@pytest.mark.parametrize("schema", [None, COUNT])
def test_a_reply_that_stays_unfit_fails_with_its_field_and_is_not_cached(count, scripted, schema):
    scripted.script(*['{"count": "many"}'] * 3, '{"count": 3}')
    error = count(schema).error
    assert (error.code, scripted.count) == ("schema_mismatch", 3)
    assert "count: " in error.message
    assert [count(schema).result.data["count"] for _ in range(2)] == [3, 3]
    assert scripted.count == 4


def test_a_reply_that_was_cut_off_fails_though_its_start_fits(count, scripted):
    scripted.script(say('{"count": 3} but on second', finish="length"))
    assert count().error.code == "truncated_answer"


def test_an_invalid_schema_fails_before_the_model_is_asked(count, scripted):
    assert "The schema is invalid: type" in count({"type": "numeral"}).error.message
    assert scripted.count == 0


@pytest.mark.parametrize(
    "reply",
    [
        '```json\n{"count": 3}\n```',
        'As [1] says: {"count": 3}. Anything else?',
        '<think>{"count": 2}?</think>{"count": 3}',
        '{"count": 3} {"count": 3}',
    ],
)
def test_the_value_is_found_among_fences_prose_and_thoughts(reply):
    assert Schema(COUNT).read(reply) == {"count": 3}


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("Three.", "no valid JSON"),
        ("{}", "'count' is a required"),
        ('{"count": NaN}', "no valid JSON"),
        ('{"count": 2} or {"count": 3}', "several different"),
        ('{"inner": {"count": 3}, broken', "no valid JSON"),
        ("[" * 100_000, "no valid JSON"),
    ],
    ids=["prose", "missing", "NaN", "two", "broken", "deep"],
)
def test_what_does_not_fit_is_refused_with_its_fault(reply, fault):
    with pytest.raises(ValueError, match=fault):
        Schema(COUNT).read(reply)


def test_a_bare_word_stands_for_a_choice_but_a_sentence_does_not():
    assert Schema(TEAM).read("Billing.") == {"team": "billing"}
    assert not Schema(TEAM).accepts("It is not billing.")


def test_a_strict_class_takes_a_date_from_json():
    class Due(BaseModel, strict=True):
        day: datetime.date

    assert Schema(Due).read('{"day": "2024-02-29"}').day == datetime.date(2024, 2, 29)


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    (tmp_path / "count.json").write_text(json.dumps(COUNT))
    with pytest.raises(BadRequest, match="not inside it"):
        Schema({"$ref": (tmp_path / "count.json").as_uri()}).read('{"count": 3}')
