import io
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from covey_core.batches import NewBatch
from covey_core.errors import Conflict
from covey_core.messages import Message
from covey_core.tasks import Error, Request, Result, Route
from covey_store import batches, files, fleet, lifecycle
from covey_store.tables import tasks
from covey_workers.feeder import feed

t = tasks.c


def add_worker(store, name, queues, slots, alive_for=600):
    worker = fleet.Worker(id=name, name=name, queues=queues, slots=slots, ready=True)
    store.write(fleet.report_worker, worker, alive_for)


def add_rows(connection, batch_id, cursor, rows):
    if moved := batches.advance(connection, batch_id, cursor, len(rows)):
        lifecycle.submit(connection, rows)
    return moved


def new_rows(batch_id, queues, first=1):
    request = Request(messages=[Message(role="user", content="Sora")])
    route = Route(specialist="any", method="named", confidence=1, reason="")
    return [
        lifecycle.NewTask(request, route, queue, "roster", priority="batch", batch_id=batch_id, line=line)
        for line, queue in enumerate(queues, first)
    ]


def add_batch(store, queues, total=None):
    file_id = files.upload(store, "local", "rows.txt", "batch", io.BytesIO(b"Sora"))
    batch_id = store.write(batches.create, "local", NewBatch(input_file_id=file_id))
    store.write(batches.accept, batch_id, total or len(queues), [], [])
    assert store.write(add_rows, batch_id, 0, new_rows(batch_id, queues))
    return batch_id


def released(store):
    query = sa.select(tasks).where(t.published_at.is_not(None), t.finished_at.is_(None)).order_by(t.line)
    return store.read(lambda connection: connection.execute(query).all())


def end(store, rows, outcome=None):
    for row in rows:
        claimed = store.write_among(lifecycle.claim, lifecycle.Claim(row.id, row.queue, "worker", 60))
        assert store.write_among(
            lifecycle.finish, lifecycle.Ending(lifecycle.Hold(row.id, claimed.attempt), outcome or Result(text="ok"))
        )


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
    store.write_among(lifecycle.claim, lifecycle.Claim(released(store)[0].id, "a", "worker", 60))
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
    assert batch.output_file_id and batch.error_file_id and batch.completed_at


def test_a_chunk_from_a_router_that_fell_behind_is_refused(store):
    batch_id = add_batch(store, ["a"] * 2, total=4)
    assert not store.write(add_rows, batch_id, 0, new_rows(batch_id, ["a"] * 2))
    assert len(store.read(batches.rows_after, batch_id, 0, 10)) == 2


def test_one_router_holds_a_batch_until_its_lease_runs_out(store):
    batch_id = add_batch(store, ["a"], total=2)
    assert store.write(batches.hold, batch_id, "first", 600)
    assert not store.write(batches.hold, batch_id, "second", 600)
    assert store.read(batches.needing_router, "second") == []
    store.write(batches.hold, batch_id, "first", -1)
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
