"""Typed answers, and the request's limits on an answer, on the real runner."""

import json

import pytest

from covey.testing import Reply, ScriptedModel, call
from covey_agents.output.schemas import checked
from covey_core.errors import BadRequest, SetupError
from tests.agents.models.protocols import anthropic, response

COUNT = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
TYPED = {"output_schema": COUNT}
PYTHON = """
import covey
from pydantic import BaseModel, field_validator

class Even(BaseModel):
    count: int

    @field_validator("count")
    @classmethod
    def even(cls, count):
        assert count % 2 == 0, "it must be even"
        return count

class Declared(covey.Agent):
    purpose = "Has a class."
    output_schema = Even

class Asking(covey.Agent):
    purpose = "Asks for one."
    def respond(self, ctx):
        return f"Twice that is {2 * self.ask(ctx, output_schema=Even).count}."

class Coded(covey.Agent):
    purpose = "Needs no model."
    output_schema = Even
    def respond(self, ctx):
        return {"count": int(ctx.request.text)}
"""


def constraints(scripted):
    return [body.get("response_format", {}).get("json_schema", {}).get("schema") for body in scripted.requests]


def test_an_agent_without_tools_is_constrained_at_once(write_agent, run_task, scripted):
    write_agent("a", output_schema=COUNT)
    scripted.script('Sure:\n```json\n{"count": 3}\n```')
    result = run_task("a", "Count.")[0].result
    assert (result.output, result.data, result.text) == ({"count": 3}, {"count": 3}, '{"count":3}')
    assert constraints(scripted) == [COUNT]


def test_tools_are_called_freely_and_only_a_repair_is_constrained(write_agent, run_task, scripted):
    write_agent("a", tools=["think"])
    scripted.script(call("think", thought="Hm."), "There are three.", '{"count": 3}')
    assert run_task("a", "Count.", asked=TYPED)[0].result.output == {"count": 3}
    assert constraints(scripted) == [None, None, COUNT]


@pytest.mark.parametrize("protocol", ["responses", "anthropic"])
def test_every_transport_sends_the_constraint(write_agent, run_task, configure, protocol):
    with ScriptedModel() as model:
        endpoints = json.dumps({"responses": {"url": model.url, "api": "responses"}})
        name = "responses:m" if protocol == "responses" else "anthropic:claude-haiku-4-5"
        configure(COVEY_MODEL=name, COVEY_ENDPOINTS=endpoints, ANTHROPIC_BASE_URL=model.url.removesuffix("/v1"))
        write_agent("a")
        text = '{"count": 3}'
        model.script(
            response(text, "completed", False) if protocol == "responses" else anthropic(text, "end_turn", False)
        )
        assert run_task("a", "Count.", asked=TYPED)[0].result.output == {"count": 3}
        [body] = model.requests
    assert "count" in (body.get("text") or body["output_config"])["format"]["schema"]["properties"]


def test_an_answer_that_never_fits_fails_by_its_field_and_is_not_cached(write_agent, run_task, scripted):
    write_agent("a", output_schema=COUNT, cache={"ttl": 60})
    scripted.script(lambda _: '{"count": "many"}')
    error = run_task("a", "Count.")[0].error
    assert (error.code, "count: 'many'" in error.message, len(scripted.requests)) == ("schema_mismatch", True, 3)
    scripted.script('{"count": 1}')
    assert [run_task("a", "Count.")[0].result.output for _ in range(2)] == [{"count": 1}] * 2


def test_a_classs_own_validators_apply(write_agent, run_task, scripted):
    write_agent("agents.py", PYTHON)
    scripted.script('{"count": 3}', '{"count": 4}', '{"count": 2}')
    assert run_task("declared", "Count.")[0].result.output == {"count": 4}
    assert "must be even" in scripted.requests[1]["messages"][-1]["content"]
    assert run_task("asking", "Count.")[0].result.text == "Twice that is 4."
    assert run_task("coded", "6")[0].result.output == {"count": 6}
    assert "count" in run_task("coded", "7")[0].error.message


def test_a_specialists_own_answer_is_restated_and_keeps_its_data(run_task, scripted):
    scripted.script(lambda body: '{"count": 1}' if "response_format" in body else "The Kea is in Strigopidae.")
    result = run_task("taxonomy", "Kea", asked=TYPED)[0].result
    assert (result.output, result.data["matched"]["common_name"]) == ({"count": 1}, "Kea")
    assert run_task("taxonomy", "Kea", engine="direct", asked=TYPED)[0].error.code == "no_model"


def test_columns_are_filled_from_json_and_prose_is_warned_of(write_agent, run_task, scripted):
    write_agent("a", columns={"How many": "count"})
    scripted.script('Here: {"count": 3}', "Three.")
    assert run_task("a", "Count.")[0].result.data == {"count": 3}
    assert "columns are empty" in run_task("a", "Count.")[0].result.warnings[0]


def test_max_tokens_and_stop_bind_a_model_and_a_direct_answer(run_task, scripted):
    scripted.script(Reply(text="Once upon", finish="length"))
    result = run_task("chat", "A story.", asked={"max_tokens": 2, "stop": ["END"]})[0].result
    assert (result.text, result.truncated) == ("Once upon", True)
    assert scripted.requests[0]["stop"] == ["END"]
    assert 2 in (scripted.requests[0].get("max_tokens"), scripted.requests[0].get("max_completion_tokens"))
    whole = run_task("taxonomy", "Kea", engine="direct")[0].result.text
    cut = run_task("taxonomy", "Kea", engine="direct", asked={"max_tokens": 5})[0].result
    assert (whole.startswith(cut.text), len(cut.text) < 30, cut.truncated) == (True, True, True)
    stopped = run_task("taxonomy", "Kea", engine="direct", asked={"stop": ["Nestor"]})[0].result
    assert (stopped.text, stopped.truncated) == (whole.partition("Nestor")[0], False)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "intger"}, "invalid"),
        ({"type": "string", "pattern": "("}, "invalid"),
        ({"description": "x" * 70_000}, "64 kB"),
        ({"properties": {"a": {"$ref": "http://127.0.0.1:9/schema"}}}, "not inside"),
        ({"items": {"$dynamicRef": "file:///schema.json"}}, "not inside"),
        ({"$ref": "#/$defs/a", "$defs": {"a": {"anyOf": [{"$ref": "#"}]}}}, "circle"),
        ({"$ref": "#/title", "title": "A"}, "no schema"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused(write_agent, run_task, schema, cause):
    with pytest.raises(BadRequest, match=cause):
        checked(schema)
    write_agent("a", output_schema=schema)
    with pytest.raises(SetupError, match=f"output_schema.*{cause}"):
        run_task("a", "Go.")


def test_a_schema_may_be_a_tree():
    tree = {"type": "object", "properties": {"below": {"type": "array", "items": {"$ref": "#"}}}}
    assert checked(tree).accepts('{"below": [{"below": []}]}')


@pytest.mark.parametrize(
    ("format", "good"),
    [("date-time", "2025-03-01T09:30:00Z"), ("time", "09:30"), ("duration", "P3D"), ("uri", "urn:a")],
)
def test_a_format_is_checked(format, good):
    reader = checked({"type": "string", "format": format})
    assert (reader.accepts(json.dumps(good)), reader.accepts('"yesterday"')) == (True, False)


def test_a_value_that_speaks_of_thinking_tags_is_kept_whole(run_task, scripted):
    value = {"said": "The <think> tag breaks, and </think> too."}
    scripted.script(json.dumps(value))
    assert run_task("chat", "Go.", asked={"output_schema": {"type": "object"}})[0].result.output == value
