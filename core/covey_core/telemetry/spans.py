"""Making and exporting spans.

A task may run in many processes, one after another. So its span's id is made from the task's own id, any run can put
spans under it, and it is exported once, by the process whose commit ends the task.
"""

import hashlib
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.re import parse_env_headers

from covey_core.broker.publisher import TracedEnding
from covey_core.errors import SetupError
from covey_core.tasks import Route
from covey_core.threads import TimedOut, run_detached

CONVENTIONS = "https://opentelemetry.io/schemas/1.37.0"
_FLUSH_SECONDS = 2
_QUEUED_SPANS = 20_000
_PROPAGATOR = TraceContextTextMapPropagator()
_next_span_id: ContextVar[int | None] = ContextVar("next_span_id", default=None)


class _Ids(RandomIdGenerator):
    def generate_span_id(self) -> int:
        return _next_span_id.get() or super().generate_span_id()


class Spans:
    """The provider is Covey's own, so one that an agent's code sets up for itself is left alone."""

    def __init__(self, process: str) -> None:
        _check_headers()
        own = {"service.name": "covey", "service.version": version("covey"), "covey.process": process}
        resource = Resource.create(own).merge(OTELResourceDetector().detect())
        try:
            self._provider = TracerProvider(resource=resource, id_generator=_Ids(), shutdown_on_exit=False)
            size = None if os.getenv("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUED_SPANS
            self._provider.add_span_processor(BatchSpanProcessor(_exporter(), max_queue_size=size))
        except (ValueError, OSError) as error:  # Its text may quote a header.
            raise SetupError(f"One of the OTEL_ variables cannot be used ({type(error).__name__}).") from None
        self._tracer = self._provider.get_tracer("covey", version("covey"), CONVENTIONS)
        asked = os.getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower()
        self.captures_content = asked in ("true", "span_only", "span_and_event")

    def start(
        self,
        name: str,
        parent: str | None,
        attributes: Mapping[str, Any],
        *,
        kind: SpanKind = SpanKind.INTERNAL,
        identity: str | None = None,
        at: float | None = None,
    ) -> Span:
        """A span under a `traceparent`. Spans of one `identity` have one id. One that is never ended is not sent."""
        token = _next_span_id.set(_id_of(identity) if identity else None)
        try:
            started = None if at is None else _nanoseconds(at)
            return self._tracer.start_span(name, _context_of(parent), kind, attributes, start_time=started)
        finally:
            _next_span_id.reset(token)

    def start_routing(self, task_id: str, route: Route, parent: str | None, at: float) -> Span:
        attributes = {"covey.task.id": task_id, "gen_ai.agent.name": route.specialist}
        routed = {"covey.route.method": route.method, "covey.route.confidence": route.confidence}
        return self.start("route", parent, attributes | routed, kind=SpanKind.SERVER, at=at)

    def start_task(self, task_id: str, retry: int, specialist: str, parent: str, at: float | None = None) -> Span:
        """The task's span, which has the same id wherever it is started. Each retry has its own."""
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": specialist}
        attributes |= {"gen_ai.provider.name": "covey", "covey.task.id": task_id}
        return self.start(f"invoke_agent {specialist}", parent, attributes, identity=f"{task_id} {retry}", at=at)

    def export_ending(self, task: TracedEnding) -> None:
        span = self.start_task(task.id, task.retry, task.specialist, task.traceparent, task.started_at)
        span.set_attribute("covey.task.state", task.state)
        if task.thread_id:
            span.set_attribute("gen_ai.conversation.id", task.thread_id)
        set_error(span, task.error_code)
        span.end(_nanoseconds(task.finished_at))

    def close(self) -> None:
        """Send what is pending. A collector that is away holds up no shutdown."""
        with suppress(TimedOut):
            run_detached(self._provider.shutdown, _FLUSH_SECONDS)


def traceparent_of(span: Span) -> str | None:
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier, trace.set_span_in_context(span, Context()))
    return carrier.get("traceparent")


def set_error(span: Span, code: str | None) -> None:
    """Only the code is given, since an error's message may quote a prompt."""
    if code:
        span.set_attribute("error.type", code)
        span.set_status(StatusCode.ERROR)


def _check_headers() -> None:
    """The SDK would log a header that it cannot read, with its secret, and go on without it."""
    logging.getLogger(parse_env_headers.__module__).disabled = True
    for name in ("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"):
        headers = filter(str.strip, os.getenv(name, "").split(","))
        if not all(parse_env_headers(header, liberal=True) for header in headers):
            raise SetupError(f"{name} cannot be read. Write it as name=value, with commas between.")


def _exporter() -> SpanExporter:
    name = next(filter(os.getenv, ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"]), "")
    protocol = os.getenv(name, "http/protobuf").strip()
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as OverGrpc

        return OverGrpc()
    if protocol != "http/protobuf":
        raise SetupError(f"{name} must be http/protobuf or grpc.")
    name = next(filter(os.getenv, ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"]))
    if urlsplit(os.environ[name].strip()).scheme not in ("http", "https"):
        raise SetupError(f"{name} must start with http:// or https://.")
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as OverHttp

    return OverHttp()


def _context_of(parent: str | None) -> Context:
    return _PROPAGATOR.extract({"traceparent": parent} if parent else {}, Context())


def _id_of(identity: str) -> int:
    return int.from_bytes(hashlib.blake2b(identity.encode(errors="replace"), digest_size=8).digest()) or 1


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
