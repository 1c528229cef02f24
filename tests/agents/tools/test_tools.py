"""MCP servers, the workspace, and approvals."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from covey.fleet.ports import is_listening
from covey.testing import call
from covey_agents.tools.mcp_config import Server
from covey_core.errors import Conflict
from covey_store.tasks import approvals, lifecycle
from tests.bench import of_type
from tests.fleets import Home
from tests.servers import free_port, wait_until

SERVER = str(Path(__file__).with_name("mcp_server.py"))
PYTHON = shlex.quote(sys.executable)


@pytest.fixture
def use(run_task, scripted):
    """Have the agent `a` make one tool call. Gives what the model was told, or the task's error."""

    def run(tool, **arguments):
        scripted.script(call(tool, **arguments), "Done.")
        task, _ = run_task("a", "Go.")
        return task.error.code if task.error else scripted.requests[-1]["messages"][-1]["content"]

    return run


@pytest.fixture
def workspace(tmp_path, configure):
    (folder := tmp_path / "work").mkdir()
    configure(COVEY_WORKSPACE=folder)
    return folder


def test_a_stdio_server_gets_its_own_variables_obeys_the_allowlist_and_may_die(use, write_agent, configure):
    configure(GIVEN="yes")
    server = {"command": sys.executable, "args": [SERVER], "env": {"OWN": "${GIVEN}${NO:-!}"}}
    write_agent("../mcp.json", json.dumps({"mcpServers": {"local": server}}))
    write_agent("a", tools=["mcp:local/variable"])
    assert [use("local__variable", name=name) for name in ("OWN", "OPENAI_API_KEY")] == ["yes!", "unset"]
    assert "tool_denied" in use("local__die")
    write_agent("a", tools=["mcp:local"])
    assert use("local__die") == "outcome_unknown"
    assert use("local__variable", name="OWN") == "yes!"


def test_an_mcp_call_is_cancelled_at_its_timeout_and_the_connection_lives_on(use, write_agent, tmp_path):
    server = {"command": sys.executable, "args": [SERVER], "timeout": 1.5}
    write_agent("../mcp.json", json.dumps({"slow": server}))
    write_agent("a", tools=["mcp:slow"])
    assert "tool_timeout" in use("slow__hang", mark=str(tmp_path / "cancelled"))
    wait_until((tmp_path / "cancelled").exists)
    assert use("slow__variable", name="OWN") == "unset"


def test_a_variable_that_is_set_but_empty_fills_in_nothing(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EMPTY", "")
    (tmp_path / ".env").write_text("BLANK=\nQUOTED='a\"b'\n", encoding="utf-8-sig")
    server = Server(command="run", args=["${EMPTY}", "${BLANK}", "${BLANK:-default}", "${QUOTED}"])
    assert server.filled().args == ["", "", "default", 'a"b']


def test_an_http_server_is_used_and_its_absence_is_a_clear_error(use, write_agent):
    port = free_port()
    write_agent("../mcp.json", json.dumps({"remote": {"type": "http", "url": f"http://127.0.0.1:{port}/mcp"}}))
    write_agent("a", tools=["mcp:remote"])
    assert use("remote__variable", name="OWN") == "mcp_unavailable"
    with Home(OWN="remote") as home:
        home.spawn(SERVER, port, program=[sys.executable])
        wait_until(lambda: is_listening(port))
        assert use("remote__variable", name="OWN") == "remote"
        assert use("remote__die") == "outcome_unknown"


def test_workspace_tools_are_off_until_a_workspace_is_named(use, write_agent):
    write_agent("a", tools=["code_search", "command_execute"])
    assert "tool_denied" in use("code_search", pattern="x")


def test_a_search_stays_in_the_workspace_and_out_of_hidden_files(workspace, use, write_agent):
    write_agent("a", tools=["code_search", "git_status"])
    for path in (workspace / "a.py", workspace / ".env", workspace.parent / "outside"):
        path.write_text("token = 1\n")
    (workspace / "link").symlink_to(workspace.parent / "outside")
    assert json.loads(use("code_search", pattern="tok.n"))["matches"] == ["a.py:1: token = 1"]
    assert "bad_arguments" in use("code_search", pattern="token", path="..")
    subprocess.run(["git", "init", "-q", workspace], check=True)
    assert "?? a.py" in use("git_status")


def test_a_command_has_no_shell_no_secrets_and_no_life_past_its_timeout(workspace, use, write_agent):
    free = {"tools": ["command_execute"], "approvals": {"command_execute": False}}
    write_agent("a", **free, commandTimeout=1000, blockedCommands=["touch", "git push"])
    assert "OPENAI" not in use("command_execute", command="env")
    assert "$HOME" in use("command_execute", command="echo $HOME")
    for command in ("/usr/bin/touch a", "env touch a", "git push origin"):
        assert "command_blocked" in use("command_execute", command=command)
    assert "no shell" in use("command_execute", command="echo a > b")
    assert "command_timeout" in use("command_execute", command="sh -c 'sleep 60 & echo $! > pid; wait'")
    pid = int((workspace / "pid").read_text())
    wait_until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")
    write_agent("a", **free, allowScriptExecution=False)
    assert "command_blocked" in use("command_execute", command=f"{PYTHON} -c 1")


@pytest.fixture
def waiting(workspace, bench, store, scripted, write_agent):
    def start():
        write_agent("a", tools=["command_execute"])
        scripted.script(call("command_execute", command="sh -c 'echo ran >> log; [ ! -e hang ] || sleep 3'"), "Done.")
        task_id = bench.submit("a", "Go.")
        assert bench.deliver() == "waiting"
        assert not (workspace / "log").exists()
        return task_id, bench.task(task_id).waiting_for.approval_id

    return start


def test_the_approved_call_runs_once(waiting, bench, store, workspace):
    task_id, approval = waiting()
    assert "echo ran" in store.read(approvals.pending)[0].arguments["command"]
    bench.store.write(approvals.decide, approval, True, "local", None)
    with pytest.raises(Conflict):
        bench.store.write(approvals.decide, approval, False, "local", None)
    task, events = bench.finish(task_id)
    assert (task.result.text, (workspace / "log").read_text()) == ("Done.", "ran\n")
    assert of_type(events, "tool_call")[0].decided_by == "local"


def test_an_approval_is_used_up_even_if_its_call_was_cut_off(waiting, bench, store, workspace):
    task_id, approval = waiting()
    (workspace / "hang").touch()
    bench.store.write(approvals.decide, approval, True, "local", None)
    bench.deliver_in_background()
    wait_until((workspace / "log").exists)
    bench.crash(task_id)
    assert bench.finish(task_id)[0].error.code == "outcome_unknown"
    bench.store.write(lifecycle.retry, task_id)
    assert bench.deliver() == "waiting"
    assert bench.task(task_id).waiting_for.approval_id != approval
    assert (workspace / "log").read_text() == "ran\n"


@pytest.mark.parametrize("ending", ["refused", "expired"])
def test_a_refused_or_expired_call_never_runs_and_the_model_is_told(
    waiting, bench, store, scripted, workspace, configure, ending
):
    configure(COVEY_APPROVAL_SECONDS=0.5 if ending == "expired" else 60)
    task_id, approval = waiting()
    if ending == "refused":
        bench.store.write(approvals.decide, approval, False, "local", "Too risky.")
    assert bench.finish(task_id)[0].result.text == "Done."
    assert not (workspace / "log").exists()
    assert f"approval_{ending}" in scripted.requests[-1]["messages"][-1]["content"]
