"""Model calls that are not journalled yet, so that one which is stopped still shows in the trace and the usage."""

from dataclasses import dataclass, field

from covey_agents.models import price
from covey_agents.models.tokens import likely_tokens
from covey_core import events
from covey_core.events import EventType
from covey_core.messages import Message, ModelReply, ModelRequest
from covey_core.storable import as_stored, to_json
from covey_core.tasks import Usage
from covey_store.outbox import Step
from covey_store.tasks.lifecycle import Fence, Recording
from covey_workers.runtime.journal import Entry


@dataclass
class OpenCall:
    entry: Entry
    request: ModelRequest
    pieces: list[str] = field(default_factory=list)
    """The text that it has streamed."""
    reply: ModelReply | None = None

    def as_stopped(self, fence: Fence) -> Recording:
        """Its event. That has no key, so a replay makes the call anew. Without a reply, its tokens are estimated."""
        reply = self.reply or self._reply_so_far()
        amounts = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
        body = events.ModelCall(model=reply.model, stopped=True, cost=reply.cost) | amounts
        step = Step(None, outcome={"value": as_stored(reply)}, input=self.entry.input)
        return Recording(fence, EventType.MODEL_CALL, body, step, Usage(model_calls=1, cost=reply.cost, **amounts))

    def _reply_so_far(self) -> ModelReply:
        model, text = self.request.model or "", "".join(self.pieces)
        tools = to_json(self.request.tools) if self.request.tools else ""
        read, written = likely_tokens(*self.request.messages, tools), likely_tokens(text)
        message = Message(role="assistant", content=text)
        cost = price(model, read, written)
        return ModelReply(message=message, model=model, input_tokens=read, output_tokens=written, cost=cost)
