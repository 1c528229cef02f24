"""Getting one reply from a model. This is the only place that retries."""

import random
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from covey_agents.adapters.host import Send
from covey_agents.definition import Limits
from covey_agents.models import call_model, estimate_tokens, price, reasoning_cap
from covey_core import events
from covey_core.broker.publisher import Notifications
from covey_core.errors import CoveyError, ModelError, TaskFailure
from covey_core.events import EventType
from covey_core.messages import ModelReply, ModelRequest
from covey_core.settings import ModelProfile
from covey_core.tasks import Error, Usage, Wait
from covey_store.tasks import budgets, reply_cache
from covey_workers.models.limiter import MustWait
from covey_workers.models.open_calls import OpenCall
from covey_workers.runtime.journal import Entry
from covey_workers.runtime.lease import HandedBack
from covey_workers.runtime.observers import ModelCallActivity, observe_model_call
from covey_workers.runtime.run import Run

MAX_TRIES = 5
MAX_COOL_DOWNS = 200
"""A 429 uses up no try. This only keeps a task from waiting for ever on a provider that says nothing else."""

_LONGEST_WAIT_IN_SLOT = 2.0
_DEFAULT_CAP = Limits().output_tokens
_NO_LIMITS = ModelProfile()
_WAIT_MESSAGES = {
    "cool_down": "{model} asked for a pause.",
    "rate_limit": "It waits for its turn within the limits set for {model}.",
    "retry": "{model} failed, and will be tried again.",
    "budget": "Its budget is reserved by other calls in flight.",
}


