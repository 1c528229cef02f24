"""The observer that makes OpenTelemetry spans of model calls and tools, in the GenAI conventions."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind

from covey_core import telemetry
from covey_core.events import EventType
from covey_core.masking import masked_data
from covey_core.messages import Message
from covey_core.storable import as_stored, to_json
from covey_core.telemetry.spans import Spans, set_error, traceparent_of
from covey_workers.runtime.observers import Activity, ModelCallActivity, RunActivity, StepActivity

_FINISH_REASONS = {"tool_calls": "tool_call", "filtered": "content_filter"}
_run: ContextVar[RunActivity | None] = ContextVar("traced_run", default=None)


class TracingObserver:
    """A task that was stored without a `traceparent`, by a router that does not trace, gets no spans."""

    def __init__(self, spans: Spans) -> None:
        self._spans = spans

    @contextmanager
    def run(self, run: RunActivity) -> Iterator[None]:
        token = _run.set(run if run.traceparent else None)
        # This is never ended here. It only gives the run's spans their parent.
        span = run.traceparent and self._spans.start_task(run.task_id, run.retry, run.specialist, run.traceparent)
        with _inside(span) if span else nullcontext():
            yield
        _run.reset(token)

    def step(self, step: StepActivity) -> AbstractContextManager[object]:
        run = _run.get()
        is_tool = step.type in (EventType.TOOL_CALL, EventType.TOOL_DENIED)
        return self._tool(run, step) if run and is_tool else nullcontext()

    def model_call(self, call: ModelCallActivity) -> AbstractContextManager[object]:
        return self._chat(call) if _run.get() else nullcontext()

    @contextmanager
    def _tool(self, run: RunActivity, step: StepActivity) -> Iterator[None]:
        """A call that parks is entered again after the wait, under the same id, and only then sent."""
        is_named = step.type == EventType.TOOL_CALL or self._spans.captures_content  # A model made up any other name.
        name = step.name if is_named else "(denied)"
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.type": "function"}
        identity = f"{run.task_id} {run.retry} {step.key}"
        span = self._spans.start(f"execute_tool {name}", telemetry.traceparent.get(), attributes, identity=identity)
        with _inside(span):
            yield
        if self._spans.captures_content:
            for field in step.data.keys() & {"arguments", "result"}:
                span.set_attribute(f"gen_ai.tool.call.{field}", to_json(step.data[field]))
        if not step.interrupted:
            _end(span, step)

    @contextmanager
    def _chat(self, call: ModelCallActivity) -> Iterator[None]:
        provider, _, model = call.model.partition(":")
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": model}
        span = self._spans.start(f"chat {model}", telemetry.traceparent.get(), attributes, kind=SpanKind.CLIENT)
        with _inside(span):
            yield
        reply = call.reply
        if reply:
            span.set_attribute("gen_ai.usage.input_tokens", reply.input_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", reply.output_tokens)
            span.set_attribute("gen_ai.response.finish_reasons", [reply.finish])
        if self._spans.captures_content:
            content = {"input": [_in_parts(message) for message in call.messages]}
            if reply:
                finish = _FINISH_REASONS.get(reply.finish, reply.finish)
                content["output"] = [_in_parts(reply.message) | {"finish_reason": finish}]
            for side, messages in content.items():
                span.set_attribute(f"gen_ai.{side}.messages", to_json(masked_data(as_stored(messages), call.private)))
        _end(span, call)


@contextmanager
def _inside(span: Span) -> Iterator[None]:
    """Make the span the parent of Covey's own spans and children, and of any that a tool's code makes."""
    token = telemetry.traceparent.set(traceparent_of(span))
    with trace.use_span(span):
        yield
    telemetry.traceparent.reset(token)


def _end(span: Span, activity: Activity) -> None:
    set_error(span, "cancelled" if activity.interrupted else activity.error_code)
    span.end()


def _in_parts(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        parts = [{"type": "tool_call_response", "id": message.tool_call_id, "response": message.content}]
        return {"role": "tool", "parts": parts}
    text = [{"type": "text", "content": message.content}] if message.content else []
    calls = [{"type": "tool_call", **call.model_dump(exclude={"malformed"})} for call in message.tool_calls]
    return {"role": message.role, "parts": [*text, *calls]}
