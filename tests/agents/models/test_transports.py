import json
import re
import sys
from types import SimpleNamespace

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from covey.testing import ScriptedModel, call, refuse, say, together
from covey_agents.models import call_model, clients
from covey_agents.models.chat_completions import ChatCompletions
from covey_agents.models.providers import Target, find_target
from covey_agents.models.transport import Outgoing
from covey_agents.tools.catalog import builtin_tools
from covey_core.messages import Message, ModelRequest, ToolCall
from covey_core.providers import LANGCHAIN_PROVIDERS
from covey_core.settings import PROVIDERS
from covey_workers.runtime import digests
from tests.agents.models.protocols import MODELS, QUESTION, after, anthropic, ask, chat, chunk, events, response

CONVERSATION = [
    Message(role="system", content="Be brief."),
    Message(role="user", content="Héllo"),
    Message(role="assistant", tool_calls=[ToolCall(id="a", name="think", arguments={"thought": "x"})]),
    Message(role="tool", tool_call_id="a", content="Noted."),
]


@pytest.mark.parametrize("streamed", [False, True])
def test_both_transports_send_and_read_the_same(scripted, configure, streamed):
    request = ModelRequest(
        messages=CONVERSATION, tools=[builtin_tools()["think"].schema], temperature=0, max_output_tokens=9
    )
    scripted.script(lambda _: together(say("Two words."), call("think", thought="y")).using(7, 3))
    seen = []
    for fast in (True, False):
        configure(COVEY_MODEL_CLIENT_FAST=fast)
        clients._clients.clear()
        assert isinstance(clients.client_for(find_target("openai:scripted")).transport, ChatCompletions) == fast
        pieces = []
        reply = call_model(
            "openai:scripted", request, timeout=30, photo=bytes, on_text=pieces.append if streamed else None
        )
        reply.message.tool_calls[0].id = "same"
        seen.append((scripted.requests[-1], reply, pieces))
    assert seen[0] == seen[1]
    assert "".join(pieces) == "Two words." * streamed


CALL = {"index": 0, "id": "c1", "type": "function", "function": {"name": "think", "arguments": "{}"}}
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
DONE = {
    "chat": chat("Done.", "stop", False),
    "responses": response("Done.", "completed", False),
    "anthropic": anthropic("Done.", "end_turn", False),
}


@pytest.mark.parametrize("streamed", [False, True])
def test_reasoning_goes_back_to_the_model_that_wrote_it_and_to_no_other(server, streamed):
    server.script(chat("", "tool_calls", streamed, reasoning_content="Hm.", tool_calls=[CALL | SIGNED]), "A.", "B.")
    history = after(ask("chat", shown=[] if streamed else None))
    ask("chat", *history)
    ask("chat:other", *history)
    own, other = (request["messages"][1] for request in server.requests[1:])
    assert own["reasoning_content"] == "Hm."
    assert own["tool_calls"][0]["extra_content"] == SIGNED["extra_content"]
    assert other.keys() == {"role", "content", "tool_calls"}
    assert other["tool_calls"][0].keys() == {"id", "type", "function"}


def test_streamed_reasoning_details_go_back_joined(server):
    pieces = [{"text": "Hm, ", "signature": ""}, {"text": "yes."}, {"signature": "c2ln"}]
    chunks = [chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **piece}]) for piece in pieces]
    server.script(events(*chunks, chunk("tool_calls", tool_calls=[CALL])), "Done.")
    ask("chat", *after(ask("chat", shown=[])))
    [detail] = server.requests[1]["messages"][1]["reasoning_details"]
    assert (detail["text"], detail["signature"]) == ("Hm, yes.", "c2ln")


def test_a_server_that_refuses_its_own_reasoning_is_sent_none(server):
    refusal = refuse(400, message="property 'reasoning_content' is unsupported")
    server.script(chat("", "tool_calls", False, reasoning_content="Hm.", tool_calls=[CALL]), refusal, "Done.")
    assert ask("chat", *after(ask("chat"))).text == "Done."
    assert "reasoning_content" not in server.requests[2]["messages"][1]