@dataclass
class _LimitedCall(ABC):
    """One step that asks a model, within rate limits and budgets, and again after a failure that may pass."""

    run: Run
    request: ModelRequest
    _: KW_ONLY
    streamed: bool
    """Streaming costs several times a plain call, so it is done only for an answer that someone is reading."""
    _ruled_out: dict[str, ModelError] = field(default_factory=dict)
    """The models that will not be tried again, each with its last error."""

    @abstractmethod
    def _exchange(self, model: str, request: ModelRequest, on_text: Callable[[str], None] | None) -> ModelReply:
        """Send the request once."""

    def _from_a_model(self, entry: Entry, fallbacks: Sequence[str]) -> ModelReply:
        """Try the model and then its fallbacks, round after round, until one answers or none can."""
        if entry.input is not None and self.request.tools:
            entry.input["tools"] = [each.get("function", each).get("name") for each in self.request.tools]
        models = list(dict.fromkeys([self.request.model or "", *fallbacks]))
        while len(self._ruled_out) < len(models):
            waits: dict[str, MustWait] = {}
            for model in models:
                if model in self._ruled_out:
                    continue
                try:
                    return self._attempt(model, entry)
                except MustWait as wait:
                    waits[model] = wait
                except ModelError as error:
                    next_try = self._after_failure(model, error, entry)
                    if next_try:
                        waits[model] = next_try
            if waits:
                soonest = min(waits, key=lambda model: waits[model].seconds)
                self._wait(waits[soonest], soonest)
        entry.data["model"] = models[0]
        errors = [self._ruled_out[model] for model in models]
        raise TaskFailure(" ".join(error.message for error in errors), code=errors[0].code)

    def _attempt(self, model: str, entry: Entry) -> ModelReply:
        """Ask one model once, within its rate limits and the task's budgets."""
        run, limiter = self.run, self.run.worker.limiter
        budget_ids = run.task.budget_ids or ()
        is_fallback = model != self.request.model
        request = self._request_for(model)
        profile = run.worker.settings.models.get(model, _NO_LIMITS)
        expected_tokens = estimate_tokens(request) if profile.tokens_per_minute or budget_ids else 0
        call_id = secrets.token_hex(8)
        with limiter.turn(model, profile, run.task.priority, expected_tokens, run.lease.sleep):
            run.lease.confirm()
            capped = self._reserve(request, call_id, expected_tokens) if budget_ids else request
            try:
                reply, entry.usage = self._send(model, capped, call_id, entry)
            except CoveyError as error:
                run.open_calls.pop(entry.key, None)
                if isinstance(error, ModelError) and error.code == "rate_limited":
                    # Before the turn is given up, so that nobody takes it unwarned.
                    limiter.cool_down(model, error.retry_after or _backoff(self._failures(entry, model, "paused")))
                if budget_ids:
                    run.lease.write(budgets.settle, budget_ids, call_id)
                raise
        tokens = reply.input_tokens + reply.output_tokens
        limiter.correct_tokens(model, profile, tokens - expected_tokens)
        if budget_ids:
            used = (tokens, reply.cost or 0)
            entry.settlements.append(partial(budgets.settle, budget_ids=budget_ids, call=call_id, used=used))
        if is_fallback:
            reply.warnings.append(f"{self.request.model} could not answer, so {model} did.")
        entry.data.update(_event_body(model, call_id, reply))
        if reply.finish == "length" and capped.max_output_tokens != request.max_output_tokens:
            raise TaskFailure("The budget ran out before the answer was finished.", code="budget_exceeded")
        return reply

    def _request_for(self, model: str) -> ModelRequest:
        """The request for one model. A reasoning model gets a larger output cap, unless somebody has chosen one."""
        request = self.request
        if model != request.model:
            request = request.model_copy(update={"model": model})
        if request.max_output_tokens != _DEFAULT_CAP or "output_tokens" in self.run.definition.stated_limits:
            return request
        cap = reasoning_cap(model, request.reasoning_effort)
        return request.model_copy(update={"max_output_tokens": cap}) if cap else request

    def _send(self, model: str, request: ModelRequest, call_id: str, entry: Entry) -> tuple[ModelReply, Usage]:
        call = self.run.open_calls[entry.key] = OpenCall(entry, request)
        activity = ModelCallActivity(model, messages=request.messages, private=self.run.journal.private)
        with observe_model_call(self.run.worker.observers, activity):
            reply = call.reply = activity.reply = self._exchange(model, request, self._listener(call_id, call))
            usage = Usage(
                model_calls=1, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens, cost=reply.cost
            )
            activity.usage = usage
        return reply, usage

    def _reserve(self, request: ModelRequest, call_id: str, input_tokens: int) -> ModelRequest:
        """The request, with its output capped at what the budgets have left."""
        model = request.model or ""
        wanted = request.max_output_tokens or 1
        lease = self.run.lease
        room = lease.write(
            budgets.reserve,
            self.run.task.budget_ids or (),
            lease.fence,
            call_id,
            input_tokens=input_tokens,
            output_tokens=wanted,
            prices=_prices_per_token(model, input_tokens, wanted),
        )
        if room.answer == "busy":
            raise MustWait("budget", _backoff(self.run.task.attempt))
        if room.answer == "unpriced":
            raise ModelError(
                f"A cost budget needs a price for {model}. Set input_price and output_price under "
                f'[models."{model}"] in covey.toml, or use a token budget.',
                code="price_unknown",
            )
        if room.answer == "spent" and room.budget:
            limits = []
            if room.budget.tokens:
                limits.append(f"{room.budget.tokens:,} tokens")
            if room.budget.cost:
                limits.append(f"${room.budget.cost:g}")
            message = f"The budget of {' and '.join(limits)} has too little left for another call to {model}."
            raise ModelError(message, code="budget_exceeded")
        return request.model_copy(update={"max_output_tokens": room.output_tokens})

    def _after_failure(self, model: str, error: ModelError, entry: Entry) -> MustWait | None:
        """Note a failure, and return the wait before the model's next try. None means that it is ruled out.

        Tries are counted by these notes, so that the count outlives a parking.
        """
        journal = self.run.journal
        kind, most = ("paused", MAX_COOL_DOWNS) if error.code == "rate_limited" else ("failed", MAX_TRIES)
        failures = self._failures(entry, model, kind) + 1
        body = events.ModelError(model=model, error=Error(code=error.code, message=error.message))
        journal.note(EventType.MODEL_ERROR.value, body, journal.free_key(_note_prefix(entry, model, kind)))
        if not error.transient or failures >= most:
            self._ruled_out[model] = error
            return None
        if kind == "paused":
            return MustWait("cool_down", self.run.worker.limiter.cooling(model))
        return MustWait("retry", error.retry_after or _backoff(failures - 1))

    def _failures(self, entry: Entry, model: str, kind: str) -> int:
        return self.run.journal.count_notes(_note_prefix(entry, model, kind))

    def _wait(self, wait: MustWait, model: str) -> None:
        """Sleep through a short wait, and park for any other."""
        journal = self.run.journal
        if not journal.scope.unsafe:
            if self.run.lease.stopping.is_set():
                journal.interrupt(HandedBack())
            if wait.seconds <= _LONGEST_WAIT_IN_SLOT and wait.reason != "rate_limit":
                self.run.lease.sleep(wait.seconds)
                return
        message = _WAIT_MESSAGES[wait.reason].format(model=model)
        until = datetime.now(UTC) + timedelta(seconds=wait.seconds)
        journal.wait(Wait(reason=wait.reason, message=message, until=until), wait.seconds)

    def _listener(self, call_id: str, call: OpenCall) -> Callable[[str], None] | None:
        """What publishes the pieces of a streamed reply as live text."""
        if not self.streamed:
            return None
        offset = 0

        def on_text(piece: str) -> None:
            nonlocal offset
            self.run.lease.check()
            self.run.worker.notify(Notifications(text=[(self.run.task.id, call_id, offset, piece)]))
            call.pieces.append(piece)
            offset += len(piece)

        return on_text


