"""The transport for every other protocol: a LangChain chat model, made by `init_chat_model`."""

import json
import math
import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import lru_cache
from typing import Any, cast
from urllib.parse import urlsplit

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, SystemMessage, ToolMessage
from pydantic_core import to_jsonable_python

from covey_agents.models.conversation import reasoning_of, to_langchain
from covey_agents.models.failures import Refusal, time_left
from covey_agents.models.providers import Target
from covey_agents.models.transport import Completion, Outgoing, WrittenCall
from covey_core.errors import ModelError
from covey_core.messages import Message
from covey_core.providers import LANGCHAIN_PROVIDERS
from covey_core.settings import read_dotenv

_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_CONSTRUCTOR_PARAMETERS = ("temperature", "max_tokens", "reasoning_effort")
_CALL_ID_KEYS = {"function_call": "call_id", "tool_use": "id"}
_RESPONSES_ERROR_CODE = re.compile(r"code=['\"](\w+)|^([a-z_]+): ")


class ChatModels:
    """Speaks Responses, Anthropic's Messages, or whatever a provider's LangChain package speaks."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._chat = _open(target)
        self.profile: dict[str, Any] = dict(self._chat.profile or {})

    def unknown_parameters(self) -> set[str]:
        """The parameters that LangChain has no way to pass to this provider."""
        if self._target.api != "native":
            return set()
        fields = type(self._chat).model_fields
        names = {*fields, *(field.alias for field in fields.values())}
        return {"response_format"} | ({"reasoning_effort"} - names)

    def openai_headers(self) -> dict[str, str]:
        """The organisation, the project and custom headers, as OpenAI's SDK read them from its variables."""
        headers = cast(Any, self._chat).root_client.default_headers
        return {name: value for name, value in headers.items() if isinstance(value, str) and "Stainless" not in name}

    def exchange(self, outgoing: Outgoing) -> Iterator[str | Completion]:
        options = dict(outgoing.parameters)
        messages = to_langchain(outgoing.messages, outgoing.photos)
        if options.pop("earlier_reasoning", False):
            for message, converted in zip(outgoing.messages, messages, strict=True):
                self._add_reasoning(message, converted)
        if cache_control := options.pop("cache_control", None):
            options |= _ask_for_caching(messages, cache_control)
        chat = self._configure(options, time_left(outgoing.deadline))
        bound = chat.bind_tools(outgoing.tools) if outgoing.tools else chat
        chunks: list[AIMessageChunk] = []
        try:
            if outgoing.stream:
                yield from _read_stream(bound.stream(messages, **options), chunks, outgoing.deadline)
                answer = self._join(chunks)
            else:
                answer = bound.invoke(messages, **options)
        except ValueError as error:
            if "No generation" in str(error):
                raise ConnectionError("the answer broke off") from None
            if self._target.api == "responses" and (refusal := _failed_response(error, has_begun=bool(chunks))):
                raise refusal from None
            raise
        yield self._read(answer)

    def _add_reasoning(self, message: Message, converted: BaseMessage) -> None:
        reasoning = reasoning_of(message, self._target)
        if "content" in reasoning and _repeats_calls_faithfully(reasoning["content"], message):
            converted.content = reasoning["content"]
            converted.additional_kwargs = dict(reasoning.get("additional_kwargs", {}))
            converted.response_metadata = dict(reasoning.get("response_metadata", {}))

    def _configure(self, options: dict[str, Any], seconds: float) -> BaseChatModel:
        """The chat model for one call. `options` is left with what to pass in the call."""
        if self._target.api == "native":
            # Packages agree on these names only in their constructors.
            settings = {name: options.pop(name) for name in _CONSTRUCTOR_PARAMETERS if name in options}
            return _open_configured(self._target, timeout=math.ceil(seconds), **settings)
        options["timeout"] = seconds
        if self._target.api == "chat":
            # ChatOpenAI would rename the first, and parse the reply by the second.
            as_they_are = {name: options.pop(name) for name in ("max_tokens", "response_format") if name in options}
            options["extra_body"] = as_they_are
        return self._chat

    def _join(self, chunks: list[AIMessageChunk]) -> AIMessage:
        whole = chunks[0] + chunks[1:] if len(chunks) > 1 else chunks[0]
        if self._target.api != "native" and not _ending_of(whole):
            raise ConnectionError("the answer broke off")
        return whole

    def _read(self, answer: AIMessage) -> Completion:
        blocks = [block for block in answer.content if isinstance(block, dict)]
        calls = _written_calls(answer)
        refusals = [block.get("refusal") or "" for block in blocks if block.get("type") == "refusal"]
        usage: dict[str, Any] = dict(answer.usage_metadata or {})
        cache = usage.get("input_token_details") or {}
        return Completion(
            text=str(answer.text) if calls else _answer_text(answer, _commentary(answer)),
            calls=calls,
            ending=_ending_of(answer),
            refusal="".join(refusals) or answer.additional_kwargs.get("refusal") or "",
            reasoning=self._reasoning(answer, blocks) if calls else {},
            input_tokens=usage.get("input_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
            cache_read_tokens=cache.get("cache_read") or 0,
            cache_write_tokens=cache.get("cache_creation") or cache.get("ephemeral_5m_input_tokens") or 0,
        )

    def _reasoning(self, answer: AIMessage, blocks: list[dict[str, Any]]) -> dict[str, Any]:
        """What must go back with the answer's tool calls."""
        if self._target.api == "native":
            # Each package has its own place for a signature, so all is kept.
            origin = {key: answer.response_metadata.get(key) for key in ("model_provider", "output_version")}
            kept = {
                "content": answer.content,
                "additional_kwargs": answer.additional_kwargs,
                "response_metadata": origin,
            }
            return dict(to_jsonable_python(kept, bytes_mode="base64", fallback=str))
        if any(
            block.get("type") in ("thinking", "redacted_thinking") or block.get("encrypted_content") for block in blocks
        ):
            return {"content": answer.content}
        # An item's id would name reasoning that the provider has not stored.
        phased = [block for block in blocks if block.get("type") == "text" and block.get("phase")]
        return {"content": phased} if phased else {}


def _open(target: Target, **settings: Any) -> BaseChatModel:
    if target.is_langchains:
        provider = target.provider
        _export_variables(LANGCHAIN_PROVIDERS[provider].variable_prefixes)
    else:
        provider = "anthropic" if target.api == "messages" else "openai"
        # Given no key, LangChain would send OPENAI_API_KEY to whichever server this is.
        settings |= {"base_url": target.url, "api_key": target.key or "none"}
    if target.api in ("chat", "responses"):
        settings["use_responses_api"] = target.api == "responses"
    if target.api == "responses":
        settings["store"] = False  # Or the provider keeps every prompt for 30 days.
    try:
        if target.is_loopback:
            settings |= _without_proxy(target)
        chat: BaseChatModel = init_chat_model(target.name, model_provider=provider, max_retries=0, **settings)
    except ImportError as error:
        if target.is_langchains:
            needed = f"another package: pip install {LANGCHAIN_PROVIDERS[provider].package}"
        elif provider == "anthropic":
            needed = "the anthropic extra: pip install '.[anthropic]' in Covey's folder"
        else:
            needed = f"another package: {str(error).rstrip('.')}"
        raise ModelError(f"{target.model} needs {needed}.", code="model_not_installed") from None
    return chat


_open_configured = lru_cache(maxsize=64)(_open)


def _export_variables(prefixes: tuple[str, ...]) -> None:
    """Put a provider's own variables from `.env` into the environment, which is where its package looks."""
    for name, value in read_dotenv().items():
        if name.startswith(prefixes):
            os.environ.setdefault(name, value)


def _without_proxy(target: Target) -> dict[str, Any]:
    """The settings that keep the environment's proxy from being used."""
    host = urlsplit(target.url).hostname or ""
    mounts = {f"all://[{host}]" if ":" in host else f"all://{host}": None}
    if target.api == "messages":
        import anthropic

        return {"http_client": anthropic.DefaultHttpxClient(mounts=mounts), "anthropic_proxy": None}
    import openai

    return {"http_client": openai.DefaultHttpxClient(mounts=mounts), "openai_proxy": None}


def _ask_for_caching(messages: list[BaseMessage], cache_control: dict[str, str]) -> dict[str, Any]:
    """Mark the tools and the system prompt for Anthropic's cache, and return the option that caches the rest.

    Writing to the cache costs more than plain input, so the rest is cached only in a tool loop, which sends it again.
    """
    first = messages[0]
    if isinstance(first, SystemMessage) and first.content:
        first.content = [{"type": "text", "text": first.content, "cache_control": cache_control}]
    return {"cache_control": cache_control} if isinstance(messages[-1], ToolMessage) else {}


def _repeats_calls_faithfully(content: Any, message: Message) -> bool:
    """Content blocks repeat the calls as they were written, so they could bring back a broken one, or a replaced id."""
    blocks = [block for block in content if isinstance(block, dict) and block.get("type") in _CALL_ID_KEYS]
    sound = {call.id for call in message.tool_calls if call.malformed is None}
    return all(block.get(_CALL_ID_KEYS[block["type"]]) in sound for block in blocks)


def _read_stream(source: Iterator[AIMessage], chunks: list[AIMessageChunk], deadline: float) -> Iterator[str]:
    """Yields the answer's text, and collects every chunk."""
    commentary: set[object] = set()
    with closing(cast(Generator[AIMessageChunk], source)) as arriving:
        for chunk in arriving:
            time_left(deadline)
            chunks.append(chunk)
            commentary |= _commentary(chunk)
            if text := _answer_text(chunk, commentary):
                yield text


def _commentary(message: AIMessage) -> set[object]:
    """The blocks in which a Responses model remarks on its work. Only a block's first chunk says so."""
    return {_key(block) for block in message.content if isinstance(block, dict) and block.get("phase") == "commentary"}


def _key(block: dict[str, Any]) -> object:
    return block.get("index", block.get("id"))


def _answer_text(message: AIMessage, commentary: set[object]) -> str:
    if not commentary:
        return str(message.text)
    blocks = [block for block in message.content if isinstance(block, dict) and block.get("type") == "text"]
    return "".join(block.get("text", "") for block in blocks if _key(block) not in commentary)


def _ending_of(answer: AIMessage) -> str:
    facts = answer.response_metadata
    if (facts.get("prompt_feedback") or {}).get("block_reason"):  # Gemini
        return "blocked"
    if facts.get("status") not in (None, "completed"):  # Responses
        return f"{facts['status']} {(facts.get('incomplete_details') or {}).get('reason') or ''}".strip()
    return next((str(facts[key]) for key in _ENDING_KEYS if facts.get(key)), "")


def _written_calls(answer: AIMessage) -> list[WrittenCall]:
    parts: list[tuple[str | None, str | None, str | None]]
    if isinstance(answer, AIMessageChunk) and answer.tool_call_chunks:
        # Its `tool_calls` are parsed leniently: arguments that were cut off would pass for whole.
        parts = [(part["id"], part["name"], part["args"]) for part in answer.tool_call_chunks]
    else:
        parts = [(call["id"], call["name"], json.dumps(call["args"])) for call in answer.tool_calls]
        parts += [(call["id"], call["name"], call["args"]) for call in answer.invalid_tool_calls]
    return [WrittenCall(id or "", name or "", arguments or "") for id, name, arguments in parts]


def _failed_response(error: ValueError, *, has_begun: bool) -> Refusal | None:
    """A failure that Responses reported under status 200. LangChain raises it as text in a `ValueError`."""
    code = _RESPONSES_ERROR_CODE.search(str(error))
    if code is None and not has_begun:
        return None
    return Refusal(200, {"error": {"code": code and (code[1] or code[2]), "message": str(error)}})
