import os
import signal
import sys

import psutil
import pytest

from covey.fleet import supervisor
from covey.fleet.supervisor import Program, Supervisor
from covey_core.errors import SetupError
from tests.servers import wait_until


def python(name, code, **options):
    return Program(name, [sys.executable, "-S", "-u", "-c", f"import os, signal, sys, time\n{code}"], **options)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def reports():
    return []


@pytest.fixture
def parent(reports):
    parent = Supervisor(os.environ, reports.append)
    yield parent
    parent.stop()


def test_a_child_that_fails_to_start_gives_this_runs_error(parent, tmp_path):
    log = tmp_path / "log"
    log.write_text("an error of last week\n")
    parent.start(python("router", "sys.exit('no such table')"), log)
    with pytest.raises(SetupError, match="router exited with status 1:\nno such table\n"):
        wait_until(lambda: parent.tend(persist=False))


def test_a_child_that_keeps_being_killed_is_given_up_on(parent, reports, tmp_path):
    parent.start(python("worker", "os.kill(os.getpid(), 9)"), tmp_path / "log")
    with pytest.raises(SetupError, match="signal 9"):
        wait_until(lambda: parent.tend(persist=False))
    assert len(reports) == 2


def test_a_lasting_fleet_keeps_restarting_a_failing_child(parent, reports, tmp_path):
    parent.start(python("worker", "sys.exit(1)"), tmp_path / "log")
    wait_until(lambda: parent.tend(persist=True) or len(reports) > supervisor.MOST_QUICK_DEATHS)
    assert "worker exited with status 1" in reports[-1]


def test_what_a_dead_child_started_goes_with_it(parent, tmp_path):
    log = tmp_path / "log"
    parent.start(python("worker", "if pid := os.fork(): print(pid)\ntime.sleep(100)"), log)
    grandchild = int(wait_until(log.read_text))
    os.kill(parent.pids["worker"], signal.SIGKILL)
    wait_until(lambda: parent.tend(persist=True) or is_gone(grandchild))


def test_a_child_that_ignores_sigterm_is_killed(parent, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "KILL_AFTER_SECONDS", 0.1)
    log = tmp_path / "log"
    parent.start(python("worker", "signal.signal(15, signal.SIG_IGN); print('deaf'); time.sleep(100)"), log)
    wait_until(log.read_text)
    pid = parent.pids["worker"]
    parent.stop()
    assert not psutil.pid_exists(pid)


def test_the_broker_outlives_the_workers_that_need_it_to_stop(parent, tmp_path):
    log = tmp_path / "log"
    code = "signal.signal(15, lambda *_: (time.sleep({}), sys.exit({!r}))); print('up'); time.sleep(100)"
    parent.start(python("broker", code.format(0, "broker"), stops_last=True), log)
    parent.start(python("worker", code.format(0.2, "worker")), log)
    wait_until(lambda: log.read_text().count("up") == 2)
    parent.stop()
    assert log.read_text().split()[-2:] == ["worker", "broker"]


def test_a_long_log_is_set_aside(parent, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "LOG_BYTES", 100)
    log = tmp_path / "worker.log"
    parent.start(python("worker", "os.write(1, b'x' * 200); time.sleep(100)"), log)
    wait_until(log.read_text)
    parent.tend(persist=True)
    assert (log.read_text(), (tmp_path / "worker.log.1").read_text()) == ("", "x" * 200)
