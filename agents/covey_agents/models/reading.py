"""Makes a reply of a completion, whatever state it came in."""

import json
import re
from itertools import count

from covey_agents.models.conversation import reasoning_blocks, whole_characters
from covey_agents.models.facts import price
from covey_agents.models.providers import Target
from covey_agents.models.text_calls import split_calls
from covey_agents.models.thoughts import without_thoughts
from covey_agents.models.tokens import likely_tokens
from covey_agents.models.transport import Completion, WrittenCall
from covey_core.messages import Finish, Message, ModelReply, ModelRequest, ToolCall

_CUT_OFF = re.compile(r"length|max_\w*tokens|token_limit|context_window|incomplete")
_FILTERED = re.compile(r"filter|refusal|safety|sensitive|recitation|block|prohibited|spii|guardrail|toxic|language")
_BROKEN = re.compile(
    r"error|abort|cancel|fail|insufficient|malformed|unexpected|other|pause|time_?out|time_limit|in_progress|queued"
    r"|repetition|too_many"
)
_WHOLE = re.compile(r"^$|stop|end|eos|complete|tool|function_call|finish|normal")


def read_reply(completion: Completion, target: Target, request: ModelRequest) -> ModelReply:
    """The reply, without thoughts and with any tool call that was written as text. Raises if the server gave up."""
    ending = completion.ending.lower()
    finish = "filtered" if completion.refusal else _finish_of(ending)
    text = without_thoughts(whole_characters(completion.text))
    if stops := [text.index(stop) for stop in request.stop or () if stop and stop in text]:
        text = text[: min(stops)]  # Not every protocol has stop sequences.
        finish = "stop" if finish == "length" else finish
    written = completion.calls
    if request.tools and not written and finish == "stop":
        text, written = split_calls(text, request.tools)
    message = Message(
        role="assistant",
        content=text or whole_characters(completion.refusal),
        tool_calls=_tool_calls(written, request.messages),
        provider_blocks=reasoning_blocks(completion.reasoning, target) if written else None,
    )
    read = completion.input_tokens or likely_tokens(*request.messages, json.dumps(request.tools))
    wrote = completion.output_tokens or likely_tokens(message.model_copy(update={"content": completion.text}))
    reply = ModelReply(
        message=message,
        model=target.model,
        finish="tool_calls" if written and finish == "stop" else finish,
        input_tokens=read,
        output_tokens=wrote,
        cost=price(target.model, read, wrote, completion.cache_read_tokens, completion.cache_write_tokens),
    )
    if finish == "stop" and not _WHOLE.search(ending):
        reply.warnings.append(f"{target.model} ended its reply with {ending[:40]!r}, so it may not be whole.")
    return reply


def _finish_of(ending: str) -> Finish:
    if _FILTERED.search(ending):
        return "filtered"
    if _CUT_OFF.search(ending):
        return "length"
    if _BROKEN.search(ending):
        raise ConnectionError(f"the server gave up on the answer ({ending})")
    return "stop"


def _tool_calls(written: list[WrittenCall], history: list[Message]) -> list[ToolCall]:
    """The calls, each with an id that no other has."""
    taken = {call.id for message in history for call in message.tool_calls}
    calls = []
    for call in written:
        id = call.id
        if not id or id in taken:
            # Nine letters and digits is the one form that every server accepts.
            id = next(made for number in count(1) if (made := f"call{number:05d}") not in taken)
        taken.add(id)
        name = whole_characters(call.name)
        arguments = None if call.is_broken else _arguments(call.arguments)
        if arguments is None:
            calls.append(ToolCall(id=id, name=name, malformed=whole_characters(call.arguments)))
        else:
            calls.append(ToolCall(id=id, name=name, arguments=arguments))
    return calls


def _arguments(written: str) -> dict[str, object] | None:
    """The arguments, or None if they are no JSON object."""
    try:
        arguments = _parse(written) if written.strip() else None
        if isinstance(arguments, str):
            arguments = _parse(arguments)
    except (ValueError, RecursionError):
        return None
    if arguments is None:
        return {}
    return arguments if isinstance(arguments, dict) else None


def _parse(written: str) -> object:
    parsed = json.loads(written, strict=False)
    # Written out and read again, so that NaN and half characters, which no server would take back, show up.
    return json.loads(whole_characters(json.dumps(parsed, ensure_ascii=False, allow_nan=False)))