@dataclass
class ModelCall(_LimitedCall):
    """A call that Covey's own client makes, with the agent's cache and fallbacks."""

    photo: Callable[[str], bytes]

    def make(self, entry: Entry) -> ModelReply:
        """The step's action: the reply from the cache, or else from a model."""
        run, cache = self.run, self.run.definition.cache
        if cache is None:
            return self._from_a_model(entry, run.definition.fallbacks)
        key = reply_cache.key_of(run.task.owner, run.definition.name, self.request)
        is_retry = run.task.retried_at_seq > 0  # A retry asks again, because the last reply would not do.
        cached = None if is_retry else run.lease.read(reply_cache.get, key)
        if cached and self._is_accepted(cached):
            body = events.ModelCall(model=cached.model, cached=True, input_tokens=0, output_tokens=0, cost=0.0)
            entry.data.update(body)
            return cached.model_copy(update={"input_tokens": 0, "output_tokens": 0, "cost": 0.0})
        reply = self._from_a_model(entry, run.definition.fallbacks)
        if reply.model == self.request.model and _is_usable(reply) and self._is_accepted(reply):
            put = partial(reply_cache.put, key=key, owner=run.task.owner, reply=reply, seconds=cache.ttl)
            entry.extra_writes.append(put)
        return reply

    def _is_accepted(self, reply: ModelReply) -> bool:
        return self.request.accepts is None or bool(reply.message.tool_calls) or self.request.accepts(reply.text)

    def _exchange(self, model: str, request: ModelRequest, on_text: Callable[[str], None] | None) -> ModelReply:
        timeout = min(self.run.definition.limits.model_timeout, self.run.lease.remaining() + 1)
        return call_model(model, request, timeout=timeout, photo=self.photo, on_text=on_text)


@dataclass
class HostedModelCall(_LimitedCall):
    """A call that another framework's model makes. It keeps its own cap, but for a budget or a stated limit."""

    send: Send

    def make(self, entry: Entry) -> ModelReply:
        """The step's action."""
        return self._from_a_model(entry, fallbacks=())

    def _request_for(self, model: str) -> ModelRequest:
        own_cap, definition = self.request.max_output_tokens, self.run.definition
        cap = own_cap
        if "output_tokens" in definition.stated_limits:
            cap = min(own_cap or definition.limits.output_tokens, definition.limits.output_tokens)
        elif self.run.task.budget_ids:
            cap = own_cap or reasoning_cap(model, None) or _DEFAULT_CAP
        return self.request.model_copy(update={"max_output_tokens": cap})

    def _exchange(self, model: str, request: ModelRequest, on_text: Callable[[str], None] | None) -> ModelReply:
        is_own_cap = request.max_output_tokens == self.request.max_output_tokens
        return self.send(None if is_own_cap else request.max_output_tokens, on_text)


def _is_usable(reply: ModelReply) -> bool:
    """Whether a reply is whole, says something, and has no malformed tool call."""
    calls = reply.message.tool_calls
    if reply.finish not in ("stop", "tool_calls") or any(call.malformed for call in calls):
        return False
    return bool(calls or reply.text.strip())


def _event_body(model: str, call_id: str, reply: ModelReply) -> events.ModelCall:
    return events.ModelCall(
        model=model,
        call=call_id,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        cost=reply.cost,
        finish=reply.finish,
        warnings=reply.warnings,
        calls=[call.name for call in reply.message.tool_calls],
    )


def _prices_per_token(model: str, input_tokens: int, output_tokens: int) -> tuple[float, float] | None:
    """The prices of one input and one output token in a call of this size, if the model has known prices."""
    input_cost = price(model, input_tokens, 0)
    total_cost = price(model, input_tokens, output_tokens)
    if input_cost is None or total_cost is None:
        return None
    return input_cost / input_tokens, (total_cost - input_cost) / output_tokens


def _note_prefix(entry: Entry, model: str, kind: str) -> str:
    return f"{entry.key}:{model}:{kind}:"


def _backoff(earlier_failures: int) -> float:
    """Seconds to wait: exponential with jitter, and 30 at most."""
    return random.uniform(0.25, 1) * min(30, 2 ** min(earlier_failures, 5))
