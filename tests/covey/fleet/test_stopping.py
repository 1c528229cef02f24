"""A fleet that is asked to stop hands its tasks back, so that none is counted as crashed."""

import os
import signal
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa

from covey.testing import hang
from covey_store.database import Store
from covey_store.tables.tasks import tasks
from tests.fleets import Fleet, Home
from tests.servers import wait_until

TASKS = 40
COMMAND = f"""
import os, time
from covey.connection import connect

os.setsid()
with connect() as client:
    for number in range({TASKS}):
        client.submit(f"Hello {{number}}", specialist="chat")
    time.sleep(100)
"""


@pytest.fixture
def model(scripted):
    return scripted.script(lambda body: hang())


def states(home):
    """Each task's state and crashes. One that is left `running` will be counted as crashed at the next start."""
    query = sa.select(tasks.c.state, tasks.c.crashes)
    with closing(Store(f"sqlite:///{home.home}/covey.db")) as store:
        return [tuple(row) for row in store.read(lambda connection: connection.execute(query).all())]


def start_slow_calls(fleet, model, specialist="chat"):
    for number in range(TASKS):
        fleet.client.submit(f"Hello {number}", specialist=specialist)
    model.wait_for(TASKS)


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_calls_that_outlast_the_stop_of_covey_up_are_handed_back(model, number):
    with Fleet(**model.env, COVEY_AGENTS="chat") as fleet:
        start_slow_calls(fleet, model)
        assert fleet.stop(number) == 0
        assert states(fleet) == [("queued", 0)] * TASKS


def test_a_second_ctrl_c_hands_them_back_too(model):
    with Fleet(**model.env, COVEY_AGENTS="chat") as fleet:
        start_slow_calls(fleet, model)
        fleet.process.send_signal(signal.SIGINT)
        wait_until(lambda: "Warm shutdown" in fleet.logs(), what="the worker to begin stopping")
        assert fleet.stop(signal.SIGINT) == 0
        assert states(fleet) == [("queued", 0)] * TASKS


@pytest.mark.full
def test_a_worker_run_by_hand_hands_them_back_on_a_second_ctrl_c(model, write_agent):
    folder = write_agent("boxed", queue="sandbox", dedicated=True).parent
    with Fleet(**model.env, COVEY_AGENTS_DIR=folder, COVEY_AGENTS="boxed") as fleet:
        worker = fleet.spawn("worker", "--queues", "sandbox")
        start_slow_calls(fleet, model, "boxed")
        wait_until(lambda: fleet.client.specialists()[0].workers)
        worker.send_signal(signal.SIGINT)
        wait_until(lambda: not fleet.client.specialists()[0].workers, what="the worker to begin stopping")
        worker.send_signal(signal.SIGINT)
        worker.wait(30)
        assert states(fleet) == [("queued", 0)] * TASKS


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_group_of_a_command_has_its_temporary_fleet_hand_them_back(model, number):
    with Home(**model.env, COVEY_AGENTS="chat") as home:
        command = home.spawn("-c", COMMAND, program=[sys.executable])
        model.wait_for(TASKS, timeout=90)
        os.killpg(command.pid, number)
        command.wait(60)
        wait_until(lambda: not home.processes(), what="the fleet to end")
        assert states(home) == [("queued", 0)] * TASKS
