import io
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from covey_core.api.batches import NewBatch
from covey_core.errors import Conflict
from covey_core.messages import Message
from covey_core.tasks import Error, Request, Result, Route, Wait
from covey_store import schema
from covey_store.admin import fleet
from covey_store.batches import batches, files
from covey_store.database import create_engine
from covey_store.tables.tasks import tasks
from covey_store.tasks import lifecycle
from covey_workers.maintenance.feeder import feed

t = tasks.c


def add_worker(store, name, queues, slots, alive_for=600):
    worker = fleet.Worker(id=name, name=name, queues=queues, slots=slots, ready=True)
    store.write(fleet.report_worker, worker, alive_for)


def add_rows(connection, batch_id, cursor, rows):
    if moved := batches.advance(connection, batch_id, cursor, len(rows)):
        lifecycle.submit(connection, rows)
    return moved


def new_rows(batch_id, queues, first=1, owner="local"):
    request = Request(messages=[Message(role="user", content="Sora")])
    route = Route(specialist="any", method="named", confidence=1, reason="")
    return [
        lifecycle.NewTask(request, route, queue, "roster", owner=owner, priority="batch", batch_id=batch_id, line=line)
        for line, queue in enumerate(queues, first)
    ]


def add_batch(store, queues, total=None, owner="local"):
    file_id = files.upload(store, owner, "rows.txt", "batch", io.BytesIO(b"Sora"))
    batch_id = store.write(batches.create, owner, NewBatch(input_file_id=file_id))
    store.write(batches.accept, batch_id, total or len(queues), [], [])
    assert store.write(add_rows, batch_id, 0, new_rows(batch_id, queues, owner=owner))
    return batch_id


def released(store):
    query = sa.select(tasks).where(t.published_at.is_not(None), t.finished_at.is_(None)).order_by(t.line)
    return store.read(lambda connection: connection.execute(query).all())


def end(store, rows, outcome=None):
    for row in rows:
        claimed = store.write_batched(lifecycle.claim, lifecycle.ClaimRequest(row.id, row.queue, "worker", 60))
        assert store.write_batched(
            lifecycle.finish, lifecycle.Ending(lifecycle.Fence(row.id, claimed.attempt), outcome or Result(text="ok"))
        )


def in_broker(store):
    return [task for task in released(store) if task.state == "queued"]


def claim(store, task):
    claimed = store.write_batched(lifecycle.claim, lifecycle.ClaimRequest(task.id, task.queue, "worker", 60))
    return lifecycle.Fence(task.id, claimed.attempt, task.ancestors or ())


def park(store, tasks, reason, seconds=3600):
    for task in tasks:
        store.write(lifecycle.park, claim(store, task), Wait(reason=reason, message="It waits."), seconds)


def delegate(store, parents, queue, children=1):
    """Each parent runs, starts children, and parks."""
    for parent in parents:
        fence = claim(store, parent)
        [row] = new_rows(None, [queue])
        for step in range(children):
            family = {"ancestors": [*fence.ancestors, parent.id], "parent_step": str(step)}
            child = lifecycle.NewTask(row.request, row.route, queue, "roster", priority="batch", **family)
            store.write(lifecycle.spawn, fence, child)
        store.write(lifecycle.park, fence, Wait(reason="child", message="It waits."))


def describe(store, batch_id):
    return store.read(batches.describe, "local", batch_id)


def test_feeders_running_at_once_fill_four_fifths_of_the_live_slots_in_order(store):
    add_worker(store, "one", ["a"], 10)
    add_worker(store, "dead", ["a"], 100, alive_for=-1)
    add_batch(store, ["a"] * 30)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(feed, [store] * 8))
    assert [row.line for row in released(store)] == list(range(1, 9))

    end(store, released(store)[:3])
    store.write_batched(lifecycle.claim, lifecycle.ClaimRequest(released(store)[0].id, "a", "worker", 60))
    feed(store)
    assert [row.line for row in released(store)] == list(range(4, 12))


