"""A graph's call of a chat model, as a step. The graph's own model object makes the call."""

import asyncio
import hashlib
import json
import re
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, messages_from_dict
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import ensure_config
from langgraph.constants import TAG_NOSTREAM
from pydantic_core import to_jsonable_python

from covey_agents.adapters.langgraph import stored
from covey_agents.adapters.langgraph.invocation import (
    Invocation,
    active,
    digest_of,
    enclosing_tool,
    has_answers,
    off_loop,
)
from covey_agents.models.facts import price
from covey_agents.models.failures import classify
from covey_agents.models.providers import Target
from covey_agents.models.tokens import likely_tokens
from covey_core.errors import CoveyError, TaskFailure
from covey_core.messages import Message, ModelReply, ModelRequest, ToolCall

OnText = Callable[[str], None]
Method = Callable[..., Any]

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "system": "system", "tool": "tool"}
_PROVIDERS = {"azure": "azure_openai", "amazon_bedrock": "bedrock", "mistral": "mistralai"}
"""Covey's names for the providers that LangChain's models report otherwise."""
_CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_CUT_OFF = ("length", "max_tokens", "max_output_tokens")
_NOT_THE_GRAPHS = ("budget_exceeded", "price_unknown")
"""The failures that the graph may not catch. Its retry middleware would make an answer of them."""
_CLOCK_OR_CHANCE = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d?:\d\d(:\d\d(\.\d+)?)?|\b1\d{9,18}(\.\d+)?|[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
)
_STRUCTURED = ("response_format", "ls_structured_output_format")


def generate(invocation: Invocation, method: Method, model: BaseChatModel, named: dict[str, Any]) -> Any:
    return _Generation(invocation, method, model, named).make()


async def agenerate(invocation: Invocation, method: Method, model: BaseChatModel, named: dict[str, Any]) -> Any:
    return await off_loop(_Generation(invocation, method, model, named, asyncio.get_running_loop()).make)


def stream(invocation: Invocation, method: Method, model: BaseChatModel, named: dict[str, Any]) -> Iterator[Any]:
    yield from _Stream(invocation, method, model, named).make()


async def astream(
    invocation: Invocation, method: Method, model: BaseChatModel, named: dict[str, Any]
) -> AsyncIterator[Any]:
    for chunk in await off_loop(_Stream(invocation, method, model, named, asyncio.get_running_loop()).make):
        yield chunk


def unreplayed(invocation: Invocation) -> dict[str, ModelReply]:
    """Inside a call's block: the replies that its node had on an earlier run, and has not been given on this one."""
    replies = invocation.host.replies_in_group().items()
    return {key: reply for key, reply in replies if _block(reply)["call"] not in invocation.replayed}


def _block(reply: ModelReply) -> dict[str, Any]:
    [block] = reply.message.provider_blocks or []
    return dict(block)


