"""OpenTelemetry traces, which are off unless an endpoint is set. Nothing of the SDK is imported until then."""

import os
from contextvars import ContextVar
from typing import TYPE_CHECKING

from covey_core.settings import read_dotenv

if TYPE_CHECKING:
    from covey_core.telemetry.spans import Spans

traceparent: ContextVar[str | None] = ContextVar("traceparent", default=None)
"""The span under which a task that is made here belongs: in a router the caller's, in a worker the running one."""


def open_spans(process: str) -> "Spans | None":
    """This process's exporter of spans, if OpenTelemetry's variables ask for one. They may be in `.env`."""
    for name, value in read_dotenv().items():
        if name.startswith("OTEL_"):
            os.environ.setdefault(name, value)
    has_endpoint = os.getenv("OTEL_EXPORTER_OTLP_ENDPOINT") or os.getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    is_off = os.getenv("OTEL_SDK_DISABLED", "").lower() == "true" or os.getenv("OTEL_TRACES_EXPORTER") == "none"
    if not has_endpoint or is_off:
        return None
    from covey_core.telemetry.spans import Spans

    return Spans(process)
