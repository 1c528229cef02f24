import pytest

from covey.testing import raw, refuse
from covey_core.errors import ModelError
from tests.agents.models.protocols import anthropic, ask, chat, chunk, events, response

both_ways = pytest.mark.parametrize("streamed", [False, True])
WRITERS = {"chat": chat, "responses": response, "anthropic": anthropic}


def failure(protocol, streamed=True, **fields):
    with pytest.raises(ModelError) as raised:
        ask(protocol, shown=[] if streamed else None, **fields)
    return raised.value


@both_ways
@pytest.mark.parametrize(
    ("protocol", "ending", "more", "finish"),
    [
        ("chat", "stop", {}, "stop"),
        ("chat", "length", {}, "length"),
        ("chat", "MAX_TOKENS", {}, "length"),
        ("chat", "content_filter", {}, "filtered"),
        ("chat", "RECITATION", {}, "filtered"),
        ("chat", "stop", {"refusal": "No."}, "filtered"),
        ("responses", "completed", {}, "stop"),
        ("responses", "incomplete", {"incomplete_details": {"reason": "max_output_tokens"}}, "length"),
        ("responses", "incomplete", {"incomplete_details": {"reason": "content_filter"}}, "filtered"),
        ("responses", "incomplete", {}, "length"),
        ("anthropic", "end_turn", {}, "stop"),
        ("anthropic", "max_tokens", {}, "length"),
        ("anthropic", "model_context_window_exceeded", {}, "length"),
        ("anthropic", "refusal", {}, "filtered"),
    ],
)
def test_each_protocols_ending_is_read(server, streamed, protocol, ending, more, finish):
    server.script(WRITERS[protocol]("Half an", ending, streamed, **more))
    reply = ask(protocol, shown=[] if streamed else None)
    assert (reply.text, reply.finish, reply.warnings) == ("Half an", finish, [])


@both_ways
@pytest.mark.parametrize(
    ("said", "code", "transient"),
    [
        ("server_error", "model_unavailable", True),
        ("rate_limit_exceeded", "rate_limited", True),
        ("invalid_prompt", "content_filtered", False),
        ("invalid_image", "model_rejected", False),
    ],
)
def test_a_failed_response_is_classed_by_its_code(server, streamed, said, code, transient):
    error = {"code": said, "message": "Please try again in 3s."}
    server.script(response("Half", "failed", streamed, error=error), events({"type": "error", **error}))
    for raised in (failure("responses", streamed), failure("responses")):
        assert (raised.code, raised.transient) == (code, transient)
        assert raised.retry_after == (3 if transient else None)


HALF = chunk(content="Half")


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        ("chat", events(HALF)),
        ("chat", events(HALF, 'error: {"code": 500, "message": "slot lost"}', "data: [DONE]")),
        ("chat", events(HALF, 'event: error\ndata: {"message": "slot lost"}', "data: [DONE]")),
        ("chat", events(HALF, {"choices": [{"error": {"code": 502, "message": "upstream"}}]}, "data: [DONE]")),
        ("chat", events(HALF, 'data: {"choices": [{"del', "data: [DONE]")),
        ("chat", events(HALF, chunk("error"), chunk("stop"), "data: [DONE]")),
        ("chat", chat("Half", "network_error", False)),
        ("chat", raw('{"choices": [{"message": {"content": "Ha')),
        ("responses", events({"type": "response.created", "response": {"id": "r", "output": []}})),
        ("responses", events()),
        ("anthropic", anthropic("Half", None, True)),
        ("anthropic", events({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})),
    ],
)
def test_a_broken_reply_is_a_failure_that_is_tried_again(server, protocol, reply):
    server.script(reply)
    raised = failure(protocol)
    assert (raised.code, raised.transient) == ("model_unavailable", True)


def test_an_ending_that_is_unknown_comes_with_a_warning(server):
    server.script(chat("Words.", "bored", False))
    assert "'bored'" in ask("chat").warnings[0]


def test_a_pause_that_is_given_only_in_the_body_is_kept(server):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34s"}]
    server.script(raw([{"error": {"code": 429, "message": "Quota exceeded.", "details": details}}], status=429))
    assert failure("chat").retry_after == 34


def test_a_gateways_hidden_cause_is_told(server):
    error = {"code": 400, "message": "Provider returned error", "metadata": {"raw": "No such region"}}
    server.script(raw({"error": error}, status=400))
    assert "No such region" in failure("chat").message


def test_a_call_that_the_server_found_malformed_is_repaired(run_task, scripted, write_agent):
    write_agent("thinker", tools=["think"])
    error = {"code": "tool_use_failed", "message": "Bad call", "failed_generation": '{"name": "think", "argu'}
    scripted.script(raw({"error": error}, status=400), "Done.")
    assert run_task("thinker", "Go.")[0].result.text == "Done."
    assert "Call the tool again" in scripted.requests[1]["messages"][-1]["content"]


def test_a_model_that_needs_responses_says_how_to_choose_it(server):
    server.script(refuse(400, message="Function tools are not supported here. Please use /v1/responses instead."))
    assert 'api = "responses"' in failure("chat").message
