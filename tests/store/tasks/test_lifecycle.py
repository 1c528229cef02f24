import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from covey_core.tasks import Error, Result, Route, Usage
from covey_store.database import Store
from covey_store.outbox import Step
from covey_store.tables.tasks import tasks
from covey_store.tasks import lifecycle, queries, search
from covey_store.tasks.lifecycle import Fence, Recording
from tests.store.tasks.moves import WAIT, claim, event_types, expire, finish, look, new_task, spawn, submit, trace


def test_of_many_deliveries_of_one_message_one_wins_the_claim(store):
    task_id = submit(store)
    with ThreadPoolExecutor(8) as pool:
        assert sum(map(bool, pool.map(lambda _: claim(store, task_id), range(24)))) == 1


def test_writers_that_read_first_wait_for_each_other_and_lose_no_update(store, database_url):
    task_id = submit(store)

    def count_one(connection):
        own = tasks.c.id == task_id
        calls = connection.scalar(sa.select(tasks.c.model_calls).where(own).with_for_update())
        connection.execute(tasks.update().where(own).values(model_calls=calls + 1))

    def keep_counting(_):
        with closing(Store(database_url)) as own:
            for _ in range(50):
                own.write(count_one)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(keep_counting, range(4)))
    assert look(store, task_id).usage.model_calls == 200


def test_a_worker_that_outlived_its_lease_changes_nothing(store):
    task_id = submit(store)
    stale = claim(store, task_id)
    expire(store, task_id)
    fresh = claim(store, task_id)
    assert store.write(lifecycle.record, [Recording(stale, "step", {}), Recording(fresh, "step", {})]) == [False, True]
    assert not finish(store, stale)
    assert not store.write(lifecycle.park, stale, WAIT)
    assert finish(store, fresh, Result(text="Fresh."))
    assert look(store, task_id).result.text == "Fresh."


def test_a_renewed_lease_is_not_rescued(store):
    fence = claim(store, submit(store))
    store.write(lambda connection: connection.execute(tasks.update().values(lease_until=0)))
    store.write(lifecycle.renew, [fence], 60)
    assert store.write(lifecycle.rescue_expired) == 0


def test_a_third_crash_fails_the_task_and_a_hand_back_is_no_crash(store):
    task_id = submit(store)
    for _ in range(5):
        assert store.write(lifecycle.hand_back, claim(store, task_id))
    for crash in range(3):
        assert (claim(store, task_id) is None) == (crash == 2)
        claim(store, task_id, suspect=True)
        expire(store, task_id)
    assert look(store, task_id).error.code == "worker_lost"


def test_a_child_that_ends_before_its_parent_parks_still_wakes_it(store):
    parent = claim(store, submit(store))
    assert finish(store, claim(store, spawn(store, parent)))
    store.write(lifecycle.park, parent, WAIT)
    assert look(store, parent.task_id).state == "queued"


def test_a_step_makes_one_child_however_often_it_is_replayed(store):
    parent = claim(store, submit(store))
    assert spawn(store, parent) == spawn(store, parent) != spawn(store, parent, "2")


def test_any_ending_cancels_the_descendants(store):
    parent = claim(store, submit(store))
    grandchild = spawn(store, child := claim(store, spawn(store, parent)))
    finish(store, parent, Error(code="x", message="x"))
    assert [look(store, each).state for each in (child.task_id, grandchild)] == ["cancelled", "cancelled"]


def test_usage_reaches_the_ancestors_and_an_unknown_price_is_not_zero(store):
    parent = claim(store, submit(store))
    child = claim(store, spawn(store, parent))
    used = [Usage(model_calls=1, input_tokens=5, cost=cost) for cost in (0.25, 0.5, None)]
    store.write(lifecycle.record, [Recording(child, "model_call", {}, usage=each) for each in used[:2]])
    assert look(store, parent.task_id).usage == Usage(model_calls=2, input_tokens=10, cost=0.75)
    store.write(lifecycle.record, [Recording(child, "model_call", {}, usage=used[2])])
    assert look(store, parent.task_id).usage.cost is None


def test_nul_surrogates_and_nan_are_stored_alike_on_every_database(store):
    fence = claim(store, task_id := submit(store, text="a\0b\ud800", metadata={"k\0": float("nan")}, thread_id="t\0"))
    awkward = {"z\ud800": ["\0", float("inf"), 0.1 + 0.2, 2**62, "\\u0000", "🐦"], "a": None}
    store.write(lifecycle.record, [Recording(fence, "step", {"v": awkward}, Step("1", "hash", {"value": awkward}))])
    finish(store, fence, Result(text="x\0", data=awkward))
    task, kept = look(store, task_id), {"z\ufffd": ["\ufffd", None, 0.1 + 0.2, 2**62, "\\u0000", "🐦"], "a": None}
    assert (task.summary, task.metadata, task.thread_id) == ("a\ufffdb\ufffd", {"k\ufffd": None}, "t\ufffd")
    assert list(task.result.data.items()) == list(kept.items())
    assert task.result.text == "x\ufffd"
    assert store.read(queries.get_steps, task_id)[0].outcome == {"value": kept}


def test_a_bad_write_fails_alone_and_its_error_holds_no_prompt(store):
    first = new_task("a secret prompt")
    store.write(lifecycle.submit, [first])
    with ThreadPoolExecutor(20) as pool:
        writes = [pool.submit(store.write, lifecycle.submit, [first if n == 10 else new_task()]) for n in range(20)]
    [error] = [each.exception() for each in writes if each.exception()]
    assert isinstance(error, sa.exc.IntegrityError)
    assert "secret" not in str(error)
    assert len(store.read(queries.list_tasks, "local", limit=50).tasks) == 20


