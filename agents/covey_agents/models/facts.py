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
_BELOW_ANY_TIER = 16_000
"""Some models charge more for long prompts; none starts this early."""


def price(model: str, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float | None:
    """US dollars, or None if unknown. `cached_tokens` is the part of the input that came from the provider's cache."""
    configured = _configured(model)
    total = 0.0
    if configured.input_price is None or configured.output_price is None:
        listed_input = input_tokens if configured.input_price is None else 0
        listed_output = output_tokens if configured.output_price is None else 0
        listed = _listed_price(model, listed_input, listed_output, min(cached_tokens, listed_input))
        if listed is None:
            return None
        total = listed
    return total + (input_tokens * (configured.input_price or 0) + output_tokens * (configured.output_price or 0)) / 1e6


def context_size(model: str) -> int | None:
    """How many tokens the model can read, or None if unknown."""
    if size := _configured(model).context_size:
        return size
    endpoint = get_settings().endpoints.get(model.partition(":")[0])
    if endpoint and endpoint.context_size:
        return endpoint.context_size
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
        return dict(client_for(target).chat.profile or {})
    except ModelError:
        return {}


def _runs_in_own_ollama(target: Target) -> bool:
    hosted = target.name.endswith(("-cloud", ":cloud")) or "//ollama.com" in target.url
    return target.provider == "ollama" and not hosted


def _listed_price(model: str, input_tokens: int, output_tokens: int, cached_tokens: int) -> float | None:
    try:
        target = find_target(model)
    except ModelError:
        return None
    if _runs_in_own_ollama(target):
        return 0.0
    if _listing(target) is None:
        return None
    if input_tokens > _BELOW_ANY_TIER:
        return _calculate(target, input_tokens, output_tokens, cached_tokens)
    each_call, fresh, cached, written = _rates(target, int(time.time() // 60))
    return each_call + (input_tokens - cached_tokens) * fresh + cached_tokens * cached + output_tokens * written


@lru_cache(maxsize=256)
def _rates(target: Target, minute: int) -> tuple[float, float, float, float]:
    """One calculation takes as much CPU as the HTTP call. Rates are kept a minute, as some vary with the hour."""
    each_call = _calculate(target, 0, 0, 0)
    probes = ((1000, 0, 0), (1000, 0, 1000), (0, 1000, 0))
    fresh, cached, written = ((_calculate(target, *probe) - each_call) / 1000 for probe in probes)
    return each_call, fresh, cached, written


def _calculate(target: Target, input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
    from genai_prices import Usage

    listing = _listing(target)
    assert listing is not None
    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached_tokens)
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
    with suppress(LookupError):
        return calc_price(Usage(), target.name, provider_api_url=target.url)
    with suppress(LookupError):
        if target.provider in ("openai", "anthropic"):
            return calc_price(Usage(), target.name, provider_id=target.provider)
    return None
