import pytest

from covey_agents.structured import Schema
from covey_core.questions import prompt, readings
from covey_core.tasks import Wait

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def fits(schema, value):
    try:
        Schema(schema or {}).validate(value)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize(
    ("question", "schema", "text", "meant"),
    [
        ("Which?", None, "42", "42"),
        ({"action": "send"}, None, '{"type": "accept"}', {"type": "accept"}),
        ({"action": "send"}, None, "go on", "go on"),
        ("Which?", {"type": "string"}, "42", "42"),
        ("Which?", {"type": "integer"}, " 42 ", 42),
        ("Which?", {"type": "boolean"}, "No.", False),
        ("Which?", {"enum": ["Red", "No"]}, "no", "No"),
        ("Which?", CITY, "Oslo", {"city": "Oslo"}),
        ("Which?", CITY, '{"city": "Oslo"}', {"city": "Oslo"}),
    ],
)
def test_a_typed_reply_is_read_as_its_question_needs(question, schema, text, meant):
    wait = Wait(reason="input", message="", question=question, schema=schema)
    assert next(value for value in readings(text, wait) if fits(schema, value)) == meant


def test_a_prompt_lists_the_choices():
    wait = Wait(reason="input", message="", question="Which?", schema={"enum": ["red", 2]})
    assert prompt(wait) == "Which?\n\nAnswer with one of: red, 2."
