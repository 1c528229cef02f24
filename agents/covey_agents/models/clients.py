"""Chooses the transport for each target. It is made on first use, and shared by all threads."""

from dataclasses import dataclass, field
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

from covey_agents.models.failures import setup_problem
from covey_agents.models.providers import Target
from covey_agents.models.transport import Transport
from covey_core.errors import ModelError
from covey_core.settings import Section


class ModelClientSettings(Section):
    table = "model_client"

    fast: bool = True
    """False sends every call through the provider's own SDK."""


@dataclass
class Client:
    """A model's transport, and what is known of the model."""

    transport: Transport
    profile: dict[str, Any]
    """What LangChain lists about the model."""
    refused: set[str] = field(default_factory=set)
    """Parameters that the model does not take, and is not sent."""
    starts_in_thought: bool = False
    """Whether its last reply closed thoughts that it had not opened, as it does if its chat template opens them."""


_clients: dict[Target, Client] = {}
_building = Lock()


def client_for(target: Target) -> Client:
    if target not in _clients:
        # Without the lock, every slot of a worker that has just started would build one.
        with _building:
            if target not in _clients:
                _clients[target] = _build_or_explain(target)
    return _clients[target]


def provide(target: Target, client: Client) -> None:
    """Use this client for the target, in place of one that would be built."""
    _clients[target] = client


def _build_or_explain(target: Target) -> Client:
    try:
        return _build(target)
    except ModelError:
        raise
    except Exception as error:
        hint = (
            setup_problem(error, target)
            if target.is_langchains
            else "Check its URL, and the proxy and certificate variables."
        )
        message = f"No client for {target.model} could be made ({type(error).__name__}). {hint}"
        raise ModelError(message, code="model_rejected") from error


def _build(target: Target) -> Client:
    _check(target)
    from langsmith.utils import tracing_is_enabled

    from covey_agents.models.chat_completions import ChatCompletions
    from covey_agents.models.chat_models import ChatModels
    from covey_agents.models.connections import proxy_for

    stock = ChatModels(target)
    if target.api != "chat" or target.is_langchains:
        return Client(stock, stock.profile, stock.unknown_parameters())
    proxy = proxy_for(target)
    if tracing_is_enabled() or (proxy or "").startswith("socks") or not ModelClientSettings.load().fast:
        return Client(stock, stock.profile)
    headers = stock.openai_headers() if target.provider == "openai" else {}
    return Client(ChatCompletions(target, proxy, headers), stock.profile)


def _check(target: Target) -> None:
    if target.needs_key and not target.key:
        message = f"{target.model} needs a key: set {target.key_variable} in the environment or in .env."
        raise ModelError(message, code="bad_api_key")
    if target.key and not (target.key.isascii() and target.key.isprintable()):
        message = f"{target.key_variable} holds a line break or another character that no key has. Copy it again."
        raise ModelError(message, code="bad_api_key")
    if target.is_langchains:
        return
    try:
        parts = urlsplit(target.url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        message = f"The address of {target.model} is no URL. Write it in full, such as http://127.0.0.1:8080/v1."
        raise ModelError(message, code="model_not_found")
