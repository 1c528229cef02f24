"""Spans, as a collector on loopback receives them from a real fleet."""

from contextlib import contextmanager

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from covey.testing import ScriptedModel, call, hang
from tests.fleets import Fleet
from tests.servers import wait_until

pytestmark = pytest.mark.full
TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
AGENTS = '''
import covey

@covey.tool
def count(shelf: str) -> str:
    """Count a shelf."""
    return f"Twelve on {shelf}."

class Counter(covey.Agent):
    purpose = "Counts."
    tools = [count]

class Boss(covey.Agent):
    purpose = "Delegates."
    subagents = ["counter"]

    def respond(self, ctx):
        return ctx.child("counter", ctx.request.text).result
'''


@pytest.fixture
def traced(site, write_agent, tmp_path):
    """`with traced(**variables) as fleet`. `fleet.spans` fills with what the collector is sent."""
    spans = []

    def collect(handler):
        sent = ExportTraceServiceRequest.FromString(handler.rfile.read(int(handler.headers["content-length"])))
        spans.extend(span for each in sent.resource_spans for scope in each.scope_spans for span in scope.spans)
        handler.send_response(200)
        handler.end_headers()

    site.routes["/v1/traces"] = collect
    agents = {"COVEY_AGENTS_DIR": write_agent("team.py", AGENTS).parent, "COVEY_AGENTS": "boss,counter"}
    exporting = {"OTEL_EXPORTER_OTLP_ENDPOINT": site.url, "OTEL_BSP_SCHEDULE_DELAY": 20}

    @contextmanager
    def start(**variables):
        with ScriptedModel() as model, Fleet(**model.env, **agents, **exporting, **variables) as fleet:
            fleet.model, fleet.spans = model, spans
            yield fleet

    return start


def submit(fleet):
    body, headers = {"input": "hush, count it", "specialist": "boss"}, {"traceparent": f"00-{TRACE}-{CALLER}-01"}
    return fleet.http.post("/v1/tasks", json=body, headers=headers).json()["id"]


def test_one_trace_follows_a_request_through_a_crash_with_no_prompt_and_no_span_twice(traced):
    with traced(COVEY_LEASE_SECONDS=2) as fleet:
        fleet.model.script(call("count", shelf="hush shelf"), hang(), "Twelve, hush.")
        task_id = submit(fleet)
        wait_until(lambda: fleet.model.count == 2 and any(span.name == "execute_tool count" for span in fleet.spans))
        fleet.kill("worker")
        assert fleet.client.wait(task_id, 90).state == "succeeded"
        fleet.stop()

    names = {span.span_id: span.name.split(" ")[0] if "chat" in span.name else span.name for span in fleet.spans}
    assert len(names) == len(fleet.spans)
    assert {span.trace_id.hex() for span in fleet.spans} == {TRACE}
    names[bytes.fromhex(CALLER)] = "caller"
    assert sorted((names[span.parent_span_id], names[span.span_id]) for span in fleet.spans) == [
        ("caller", "route"),
        ("invoke_agent boss", "invoke_agent counter"),
        ("invoke_agent counter", "chat"),
        ("invoke_agent counter", "chat"),
        ("invoke_agent counter", "execute_tool count"),
        ("route", "invoke_agent boss"),
    ]
    chat = next(span for span in fleet.spans if span.name.startswith("chat"))
    assert {"gen_ai.request.model", "gen_ai.usage.input_tokens"} <= {each.key for each in chat.attributes}
    assert "hush" not in str(fleet.spans)


def test_prompts_are_sent_when_asked_for_and_the_trace_command_shows_them(traced):
    with traced(OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="true") as fleet:
        fleet.model.script(call("count", shelf="top"), "A dozen.")
        task_id = submit(fleet)
        fleet.client.wait(task_id, 60)
        short, full = (fleet.run("trace", task_id, *flags).stdout for flags in ((), ("--full",)))
        fleet.stop()
    for text in ("user: hush, count it", "tool: Twelve on top.", "reply: A dozen."):
        assert (text in short, text in full) == (False, True)
    assert all(text in str(fleet.spans) for text in ("hush, count it", "Twelve on top.", "A dozen."))
