"""Getting one reply from a model. This is the only place that retries."""

import random
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from covey_agents.models import call_model, estimate_tokens, price
from covey_core.broker.publisher import Notifications
from covey_core.errors import ModelError, TaskFailure
from covey_core.messages import ModelReply, ModelRequest
from covey_core.settings import ModelProfile
from covey_core.tasks import Usage, Wait
from covey_store.tasks import budgets, reply_cache
from covey_workers.models.limiter import MustWait
from covey_workers.runtime.interrupts import HandedBack
from covey_workers.runtime.journal import Entry
from covey_workers.runtime.run import Run

MAX_TRIES = 5
MAX_COOL_DOWNS = 200
"""A 429 uses up no try. This only keeps a task from waiting for ever on a provider that says nothing else."""

_LONGEST_WAIT_IN_SLOT = 2.0
_NO_LIMITS = ModelProfile()
_WAIT_MESSAGES = {
    "cool_down": "{model} asked for a pause.",
    "rate_limit": "It waits for its turn within the limits set for {model}.",
    "retry": "{model} failed, and will be tried again.",
    "budget": "Its budget is reserved by other calls in flight.",
}


@dataclass
class ModelCall:
    run: Run
    request: ModelRequest
    photo: Callable[[str], bytes]
    streamed: bool
    """Streaming costs several times a plain call, so it is done only for an answer that someone is reading."""
    _ruled_out: dict[str, ModelError] = field(default_factory=dict)

    def make(self, entry: Entry) -> ModelReply:
        run, cache = self.run, self.run.definition.cache
        if cache is None:
            return self._from_a_model(entry)
        key = reply_cache.key_of(run.task.owner, run.definition.name, self.request)
        # A retry asks again because the last reply would not do.
        if not run.task.retried_at_seq and (hit := run.lease.read(reply_cache.get, key)):
            free = {"input_tokens": 0, "output_tokens": 0, "cost": 0.0}
            entry.data |= {"model": hit.model, "cached": True, **free}
            return hit.model_copy(update=free)
        reply = self._from_a_model(entry)
        calls = reply.message.tool_calls
        is_sound = reply.finish in ("stop", "tool_calls") and (calls or reply.text.strip())
        if is_sound and reply.model == self.request.model and not any(call.malformed for call in calls):
            entry.also.append(partial(reply_cache.put, key=key, reply=reply, seconds=cache.ttl))
        return reply

    def _from_a_model(self, entry: Entry) -> ModelReply:
        """Try the model and then its fallbacks, round after round, until one answers or none can."""
        models = list(dict.fromkeys([self.request.model or "", *self.run.definition.fallbacks]))
        while usable := [model for model in models if model not in self._ruled_out]:
            waits: list[tuple[MustWait, str]] = []
            for model in usable:
                try:
                    return self._attempt(model, entry)
                except MustWait as wait:
                    waits.append((wait, model))
                except ModelError as error:
                    if again := self._after_failure(model, error, entry):
                        waits.append((again, model))
            if waits:
                self._wait(*min(waits, key=lambda each: each[0].seconds))
        entry.data["model"] = models[0]
        raise TaskFailure(
            " ".join(self._ruled_out[model].message for model in models), code=self._ruled_out[models[0]].code
        )

    def _attempt(self, model: str, entry: Entry) -> ModelReply:
        run, limiter = self.run, self.run.worker.limiter
        request = self.request if model == self.request.model else self.request.model_copy(update={"model": model})
        profile = run.worker.settings.models.get(model, _NO_LIMITS)
        expected = estimate_tokens(request) if profile.tokens_per_minute or run.task.budget_ids else 0
        with limiter.turn(model, profile, run.task.priority, expected, run.lease.sleep):
            run.lease.confirm()
            call_id = secrets.token_hex(8)
            capped = self._reserve(request, call_id, expected) if run.task.budget_ids else request
            settle = partial(budgets.settle, budget_ids=run.task.budget_ids or (), call=call_id)
            timeout = min(run.definition.limits.model_timeout, run.lease.remaining() + 1)
            try:
                reply = call_model(model, capped, timeout=timeout, photo=self.photo, on_text=self._listener(call_id))
            except ModelError as error:
                if error.code == "rate_limited":  # Before the turn is given up, so that nobody takes it unwarned.
                    limiter.cool_down(model, error.retry_after or _backoff(self._count(entry, model, "paused")))
                if run.task.budget_ids:
                    run.lease.write(settle)
                raise
        tokens = reply.input_tokens + reply.output_tokens
        limiter.correct_tokens(model, profile, tokens - expected)
        if run.task.budget_ids:
            entry.also.append(partial(settle, used=(tokens, reply.cost or 0)))
        used = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens, "cost": reply.cost}
        entry.usage = Usage(model_calls=1, **used)
        entry.data |= {"model": model, "call": call_id, **used, "finish": reply.finish, "warnings": reply.warnings}
        entry.data["calls"] = [call.name for call in reply.message.tool_calls]
        if reply.finish == "length" and capped.max_output_tokens != request.max_output_tokens:
            raise TaskFailure("The budget ran out before the answer was finished.", code="budget_exceeded")
        if model != self.request.model:
            reply.warnings.append(f"{self.request.model} could not answer, so {model} did.")
        return reply

    def _reserve(self, request: ModelRequest, call_id: str, input_tokens: int) -> ModelRequest:
        """The request, with its output capped at what the budgets have left."""
        model, wanted = request.model or "", request.max_output_tokens or 1
        reading, writing = price(model, input_tokens, 0), price(model, input_tokens, wanted)
        prices = None if reading is None or writing is None else (reading / input_tokens, (writing - reading) / wanted)
        lease, budget_ids = self.run.lease, self.run.task.budget_ids
        sizes = {"input_tokens": input_tokens, "output_tokens": wanted}
        room = lease.write(budgets.reserve, budget_ids, lease.fence, call_id, prices=prices, **sizes)
        if room.answer == "busy":
            raise MustWait("budget", _backoff(self.run.task.attempt))
        if room.answer == "unpriced":
            raise ModelError(
                f"A cost budget needs a price for {model}. Set input_price and output_price under "
                f'[models."{model}"] in covey.toml, or use a token budget.',
                code="price_unknown",
            )
        if room.answer == "spent" and room.budget:
            limits = [f"{room.budget.tokens:,} tokens"] if room.budget.tokens else []
            limits += [f"${room.budget.cost:g}"] if room.budget.cost else []
            message = f"The budget of {' and '.join(limits)} has too little left for another call to {model}."
            raise ModelError(message, code="budget_exceeded")
        return request.model_copy(update={"max_output_tokens": room.output_tokens})

    def _after_failure(self, model: str, error: ModelError, entry: Entry) -> MustWait | None:
        """Note the failure in the trace, which is also where tries are counted, so that they outlive a parking."""
        kind, most = ("paused", MAX_COOL_DOWNS) if error.code == "rate_limited" else ("failed", MAX_TRIES)
        failures = self._count(entry, model, kind) + 1
        told = {"model": model, "error": {"code": error.code, "message": error.message}}
        self.run.journal.note("model_error", told, self.run.journal.free_key(f"{entry.key}:{model}:{kind}:"))
        if not error.transient or failures >= most:
            self._ruled_out[model] = error
            return None
        if kind == "paused":
            return MustWait("cool_down", self.run.worker.limiter.cooling(model))
        return MustWait("retry", error.retry_after or _backoff(failures - 1))

    def _count(self, entry: Entry, model: str, kind: str) -> int:
        return self.run.journal.count_notes(f"{entry.key}:{model}:{kind}:")

    def _wait(self, wait: MustWait, model: str) -> None:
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

    def _listener(self, call_id: str) -> Callable[[str], None] | None:
        if not self.streamed:
            return None
        offset = 0

        def on_text(piece: str) -> None:
            nonlocal offset
            self.run.lease.check()
            self.run.worker.notify(Notifications(text=[(self.run.task.id, call_id, offset, piece)]))
            offset += len(piece)

        return on_text


def _backoff(earlier_failures: int) -> float:
    return random.uniform(0.25, 1) * min(30, 2 ** min(earlier_failures, 5))