def test_a_queued_task_knows_its_place_and_interactive_ones_are_ahead(store):
    ids = [submit(store, priority=priority) for priority in ("batch", "interactive", "interactive")]
    assert [store.read(queries.place_in_queue, look(store, each)) for each in ids] == [3, 1, 2]


def test_a_suspect_is_postponed_and_an_ordinary_task_is_not(store):
    suspect, ordinary = submit(store), submit(store)
    for _ in range(2):
        claim(store, suspect)
        expire(store, suspect)
    assert store.read(queries.is_queued_suspect, suspect)
    for task_id in (suspect, ordinary):
        store.write(lifecycle.postpone_suspect, task_id, -1)
    assert look(store, suspect).waiting_for.reason == "isolation"
    assert look(store, ordinary).state == "queued"
    assert store.write(lifecycle.publish_due) == 1


def test_a_stale_fence_cannot_spawn_hand_off_or_hand_back(store):
    task_id = submit(store)
    stale = claim(store, task_id)
    expire(store, task_id)
    fresh = claim(store, task_id)
    assert spawn(store, stale) is None
    assert not store.write(lifecycle.hand_off, stale, Route.named("b"), "other", ["a"])
    assert not store.write(lifecycle.hand_back, stale)
    assert not store.write(lifecycle.lock_held, stale)
    assert store.read(queries.still_held, [stale]) == set()
    assert store.read(queries.still_held, [stale, fresh]) == {(task_id, 2)}
    assert event_types(store, task_id) == ["routed", "claimed", "lease_expired", "claimed"]


def test_a_message_left_on_the_queue_of_an_earlier_leg_claims_nothing(store):
    task_id = submit(store)
    assert store.write(lifecycle.hand_off, claim(store, task_id), Route.named("b"), "other", ["a"])
    assert claim(store, task_id) is None
    assert look(store, task_id).route.specialist == "b"


def test_a_child_that_loses_its_worker_three_times_fails_and_wakes_its_parent(store):
    parent = claim(store, submit(store))
    child = spawn(store, parent)
    store.write(lifecycle.park, parent, WAIT)
    for _ in range(3):
        claim(store, child, suspect=True)
        expire(store, child)
    assert look(store, child).error.code == "worker_lost"
    assert look(store, parent.task_id).state == "queued"


def test_a_task_that_was_bad_from_the_start_cannot_be_retried(store):
    task_id = submit(store, error=Error(code="bad_row", message="It is empty."))
    assert not store.write(lifecycle.retry, task_id)
    assert event_types(store, task_id) == ["routed", "finished"]


def test_a_search_goes_on_from_where_its_page_stopped_looking(store, monkeypatch):
    monkeypatch.setattr(search, "SEARCHED_A_PAGE", 3)
    ids = [submit(store, text=text) for text in ("100% kea", "1000 kea", "tui", "tui", "tui", "100% kaka")]
    first = store.read(queries.list_tasks, "local", limit=9, text="100%")
    assert [task.id for task in first.tasks] == [ids[5]]
    second = store.read(queries.list_tasks, "local", limit=9, text="100%", before=first.next_cursor)
    assert [task.id for task in second.tasks] == [ids[0]]


@pytest.mark.parametrize("seed", range(6))
def test_any_interleaving_gives_each_task_one_outcome(store, seed):
    """A plain model of the lifecycle says what each call must answer. Stale fences are tried as often as good ones."""
    chance = random.Random(seed)
    state, attempt, crashes, woken, fences = {}, {}, {}, set(), []

    for _ in range(400):
        if sum(each in ("queued", "running", "waiting") for each in state.values()) < 3:
            state[task_id := submit(store)], attempt[task_id], crashes[task_id] = "queued", 0, 0
        task_id = chance.choice(list(state)[-5:])
        fence = chance.choice([each for each in fences if each.task_id == task_id][-2:] or [Fence(task_id, 0)])
        is_held = state[task_id] == "running" and fence.attempt == attempt[task_id]
        match chance.choices(["claim", "expire", "cancel", "park", "wake", "step", "finish"], [8, 3, 1, 3, 3, 3, 2])[0]:
            case "claim":
                won = claim(store, task_id, suspect=True)
                assert bool(won) == (state[task_id] == "queued")
                if won:
                    state[task_id], attempt[task_id] = "running", attempt[task_id] + 1
                    fences.append(won)
                    woken.discard(task_id)
            case "expire":
                expire(store, task_id)
                if state[task_id] == "running":
                    crashes[task_id] += 1
                    state[task_id] = "failed" if crashes[task_id] == 3 else "queued"
            case "cancel":
                is_open = state[task_id] in ("queued", "running", "waiting")
                assert store.write(lifecycle.cancel, [task_id]) == is_open
                state[task_id] = "cancelled" if is_open else state[task_id]
            case "park":
                assert store.write(lifecycle.park, fence, WAIT) == is_held
                if is_held:
                    state[task_id] = "queued" if task_id in woken else "waiting"
            case "wake":
                store.write(lifecycle.wake, task_id)
                woken.add(task_id)
                state[task_id] = "queued" if state[task_id] == "waiting" else state[task_id]
            case "step":
                assert store.write_batched(lifecycle.record, Recording(fence, "step", {})) == is_held
            case "finish":
                assert finish(store, fence) == is_held
                state[task_id] = "succeeded" if is_held else state[task_id]
        assert look(store, task_id).state == state[task_id]

    for task_id in state:
        events = trace(store, task_id)
        assert [event.seq for event in events] == list(range(1, len(events) + 1))
        assert [event for event in events if event.type == "finished"] == events[-1:] * look(store, task_id).state.ended
