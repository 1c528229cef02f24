"""Keeping to one core: when a worker does it, and that neither its tasks nor its children can tell."""

import asyncio
import json
import multiprocessing
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from covey.testing import call
from covey_workers import cores
from covey_workers.cores import Cores, Load, Pinning, choose_core
from tests.paths import ROOT
from tests.servers import wait_until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="workers are pinned only on Linux")

REPORT = "import os; print((sorted(os.sched_getaffinity(0)), os.sched_getscheduler(0)))"
REPORTER = [sys.executable, "-I", "-S", "-c", REPORT]


@pytest.mark.parametrize(
    ("current", "load", "chosen"),
    [
        pytest.param(None, Load(200, 0.8, {0: 0.9, 1: 0.3}), 1, id="busy: the quietest core"),
        pytest.param(0, Load(200, 0.8, {0: 0.9, 1: 0.3}), 0, id="its own use does not crowd it out"),
        pytest.param(0, Load(200, 0.5, {0: 0.9, 1: 0.2}), 0, id="a small difference is not worth a move"),
        pytest.param(0, Load(10, 0.1, {0: 0.9, 1: 0.3}), None, id="few tasks"),
        pytest.param(0, Load(45, 1.0, {0: 1.0, 1: 0.3}), None, id="heavy tasks"),
        pytest.param(None, Load(200, 0.8, {0: 0, 1: 0}), None, id="the machine reports zeros"),
        pytest.param(None, Load(200, 0.8, {}), None, id="the machine reports nothing"),
    ],
)
def test_only_a_worker_with_many_light_tasks_keeps_to_a_core(current, load, chosen):
    assert {choose_core(current, load) for _ in range(100)} == {chosen}


def test_a_crowded_worker_moves_only_some_of_the_time():
    crowded = Load(200, 0.4, {0: 1.0, 1: 0.0})
    assert {choose_core(0, crowded) for _ in range(100)} == {0, 1}


def test_two_busy_workers_do_not_stay_on_one_core_while_another_idles():
    shared = Load(100, 0.5, {0: 1.0, 1: 0.4})
    assert {choose_core(0, shared) for _ in range(100)} == {0, 1}


def placement(pid=0):
    """The cores and the scheduler of a process, or of the calling thread."""
    return str((sorted(os.sched_getaffinity(pid)), os.sched_getscheduler(pid)))


@linux_only
def test_a_worker_is_pinned_while_it_is_busy_and_unpinned_afterwards():
    stock = placement()
    worker = Cores()

    def is_pinned_after_a_busy_spell():
        for _ in range(1000):
            worker.count_run()
        until = time.process_time() + 0.03
        while time.process_time() < until:
            pass
        worker.adjust()
        return os.sched_getscheduler(0) == os.SCHED_BATCH

    try:
        wait_until(is_pinned_after_a_busy_spell)
        assert len(os.sched_getaffinity(0)) == 1
    finally:
        worker.adjust()
    assert placement() == stock


@pytest.fixture(scope="module")
def pinning():
    """One for all the tests, since its hooks last as long as the process."""
    return Pinning()


@pytest.fixture
def pin(pinning, monkeypatch):
    """Call it to pin the test's process. No thread is still exempt because of an earlier test."""
    monkeypatch.setattr(cores, "EXEMPT_SECONDS", 0)
    pinning._exempt_until.clear()
    stock = placement()

    def keep_to_one_core():
        pinning.keep_to(min(pinning.allowed))
        assert placement() != stock

    yield keep_to_one_core
    pinning.keep_to(None)


def by_subprocess():
    return subprocess.check_output(REPORTER, text=True)


def by_os_system():
    os.system(f"{shlex.join(REPORTER)} > report")
    return Path("report").read_text()


def by_posix_spawn():
    to_file = (os.POSIX_SPAWN_OPEN, 1, "report", os.O_WRONLY | os.O_CREAT, 0o600)
    os.waitpid(os.posix_spawn(sys.executable, REPORTER, os.environ, file_actions=[to_file]), 0)
    return Path("report").read_text()


def by_asyncio():
    async def run():
        process = await asyncio.create_subprocess_exec(*REPORTER, stdout=subprocess.PIPE)
        output, _ = await process.communicate()
        return output.decode()

    return asyncio.run(run())


def by_multiprocessing(method):
    child = multiprocessing.get_context(method).Process(target=time.sleep, args=(60,))
    child.start()
    try:
        return placement(child.pid)
    finally:
        child.kill()
        child.join()


@linux_only
@pytest.mark.parametrize(
    "start",
    [
        by_subprocess,
        by_os_system,
        by_posix_spawn,
        by_asyncio,
        pytest.param(lambda: by_multiprocessing("fork"), id="fork"),
        pytest.param(lambda: by_multiprocessing("spawn"), id="spawn"),
        pytest.param(lambda: by_multiprocessing("forkserver"), id="forkserver"),
    ],
)
def test_a_child_of_a_pinned_thread_is_not_pinned(pin, start):
    stock = placement()
    pin()
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(placement).result() != stock
        assert thread.submit(start).result().strip() == stock


@linux_only
def test_a_thread_that_starts_a_child_is_pinned_again_only_after_a_while(pin, pinning, monkeypatch):
    stock = placement()
    pin()
    by_subprocess()
    pin()  # The exemption has run out.
    monkeypatch.setattr(cores, "EXEMPT_SECONDS", 600)
    by_subprocess()
    pinning.keep_to(pinning.core)
    assert placement() == stock


@linux_only
def test_a_command_gives_a_pinned_worker_what_it_gives_a_stock_one(
    pin, run_task, scripted, write_agent, configure, tmp_path
):
    configure(COVEY_WORKSPACE=tmp_path)
    write_agent("runner", tools=["command_execute"], approvals={"command_execute": False})

    def run():
        scripted.script(call("command_execute", command=shlex.join(REPORTER)), "Done.")
        task, events = run_task("runner", "Go.")
        return task.result.text, [event.type for event in events], scripted.requests[-1]["messages"][-1]["content"]

    stock = run()
    assert placement() in stock[-1]
    pin()
    assert run() == stock


@linux_only
def test_an_mcp_server_of_a_pinned_worker_is_not_pinned(pin, run_task, scripted, write_agent, tmp_path):
    program = str(ROOT / "tests/agents/tools/mcp_server.py")
    server = {"command": sys.executable, "args": [program], "env": {"OWN": str(tmp_path)}}
    write_agent("../mcp.json", json.dumps({"mcpServers": {"placed": server}}))
    write_agent("caller", tools=["mcp:placed/variable"])
    scripted.script(call("placed__variable", name="OWN"), "Done.")
    stock = placement()
    pin()
    run_task("caller", "Go.")
    living = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    [child] = [child for child in living if child.environ().get("OWN") == str(tmp_path)]
    try:
        assert placement(child.pid) == stock
    finally:
        child.kill()
