"""MCP over HTTP, against a server whose lists, results and failures the test sets."""

import base64
import io
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PIL import Image

from covey.doctor import examine
from covey.testing import call
from covey_agents import loading
from covey_agents.tools.mcp_config import Server
from covey_agents.tools.mcp_names import Target, model_names
from covey_agents.tools.mcp_schemas import as_parameters
from covey_core.settings import get_settings
from covey_store.tasks import approvals
from tests.servers import wait_until

TEXT = {"type": "string"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session = self.headers.get("Mcp-Session-Id")
        if server.denies:
            self.reply(401)
        elif request["method"] == "initialize":
            server.sessions.add(session := secrets.token_hex(4))
            info = {"name": "shed", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
            self.reply(200, {"id": request["id"], "result": result}, session)
        elif session not in server.sessions:
            error = {"code": -32000, "message": "No such session."}
            self.reply(server.lost_status if session else 400, {"id": None, "error": error})
        elif "id" not in request:
            self.reply(202)
        elif request["method"] == "tools/list":
            self.reply(200, {"id": request["id"], "result": {"tools": server.tools}})
        else:
            self.answer_call(request, session)

    def answer_call(self, request, session):
        server, name = self.server, request["params"]["name"]
        server.calls.append((name, session))
        if server.after_call == "hang":
            server.released.wait(30)
        elif isinstance(server.after_call, int):
            self.reply(server.after_call)
        elif server.after_call != "drop":
            content = server.content or [{"type": "text", "text": f"ran {name}"}]
            self.reply(200, {"id": request["id"], "result": {"content": content}})

    def do_GET(self):
        self.reply(405)

    def do_DELETE(self):
        self.server.sessions.discard(self.headers["Mcp-Session-Id"])
        self.reply(200)

    def reply(self, status, body=None, session=None):
        data = json.dumps({"jsonrpc": "2.0", **body}).encode() if body else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if session:
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Shed(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.sessions, self.calls, self.released = set(), [], threading.Event()
        self.denies, self.lost_status, self.after_call, self.content = False, 404, None, None
        self.offer("water", "dig")

    def offer(self, *names):
        self.tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]

    def configure(self, name="shed", **keys):
        entry = {"url": f"http://127.0.0.1:{self.server_port}/{secrets.token_hex(4)}?key=hunter2", **keys}
        Path(".covey/mcp.json").write_text(json.dumps({"mcpServers": {name: entry}}))


@pytest.fixture
def shed(write_agent):
    write_agent("a", tools=["mcp:shed"])
    with Shed() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.configure()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def use(run_task, scripted):
    """Have the agent `a` call these tools in turn, and give the ended task."""

    def run(*names):
        scripted.script(*map(call, names), "Done.")
        return run_task("a", "Go.")[0]

    return run


def results(scripted):
    return [each["content"] for each in scripted.requests[-1]["messages"] if each["role"] == "tool"]


def offered(scripted):
    return {each["function"]["name"]: each["function"] for each in scripted.requests[-1].get("tools", ())}


def findings():
    found = []
    for finding in examine():
        if finding.part == "encoder":
            break
        if finding.part.startswith(("mcp", "agents")):
            found.append((finding.state, finding.message))
    return found


@pytest.fixture
def doctor(monkeypatch):
    monkeypatch.setattr("covey.doctor.get_encoder", lambda: None)
    return findings


@pytest.mark.parametrize("status", [404, 400])
def test_a_session_lost_at_a_restart_is_renewed_within_the_task(shed, run_task, scripted, status):
    def model(body):
        shed.sessions.clear()
        return "Done." if len(shed.calls) == 2 else call("shed__water")

    shed.lost_status = status
    scripted.script(model)
    run_task("a", "Go.")
    assert results(scripted) == ["ran water"] * 2
    assert len({session for _, session in shed.calls}) == 2


@pytest.mark.parametrize("ending", ["drop", 504, "hang"])
def test_an_unsafe_call_without_an_answer_is_never_sent_again(shed, use, ending):
    shed.configure(tool_timeouts={"water": 0.3})
    shed.after_call = ending
    assert use("shed__water").error.code == "outcome_unknown"
    assert len(shed.calls) == 1


def test_a_401_is_named_and_the_address_is_not(shed, use, scripted):
    shed.after_call = 401
    use("shed__water")
    assert "401 Unauthorized" in results(scripted)[0]
    shed.denies = True
    error = use("shed__water").error
    assert error.code == "mcp_unavailable"
    assert "401 Unauthorized" in error.message
    assert "hunter2" not in error.message


def test_a_server_that_never_answers_is_given_up_at_its_connect_timeout(shed, use):
    Path(".covey/mcp.json").write_text(json.dumps({"shed": {"command": "sleep", "args": [5], "connectTimeout": 0.2}}))
    assert "did not answer within 0.2 s" in use().error.message


def test_resources_and_links_are_read_and_what_is_left_out_is_said_even_after_a_wait(
    shed, bench, scripted, write_agent
):
    write_agent("a", tools=["mcp:shed"], approvals=["mcp:shed/dig"])
    shed.content = [
        {"type": "resource", "resource": {"uri": "notes://a", "text": "hook 47"}},
        {"type": "resource", "resource": {"uri": "notes://b", "blob": base64.b64encode(b"shelf 3").decode()}},
        {"type": "resource_link", "uri": "notes://c", "name": "Seeds"},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
    ]
    scripted.script(call("shed__water"), call("shed__dig"), "Done.")
    task_id = bench.submit("a", "Go.")
    assert bench.deliver() == "waiting"
    bench.store.write(approvals.decide, bench.task(task_id).waiting_for.approval_id, False, "local", None)
    [warning] = bench.finish(task_id)[0].result.warnings
    assert "audio/wav" in warning
    for words in ("hook 47", "shelf 3", "notes://c", "audio/wav"):
        assert words in results(scripted)[0]


@pytest.mark.parametrize("sees", [True, False])
def test_an_image_is_shown_to_a_model_that_sees_and_else_warned_of(shed, use, scripted, configure, sees):
    Path("covey.toml").write_text(f'[models."{get_settings().model}"]\nvision = {json.dumps(sees)}\n')
    configure()
    Image.new("RGB", (4, 4)).save(png := io.BytesIO(), "PNG")
    shed.content = [{"type": "image", "mimeType": "image/png", "data": base64.b64encode(png.getvalue()).decode()}]
    task = use("shed__water")
    assert ("data:image/" in json.dumps(scripted.requests[-1])) == sees
    assert bool(task.result.warnings) != sees


def test_odd_schemas_and_names_that_look_alike_spoil_no_tool(shed, use, scripted):
    shed.offer("a_b", "a.b")
    shed.tools[1]["inputSchema"] = {"anyOf": [{"properties": {"id": TEXT}}, {"properties": {"url": TEXT}}]}
    use("shed__a_b")
    plain, dotted = offered(scripted).values()
    assert plain["parameters"] == {"type": "object", "properties": {}}
    assert dotted["parameters"] == {"type": "object", "properties": {"id": TEXT, "url": TEXT}}
    use(dotted["name"])
    assert [name for name, _ in shed.calls] == ["a_b", "a.b"]


def test_alternatives_and_references_at_the_top_of_a_schema_are_merged():
    by_id = {"properties": {"kind": {"const": "id"}, "ids": {"type": "array"}}, "required": ["kind", "ids"]}
    by_url = {"properties": {"kind": {"const": "url"}, "url": TEXT}, "required": ["kind", "url"]}
    merged = as_parameters(
        {"allOf": [{"$ref": "#"}], "oneOf": [{"$ref": "#/$defs/Id"}, by_url], "$defs": {"Id": by_id}}
    )
    assert merged.keys() == {"type", "properties", "required", "description", "$defs"}
    assert merged["required"] == ["kind"]
    assert merged["properties"]["kind"] == {"anyOf": [{"const": "id"}, {"const": "url"}]}
    assert merged["properties"]["ids"] == {"type": "array", "items": {}}
    assert merged["description"] == "Give kind and ids; or kind and url."


def test_no_two_tools_get_one_name():
    tools = [Target("s", "x" * 70 + end) for end in "ab"] + [Target("a__b", "c"), Target("a", "b__c"), Target("s", "t")]
    names = set(model_names(tools, taken=["s__t"]).values())
    assert len(names - {"s__t"}) == len(tools)
    assert max(map(len, names)) == 64


def test_other_programs_entries_are_understood():
    assert Server.model_validate({"type": "streamableHttp", "serverUrl": "http://127.0.0.1"}).type == "http"
    server = Server.model_validate({"command": "x", "args": [1], "env": {"PORT": 3000, "ON": True}, "cwd": None})
    assert (server.filled().args, server.filled().env) == (["1"], {"PORT": "3000", "ON": "true"})


def test_a_disabled_server_is_left_alone_and_warned_of(shed, use, scripted, doctor):
    shed.configure(disabled=True, headers={"Authorization": "${NOT_SET}"})
    assert use().result.text == "Done."
    assert (offered(scripted), shed.sessions) == ({}, set())
    assert [state for state, _ in doctor()] == ["warning", "ok"]


@pytest.mark.parametrize(
    ("tools", "gated"),
    [
        (["think"], "thinc"),
        (["mcp:shed"], "mcp:sched"),
        (["mcp:shed"], "shed__dig"),
        (["mcp:shed/dig"], "mcp:shed/digg"),
        (["mcp:shed"], "browser_click"),
    ],
)
def test_a_misspelt_approval_is_an_error_in_the_file(shed, write_agent, tools, gated):
    write_agent("a", tools=tools, approvals=[gated])
    assert [error.key for error in loading.load(get_settings()).errors] == ["approvals"]


def test_a_misspelt_approval_that_only_the_server_can_tell_fails_the_task_and_the_doctor(
    shed, use, write_agent, doctor
):
    write_agent("a", tools=["mcp:shed"], approvals=["mcp:shed/digg"])
    error = use("shed__dig").error
    assert (error.code, shed.calls) == ("bad_setup", [])
    assert "Did you mean dig?" in error.message
    assert doctor() == [("ok", "Its tools are: water, dig."), ("failed", error.message)]


def test_a_misspelt_approval_in_a_roster_of_the_first_release_gates_the_whole_server(
    shed, bench, scripted, write_agent, monkeypatch
):
    write_agent("a", tools=["mcp:shed"], approvals=["mcp:shed/digg"])
    roster = loading.load_roster(get_settings())
    old = roster.agents["a"].model_copy(update={"tool_modules": None})
    monkeypatch.setattr("tests.bench.load_roster", lambda _: roster.model_copy(update={"agents": {"a": old}}))
    scripted.script(call("shed__dig"), "Done.")
    bench.submit("a", "Go.")
    assert (bench.deliver(), shed.calls) == ("waiting", [])


def test_the_doctor_fails_only_a_broken_server_that_an_agent_uses(shed, write_agent, doctor):
    shed.denies = True
    assert [state for state, _ in doctor()] == ["failed"]
    write_agent("a")
    assert [state for state, _ in doctor()] == ["warning"]


def test_each_task_can_have_a_session_that_ends_with_it(shed, use):
    shed.configure(session="task")
    for _ in range(2):
        assert use("shed__water", "shed__dig").result.warnings == []
    first, also_first, second, also_second = (session for _, session in shed.calls)
    assert first == also_first != second == also_second
    wait_until(lambda: not shed.sessions)


@pytest.mark.parametrize("cause", ["wait", "restart"])
def test_a_task_is_told_once_that_its_own_session_was_lost(shed, run_task, scripted, write_agent, bench, cause):
    shed.configure(session="task")
    write_agent("b")
    write_agent("a", tools=["mcp:shed"], subagents=["b"])
    pause = call("delegate", subagent="b", task="Go.") if cause == "wait" else call("nothing")
    turns = [call("shed__water"), pause, call("shed__dig"), call("shed__dig"), "Done."]
    if cause == "wait":
        write_agent("b", queue="elsewhere")

    def model(body):
        if body["messages"][0]["content"] == "b":
            return "Helped."
        turn = sum(each["role"] == "assistant" for each in body["messages"])
        if cause == "restart" and turn == 1:
            shed.sessions.clear()
        return turns[turn]

    scripted.script(model)
    task, _ = run_task("a", "Go.")
    assert "session_lost" in results(scripted)[2]
    assert [name for name, _ in shed.calls] == ["water", "dig"]
    [warning] = task.result.warnings
    assert "was lost" in warning


def test_browser_names_resolve_to_the_server_named_browser(shed, use, bench, scripted, write_agent):
    shed.configure("browser")
    shed.offer("browser_navigate", "browser_click")
    write_agent("a", tools=["browser_navigate"])
    use("browser_navigate")
    assert (list(offered(scripted)), results(scripted)) == (["browser_navigate"], ["ran browser_navigate"])

    write_agent("a", tools=["browser_control", "browser_session_start"], approvals=["browser_click"])
    scripted.script(call("browser__browser_navigate"), call("browser__browser_click"), "Done.")
    bench.submit("a", "Go.")
    assert bench.deliver() == "waiting"
    assert [name for name, _ in shed.calls] == ["browser_navigate"] * 2