def test_queues_of_one_worker_share_its_window_and_another_pool_has_its_own(store):
    add_worker(store, "both", ["a", "b"], 10)
    add_worker(store, "alone", ["c"], 1)
    add_batch(store, ["a"] * 20 + ["b"] * 20 + ["c"] * 20)
    feed(store)
    assert Counter(row.queue for row in released(store)) == {"a": 4, "b": 4, "c": 1}


def test_a_later_batch_gets_its_share_as_places_come_free(store):
    add_worker(store, "one", ["a"], 10)
    first = add_batch(store, ["a"] * 30)
    feed(store)
    second = add_batch(store, ["a"] * 30)
    end(store, released(store)[:4])
    feed(store)
    assert Counter(row.batch_id for row in released(store)) == {first: 4, second: 4}


def test_a_batch_ends_only_when_every_row_is_in_and_has_ended(store):
    add_worker(store, "one", ["a"], 10)
    batch_id = add_batch(store, ["a"], total=2)
    feed(store)
    end(store, released(store))
    feed(store)
    assert describe(store, batch_id).status == "in_progress"

    store.write(add_rows, batch_id, 1, new_rows(batch_id, ["a"], first=2))
    feed(store)
    end(store, released(store), Error(code="tool_error", message="No."))
    feed(store)
    batch = describe(store, batch_id)
    assert (batch.status, batch.request_counts.completed, batch.request_counts.failed) == ("completed", 1, 1)
    assert batch.output_file_id
    assert batch.error_file_id
    assert batch.completed_at


def test_a_chunk_from_a_router_that_fell_behind_is_refused(store):
    batch_id = add_batch(store, ["a"] * 2, total=4)
    assert not store.write(add_rows, batch_id, 0, new_rows(batch_id, ["a"] * 2))
    assert len(store.read(batches.tasks_after, batch_id, 0, 10)) == 2


def test_one_router_holds_a_batch_until_its_lease_runs_out(store):
    batch_id = add_batch(store, ["a"], total=2)
    assert store.write(batches.take_lease, batch_id, "first", 600)
    assert not store.write(batches.take_lease, batch_id, "second", 600)
    assert store.read(batches.needing_router, "second") == []
    store.write(batches.take_lease, batch_id, "first", -1)
    assert [row.id for row in store.read(batches.needing_router, "second")] == [batch_id]


def test_a_retry_goes_through_the_window_and_takes_only_the_failed_rows(store):
    add_worker(store, "one", ["a"], 10)
    batch_id = add_batch(store, ["a"] * 4)
    feed(store)
    end(store, released(store)[:1])
    with pytest.raises(Conflict, match="nothing to retry"):
        store.write(batches.start_retrying, "local", batch_id)
    end(store, released(store), Error(code="tool_error", message="No."))
    feed(store)

    store.write(batches.start_retrying, "local", batch_id)
    feed(store)
    assert describe(store, batch_id).status == "in_progress"
    store.write(batches.retry_rows, batch_id, 0, 2)
    store.write(batches.retry_rows, batch_id, 3, 2)
    assert released(store) == []
    feed(store)
    assert [row.line for row in released(store)] == [2, 3, 4]
    end(store, released(store))
    feed(store)
    batch = describe(store, batch_id)
    assert (batch.status, batch.request_counts.completed, batch.error_file_id) == ("completed", 4, None)


def test_a_cancelling_batch_is_fed_no_more(store):
    add_worker(store, "one", ["a"], 2)
    batch_id = add_batch(store, ["a"] * 3, total=5)
    feed(store)
    end(store, released(store))
    store.write(batches.start_cancelling, "local", batch_id)
    feed(store)
    assert released(store) == []
    for _ in range(3):
        store.write(batches.cancel_rows, batch_id, 1)
    batch = describe(store, batch_id)
    assert (batch.status, batch.request_counts.completed, batch.request_counts.cancelled) == ("cancelled", 1, 4)


@pytest.mark.parametrize("reason", ["approval", "timer"])
def test_rows_that_wait_for_a_person_or_a_time_hold_no_place(store, reason):
    add_worker(store, "one", ["a"], 10)
    add_batch(store, ["a"] * 30)
    feed(store)
    park(store, in_broker(store), reason)
    feed(store)
    assert [row.line for row in in_broker(store)] == list(range(9, 17))


