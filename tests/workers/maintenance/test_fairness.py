"""Owners share a queue: a real router service, store and feeder, with the test in the place of broker and workers."""

import asyncio
from collections import Counter, deque

import pytest

from covey_core.api.submissions import TaskOptions
from covey_core.errors import Overloaded
from covey_core.messages import Message
from covey_core.settings import get_settings
from covey_core.tasks import Request, Result, Route
from covey_router import service
from covey_router.caller import Caller
from covey_router.tasks import service as task_service
from covey_router.tasks.intake import TaskSubmission
from covey_store.admin import fleet
from covey_store.database import Store
from covey_store.tasks import backlogs, lifecycle, queries
from covey_workers.maintenance.feeder import feed
from tests.conftest import ROSTER
from tests.servers import free_port

SLOTS = 4
QUEUE = "general"
REQUEST = Request(messages=[Message(role="user", content="Hi")])


class Queueing:
    def __init__(self, settings):
        self.messages = deque()
        self.store = Store(
            settings.store_url, on_commit=lambda notifications: self.messages.extend(notifications.dispatches)
        )
        self.routers = [service.Service(settings), service.Service(settings)]
        for router in self.routers:
            router.store.close()
            router.store = self.store
        worker = fleet.Worker(id="one", name="one", queues=[QUEUE], slots=SLOTS, ready=True)
        self.store.write(fleet.report_worker, worker, 600)

    def submit(self, owner, count=1, priority="interactive"):
        """Sends them all at once, to the routers in turn."""
        order = TaskSubmission(REQUEST, TaskOptions(specialist="echo", priority=priority))

        async def send():
            sending = (task_service.submit(self.routers[n % 2], Caller(owner), order) for n in range(count))
            return await asyncio.gather(*sending)

        return asyncio.run(send())

    def run_round(self):
        """One task length: every slot takes a message and runs it. Returns the tasks that ran."""
        claimed = []
        feed(self.store)
        while self.messages and len(claimed) < SLOTS:
            claim = lifecycle.ClaimRequest(self.messages.popleft().task_id, QUEUE, "one", 60)
            if task := self.store.write_batched(lifecycle.claim, claim):
                claimed.append(task)
        feed(self.store)
        for task in claimed:
            ending = lifecycle.Ending(lifecycle.Fence(task.id, task.attempt), Result(text="ok"))
            self.store.write_batched(lifecycle.finish, ending)
        return claimed

    def owners_of(self, rounds):
        return Counter(task.owner for _ in range(rounds) for task in self.run_round())


@pytest.fixture
def queueing(configure, database_url, monkeypatch):
    # A round stands for a slow task, and routers are to see each change at once.
    monkeypatch.setattr(backlogs, "RECENT_SECONDS", 0)
    monkeypatch.setattr(service, "_FRESH_FOR", 0)
    configure(COVEY_DATABASE_URL=database_url, COVEY_BROKER_URL=f"redis://127.0.0.1:{free_port()}")
    configure(COVEY_AGENTS_DIR=ROSTER, COVEY_AGENTS="echo", COVEY_MAX_QUEUED=100)
    running = Queueing(get_settings())
    yield running
    running.store.close()
    for router in running.routers:
        router.publisher.close()


def test_a_task_on_an_idle_queue_is_published_without_the_feeder(queueing):
    [task] = queueing.submit("ann")
    assert [message.task_id for message in queueing.messages] == [task.id]


def test_a_lone_owner_fills_every_slot_in_the_order_of_arrival(queueing):
    sent = [queueing.submit("ann")[0].id for _ in range(5 * SLOTS)]
    rounds = [{task.id for task in queueing.run_round()} for _ in range(5)]
    assert rounds == [set(sent[start : start + SLOTS]) for start in range(0, len(sent), SLOTS)]


def test_the_window_widens_while_tasks_are_quick(queueing, monkeypatch):
    monkeypatch.setattr(backlogs, "RECENT_SECONDS", 600)
    queueing.submit("ann", 50)
    queueing.owners_of(rounds=3)
    feed(queueing.store)
    assert len(queueing.messages) == SLOTS + 3 * SLOTS


@pytest.mark.parametrize("priority", ["interactive", "batch"])
@pytest.mark.parametrize("heavy", [["ann"], ["ann", "cy", "di"]])
def test_a_newcomer_starts_within_three_task_lengths(queueing, heavy, priority):
    for owner in heavy:
        queueing.submit(owner, 60, priority)
    queueing.submit("bob", 1, priority)
    assert queueing.owners_of(rounds=3)["bob"] == 1


def test_two_backlogs_are_served_alike(queueing):
    queueing.submit("ann", 100)
    queueing.submit("bob", 50)
    queueing.run_round()
    assert queueing.owners_of(rounds=10) == {"ann": 5 * SLOTS, "bob": 5 * SLOTS}


def test_a_backlog_that_is_already_in_the_broker_makes_way_and_runs_once(queueing):
    """As the children of one task are, or tasks whose timers end together."""
    flood = [lifecycle.NewTask(REQUEST, Route.named("echo"), QUEUE, "roster", owner="ann") for _ in range(40)]
    queueing.store.write(lifecycle.submit, flood)
    queueing.submit("bob")
    first = queueing.owners_of(rounds=2)
    assert first["bob"] == 1
    assert first + queueing.owners_of(rounds=12) == {"ann": 40, "bob": 1}


def test_only_the_owner_of_a_full_backlog_is_refused(queueing):
    queueing.submit("ann", 100)
    with pytest.raises(Overloaded, match="100 tasks of yours"):
        queueing.submit("ann")
    assert queueing.submit("bob")[0].state == "queued"


def test_a_held_task_is_shown_as_queued_with_its_place(queueing):
    queueing.submit("ann", 30)
    [last] = queueing.submit("ann")
    assert (last.waiting_for.reason, last.waiting_for.position) == ("queue", 31)

    queueing.submit("bob", 10)
    looked = asyncio.run(task_service.get(queueing.routers[0], "ann", last.id))
    assert (looked.waiting_for.reason, looked.waiting_for.position) == ("queue", 41)
    assert [(row.state, row.tasks) for row in queueing.store.read(queries.queue_depths)] == [("queued", 41)]