class _ModelCall:
    """One call. With a `loop`, the model's method is async, and runs there."""

    def __init__(
        self,
        invocation: Invocation,
        method: Method,
        model: BaseChatModel,
        named: dict[str, Any],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self._invocation = invocation
        self._method = method
        self._model = model
        self._named = named
        self._loop = loop
        self._result: Any = None
        self._error: Exception | None = None
        config = ensure_config(named.get("config"))
        self._tags = [*config["tags"], *(named.get("tags") or ()), *(model.tags or ())]
        self._request = _describe(model, self._prompt(), named)
        messages = [message.model_dump(exclude_defaults=True) for message in self._request.messages]
        identity = [type(self).__name__, self._request.model, messages, self._request.tools]
        self._call = invocation.name_call(named.get("metadata") or config["metadata"], identity)
        self._likeness = digest_of(_CLOCK_OR_CHANCE.sub("", json.dumps(identity, sort_keys=True)))

    def make(self) -> Any:
        """The model's result, from the journal if the call was made before."""
        invocation = self._invocation
        if invocation.ctx.request.engine == "direct":
            raise TaskFailure(f"The {invocation.definition.name} agent needs a language model.", code="no_model")
        call = self._call.across_attempts
        reply = invocation.replies[call] if call in invocation.acted_on else self._step()
        invocation.replies[call] = reply
        block = _block(reply)
        invocation.replayed.add(block["call"])
        if reply.finish == "length":
            invocation.ctx.warn(f"A reply of {reply.model} was cut off at its token limit.")
        if self._result is not None:
            return self._result
        return self._restore(stored.unpack(block["packed"], reply.model))

    def _step(self) -> ModelReply:
        invocation, host = self._invocation, self._invocation.host
        is_shown = self._may_be_answer() and invocation.streaming.acquire(blocking=False)
        try:
            with invocation.making(self._call):
                if has_answers() and host.is_new() and (earlier := self._reply_before_the_question()):
                    return earlier
                try:
                    return host.model(self._request.model_copy(update={"is_answer": is_shown}), self._send)
                except CoveyError as failure:
                    if failure.code in _NOT_THE_GRAPHS:
                        host.fail(failure)
                    raise
        except CoveyError as failure:
            error = stored.exception_of(failure, self._error, invocation.mask)
            invocation.model_failures.append((error, failure))
            raise error from error.__cause__
        finally:
            if is_shown:
                invocation.streaming.release()

    def _reply_before_the_question(self) -> ModelReply | None:
        """The reply to the same prompt but for a time or an id. The person's answer may be about that very text."""
        alike = [reply for reply in unreplayed(self._invocation).values() if _block(reply)["like"] == self._likeness]
        return alike[0] if len(alike) == 1 else None

    def _prompt(self) -> list[BaseMessage]:
        raise NotImplementedError

    def _ask(self, model: BaseChatModel, named: dict[str, Any], on_text: OnText | None) -> Any:
        """Call the model's own method, and return all of its result."""
        raise NotImplementedError

    def _replies(self, result: Any) -> list[BaseMessage]:
        raise NotImplementedError

    def _kept(self, result: Any) -> Any:
        """What a replay needs of the result."""
        raise NotImplementedError

    def _restore(self, kept: Any) -> Any:
        raise NotImplementedError

    def _may_be_answer(self) -> bool:
        invocation = self._invocation
        if not (invocation.ctx.request.stream and invocation.definition.stream and invocation.shape.takes_messages):
            return False
        if enclosing_tool.get() or TAG_NOSTREAM in self._tags or any(self._named.get(key) for key in _STRUCTURED):
            return False
        return self._call.node in invocation.shape.last_nodes

    def _send(self, cap: int | None, on_text: OnText | None) -> ModelReply:
        model, named = _capped(self._model, self._named, cap) if cap else (self._model, self._named)
        token = active.set(None)  # A model that calls another, or itself by another method, is still one call.
        try:
            result = self._ask(model, named, on_text)
        except Exception as error:
            self._error = error
            raise self._failure(error) from None
        finally:
            active.reset(token)
        self._result = result
        reply = _read(self._request, self._replies(result))
        names = {"call": self._call.place + self._call.name, "like": self._likeness}
        reply.message.provider_blocks = [{"type": "langchain", "packed": stored.pack(self._kept(result)), **names}]
        return reply

    def _failure(self, error: Exception) -> CoveyError:
        """A 429 is the fleet's to wait out. Any other error is the graph's, which may have retries and fallbacks."""
        provider, _, name = (self._request.model or "").partition(":")
        timeout = getattr(self._model, "request_timeout", None)
        seconds = timeout if isinstance(timeout, int | float) else self._invocation.definition.limits.timeout
        classified = classify(error, Target(provider, name, "", is_langchains=True), seconds)
        if classified.code == "rate_limited":
            return classified
        failure = TaskFailure(classified.message, code=classified.code)
        failure.raised = stored.describe(error, self._invocation.mask)
        return failure

    def _wait_for(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return self._invocation.wait_for(coroutine, self._loop)


class _Generation(_ModelCall):
    """A call of `generate`, which is behind `invoke` and `batch`."""

    def _prompt(self) -> list[BaseMessage]:
        return [message for prompt in self._named["messages"] for message in prompt]

    def _ask(self, model: BaseChatModel, named: dict[str, Any], on_text: OnText | None) -> Any:
        if on_text:
            named = named | {"callbacks": _with_handler(named.get("callbacks"), _LiveText(on_text))}
            if getattr(model, "stream_usage", False) is None:
                model = model.model_copy(update={"stream_usage": True})
        result = self._method(model, **named)
        return self._wait_for(result) if self._loop else result

    def _replies(self, result: LLMResult) -> list[BaseMessage]:
        """The first choice for each prompt, which has the usage of all its choices."""
        return [choices[0].message for choices in result.generations if isinstance(choices[0], ChatGeneration)]

    def _kept(self, result: Any) -> Any:
        choices = [[[_fields(each.message), each.generation_info] for each in row] for row in result.generations]
        return {"choices": choices, "llm_output": to_jsonable_python(result.llm_output, fallback=str)}

    def _restore(self, kept: Any) -> LLMResult:
        generations: list[Any] = [
            [ChatGeneration(message=messages_from_dict([fields])[0], generation_info=info) for fields, info in row]
            for row in kept["choices"]
        ]
        return LLMResult(generations=generations, llm_output=kept["llm_output"])


class _Stream(_ModelCall):
    """A call of `stream`. The node is given the chunks once all are saved, so a replay gives it the same ones."""

    def _prompt(self) -> list[BaseMessage]:
        return self._model._convert_input(self._named["input"]).to_messages()

    def _ask(self, model: BaseChatModel, named: dict[str, Any], on_text: OnText | None) -> Any:
        chunks: list[BaseMessage] = []

        def add(chunk: BaseMessage) -> None:
            chunks.append(chunk)
            if on_text and chunk.text:
                on_text(str(chunk.text))

        async def read() -> None:
            async for chunk in self._method(model, **named):
                add(chunk)

        if self._loop:
            self._wait_for(read())
        else:
            for chunk in self._method(model, **named):
                self._invocation.ctx.remaining()
                add(chunk)
        return chunks

    def _replies(self, result: list[AIMessageChunk]) -> list[BaseMessage]:
        return [result[0] + result[1:]] if len(result) > 1 else [*result]

    def _kept(self, result: list[BaseMessage]) -> Any:
        return [_fields(chunk) for chunk in result]

    def _restore(self, kept: Any) -> list[BaseMessage]:
        return messages_from_dict(kept)


class _LiveText(BaseCallbackHandler):
    """Passes on a reply's text as it is written. LangChain streams a call whose handler has the two `tap` methods."""

    run_inline = True

    def __init__(self, on_text: OnText) -> None:
        self._on_text = on_text

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        text = chunk.text if chunk else token
        if text and isinstance(text, str):
            self._on_text(str(text))

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        return output

    tap_output_aiter = tap_output_iter


def _with_handler(callbacks: Any, handler: BaseCallbackHandler) -> Any:
    if not isinstance(callbacks, BaseCallbackManager):
        return [*(callbacks or ()), handler]
    manager = callbacks.copy()
    manager.add_handler(handler)
    return manager


def _capped(model: BaseChatModel, named: dict[str, Any], cap: int) -> tuple[BaseChatModel, dict[str, Any]]:
    """The model and the arguments of a call, with this cap in the place of their own."""
    settings = {name: cap for name in _CAP_NAMES if name in type(model).model_fields}
    arguments = {name: cap for name in _CAP_NAMES if name in named}
    return model.model_copy(update=settings) if settings else model, named | arguments


def _describe(model: BaseChatModel, prompt: list[BaseMessage], named: dict[str, Any]) -> ModelRequest:
    """The call in Covey's terms, for its key and for estimating its tokens. Message ids are random, and left out."""
    overrides = {key: value for key, value in named.items() if key == "model" or key in _CAP_NAMES}
    facts = model._get_ls_params(**overrides)
    provider = facts.get("ls_provider") or "langchain"
    tools = to_jsonable_python(named.get("tools") or [], fallback=lambda value: type(value).__name__)
    return ModelRequest(
        model=f"{_PROVIDERS.get(provider, provider)}:{facts.get('ls_model_name') or type(model).__name__}",
        messages=[_message(each) for each in prompt],
        tools=[tool for tool in tools if isinstance(tool, dict)],
        max_output_tokens=facts.get("ls_max_tokens"),
    )


def _message(message: BaseMessage) -> Message:
    blocks = [] if isinstance(message.content, str) or message.type not in ("human", "tool") else message.content
    media = [block for block in blocks if isinstance(block, dict) and block.get("type") != "text"]
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    as_json = partial(to_jsonable_python, fallback=str, bytes_mode="base64")
    return Message.model_construct(
        role=_ROLES.get(message.type, "user"),  # type: ignore[arg-type]
        content=str(message.text),
        images=[hashlib.sha256(json.dumps(as_json(block | {"id": None})).encode()).hexdigest() for block in media],
        tool_calls=[
            ToolCall(id=call["id"] or "", name=call["name"], arguments=as_json(call["args"])) for call in calls
        ],
    )


def _read(request: ModelRequest, replies: list[BaseMessage]) -> ModelReply:
    """The replies' usage and cost. Where a server reports no usage it is estimated, so that a budget still holds."""
    model = request.model or ""
    message = _message(replies[0]) if replies else Message(role="assistant")
    usages: list[Any] = [each.usage_metadata for each in replies if isinstance(each, AIMessage) and each.usage_metadata]
    input_tokens = sum(usage["input_tokens"] for usage in usages)
    output_tokens = sum(usage["output_tokens"] for usage in usages)
    if not usages:
        input_tokens = likely_tokens(*request.messages, json.dumps(request.tools))
        output_tokens = likely_tokens(*map(_message, replies))
    details = [usage.get("input_token_details") or {} for usage in usages]
    cache_read, cache_written = (
        sum(each.get(key) or 0 for each in details) for key in ("cache_read", "cache_creation")
    )
    return ModelReply(
        message=message,
        model=model,
        finish="length" if any(map(is_cut_off, replies)) else "tool_calls" if message.tool_calls else "stop",
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost=price(model, input_tokens, output_tokens, cache_read, cache_written),
    )


def is_cut_off(reply: BaseMessage) -> bool:
    facts = reply.response_metadata
    endings = [facts.get(key) for key in _ENDING_KEYS] + [(facts.get("incomplete_details") or {}).get("reason")]
    return any(str(ending).lower() in _CUT_OFF for ending in endings)


def _fields(message: BaseMessage) -> dict[str, Any]:
    """A message as `messages_from_dict` reads it. Unlike a dump, this keeps a parsed structured output as its class."""
    return {"type": message.type, "data": dict(message)}