@pytest.mark.parametrize("reason", ["rate_limit", "cool_down", "retry", "budget"])
def test_throttled_rows_hold_back_their_own_batch_and_no_other(store, reason):
    add_worker(store, "one", ["a"], 10)
    add_batch(store, ["a"] * 30)
    feed(store)
    park(store, in_broker(store), reason)
    feed(store)
    assert in_broker(store) == []

    other = add_batch(store, ["a"] * 30)
    feed(store)
    assert Counter(row.batch_id for row in in_broker(store)) == {other: 8}


def test_rows_that_wake_together_go_through_the_window_before_new_rows(store):
    add_worker(store, "one", ["a"], 10)
    add_batch(store, ["a"] * 30)
    for _ in range(3):
        feed(store)
        park(store, in_broker(store), "timer", seconds=-1)
    store.write(lifecycle.publish_due)
    feed(store)
    assert [row.line for row in in_broker(store)] == list(range(1, 9))


def test_children_and_grandchildren_of_rows_take_places_of_the_share_before_new_rows(store):
    add_worker(store, "one", ["a"], 10)
    add_batch(store, ["a"] * 30)
    feed(store)
    for depth in (1, 2):
        delegate(store, in_broker(store), "a", children=3)
        feed(store)
        assert len(in_broker(store)) == 8
        assert all(1 <= len(task.ancestors or ()) <= depth for task in in_broker(store))


def test_a_row_whose_child_waits_for_approval_holds_no_place(store):
    add_worker(store, "one", ["a"], 10)
    add_batch(store, ["a"] * 30)
    feed(store)
    delegate(store, in_broker(store), "a")
    feed(store)
    park(store, in_broker(store), "approval")
    feed(store)
    assert [row.line for row in in_broker(store)] == list(range(9, 17))


def test_no_row_starts_while_a_window_of_children_waits_for_another_pool(store):
    add_worker(store, "wide", ["a"], 10)
    add_worker(store, "narrow", ["b"], 2)
    add_batch(store, ["a"] * 30)
    feed(store)
    delegate(store, in_broker(store), "b")
    feed(store)
    assert [task.queue for task in in_broker(store)] == ["b"]


def test_parents_and_children_get_through_a_window_of_one(store):
    add_worker(store, "one", ["a"], 1)
    batch_id = add_batch(store, ["a"] * 3)
    for _ in range(3 * 3):
        feed(store)
        [task] = in_broker(store)
        if task.batch_id and task.attempt == 0:
            delegate(store, [task], "a")
        else:
            end(store, [task])
    feed(store)
    assert describe(store, batch_id).status == "completed"


def test_an_owner_gains_no_places_by_having_more_batches(store):
    add_worker(store, "one", ["a"], 10)
    for _ in range(7):
        add_batch(store, ["a"] * 10, owner="ann")
    add_batch(store, ["a"] * 10, owner="bob")
    feed(store)
    assert Counter(row.owner for row in released(store)) == {"ann": 4, "bob": 4}


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgresql", marks=pytest.mark.full)])
def test_an_upgrade_links_the_unfinished_descendants_of_rows_to_their_batch(kind, request, tmp_path):
    url = f"sqlite:///{tmp_path}/old.db" if kind == "sqlite" else request.getfixturevalue("postgres").new_database()
    engine = create_engine(url)
    families = {"row": [], "child": ["row"], "grandchild": ["row", "child"], "loner": [], "other": ["loner"]}
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection, "metadata": schema.metadata})
        config.set_main_option("script_location", "covey_migrations:")
        command.upgrade(config, "0001")
        alike = {"owner": "o", "state": "waiting", "specialist": "s", "queue": "q", "priority": "batch", "roster": "r"}
        for name, ancestors in families.items():
            family = {"ancestors": ancestors, "parent_id": ancestors[-1]} if ancestors else {}
            batch_id = "batch" if name == "row" else None
            connection.execute(tasks.insert().values(id=name, batch_id=batch_id, **family, **alike))

    schema.upgrade(url)
    with engine.connect() as connection:
        linked = connection.scalars(sa.select(t.id).where(t.ancestor_batch_id == "batch")).all()
    engine.dispose()
    assert sorted(linked) == ["child", "grandchild"]
