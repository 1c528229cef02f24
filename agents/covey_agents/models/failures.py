"""What went wrong with a model call, whether trying again can help, and what to do about it."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import monotonic
from typing import Any

from pydantic import ValidationError

from covey_agents.models.providers import Target
from covey_core.errors import ModelError

_QUOTA = re.compile(
    r"insufficient_quota|billing_(error|hard_limit|not_active)|credit.balance|spend_limit|usage_limit_exceeded"
    r"|specified (workspace )?api usage limits"
)
OVERFLOW = re.compile(
    r"context.(length|window|size)|exceed_context|maximum model length|max_model_len|(prompt|input) is too long"
    r"|too many (input )?tokens|input tokens? (count )?.{0,20}exceed|max_new_tokens. must be <=|request_too_large"
)
_NO_MODEL = re.compile(r"model_not_(found|supported)|model\b.{0,120}(not found|does not exist)|(invalid|unknown) model")
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|(incorrect|invalid) api key")
_NO_TOOLS = re.compile(r"support tools|enable-auto-tool-choice|--jinja")
_FILTERED = re.compile(r"'code': '(content_filter|content_policy_violation|invalid_prompt|\w+_policy)'")
_STATUS_OF_KIND = {
    "ContextOverflowError": 413,
    "ModelAuthenticationError": 401,
    "ModelPermissionDeniedError": 403,
    "ModelNotFoundError": 404,
    "ModelRateLimitError": 429,
    "ModelInvalidRequestError": 400,
    "ModelAPIError": 500,
}
"""LangChain's own errors, by name, since importing them is slow."""
_KEY_LIKE = re.compile(r"\b(sk-|hf_|gsk_|xai-|AIza)[\w*.-]{6,}")
_DURATION_PART = re.compile(r"([\d.]+)(ms|s|m|h)")
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class Refusal(Exception):
    """A server's answer that is no completion."""

    def __init__(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> None:
        error = body[0] if isinstance(body, list) and body else body
        error = error.get("error") or error if isinstance(error, dict) else error
        fields = error if isinstance(error, dict) else {"message": error}
        self.headers = headers or {}
        self.said = str(fields.get("message") or fields.get("detail") or error or "")
        metadata = fields.get("metadata")
        if isinstance(metadata, dict) and metadata.get("raw"):  # OpenRouter's own message says only that it failed.
            self.said += f": {metadata['raw']}"
        self.failed_call = (
            str(fields.get("failed_generation") or self.said) if fields.get("code") == "tool_use_failed" else None
        )
        """What the model wrote, if Groq refused it as a malformed tool call."""
        self.param = fields.get("param")
        self.words = str(error).lower()
        self.in_a_success = status == 200 and isinstance(body, dict) and bool(body.get("error") or body.get("message"))
        # Gateways, and streams that have begun, report errors under 200, some with the real status as the code.
        inner = fields.get("status_code") or fields.get("code")
        self.status = inner if status == 200 and isinstance(inner, int) and inner >= 400 else status


def refusal_in(error: Exception) -> Refusal | None:
    """The server's answer, from the fast path's exception or from an SDK's."""
    for cause in _causes(error):
        if isinstance(cause, Refusal):
            return cause
        response: Any = getattr(cause, "response", None)
        body = getattr(cause, "body", None)
        aws = response.get("ResponseMetadata") if isinstance(response, dict) else None
        if aws:
            return Refusal(aws.get("HTTPStatusCode", 500), str(cause))
        status = getattr(response, "status_code", None)
        if response is not None and status and (status != 200 or hasattr(cause, "status_code")):
            body = body or str(cause)
            return Refusal(
                status,
                body if status != 200 or isinstance(body, dict) else {"error": body},
                getattr(response, "headers", None),
            )
        if body:
            return Refusal(200, {"error": body})
        status = getattr(cause, "status_code", None) or getattr(cause, "code", None)
        if isinstance(status, int) and 400 <= status < 600:
            return Refusal(status, str(cause))
    for kind in type(error).__mro__:
        if kind.__name__ in _STATUS_OF_KIND:
            return Refusal(_STATUS_OF_KIND[kind.__name__], str(error))
    return None


def setup_problem(error: Exception, target: Target) -> str:
    """What a provider's package says is wrong with its settings. Pydantic's own text would repeat their values."""
    said = "; ".join(each["msg"] for each in error.errors()) if isinstance(error, ValidationError) else str(error)
    return _quote(said, target)


def classify(error: Exception, target: Target, timeout: float) -> ModelError:
    if refusal := refusal_in(error):
        return _of_refusal(refusal, target)
    causes = list(_causes(error))
    kinds = " ".join(kind.__name__ for cause in causes for kind in type(cause).__mro__)
    detail = _quote(str(causes[-1]) or type(causes[-1]).__name__, target)
    if "SSLCertVerificationError" in kinds:
        fix = "If its authority is a private one, name that authority's certificate in SSL_CERT_FILE."
        return ModelError(f"The certificate of {target.address} is not trusted: {detail} {fix}", code="model_rejected")
    if isinstance(causes[-1], TimeoutError) or re.search("ReadTimeout|APITimeoutError|ModelTimeoutError", kinds):
        message = f"{target.model} at {target.address} did not answer in time ({timeout:.3g} s were allowed)."
        return ModelError(message, code="model_unavailable", transient=True)
    if re.search(r"OSError|HTTPError|ConnectionError|IncompleteStreamError", kinds):
        fix = "Start it with `ollama serve`, or set OLLAMA_HOST." if target.provider == "ollama" else "Is it running?"
        message = f"The connection to {target.model} at {target.address} failed: {detail} {fix}"
        return ModelError(message, code="model_unavailable", transient=True)
    return ModelError(f"The exchange with {target.model} could not be understood: {detail}", code="model_rejected")


def _of_refusal(refusal: Refusal, target: Target) -> ModelError:
    status, words, model = refusal.status, refusal.words, target.model
    said = f"The server said ({status}): {_quote(refusal.said, target)}"

    def final(code: str, message: str) -> ModelError:
        return ModelError(f"{message} {said}", code=code)

    if status == 402 or _QUOTA.search(words):
        return final("quota_exhausted", f"The account behind {model} is out of credit. Add some, or raise its limit.")
    if status == 401 or (status < 429 and _BAD_KEY.search(words)):
        unnamed = "Check its provider's variables." if target.is_langchains else "Give its endpoint a key_variable."
        fix = f"Check {target.key_variable}." if target.key_variable else unnamed
        return final("bad_api_key", f"{model} did not accept the key. {fix}")
    if status == 429 and "request too large" in words:
        return final("model_rejected", f"This one request is over the account's tokens a minute for {model}.")
    if status == 429 or (status == 200 and "rate_limit" in words):
        wait = _retry_after(refusal)
        return ModelError(f"{model} is rate limited. {said}", code="rate_limited", transient=True, retry_after=wait)
    if status == 413 or OVERFLOW.search(words):
        fix = f'Shorten it, or set context_size under [models."{model}"] in covey.toml so that Covey trims it to fit.'
        return final("context_overflow", f"The conversation is too long for {model}. {fix}")
    if _FILTERED.search(words):
        return final("content_filtered", f"The provider of {model} withheld the answer.")
    if target.api == "chat" and "v1/responses" in words:
        fix = 'Name it through an [endpoints.NAME] table in covey.toml that has api = "responses".'
        return final("model_rejected", f"{model} needs the Responses API. {fix}")
    if _NO_TOOLS.search(words):
        fix = "Choose a model that can, or start vLLM with --enable-auto-tool-choice, or llama.cpp with --jinja."
        return final("model_rejected", f"{model} cannot call tools. {fix}")
    if status == 404 or (status < 500 and _NO_MODEL.search(words)):
        ollama = target.provider == "ollama"
        fix = f"Run `ollama pull {target.name}`." if ollama else "Check the name, and the URL: most end in /v1."
        return final("model_not_found", f"{target.address} has no model {target.name}. {fix}")
    if status == 403:
        return final("bad_api_key", f"The key may not use {model}. Check {target.key_variable or 'the endpoint'}.")
    if status == 200 and re.search(r"\binvalid_(request|image)", words):
        return final("model_rejected", f"{model} refused the request.")
    if status >= 500 or status in (408, 409) or (status == 200 and refusal.in_a_success) or refusal.failed_call:
        wait = _retry_after(refusal)
        return ModelError(f"{model} is failing. {said}", code="model_unavailable", transient=True, retry_after=wait)
    if status < 400:
        return final("model_rejected", f"{target.address} sent no completion. Check the URL: most end in /v1.")
    return final("model_rejected", f"{model} refused the request.")


def _retry_after(refusal: Refusal) -> float | None:
    headers = refusal.headers
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return max(0, seconds)
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)).total_seconds())
    # Gemini says it only in the body. So may OpenAI, or in the reset time of whichever limit is used up.
    told = re.findall(r"(?:try again in |retry in |retry_?delay\W+)([\d.hms]+)", refusal.words) or [
        headers.get(f"x-ratelimit-reset-{limit}", "")
        for limit in ("requests", "tokens")
        if headers.get(f"x-ratelimit-remaining-{limit}") == "0"
    ]
    with suppress(ValueError):
        return max(sum(float(n) * _SECONDS_IN[unit] for n, unit in _DURATION_PART.findall(t)) for t in told) or None
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _quote(said: str, target: Target) -> str:
    """A server's own words, short and without the key, which some servers repeat."""
    if target.url:
        said = said.replace(target.url, target.address)
    if target.key and len(target.key) >= 8:
        said = said.replace(target.key, "[key]")
    said = " ".join(_KEY_LIKE.sub("[key]", said).split())[:400].encode(errors="replace").decode()
    return (said.rstrip(".") or "nothing") + "."


def time_left(deadline: float) -> float:
    """HTTP timeouts are for each read, so a server that drips bytes is only stopped by asking this between reads."""
    if (left := deadline - monotonic()) <= 0:
        raise TimeoutError
    return left
