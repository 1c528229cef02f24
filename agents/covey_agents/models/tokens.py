"""Token counts without a tokenizer: each model has its own, and loading one costs more than the call."""

import json
import math
import string

from covey_core.messages import Message, ModelRequest

_PER_REQUEST = 40
_PER_MESSAGE = 8
_TOOL_INSTRUCTIONS = 600
"""What providers add to the prompt to explain tool use."""
_PER_PHOTO = 3000
_PER_PHOTO_ON_4O_MINI = 26_000
_LIKELY_SHARE = 0.55
"""About what part of the ceiling English and JSON really take."""

_COMMON_LETTERS = b"etaoinshrdlcum"
_WORD_STARTS = bytes.maketrans(string.ascii_letters.encode(), b"a" * len(string.ascii_letters))


def estimate_tokens(request: ModelRequest) -> int:
    """A ceiling on the request's input tokens, for reserving against a budget. English comes to about half of it."""
    photos = sum(len(message.images) for message in request.messages)
    per_photo = _PER_PHOTO_ON_4O_MINI if "gpt-4o-mini" in (request.model or "") else _PER_PHOTO
    tools = _TOOL_INSTRUCTIONS + _ceiling(json.dumps(request.tools)) if request.tools else 0
    return _PER_REQUEST + tools + photos * per_photo + sum(map(_message_ceiling, request.messages))


def likely_tokens(*parts: Message | str) -> int:
    """A best guess, for fitting a context and for servers that report no usage."""
    ceiling = sum(_ceiling(part) if isinstance(part, str) else _message_ceiling(part) for part in parts)
    return math.ceil(ceiling * _LIKELY_SHARE)


def _message_ceiling(message: Message) -> int:
    tokens = _PER_MESSAGE + _ceiling(message.content)
    for call in message.tool_calls:
        tokens += 2 * _PER_MESSAGE + _ceiling(call.id + call.name + json.dumps(call.arguments))
    return tokens + _ceiling(json.dumps(message.provider_blocks)) if message.provider_blocks else tokens


def _ceiling(text: str) -> int:
    """No token is shorter than a byte. Common letters merge into longer ones, and so does a space before a word."""
    data = text.encode(errors="replace")
    others = len(data.translate(None, _COMMON_LETTERS))
    return math.ceil((len(data) - others) / 3) + others - data.translate(_WORD_STARTS).count(b" a")
