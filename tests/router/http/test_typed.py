"""Typed answers from a running fleet, through its own client, OpenAI's SDK and LangChain."""

import json

import pytest
from langchain_openai import ChatOpenAI
from openai import BadRequestError, OpenAI, UnprocessableEntityError
from pydantic import BaseModel

from covey import CoveyError
from covey.testing import Reply

HELLO = [{"role": "user", "content": "Name a city."}]


class City(BaseModel):
    name: str
    people: int


OSLO = City(name="Oslo", people=700_000)


@pytest.fixture
def sdk(fleet):
    fleet.model.script(lambda _: OSLO.model_dump_json())
    return OpenAI(base_url=f"{fleet.url}/v1", api_key="none")


def test_the_client_gives_an_instance_and_a_bad_schema_queues_nothing(fleet, sdk):
    task = fleet.client.ask("Name a city.", specialist="chat", output_schema=City)
    assert task.result.output == OSLO
    with pytest.raises(CoveyError, match="not inside"):
        fleet.client.submit("Go.", output_schema={"$ref": "other.json"})
    bad = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": 5}}}
    with pytest.raises((BadRequestError, UnprocessableEntityError), match="invalid"):
        sdk.chat.completions.create(model="chat", messages=HELLO, response_format=bad)
    assert next(fleet.client.tasks()).id == task.id


def test_the_sdk_parses_a_reply_and_a_stream(sdk):
    reply = sdk.chat.completions.parse(model="chat", messages=HELLO, response_format=City)
    assert (reply.choices[0].message.parsed, reply.covey["warnings"]) == (OSLO, [])
    with sdk.chat.completions.stream(model="taxonomy", messages=HELLO, response_format=City) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == OSLO


@pytest.mark.parametrize("method", ["json_schema", "function_calling", "json_mode"])
def test_langchain_gets_its_structured_output(fleet, sdk, method):
    model = ChatOpenAI(model="chat", base_url=f"{fleet.url}/v1", api_key="none")
    typed = model.with_structured_output(City, method=method)
    assert typed.invoke("Name a city.") == list(typed.stream("Name a city."))[-1] == OSLO


def test_a_batchs_lines_are_typed(fleet, sdk):
    form = {"type": "json_schema", "json_schema": {"name": "city", "schema": City.model_json_schema()}}
    line = {"custom_id": "a", "url": "/v1/chat/completions", "body": {"messages": HELLO, "response_format": form}}
    file = sdk.files.create(file=("in.jsonl", json.dumps(line).encode()), purpose="batch")
    batch = sdk.batches.create(input_file_id=file.id, endpoint="/v1/chat/completions", completion_window="24h")
    body = sdk.files.content(fleet.client.batches.wait(batch.id, 60).output_file_id).json()["response"]["body"]
    assert City.model_validate_json(body["choices"][0]["message"]["content"]) == OSLO


def test_limits_are_honoured_and_whatever_is_not_is_named(fleet, sdk):
    fleet.model.script(Reply(text="Os", finish="length"), "Oslo. And more.")
    cut = sdk.chat.completions.create(model="chat", messages=HELLO, max_tokens=1).choices[0]
    assert (cut.message.content, cut.finish_reason) == ("Os", "length")
    unused = {"temperature": 0, "n": 2, "max_tokens": -1, "extra_body": {"budget": "small", "colour": "red"}}
    reply = sdk.chat.completions.create(model="chat", messages=HELLO, stop=".", **unused)
    assert reply.choices[0].message.content == "Oslo"
    warnings = " ".join(reply.covey["warnings"])
    assert [
        name for name in ("temperature", "n", "max_tokens", "budget", "colour") if f"`{name}`" not in warnings
    ] == []
    with pytest.raises(BadRequestError, match="budget of 1 tokens"):
        sdk.chat.completions.create(model="chat", messages=HELLO, extra_body={"budget": {"tokens": 1}})
