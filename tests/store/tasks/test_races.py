"""Two processes change one task, budget or approval in overlapping transactions. Each race is run in both orders."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
import sqlalchemy as sa

from covey_core.errors import Conflict
from covey_core.tasks import Budget, Error, Result
from covey_store.database import Store
from covey_store.outbox import Outbox
from covey_store.tables.tasks import approvals as approval_rows
from covey_store.tables.tasks import tasks
from covey_store.tasks import approvals, budgets, lifecycle, queries
from covey_store.tasks.lifecycle import ClaimRequest, Ending
from tests.servers import wait_until
from tests.store.tasks.moves import WAIT, claim, event_types, execute, expire, finish, look, new_task, spawn, submit

BLOCKED = sa.text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


@pytest.fixture
def race(store, database_url):
    """`race(first, second)` runs two writes on separate stores, and gives both results.

    The first keeps its transaction open until the second has finished or waits for one of its locks. SQLite does not
    show who waits, and lets no second writer begin, so there the first commits once the second has been sent.
    """

    def is_blocked():
        return store.engine.dialect.name == "sqlite" or store.read(lambda connection: connection.scalar(BLOCKED))

    def run(first, second):
        has_acted, may_commit = threading.Event(), threading.Event()
        tries = []

        def first_left_open(connection):
            tries.append("first")
            result = first(connection)
            Outbox.of(connection).flush(connection)
            has_acted.set()
            assert may_commit.wait(30)
            return result

        def second_counted(connection):
            tries.append("second")
            return second(connection)

        with closing(Store(database_url)) as other, ThreadPoolExecutor(2) as pool:
            earlier = pool.submit(store.write, first_left_open)
            assert has_acted.wait(30), earlier.exception(0)
            later = pool.submit(other.write, second_counted)
            try:
                wait_until(lambda: later.done() or is_blocked())
            finally:
                may_commit.set()
            results = earlier.result(), later.result()
        assert tries == ["first", "second"], "The store tried a write again, as it does after a deadlock."
        return results

    return run


def claiming(task_id, worker):
    return lambda connection: lifecycle.claim(connection, [ClaimRequest(task_id, "q", worker, 60)])[0]


def finishing(fence):
    return lambda connection: lifecycle.finish(connection, [Ending(fence, Result(text="Done."))])[0]


def cancelling(task_id):
    return partial(lifecycle.cancel, task_ids=[task_id])


def spawning(fence):
    child = new_task(ancestors=[*fence.ancestors, fence.task_id], parent_step="1")
    return partial(lifecycle.spawn, fence=fence, child=child)


def parking(fence):
    return partial(lifecycle.park, fence=fence, wait=WAIT)


def renewing(fence):
    return partial(lifecycle.renew, fences=[fence], lease=60)


def asking(fence):
    return partial(approvals.ask, fence=fence, step="1", tool="launch", arguments={}, seconds=60)


def approving(approval):
    return partial(approvals.decide, id=approval.id, approved=True, by="operator", note=None)


def overdue(store, crashes=0):
    """The fence of a running task whose lease has run out, and that nobody has rescued yet."""
    task_id = submit(store)
    for _ in range(crashes):
        claim(store, task_id)
        expire(store, task_id)
    fence = claim(store, task_id, suspect=True)
    execute(store, tasks.update().values(lease_until=0))
    return fence


def test_of_two_claims_the_first_wins(store, race):
    task_id = submit(store)
    won, lost = race(claiming(task_id, "one"), claiming(task_id, "two"))
    assert won.worker == "one"
    assert lost is None
    assert event_types(store, task_id) == ["routed", "claimed"]


def test_a_result_that_comes_during_a_cancellation_is_dropped(store, race):
    fence = claim(store, submit(store))
    assert race(cancelling(fence.task_id), finishing(fence)) == (True, False)
    assert look(store, fence.task_id).state == "cancelled"
    assert event_types(store, fence.task_id).count("finished") == 1


def test_a_cancellation_that_comes_during_a_finish_changes_nothing(store, race):
    fence = claim(store, submit(store))
    assert race(finishing(fence), cancelling(fence.task_id)) == (True, False)
    assert look(store, fence.task_id).state == "succeeded"
    assert event_types(store, fence.task_id).count("finished") == 1


def test_a_child_that_is_finishing_keeps_its_result_when_its_parent_is_cancelled(store, race):
    parent = claim(store, submit(store))
    child = claim(store, spawn(store, parent))
    assert race(finishing(child), cancelling(parent.task_id)) == (True, True)
    assert look(store, child.task_id).state == "succeeded"


def test_a_child_cannot_finish_while_its_parent_is_being_cancelled(store, race):
    parent = claim(store, submit(store))
    child = claim(store, spawn(store, parent))
    assert race(cancelling(parent.task_id), finishing(child)) == (True, False)
    assert look(store, child.task_id).state == "cancelled"


@pytest.mark.parametrize("depth", [1, 2])
def test_a_child_that_is_being_made_is_cancelled_with_its_ancestor(store, race, depth):
    root = claim(store, submit(store))
    parent = root if depth == 1 else claim(store, spawn(store, root))
    child_id, _ = race(spawning(parent), cancelling(root.task_id))
    assert look(store, child_id).state == "cancelled"


def test_a_parent_that_is_being_cancelled_makes_no_child(store, race):
    parent = claim(store, submit(store))
    assert race(cancelling(parent.task_id), spawning(parent)) == (True, None)
    assert len(store.read(queries.list_tasks, "local", limit=9).tasks) == 1


def test_a_wake_that_comes_during_the_parking_is_not_lost(store, race):
    fence = claim(store, submit(store))
    race(parking(fence), partial(lifecycle.wake, task_id=fence.task_id))
    assert look(store, fence.task_id).state == "queued"


def test_a_task_that_parks_during_a_wake_is_queued_at_once(store, race):
    fence = claim(store, submit(store))
    race(partial(lifecycle.wake, task_id=fence.task_id), parking(fence))
    assert look(store, fence.task_id).state == "queued"


@pytest.mark.parametrize("crashes", [0, 2])
def test_a_lease_that_is_being_renewed_is_not_rescued(store, race, crashes):
    fence = overdue(store, crashes)
    _, rescued = race(renewing(fence), lifecycle.rescue_expired)
    assert rescued == 0
    assert finish(store, fence)


@pytest.mark.parametrize(("crashes", "state"), [(0, "queued"), (2, "failed")])
def test_a_task_that_is_being_rescued_is_not_renewed(store, race, crashes, state):
    fence = overdue(store, crashes)
    race(lifecycle.rescue_expired, renewing(fence))
    assert not finish(store, fence)
    assert look(store, fence.task_id).state == state


@pytest.mark.parametrize("crashes", [0, 2])
def test_two_sweepers_count_one_crash(store, race, crashes):
    overdue(store, crashes)
    assert race(lifecycle.rescue_expired, lifecycle.rescue_expired) == (1, 0)
    assert store.read(lambda connection: connection.scalar(sa.select(tasks.c.crashes))) == crashes + 1


def test_two_retries_open_a_task_once(store, race):
    fence = claim(store, submit(store))
    finish(store, fence, Error(code="x", message="x"))
    retrying = partial(lifecycle.retry, task_id=fence.task_id)
    assert race(retrying, retrying) == (True, False)
    assert event_types(store, fence.task_id) == ["routed", "claimed", "finished", "retried"]


def test_an_approval_given_at_the_last_moment_does_not_expire(store, race):
    fence = claim(store, submit(store))
    approval = store.write(asking(fence))

    def approve_as_time_runs_out(connection):
        approving(approval)(connection)
        connection.execute(approval_rows.update().values(expires_at=0))

    _, seen_by_worker = race(approve_as_time_runs_out, asking(fence))
    assert seen_by_worker.state == "approved"


def test_an_approval_that_the_worker_is_expiring_cannot_be_given(store, race):
    fence = claim(store, submit(store))
    approval = store.write(asking(fence))

    def expire_as_time_runs_out(connection):
        connection.execute(approval_rows.update().values(expires_at=0))
        asking(fence)(connection)

    with pytest.raises(Conflict, match="already expired"):
        race(expire_as_time_runs_out, approving(approval))
    assert store.write(asking(fence)).state == "expired"


def test_of_two_decisions_the_first_stands(store, race):
    fence = claim(store, submit(store))
    approval = store.write(asking(fence))
    with pytest.raises(Conflict, match="already refused"):
        race(partial(approving(approval), approved=False), approving(approval))


def test_two_reservations_cannot_both_take_the_last_of_a_budget(store, race):
    budget_id = store.write(budgets.create, Budget(tokens=100))

    def reserving(call):
        fence = claim(store, submit(store))
        sizes = {"input_tokens": 10, "output_tokens": 50, "prices": None}
        return partial(budgets.reserve, budget_ids=[budget_id], fence=fence, call=call, **sizes)

    rooms = race(reserving("one"), reserving("two"))
    assert [room.answer for room in rooms] == ["granted", "busy"]


def submitting(task):
    return lambda connection: lifecycle.submit(connection, [task])


def test_of_two_messages_sent_to_a_thread_at_once_the_second_waits(store, race):
    first, second = new_task(thread_id="t"), new_task(thread_id="t")
    race(submitting(first), submitting(second))
    assert [look(store, task.id).state for task in (first, second)] == ["queued", "waiting"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_message_sent_as_the_one_before_it_ends_is_not_left_waiting(store, race, order):
    fence, message = claim(store, submit(store, thread_id="t")), new_task(thread_id="t")
    race(*[finishing(fence), submitting(message)][::order])
    assert look(store, message.id).state == "queued"


@pytest.mark.parametrize("order", [1, -1])
def test_a_message_cancelled_as_its_turn_comes_passes_the_turn_on(store, race, order):
    first, second, third = (submit(store, thread_id="t") for _ in range(3))
    race(*[finishing(claim(store, first)), lambda connection: lifecycle.cancel(connection, [second])][::order])
    assert [look(store, task_id).state for task_id in (second, third)] == ["cancelled", "queued"]
