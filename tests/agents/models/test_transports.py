import pytest

from covey.testing import call, say, together
from covey_agents.models import call_model, clients
from covey_agents.models.chat_completions import ChatCompletions
from covey_agents.models.providers import find_target
from covey_agents.tools.catalog import builtin_tools
from covey_core.messages import Message, ModelRequest, ToolCall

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
