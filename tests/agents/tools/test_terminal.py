"""`background_terminal`, and that no process outlives its task or its worker."""

import json
import subprocess
import sys

import psutil
import pytest

from covey.testing import call
from covey_store.tasks import approvals, lifecycle
from covey_workers.runtime.resources import ParkedResources
from tests.servers import wait_until

SERVE = "sh -c 'env; sleep 60 & echo $! > pid; echo ready; wait'"
HOLDER = f"""
import pathlib, shlex, time
from covey_agents.tools.processes import Process
process = Process(shlex.split({SERVE!r}), pathlib.Path.cwd())
time.sleep(60)
"""


def started(folder):
    """The id of the process that `SERVE` leaves in the background."""
    file = folder / "pid"
    return int(wait_until(lambda: file.exists() and file.read_text().strip()))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def play(tmp_path, configure, write_agent, scripted):
    """Script a model that starts `SERVE` and then makes these calls. A dict is one for that same session."""
    configure(COVEY_WORKSPACE=tmp_path)
    write_agent("a", tools=["background_terminal", "command_execute"])
    told = []

    def script(*turns):
        def model(body):
            told[:] = [each["content"] for each in body["messages"] if each["role"] == "tool"]
            if not told:
                return call("background_terminal", command=SERVE, wait_ms=0)
            started(tmp_path)
            turn = [*turns, "Done."][len(told) - 1]
            if type(turn) is dict and turn.keys() <= {"stop", "wait_ms", "offset"}:
                return call("background_terminal", session_id=json.loads(told[0])["session_id"], **turn)
            return turn

        scripted.script(model)
        return told

    return script


def approve_and_run(bench, task_id):
    bench.store.write(approvals.decide, bench.task(task_id).waiting_for.approval_id, True, "local", None)
    return bench.deliver()


def start(bench):
    task_id = bench.submit("a", "Go.")
    assert bench.deliver() == "waiting"
    return task_id


def test_only_the_start_needs_approval_and_a_process_can_be_read_and_stopped(play, bench, tmp_path):
    told = play({"wait_ms": 200}, {"stop": True, "offset": 10**6})
    task_id = start(bench)
    assert not (tmp_path / "pid").exists()
    assert approve_and_run(bench, task_id) == "succeeded"
    _, read, stopped = map(json.loads, told)
    assert read["status"] == "running"
    assert read["output"].endswith("ready\n")
    assert f"HOME={tmp_path}" in read["output"]
    assert "OPENAI" not in read["output"]
    assert (stopped["status"], stopped["output"]) == ("stopped", "")


def test_a_process_lives_through_a_wait_and_ends_with_its_task(play, bench, tmp_path):
    told = play(call("command_execute", command="true"), {"wait_ms": 0})
    task_id = start(bench)
    assert approve_and_run(bench, task_id) == "waiting"
    bench.worker.parked_resources.release_unwanted()
    assert approve_and_run(bench, task_id) == "succeeded"
    assert json.loads(told[-1])["status"] == "running"
    wait_until(lambda: not is_running(started(tmp_path)), timeout=10)


def test_a_process_ends_when_its_waiting_task_is_cancelled(play, bench, tmp_path):
    play(call("command_execute", command="true"))
    task_id = start(bench)
    approve_and_run(bench, task_id)
    assert is_running(started(tmp_path))
    bench.store.write(lifecycle.cancel, [task_id])
    bench.worker.parked_resources.release_unwanted()
    wait_until(lambda: not is_running(started(tmp_path)), timeout=10)


def test_a_process_left_on_another_worker_is_reported_as_lost_and_killed_there(play, bench, tmp_path):
    told = play(call("command_execute", command="true"), {}, call("command_execute", command="false"))
    task_id = start(bench)
    approve_and_run(bench, task_id)
    left_behind = bench.worker.parked_resources
    bench.worker.name, bench.worker.parked_resources = "other", ParkedResources("other", bench.store)
    assert approve_and_run(bench, task_id) == "waiting"
    assert json.loads(told[-1])["status"] == "lost"
    left_behind.release_unwanted()
    wait_until(lambda: not is_running(started(tmp_path)), timeout=10)
    approve_and_run(bench, task_id)
    [warning] = bench.task(task_id).result.warnings
    assert "was lost" in warning


def test_a_lost_process_is_warned_of_even_if_nobody_reads_it(play, bench):
    play(call("command_execute", command="true"))
    task_id = start(bench)
    approve_and_run(bench, task_id)
    left_behind = bench.worker.parked_resources
    bench.worker.parked_resources = ParkedResources("bench", bench.store)
    approve_and_run(bench, task_id)
    left_behind.release_unwanted()
    [warning] = bench.task(task_id).result.warnings
    assert "term-1 was lost" in warning


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"command": "env rm nothing"}, "command_blocked"),
        ({"command": "echo a | cat"}, "bad_arguments"),
        ({"session_id": "made-up"}, "bad_arguments"),
        ({}, "bad_arguments"),
    ],
)
def test_a_bad_call_is_refused(play, run_task, scripted, write_agent, arguments, code):
    write_agent("a", tools=["background_terminal"], approvals={"background_terminal": False})
    scripted.script(call("background_terminal", **arguments), "Done.")
    run_task("a", "Go.")
    assert code in scripted.requests[-1]["messages"][-1]["content"]


def test_a_process_does_not_outlive_a_worker_that_is_killed_outright(tmp_path):
    with subprocess.Popen([sys.executable, "-c", HOLDER], cwd=tmp_path) as holder:
        try:
            pid = started(tmp_path)
            assert is_running(pid)
        finally:
            holder.kill()
    wait_until(lambda: not is_running(pid), timeout=10)
