"""One LangChain chat model for each target, made on first use and shared by all threads."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

from covey_agents.models.failures import time_left
from covey_agents.models.providers import Target
from covey_core.errors import ModelError
from covey_core.settings import Section

if TYPE_CHECKING:
    from collections.abc import Generator

    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage

    from covey_agents.models.fast import FastPath


class ModelClientSettings(Section):
    table = "model_client"

    fast: bool = True
    """False sends every call through the provider's own SDK."""


@dataclass
class Client:
    chat: "BaseChatModel"
    fast: "FastPath | None"
    refused: set[str] = field(default_factory=set)
    """Parameters that the model has refused, and is no longer sent."""

    def exchange(
        self,
        messages: "list[BaseMessage]",
        tools: list[dict[str, Any]],
        options: dict[str, Any],
        stream: bool,
        deadline: float,
    ) -> "Iterator[str | AIMessage]":
        """Make one request. Yields the text as it is written, if streaming, and last the whole message."""
        if self.fast:
            yield from self.fast.exchange(messages, tools, options, stream, deadline)
            return
        bound = self.chat.bind_tools(tools) if tools else self.chat
        if not stream:
            yield bound.invoke(messages, timeout=time_left(deadline), **options)
            return
        chunks = []
        source = bound.stream(messages, timeout=time_left(deadline), **options)
        with closing(cast("Generator[AIMessageChunk]", source)) as arriving:
            for chunk in arriving:
                time_left(deadline)
                chunks.append(chunk)
                if chunk.text:
                    yield str(chunk.text)
        whole = chunks[0] + chunks[1:]
        if not any(whole.response_metadata.get(key) for key in ("finish_reason", "stop_reason", "status")):
            raise ConnectionError("the answer broke off")
        yield whole


_clients: dict[Target, Client] = {}
_building = Lock()


def client_for(target: Target) -> Client:
    if target not in _clients:
        # Without the lock, every slot of a worker that has just started would build one.
        with _building:
            if target not in _clients:
                _clients[target] = _build(target)
    return _clients[target]


def _build(target: Target) -> Client:
    _check(target)
    from langchain.chat_models import init_chat_model

    from covey_agents.models.fast import open_fast_path

    # Given no key, LangChain would send OPENAI_API_KEY to whichever server this is.
    options: dict[str, Any] = {"base_url": target.url, "api_key": target.key or "none", "max_retries": 0}
    if target.api == "messages":
        try:
            return Client(init_chat_model(target.name, model_provider="anthropic", **options), None)
        except ImportError:
            message = f"{target.model} needs the anthropic extra: pip install '.[anthropic]' in Covey's folder."
            raise ModelError(message, code="model_not_installed") from None
    chat = init_chat_model(target.name, model_provider="openai", use_responses_api=target.api == "responses", **options)
    fast = target.api == "chat" and ModelClientSettings.load().fast
    return Client(chat, open_fast_path(chat, target) if fast else None)


def _check(target: Target) -> None:
    if target.needs_key and not target.key:
        message = f"{target.model} needs a key: set {target.key_variable} in the environment or in .env."
        raise ModelError(message, code="bad_api_key")
    if target.key and not (target.key.isascii() and target.key.isprintable()):
        message = f"{target.key_variable} holds a line break or another character that no key has. Copy it again."
        raise ModelError(message, code="bad_api_key")
    try:
        parts = urlsplit(target.url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        message = f"The address of {target.model} is no URL. Write it in full, such as http://127.0.0.1:8080/v1."
        raise ModelError(message, code="model_not_found")
