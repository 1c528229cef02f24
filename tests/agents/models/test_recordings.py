"""Real providers' replies, served again. What each should be read as is worked out here from the raw recording."""

import json
import re
from dataclasses import dataclass, field

import pytest

from covey.testing import raw, refuse
from covey_core.errors import ModelError
from tests.agents.models.protocols import after, ask

ERROR_CODES = {400: "model_rejected", 404: "model_not_found", 429: "rate_limited"}


@dataclass
class Expected:
    text: str = ""
    calls: list[str] = field(default_factory=list)
    is_cut_off: bool = False
    sent_back: list[str] = field(default_factory=list)
    error: dict | None = None


def events_of(exchange):
    return [json.loads(line[5:]) for line in exchange["response"].splitlines() if re.match(r"data: ?\{", line)]


def expect_chat(parts):
    choices = [part["choices"][0] for part in parts if part.get("choices")]
    messages = [choice.get("message") or choice["delta"] for choice in choices]
    contents = [message.get("content") or "" for message in messages]
    text = "".join(c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents)
    calls = [call for message in messages for call in message.get("tool_calls") or ()]
    signed = [holder["extra_content"]["google"] for holder in messages + calls if holder.get("extra_content")]
    thoughts = "".join(message.get("reasoning_content") or "" for message in messages)
    return Expected(
        text=re.sub(r"(?s)<think>.*?(</think>|$)", "", text),
        calls=[call["function"]["name"] for call in calls if call["function"].get("name")],
        is_cut_off=any(choice.get("finish_reason") == "length" for choice in choices),
        sent_back=[thoughts, *(each["thought_signature"] for each in signed)],
    )


def expect_responses(parts):
    output = parts[-1].get("response", parts[-1])["output"]
    calls = [item["name"] for item in output if item["type"] in ("function_call", "custom_tool_call")]
    said = [item for item in output if item["type"] == "message" and (calls or item.get("phase") != "commentary")]
    items = [part["item"] for part in parts if part.get("type") == "response.output_item.done"] or output
    return Expected(
        text="".join(part["text"] for item in said for part in item["content"]),
        calls=calls,
        sent_back=[item.get("encrypted_content") or "" for item in items if item["type"] == "reasoning"],
    )


def expect_anthropic(parts):
    blocks = parts[0].get("content") or [part.get("content_block") or part.get("delta") or {} for part in parts]
    return Expected(
        text="".join(block.get("text", "") for block in blocks),
        calls=[block["name"] for block in blocks if block.get("type") == "tool_use"],
        sent_back=[block.get("signature") or block.get("data") or "" for block in blocks],
    )


EXPECT = {"chat": expect_chat, "responses": expect_responses, "anthropic": expect_anthropic}


def check_failure(protocol, exchange, error, shown):
    if error.get("code") == "tool_use_failed":
        assert ask(protocol, shown=shown).message.tool_calls[0].malformed
        return
    with pytest.raises(ModelError) as raised:
        ask(protocol, shown=shown)
    assert raised.value.code == ERROR_CODES.get(exchange["status"], "model_rejected")
    assert error.get("metadata", {}).get("raw", error.get("message", ""))[:40].rstrip(".") in raised.value.message


def check_next_request(server, protocol, reply, expected):
    server.script(refuse(400))
    with pytest.raises(ModelError):
        ask(protocol, *after(reply))
    sent = json.dumps(server.requests[-1])
    for value in expected.sent_back:
        assert json.dumps(value)[1:-1] in sent
    for call in reply.message.tool_calls:
        assert sent.count(json.dumps(call.id)) == 2  # The call, and its result.
    for item in server.requests[-1].get("input", ()):  # Nothing is stored, so nothing can be named by its id alone.
        assert item["type"] != "reasoning" or item["encrypted_content"]


def replay(server, exchange):
    protocol, body = exchange["protocol"], exchange["response"]
    shown = [] if "event-stream" in exchange["content_type"] else None
    recorded = raw(body, status=exchange["status"], headers={"content-type": exchange["content_type"]})
    server.script(lambda _: recorded)
    if shown is None and (isinstance(body, str) or not body.keys() & {"choices", "output", "content", "error"}):
        return check_failure(protocol, exchange, {}, shown)
    parts = [body] if shown is None else events_of(exchange)
    if errors := [part["error"] for part in parts if part.get("error")]:
        return check_failure(protocol, exchange, errors[0], shown)
    expected = EXPECT[protocol](parts)
    reply = ask(protocol, shown=shown)
    assert reply.text.strip() == expected.text.strip()
    assert [call.name for call in reply.message.tool_calls] == expected.calls
    assert reply.finish == ("length" if expected.is_cut_off else "tool_calls" if expected.calls else "stop")
    assert reply.warnings == []
    if expected.calls:
        check_next_request(server, protocol, reply, expected)
    elif shown is not None:
        assert "".join(shown).strip() == expected.text.strip()
    return None


@pytest.mark.parametrize("protocol", ["chat", "responses", pytest.param("anthropic", marks=pytest.mark.full)])
def test_recorded_replies_give_the_answer_the_ending_and_the_next_request(server, shared_data, protocol):
    replayed, failures = 0, []
    for path in sorted(shared_data.glob("provider-recordings/*/*.json")):
        for number, exchange in enumerate(json.loads(path.read_text())):
            # Compaction is another route of the Responses API, which Covey never calls.
            is_compaction = isinstance(exchange["response"], dict) and "compaction" in exchange["response"].get(
                "object", ""
            )
            if exchange["protocol"] != protocol or is_compaction:
                continue
            replayed += 1
            try:
                replay(server, exchange)
            except (AssertionError, ModelError) as error:
                failures.append(f"{path.parent.name}/{path.name} #{number}: {str(error)[:300]}")
    assert replayed > 50
    assert not failures, "\n".join(failures)
