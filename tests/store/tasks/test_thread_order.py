"""The messages of one thread run one after another, however each of them ends."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from covey_core.tasks import Error, Result, Wait
from covey_store.database import Store
from covey_store.tasks import lifecycle, queries, thread_order, threads
from covey_store.tasks.thread_order import Thread
from tests.servers import wait_until
from tests.store.tasks.moves import claim, event_types, expire, finish, look, new_task, submit

BOOM = Error(code="agent_error", message="Boom.")


def states(store, *task_ids):
    return [look(store, task_id).state for task_id in task_ids]


def crash_for_good(store, task_id):
    for _ in range(lifecycle.MAX_CRASHES):
        assert claim(store, task_id, suspect=True)
        expire(store, task_id)


ENDINGS = {
    "success": lambda store, task_id: finish(store, claim(store, task_id)),
    "failure": lambda store, task_id: finish(store, claim(store, task_id), BOOM),
    "cancellation": lambda store, task_id: store.write(lifecycle.cancel, [task_id]),
    "crashes": crash_for_good,
}


def test_any_ending_starts_the_next_message_and_only_that(store):
    for name, end in ENDINGS.items():
        first, second, third = (submit(store, thread_id=name) for _ in range(3))
        assert states(store, first, second, third) == ["queued", "waiting", "waiting"]
        assert claim(store, second) is None
        end(store, first)
        assert states(store, second, third) == ["queued", "waiting"], name
        assert claim(store, second)
        assert event_types(store, second) == ["routed", "waiting", "claimed"]


def test_a_message_waits_on_while_the_earlier_one_is_rescued_or_parked_and_says_why(store):
    first, second, third = (submit(store, thread_id="t") for _ in range(3))
    claim(store, first)
    expire(store, first)
    store.write(lifecycle.park, claim(store, first), Wait(reason="approval", message="It needs an approval."))
    assert states(store, second, third) == ["waiting", "waiting"]
    wait = store.read(thread_order.wait_of, Thread("local", "t"), third)
    assert (wait.reason, wait.position) == ("thread", 2)
    assert first in wait.message
    assert wait.message.endswith("It needs an approval.")


def test_cancelling_a_waiting_message_lets_none_jump_ahead(store):
    first, second, third = (submit(store, thread_id="t") for _ in range(3))
    store.write(lifecycle.cancel, [second])
    assert states(store, first, third) == ["queued", "waiting"]
    finish(store, claim(store, first))
    assert states(store, second, third) == ["cancelled", "queued"]


def test_messages_wait_for_a_retried_one_too(store):
    first, second, third = (submit(store, thread_id="t") for _ in range(3))
    finish(store, claim(store, first), BOOM)
    store.write(lifecycle.retry, first)
    finish(store, claim(store, second))
    assert states(store, third) == ["waiting"]
    finish(store, claim(store, first))
    assert states(store, third) == ["queued"]


def test_other_threads_other_owners_and_bad_rows_hold_nothing_up(store):
    submit(store, thread_id="t", owner="ann")
    submit(store, thread_id="t", error=BOOM)
    assert states(store, submit(store, thread_id="t"), submit(store, thread_id="u"), submit(store)) == ["queued"] * 3


def test_forgetting_a_thread_frees_its_waiting_messages(store):
    task_ids = [submit(store, thread_id="t") for _ in range(3)]
    assert store.write(threads.forget, "local", "t") == 3
    assert states(store, *task_ids) == ["queued"] * 3


def test_rows_stored_together_take_turns_and_go_through_the_feeder(store):
    rows = [new_task(thread_id="t", batch_id="b", line=line) for line in range(3)]
    store.write(lifecycle.submit, rows)
    for row in rows:
        assert store.write(lifecycle.publish, [each.id for each in rows]) == 1
        assert finish(store, claim(store, row.id))


@pytest.mark.parametrize("per_commit", [1, 5])
def test_positions_turns_and_history_have_one_order_whatever_the_ids(store, monkeypatch, per_commit):
    monkeypatch.setattr(threads, "MAX_TURNS", 3)
    sent = [new_task(f"msg{n}", thread_id="t", id=f"task_{id}") for n, id in enumerate("52413")]
    stored = []
    for start in range(0, len(sent), per_commit):
        stored += store.write(lifecycle.submit, sent[start : start + per_commit])
    assert [new.waiting_for.position for new in stored[1:]] == [1, 2, 3, 4]
    waits = [store.read(thread_order.wait_of, Thread("local", "t"), new.id) for new in sent[1:]]
    assert [wait.position for wait in waits] == [1, 2, 3, 4]
    times = [new.created_at for new in stored]
    assert times == sorted(set(times))
    for new in sent:
        assert finish(store, claim(store, new.id))
    history = store.read(threads.history, "local", "t", store.read(queries.clock))
    assert [message.content for message in history[::2]] == ["msg2", "msg3", "msg4"]


def test_a_router_with_a_slow_clock_does_not_reorder_a_thread(store):
    sent = []
    for text, task_id in [("one", "task_3"), ("two", "task_2"), ("three", "task_1")]:
        store.write(lifecycle.submit, [new_task(text, thread_id="t", id=task_id)])
        sent.append(task_id)
    for task_id in sent:
        finish(store, claim(store, task_id))
    history = store.read(threads.history, "local", "t", store.read(queries.clock))
    assert [message.content for message in history[::2]] == ["one", "two", "three"]


@pytest.mark.full
def test_with_several_routers_and_workers_each_message_sees_all_before_it(store, database_url):
    def converse(_):
        with closing(Store(database_url)) as own:
            for _ in range(8):
                task_id = submit(own, thread_id="t")
                fence = wait_until(lambda: claim(own, task_id))  # noqa: B023
                seen = own.read(threads.history, "local", "t", own.read(queries.clock))
                finish(own, fence, Result(text=str(len(seen) // 2)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(converse, range(4)))
    history = store.read(threads.history, "local", "t", store.read(queries.clock))
    assert [int(message.content) for message in history[1::2]] == list(range(32))
