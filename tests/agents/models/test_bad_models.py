import json

import pytest

from covey.testing import call, raw, refuse, say
from tests.bench import of_type


@pytest.fixture(autouse=True)
def thinker(write_agent):
    write_agent("broken.py", "import covey\n@covey.tool\ndef broken() -> str:\n    raise KeyError('oops')")
    write_agent("thinker", tools=["think", "broken"], model_calls=6)


def told(scripted):
    return scripted.requests[-1]["messages"][-1]["content"]


def test_a_tool_outside_the_allowlist_is_refused_traced_and_explained(run_task, scripted):
    scripted.script(call("get_bird_info", name="Kea"), call("in\0vented"), "Sorry.")
    task, events = run_task("thinker", "Go.")
    assert [event.tool for event in of_type(events, "tool_denied")] == ["get_bird_info", "in\ufffdvented"]
    assert task.result.text == "Sorry."
    assert "Its tools are: think, broken" in told(scripted)
    assert [tool["function"]["name"] for tool in scripted.requests[0]["tools"]] == ["think", "broken"]


def test_malformed_arguments_are_repaired_and_never_poison_the_history(run_task, scripted):
    scripted.script(call("think", '{"thought": "a'), call("think", thought="a"), "Done.")
    assert run_task("thinker", "Go.")[0].result.text == "Done."
    calls = [each for message in scripted.requests[-1]["messages"] for each in message.get("tool_calls", ())]
    assert [json.loads(each["function"]["arguments"]) for each in calls] == [{}, {"thought": "a"}]


@pytest.mark.parametrize(
    ("reply", "word"), [(call("broken"), "KeyError"), (call("think", thought=[]), "bad_arguments")]
)
def test_a_tool_that_raises_or_is_miscalled_is_survived(run_task, scripted, reply, word):
    scripted.script(reply, "Done.")
    assert run_task("thinker", "Go.")[0].result.text == "Done."
    assert word in told(scripted)


def test_a_null_call_id_and_arguments_as_an_object_are_survived(run_task, scripted):
    odd = {"id": None, "type": "function", "function": {"name": "think", "arguments": {"thought": "a"}}}
    message = {"role": "assistant", "content": None, "tool_calls": [odd, odd]}
    scripted.script(raw({"choices": [{"message": message, "finish_reason": "stop"}]}), "Done.")
    assert run_task("thinker", "Go.")[0].result.text == "Done."
    assert len({each["tool_call_id"] for each in scripted.requests[1]["messages"][-2:]}) == 2


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (say("  "), "empty_answer"),
        (say("Half an", finish="length"), "truncated_answer"),
        (say("", finish="content_filter"), "content_filtered"),
        (call("think", thought="same"), "loop_detected"),
        (call("think", "{"), "malformed_tool_call"),
        (say('<tool_call>{"name": "think"}</tool_call>'), "malformed_tool_call"),
        (refuse(400, message="This model's maximum context length is 4096 tokens."), "context_overflow"),
        (refuse(400, message="the request exceeds the available context size"), "context_overflow"),
    ],
)
def test_each_way_of_going_wrong_fails_with_its_own_code(run_task, scripted, reply, code):
    scripted.script(lambda _: reply)
    assert run_task("thinker", "Go.")[0].error.code == code
    assert scripted.count <= 4


def test_a_model_that_never_answers_runs_out_of_calls(run_task, scripted):
    scripted.script(lambda body: call("think", thought=str(len(body["messages"]))))
    assert run_task("thinker", "Go.")[0].error.code == "limit_exceeded"
    assert scripted.count == 6


def test_a_request_too_long_for_the_model_is_not_sent(run_task, scripted, configure):
    configure(COVEY_MODELS='{"openai:scripted": {"context_size": 500}}')
    assert run_task("thinker", "word " * 3000)[0].error.code == "context_overflow"
    assert scripted.count == 0


def test_a_refused_parameter_is_dropped_once_with_a_warning(run_task, scripted, write_agent):
    write_agent("warm", temperature=0.3, reasoningEffort="high")
    refusal = refuse(400, param="temperature", code="unsupported_value", message="Unsupported value: 'temperature'")
    scripted.script(lambda body: refusal if "temperature" in body else "Done.")
    for _ in range(2):
        assert "refused the temperature" in run_task("warm", "Go.")[0].result.warnings[0]
    assert scripted.count == 3
    assert scripted.requests[-1]["reasoning_effort"] == "high"


def test_without_a_model_it_says_what_works_and_what_to_set(run_task, configure):
    configure(OPENAI_API_KEY="sk-unused")
    error = run_task("chat", "Hello")[0].error
    assert error.code == "no_model"
    assert "taxonomy" in error.message
    assert "COVEY_MODEL=openai:" in error.message