def test_another_models_call_gets_a_stand_in_where_reasoning_is_required():
    transport = ChatCompletions(Target("d", "m", "https://api.deepseek.com/v1"), None, {})
    body = transport.body(Outgoing(CONVERSATION, {}, [], {"earlier_reasoning": True}, False, 0))  # It sends nothing.
    assert body["messages"][2]["reasoning_content"] == ""


def test_reasoning_is_replayed_from_the_journal(run_task, scripted, write_agent):
    write_agent("thinker", tools=["think"])
    signed = {**CALL, **SIGNED, "function": {"name": "think", "arguments": '{"thought": "a"}'}}
    scripted.script(chat("", "tool_calls", False, tool_calls=[signed]), refuse(503, retry_after=2.1), "Done.")
    task, _ = run_task("thinker", "Go.")  # The pause is long enough to park the task, which is then run from the top.
    assert task.result.text == "Done."
    assert scripted.requests[2]["messages"][2]["tool_calls"][0]["extra_content"] == SIGNED["extra_content"]


def test_responses_stores_nothing_and_gets_its_encrypted_reasoning_back(server):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VjcmV0"}
    use = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "think", "arguments": "{}"}
    server.script(response("", "completed", False, before=[reasoning, use]), DONE["responses"])
    ask("responses", *after(ask("responses")))
    assert server.received[1].path == "/v1/responses"
    assert server.requests[1]["store"] is False
    assert server.requests[1]["include"] == ["reasoning.encrypted_content"]
    assert server.requests[1]["input"][1] == reasoning


