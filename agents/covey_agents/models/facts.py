"""A model's price, context size and sight: from covey.toml first, then from the lists that libraries ship."""

import time
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from covey_agents.models.clients import client_for
from covey_agents.models.providers import Target, find_target, variable
from covey_core.errors import ModelError
from covey_core.settings import ModelProfile, get_settings

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_UNCONFIGURED = ModelProfile()
_OLLAMA_CONTEXT = 4096
_REASONING_CAP = 25_000
_PRICE_LISTS = {
    "azure_openai": "azure",
    "azure_ai": "azure",
    "bedrock": "aws",
    "bedrock_converse": "aws",
    "anthropic_bedrock": "aws",
    "google_genai": "google",
    "google_vertexai": "google",
    "mistralai": "mistral",
    "xai": "x-ai",
}
"""The names that genai-prices has for LangChain's providers, where they differ."""
_BELOW_ANY_TIER = 16_000
"""Some models charge more for long prompts; none starts this early."""


def price(
    model: str, input_tokens: int, output_tokens: int, cached_tokens: int = 0, cache_write_tokens: int = 0
) -> float | None:
    """US dollars, or None if unknown.

    `cached_tokens` and `cache_write_tokens` are the parts of the input that the provider's cache gave and took.
    """
    configured = _configured(model)
    total = 0.0
    if configured.input_price is None or configured.output_price is None:
        listed_input = input_tokens if configured.input_price is None else 0
        listed_output = output_tokens if configured.output_price is None else 0
        cached = min(cached_tokens, listed_input)
        listed = _listed_price(
            model, listed_input, listed_output, cached, min(cache_write_tokens, listed_input - cached)
        )
        if listed is None:
            return None
        total = listed
    return total + (input_tokens * (configured.input_price or 0) + output_tokens * (configured.output_price or 0)) / 1e6


def context_size(model: str) -> int | None:
    """How many tokens the model can read, or None if unknown."""
    if size := configured_context_size(model):
        return size
    try:
        target = find_target(model)
    except ModelError:
        return None
    if _runs_in_own_ollama(target):
        # Ollama drops what does not fit without a word, so its smallest default is assumed.
        told = variable("OLLAMA_CONTEXT_LENGTH") or ""
        return (int(told) if told.isdecimal() else 0) or _OLLAMA_CONTEXT
    if size := _profile(target).get("max_input_tokens"):
        return int(size)
    listing = _listing(target)
    return listing.model.context_window if listing else None


def configured_context_size(model: str) -> int | None:
    """The context size that covey.toml gives for the model, or for its endpoint."""
    endpoint = get_settings().endpoints.get(model.partition(":")[0])
    return _configured(model).context_size or (endpoint.context_size if endpoint else None)


def reasoning_cap(model: str, effort: str | None) -> int | None:
    """An output cap with room for reasoning, which counts against it. None if the model is not known to reason."""
    try:
        target = find_target(model)
    except ModelError:
        return None
    profile = _profile(target)
    if effort == "none" or not (effort or profile.get("reasoning_output")):
        return None
    return min(_REASONING_CAP, profile.get("max_output_tokens") or _REASONING_CAP)


def is_local(model: str) -> bool:
    """Whether the model runs in one's own Ollama, which serves few calls at once. It imports and sends nothing."""
    if not model.startswith("ollama:"):
        return False
    try:
        return _runs_in_own_ollama(find_target(model))
    except ModelError:
        return False


def sees_photos(target: Target) -> bool:
    configured = _configured(target.model).vision
    if configured is not None:
        return configured
    return bool(_profile(target).get("image_inputs", target.api == "messages"))


def _configured(model: str) -> ModelProfile:
    return get_settings().models.get(model, _UNCONFIGURED)


def _profile(target: Target) -> dict[str, Any]:
    try:
        return client_for(target).profile
    except ModelError:
        return {}


def _runs_in_own_ollama(target: Target) -> bool:
    hosted = target.name.endswith(("-cloud", ":cloud")) or "//ollama.com" in target.url
    return target.provider == "ollama" and not hosted


def _listed_price(
    model: str, input_tokens: int, output_tokens: int, cached_tokens: int, cache_writes: int
) -> float | None:
    try:
        target = find_target(model)
    except ModelError:
        return None
    if _runs_in_own_ollama(target):
        return 0.0
    if _listing(target) is None:
        return None
    if input_tokens > _BELOW_ANY_TIER or cache_writes:
        return _calculate(target, input_tokens, output_tokens, cached_tokens, cache_writes)
    each_call, fresh, cached, written = _rates(target, int(time.time() // 60))
    return each_call + (input_tokens - cached_tokens) * fresh + cached_tokens * cached + output_tokens * written


@lru_cache(maxsize=256)
def _rates(target: Target, minute: int) -> tuple[float, float, float, float]:
    """One calculation takes as much CPU as the HTTP call. Rates are kept a minute, as some vary with the hour."""
    each_call = _calculate(target, 0, 0, 0)
    probes = ((1000, 0, 0), (1000, 0, 1000), (0, 1000, 0))
    fresh, cached, written = ((_calculate(target, *probe) - each_call) / 1000 for probe in probes)
    return each_call, fresh, cached, written


def _calculate(
    target: Target, input_tokens: int, output_tokens: int, cached_tokens: int, cache_writes: int = 0
) -> float:
    from genai_prices import Usage

    listing = _listing(target)
    assert listing is not None
    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cached_tokens,
        cache_write_tokens=cache_writes,
    )
    return float(listing.model.calc_price(usage, listing.provider).total_price)


@cache
def _listing(target: Target) -> "PriceCalculation | None":
    """The model in genai-prices' bundled list: by its server's URL, or else by its provider's name."""
    from genai_prices import Usage, calc_price

    if target.provider == "huggingface":
        # `org/model:groq` names who serves it. Without that, the price depends on whom the router picks.
        name, _, server = target.name.partition(":")
        with suppress(LookupError):
            return calc_price(Usage(), name, provider_id=f"huggingface_{server}") if server else None
        return None
    if target.is_langchains:
        with suppress(LookupError):
            return calc_price(Usage(), target.name, provider_id=_PRICE_LISTS.get(target.provider, target.provider))
        return None
    with suppress(LookupError):
        return calc_price(Usage(), target.name, provider_api_url=target.url)
    with suppress(LookupError):
        if target.provider in ("openai", "anthropic"):
            return calc_price(Usage(), target.name, provider_id=target.provider)
    return None
