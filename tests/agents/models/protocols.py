"""Replies in each protocol's wire format, and a way to ask a scripted server for them."""

import json

from covey.testing import raw
from covey_agents.models import call_model
from covey_core.messages import Message, ModelRequest

MODELS = {"chat": "chat:m", "responses": "responses:m", "anthropic": "anthropic:claude-haiku-4-5"}
QUESTION = Message(role="user", content="Go.")
THINK = {
    "type": "function",
    "function": {
        "name": "think",
        "description": "Think.",
        "parameters": {"type": "object", "properties": {"thought": {"type": "string"}}, "required": ["thought"]},
    },
}


def ask(model, *messages, shown=None, **fields):
    """One call, streamed into the list `shown` if one is given."""
    request = ModelRequest(messages=list(messages) or [QUESTION], **{"tools": [THINK], **fields})
    on_text = None if shown is None else shown.append
    return call_model(MODELS.get(model, model), request, timeout=30, photo=bytes, on_text=on_text)


def after(reply):
    """The conversation after the reply's calls were run, as it comes back from the journal."""
    message = Message.model_validate_json(reply.message.model_dump_json())
    return [QUESTION, message, *(Message(role="tool", tool_call_id=c.id, content="Noted.") for c in message.tool_calls)]


def events(*items):
    """Server-sent events. A string is sent as it is."""
    lines = []
    for item in items:
        if isinstance(item, dict):
            name = f"event: {item['type']}\n" if "type" in item else ""
            item = f"{name}data: {json.dumps(item)}"
        lines.append(f"{item}\n\n")
    return raw("".join(lines), headers={"content-type": "text/event-stream"})


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def chat(text, finish, streamed, **more):
    if streamed:
        return events(*(chunk(content=letter) for letter in text), chunk(**more), chunk(finish), "data: [DONE]")
    return raw({"choices": [{"message": {"content": text, **more}, "finish_reason": finish}]})


def response(text, status, streamed, before=(), **more):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [*before, {"type": "message", "id": "msg_1", "role": "assistant", "content": content}]
    body = {"id": "r", "object": "response", "model": "m", "status": status, "output": output, **more}
    if not streamed:
        return raw(body)
    delta = {"type": "response.output_text.delta", "item_id": "msg_1", "output_index": 0, "content_index": 0}
    return events(delta | {"delta": text}, {"type": f"response.{status}", "response": body})


def anthropic(text, reason, streamed, **usage):
    usage = {"input_tokens": 9, "output_tokens": 2, **usage}
    head = {"id": "m", "type": "message", "role": "assistant", "model": "c", "content": [], "usage": usage}
    if not streamed:
        return raw(head | {"content": [{"type": "text", "text": text}], "stop_reason": reason})
    ending = [{"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}, {"type": "message_stop"}]
    return events(
        {"type": "message_start", "message": head},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        *(ending if reason else ()),
    )