def test_anthropic_is_asked_to_cache_and_the_write_is_priced(server):
    written = anthropic("Done.", "end_turn", False, input_tokens=1, cache_creation_input_tokens=1999)
    server.script(written, anthropic("Done.", "end_turn", False, input_tokens=2000))
    first, second = ask("anthropic", *CONVERSATION[:2]), ask("anthropic", *CONVERSATION)
    assert server.requests[0]["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert ["cache_control" in request for request in server.requests] == [False, True]
    assert first.cost > second.cost


def test_turns_of_one_role_are_joined(server):
    server.script("Done.")
    ask("chat", QUESTION, Message(role="assistant"), Message(role="user", content="Now."))
    assert server.requests[0]["messages"] == [{"role": "user", "content": "Go.\n\nNow."}]


def test_ollama_gets_a_low_temperature_unless_one_is_set(server):
    server.script("A.", "B.", "C.")
    ask("ollama:m")
    ask("ollama:m", temperature=0)
    ask("chat")
    assert [request.get("temperature") for request in server.requests] == [0.2, 0, None]


def test_the_output_cap_leaves_room_for_the_prompt(server, configure):
    refusal = refuse(400, message="'max_tokens' is too large. This model's maximum context length is 2048 tokens.")
    server.script(lambda body: refusal if body["max_tokens"] + 100 > 2048 else "Done.")
    assert ask("chat", max_output_tokens=4096).text == "Done."
    configure(COVEY_MODELS='{"chat:m": {"context_size": 2048}}')
    server.requests.clear()
    assert ask("chat", max_output_tokens=4096).text == "Done."
    assert len(server.requests) == 1


def test_a_reasoning_model_gets_room_to_think_unless_its_agent_has_a_limit(run_task, scripted, write_agent):
    write_agent("deep", reasoning_effort="high")
    write_agent("capped", reasoning_effort="high", limits={"output_tokens": 500})
    scripted.script("Done.", say("", finish="length"))
    run_task("deep", "Go.")
    assert "reasoning" in run_task("capped", "Go.")[0].error.message
    assert [request["max_tokens"] for request in scripted.requests] == [25_000, 500]


@pytest.mark.parametrize("protocol", MODELS)
def test_loopback_is_never_reached_through_a_proxy(server, configure, protocol):
    with ScriptedModel() as proxy:
        address = proxy.url.removesuffix("/v1")
        configure(HTTP_PROXY=address, http_proxy=address, NO_PROXY=None, no_proxy=None)
        server.script(DONE[protocol])
        assert ask(f"{protocol}:behind-a-proxy").text == "Done."
        assert proxy.count == 0


def test_a_query_and_a_password_in_the_url_are_sent(server, configure):
    url = server.url.replace("//", "//ada:p%40ss@") + "?api-version=1"
    configure(COVEY_ENDPOINTS=json.dumps({"lab": {"url": url}}))
    server.script("Done.")
    ask("lab:m")
    assert server.received[0].path == "/v1/chat/completions?api-version=1"
    assert server.received[0].headers["authorization"] == "Basic YWRhOnBAc3M="


@pytest.mark.parametrize(
    ("url", "name", "api"),
    [
        ("https://lab.openai.azure.com/openai/v1/", "gpt-6-luna", "responses"),
        ("https://eu.api.openai.com/v1", "gpt-6-luna", "responses"),
        ("https://lab.openai.azure.com/openai/v1/", "DeepSeek-V3", "chat"),
        ("http://127.0.0.1:4000/v1", "gpt-6-luna", "chat"),
    ],
)
def test_the_protocol_of_a_base_url_follows_from_its_host_and_model(configure, url, name, api):
    configure(OPENAI_BASE_URL=url)
    assert find_target(f"openai:{name}").api == api


def test_every_provider_of_langchain_can_be_named():
    with pytest.raises(ValueError, match="providers are") as raised:
        init_chat_model("m", model_provider="nobody")
    assert set(re.findall(r"\w+", str(raised.value).rpartition(":")[2])) == {*PROVIDERS, *LANGCHAIN_PROVIDERS}


def test_a_missing_package_is_named(run_task, write_agent, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_aws", None)
    write_agent("far", model="bedrock:amazon.nova-lite-v1:0")
    error = run_task("far", "Go.")[0].error
    assert error.code == "model_not_installed"
    assert "pip install langchain-aws" in error.message


def test_azure_is_reached_with_its_own_variables(server, configure):
    address = server.url.removesuffix("/v1")
    configure(AZURE_OPENAI_ENDPOINT=address, AZURE_OPENAI_API_KEY="azure-key", OPENAI_API_VERSION="2025-04-01-preview")
    server.script(say("Half", finish="length"), DONE["responses"])
    assert ask("azure_openai:mine", output_schema={"type": "object"}).finish == "length"
    assert ask("azure_openai:gpt-6-luna").text == "Done."
    paths = [each.path.partition("?")[0] for each in server.received]
    assert paths == ["/openai/deployments/mine/chat/completions", "/openai/responses"]
    assert server.received[0].headers["api-key"] == "azure-key"


def test_a_providers_own_package_gets_the_settings_and_its_signature_back(monkeypatch):
    seen = []

    class ChatUpstage(BaseChatModel):
        max_tokens: int | None = None
        _llm_type = property(lambda self: "scripted")

        def bind_tools(self, tools):
            return self

        def _generate(self, messages, **_):
            seen.append((self.max_tokens, messages))
            message = AIMessage("Half", response_metadata={"finish_reason": "SAFETY"})
            if len(messages) == 1:
                calls = [{"id": "c1", "name": "think", "args": {}}]
                message = AIMessage("", tool_calls=calls, additional_kwargs={"signature": "c2ln"})
            return ChatResult(generations=[ChatGeneration(message=message)])

    monkeypatch.setitem(sys.modules, "langchain_upstage", SimpleNamespace(ChatUpstage=ChatUpstage))
    first = ask("upstage:m", shown=[], max_output_tokens=77, reasoning_effort="low")
    assert "reasoning_effort" in first.warnings[0]
    assert ask("upstage:m", *after(first)).finish == "filtered"
    assert seen[0][0] == 77
    assert seen[1][1][1].additional_kwargs == {"signature": "c2ln"}


def test_stop_sequences_change_the_cache_key_only_of_a_request_that_has_them_and_no_digest():
    plain = ModelRequest(messages=[QUESTION])
    stopping = ModelRequest(messages=[QUESTION], stop=["END"])
    assert "stop" not in plain.model_dump()
    assert stopping.model_dump()["stop"] == ["END"]
    assert digests.digest(plain) == digests.digest(stopping)
