"""One attempt at one model call. Retries, fallbacks, limits and the journal are the worker's."""

import json
import logging
from collections.abc import Callable, Generator
from contextlib import closing
from time import monotonic
from typing import TYPE_CHECKING, Any

from covey_agents.models.clients import Client, client_for
from covey_agents.models.facts import price, sees_photos
from covey_agents.models.failures import classify, refused_parameter
from covey_agents.models.providers import Target, find_target
from covey_agents.models.schemas import response_format
from covey_agents.models.tokens import likely_tokens
from covey_core.errors import ModelError
from covey_core.messages import ModelReply, ModelRequest

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, BaseMessage

log = logging.getLogger(__name__)

_OTHER_CAP_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_ANTHROPIC_EFFORT = {"none": None, "minimal": "low"}


def call_model(
    model: str,
    request: ModelRequest,
    *,
    timeout: float,
    photo: Callable[[str], bytes],
    on_text: Callable[[str], None] | None = None,
) -> ModelReply:
    """Ask `model` once, within `timeout` seconds, or raise `ModelError`.

    `photo` gives the bytes of a photo's reference. With `on_text` the answer is streamed to it, and whatever it
    raises ends the call and passes through.
    """
    deadline = monotonic() + timeout
    target = find_target(model)
    client = _client(target)
    from covey_agents.models.conversation import photo_parts, to_langchain

    warnings: list[str] = []
    photos = {}
    if any(message.images for message in request.messages):
        if sees_photos(target):
            photos = photo_parts(request.messages, photo, warnings)
        elif not request.tools:
            warnings.append(f'{model} was shown no photo. If it can see, set vision = true under [models."{model}"].')
    messages = to_langchain(request.messages, target, photos)

    with closing(_attempt(client, target, request, messages, on_text is not None, deadline, timeout)) as pieces:
        while isinstance(piece := next(pieces), str):
            if on_text is not None:
                on_text(piece)
    piece.warnings += warnings
    return piece


def warm(model: str) -> None:
    """Do the slow imports now, so that no task waits for them. Sends nothing; raises `ModelError` on a bad set-up."""
    _client(find_target(model))
    price(model, 0, 0)


def _client(target: Target) -> Client:
    try:
        return client_for(target)
    except ModelError:
        raise
    except Exception as error:
        hint = "Check its URL, and the proxy and certificate variables."
        message = f"No client for {target.model} could be made ({type(error).__name__}). {hint}"
        raise ModelError(message, code="model_rejected") from error


def _attempt(
    client: Client,
    target: Target,
    request: ModelRequest,
    messages: "list[BaseMessage]",
    stream: bool,
    deadline: float,
    timeout: float,
) -> Generator[str | ModelReply]:
    """Yields streamed text and then the reply. As a generator, it never takes the listener's errors for the model's."""
    while True:
        wanted = _parameters(target, request, stream)
        sent = {name: value for name, value in wanted.items() if name not in client.refused}
        if target.output_cap_field in wanted.keys() - sent.keys():
            sent[_OTHER_CAP_FIELD[target.output_cap_field]] = request.max_output_tokens
        try:
            for piece in client.exchange(messages, request.tools, _options(target, sent), stream, deadline):
                if isinstance(piece, str):
                    yield piece
                else:
                    reply = _reply(piece, target, request)
            break
        except Exception as error:
            # Only what was wanted can be dropped, and each once, so this ends. The cap is renamed, never dropped.
            droppable = [name for name in sent if name in wanted]
            if (name := refused_parameter(error, droppable)) is None:
                raise classify(error, target, timeout) from None
            if name not in client.refused:
                client.refused.add(name)
                log.warning("%s refused the parameter %s, and is no longer sent it.", target.model, name)
    dropped = [name for name in ("temperature", "reasoning_effort") if name in wanted and name not in sent]
    reply.warnings += [f"{target.model} refused the {name} setting, so it was left out." for name in dropped]
    yield reply


def _parameters(target: Target, request: ModelRequest, stream: bool) -> dict[str, Any]:
    effort = request.reasoning_effort
    if target.api == "messages" and effort:
        effort = _ANTHROPIC_EFFORT.get(effort, effort)
    parameters = {
        "temperature": request.temperature,
        "reasoning_effort": effort,
        target.output_cap_field: request.max_output_tokens,
        "stream_options": {"include_usage": True} if stream and target.api == "chat" else None,
    }
    if request.output_schema:
        parameters["response_format"] = response_format(request.output_schema)
    return {name: value for name, value in parameters.items() if value is not None}


def _options(target: Target, parameters: dict[str, Any]) -> dict[str, Any]:
    options = dict(parameters)
    if target.api == "chat" and "max_tokens" in options:
        # ChatOpenAI would rename it.
        options["extra_body"] = {"max_tokens": options.pop("max_tokens")}
    return options


def _reply(answer: "AIMessage", target: Target, request: ModelRequest) -> ModelReply:
    from covey_agents.models.conversation import finish_of, from_langchain

    message = from_langchain(answer, target, request.messages)
    usage: dict[str, Any] = dict(answer.usage_metadata or {})
    read = usage.get("input_tokens") or likely_tokens(*request.messages, json.dumps(request.tools))
    written = usage.get("output_tokens") or likely_tokens(message)
    cached = usage.get("input_token_details", {}).get("cache_read") or 0
    return ModelReply(
        message=message,
        model=target.model,
        finish=finish_of(answer, message),
        input_tokens=read,
        output_tokens=written,
        cost=price(target.model, read, written, cached),
    )
