"""Where a `provider:name` model is served, and with which key."""

import os
import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from covey_core.errors import ModelError
from covey_core.providers import LANGCHAIN_PROVIDERS
from covey_core.settings import DOTENV_FILE, PROVIDERS, get_settings, project_file, read_dotenv

OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC_URL = "https://api.anthropic.com"
HUGGING_FACE_URL = "https://router.huggingface.co/v1"

_OLLAMA_PORT = 11434
_RESPONSES_URL = re.compile(
    r"https://([\w-]+\.)*(api\.openai|(openai|cognitiveservices|ai)\.azure)\.com/(openai/)?v1\b"
)
_NEWER_OPENAI_MODEL = re.compile(r"(ft:)?(gpt-([5-9]|[12]\d)|o\d)")


@dataclass(frozen=True)
class Target:
    """A model and the way to it."""

    provider: str
    name: str
    url: str = field(repr=False)
    key: str | None = field(default=None, repr=False)
    key_variable: str | None = None
    needs_key: bool = False
    api: Literal["chat", "responses", "messages", "native"] = "chat"
    """`messages` is Anthropic's protocol, and `native` is whichever the provider's LangChain package speaks."""
    output_cap_field: str = "max_tokens"
    is_langchains: bool = False
    """Whether the provider's LangChain package finds the address and the credentials. `url` is then empty."""

    @property
    def model(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def address(self) -> str:
        """The URL without any password or query, fit for a message."""
        if self.is_langchains:
            return self.provider
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            address = ip_address(host)
        except ValueError:
            return host == "localhost" or host.endswith(".localhost")
        return address.is_loopback or address.is_unspecified


def find_target(model: str) -> Target:
    provider, _, name = model.partition(":")
    endpoints = get_settings().endpoints
    if not name or not (provider in endpoints or provider in PROVIDERS or provider in LANGCHAIN_PROVIDERS):
        known = ", ".join([*PROVIDERS, *endpoints, *LANGCHAIN_PROVIDERS])
        raise ModelError(
            f"There is no model {model!r}. Write it as provider:name; the providers are {known}. "
            "An [endpoints.NAME] table in covey.toml adds one.",
            code="model_not_found",
        )
    if endpoint := endpoints.get(provider):
        key_variable = endpoint.key_variable
        key = variable(key_variable) if key_variable else None
        api = endpoint.api or _api_at(endpoint.url, name)
        return Target(
            provider, name, endpoint.url, key, key_variable, bool(key_variable), api, endpoint.output_cap_field
        )
    if provider in LANGCHAIN_PROVIDERS:
        return _of_langchain(provider, name)
    if provider == "openai":
        return _openai(name)
    if provider == "ollama":
        return Target(provider, name, _ollama_url(), variable("OLLAMA_API_KEY"), "OLLAMA_API_KEY")
    if provider == "huggingface":
        return Target(provider, name, HUGGING_FACE_URL, variable("HF_TOKEN"), "HF_TOKEN", needs_key=True)
    url, key = variable("ANTHROPIC_BASE_URL"), variable("ANTHROPIC_API_KEY")
    return Target(provider, name, url or ANTHROPIC_URL, key, "ANTHROPIC_API_KEY", needs_key=not url, api="messages")


def variable(name: str) -> str | None:
    """A provider's own variable, from the environment or else from `.env`."""
    value = os.environ.get(name) or _dotenv(os.path.abspath(project_file(DOTENV_FILE))).get(name)
    return (value or "").strip() or None


@cache
def _dotenv(path: str) -> dict[str, str]:
    """The current folder's `.env`, read once, since every model call asks. `path` is only the cache's key."""
    return read_dotenv()


def _openai(name: str) -> Target:
    key = variable("OPENAI_API_KEY")
    return _openai_at(variable("OPENAI_BASE_URL"), name, key)


@lru_cache(maxsize=256)
def _openai_at(url: str | None, name: str, key: str | None) -> Target:
    if url:
        # Servers that do not know `max_completion_tokens` ignore it in silence. Those that want it refuse
        # `max_tokens` aloud, which can be mended.
        return Target("openai", name, url, key, "OPENAI_API_KEY", api=_api_at(url, name))
    # OpenAI's newer models take tools together with reasoning only on the Responses API.
    older = name.removeprefix("ft:").startswith(("gpt-3", "gpt-4", "chatgpt-"))
    api: Literal["chat", "responses"] = "chat" if older else "responses"
    return Target("openai", name, OPENAI_URL, key, "OPENAI_API_KEY", True, api, "max_completion_tokens")


def _api_at(url: str, name: str) -> Literal["chat", "responses"]:
    """Responses for OpenAI's newer models at OpenAI or Azure. Any other server is more likely to have the other."""
    return "responses" if _RESPONSES_URL.match(url) and _NEWER_OPENAI_MODEL.match(name) else "chat"


def _of_langchain(provider: str, name: str) -> Target:
    if provider != "azure_openai":
        return Target(provider, name, "", api="native", is_langchains=True)
    api: Literal["chat", "responses"] = "responses" if _NEWER_OPENAI_MODEL.match(name) else "chat"
    key_variable = "AZURE_OPENAI_API_KEY"
    # With neither a key nor a token, LangChain would send OPENAI_API_KEY to Azure.
    needs_key = not variable("AZURE_OPENAI_AD_TOKEN")
    key = variable(key_variable)
    return Target(provider, name, "", key, key_variable, needs_key, api, "max_completion_tokens", is_langchains=True)


def _ollama_url() -> str:
    """`OLLAMA_HOST` as Ollama reads it: the scheme and the port may be left out."""
    host = (variable("OLLAMA_HOST") or "127.0.0.1").rstrip("/").removesuffix("/v1")
    if "://" not in host:
        host = "127.0.0.1" + host if host.startswith(":") else host
        host = f"http://{host}" if ":" in host.rpartition("]")[2] else f"http://{host}:{_OLLAMA_PORT}"
    return host.replace("//0.0.0.0", "//127.0.0.1") + "/v1"
