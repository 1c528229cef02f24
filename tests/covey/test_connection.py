import json
import signal
import sys

import pytest

from tests.fleets import Fleet, Home
from tests.servers import wait_until

ASK = ["ask", "What is the scientific name of the kakapo?", "--specialist", "taxonomy", "--json"]
HOLD = """
import sys, time
from covey.connection import connect
with connect(workers=sys.argv[1] == "workers") as client:
    print("connected", client.url, flush=True)
    time.sleep(100)
"""


@pytest.fixture
def home():
    with Home(COVEY_AGENTS="taxonomy,chat") as home:
        yield home


def hold(home, needs="workers", **options):
    """A command that stays inside `connect`."""
    process = home.spawn(needs, program=[sys.executable, "-c", HOLD], **options)
    wait_until(lambda: "connected" in process.output.read_text() or process.poll() is not None)
    assert process.poll() is None, home.logs()
    return process


@pytest.mark.full
def test_two_commands_at_once_in_a_new_home_both_answer_and_leave_nothing(home):
    for command in [home.spawn(*ASK), home.spawn(*ASK)]:
        assert command.wait(120) == 0, home.logs()
        assert "Strigops" in command.output.read_text()
    assert home.processes() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.full
def test_a_temporary_fleet_ends_with_its_command(home, number):
    command = hold(home)
    assert any("worker" in process.cmdline() for process in home.processes() if process.pid != command.pid)
    command.send_signal(number)
    wait_until(lambda: not home.processes(), what="the fleet to end")


def test_a_command_that_runs_no_task_gets_no_worker(home):
    hold(home, "nothing")
    words = {word for process in home.processes() for word in process.cmdline()}
    assert "router" in words
    assert "worker" not in words


def test_a_command_uses_the_fleet_of_its_home_or_the_one_it_is_told_of(home):
    with Fleet(COVEY_AGENTS="taxonomy,chat") as fleet:
        assert fleet.url in hold(fleet).output.read_text()
        task = json.loads(home.run(*ASK, env={"COVEY_URL": fleet.url}).stdout)
        assert fleet.http.get(f"/v1/tasks/{task['id']}").json()["state"] == "succeeded"
        assert not home.home.exists()


def test_a_child_that_cannot_start_gives_its_own_error(home):
    server = home.folder / "redis-server"
    server.write_text('#!/bin/sh\n[ "$1" = --version ] && echo v=7.0.0 && exit\necho "libssl is missing"\nexit 1\n')
    server.chmod(0o755)
    done = home.run(*ASK, check=False, env={"PATH": str(home.folder)})
    assert done.returncode != 0
    assert "libssl is missing" in done.stderr
    assert "Traceback" not in done.stderr
