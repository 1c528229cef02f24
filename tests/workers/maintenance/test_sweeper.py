"""The sweeper moves the tasks that nothing else would."""

import pytest
from redis import RedisError

from covey_core.errors import Unavailable
from covey_core.tasks import Wait
from covey_store.tasks import lifecycle
from covey_workers.maintenance import sweeper as sweeper_module
from covey_workers.maintenance.sweeper import Sweeper


@pytest.fixture
def new_sweeper(bench, monkeypatch):
    monkeypatch.setattr(sweeper_module, "_GRACE_AT_START", 0)

    def build(depth=lambda *_: len(bench.messages), lease_seconds=600):
        return Sweeper(bench.store, depth, lease_seconds)

    return build


def sweep(sweeper, times):
    for _ in range(times):
        sweeper.sweep()


def claimed_task(bench, lease_seconds):
    task_id = bench.submit("chat", "Hello")
    request = lifecycle.ClaimRequest(task_id, bench.messages.popleft().queue, "worker", lease_seconds)
    claimed = bench.store.write_batched(lifecycle.claim, request)
    return lifecycle.Fence(task_id, claimed.attempt)


def test_it_resends_what_was_lost_and_never_a_backlog(bench, store, new_sweeper):
    ids = [bench.submit("chat", "Hello") for _ in range(5)]
    sweeper = new_sweeper()
    sweep(sweeper, 3)
    assert len(bench.messages) == 5
    bench.messages.popleft()
    bench.messages.popleft()
    sweep(sweeper, 4)
    assert sorted(message.task_id for message in bench.messages) == ids
    assert {message.number for message in list(bench.messages)[-2:]} == {2}


def test_a_message_that_is_missed_only_once_is_not_resent(bench, new_sweeper):
    bench.submit("chat", "Hello")
    depths = iter([0, 1, 0, 1])
    sweep(new_sweeper(depth=lambda *_: next(depths)), 4)
    assert len(bench.messages) == 1


def test_nothing_is_resent_while_the_broker_is_away(bench, new_sweeper):
    def away(*_):
        raise RedisError

    bench.submit("chat", "Hello")
    sweep(new_sweeper(depth=away), 3)
    assert len(bench.messages) == 1


@pytest.mark.parametrize(("seconds", "state"), [(-1, "queued"), (600, "waiting")])
def test_a_parked_task_is_queued_when_it_is_due(bench, new_sweeper, seconds, state):
    fence = claimed_task(bench, 600)
    bench.store.write(lifecycle.park, fence, Wait(reason="retry", message="It waits."), seconds)
    new_sweeper().sweep()
    assert bench.task(fence.task_id).state == state


@pytest.mark.parametrize(("lease_seconds", "state"), [(-1, "queued"), (600, "running")])
def test_a_running_task_is_rescued_when_its_lease_has_expired(bench, new_sweeper, lease_seconds, state):
    fence = claimed_task(bench, lease_seconds)
    new_sweeper().sweep()
    assert bench.task(fence.task_id).state == state


@pytest.mark.parametrize(("lease_seconds", "state"), [(600, "running"), (0, "queued")])
def test_after_a_store_outage_workers_get_one_lease_to_renew(bench, new_sweeper, monkeypatch, lease_seconds, state):
    def away(*_):
        raise Unavailable("The store cannot be reached.")

    fence = claimed_task(bench, -1)
    sweeper = new_sweeper(lease_seconds=lease_seconds)
    with monkeypatch.context() as outage:
        outage.setattr(bench.store, "read", away)
        sweeper.sweep()
    sweeper.sweep()
    assert bench.task(fence.task_id).state == state
