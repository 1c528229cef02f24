import time

import sqlalchemy as sa

from covey_core.messages import Message
from covey_core.tasks import Request, Route
from covey_router.reports.stats import read_stats
from covey_store import metrics
from covey_store.admin import retention
from covey_store.knowledge import attachments
from covey_store.metrics import Counters
from covey_store.tables.admin import tallies
from covey_store.tables.knowledge import attachment_owners
from covey_store.tables.tasks import tasks
from covey_store.tasks import lifecycle, queries
from covey_store.tasks.lifecycle import NewTask


def test_retention_frees_old_tasks_and_the_photos_that_nothing_else_needs(store):
    photos = [attachments.attachment_of(bytes([n]), "image/png") for n in range(3)]
    ids = []
    for used in (photos[:2], photos[1:2], photos[2:]):
        message = Message(role="user", images=[photo.id for photo in used])
        store.write(lifecycle.submit, [task := NewTask(Request(messages=[message]), Route.named("a"), "q", "r")])
        ids.append(task.id)
    for photo in photos:
        store.write(attachments.add, "local", photo)
    store.write(lifecycle.cancel, ids[:2])
    store.write(lambda c: c.execute(tasks.update().where(tasks.c.id == ids[0]).values(finished_at=1)))
    store.write(lambda c: c.execute(tasks.update().values(created_at=1)))
    store.write(lambda c: c.execute(attachment_owners.update().values(used_at=1)))

    assert retention.purge(store, days=30) == 1
    assert {task.id for task in store.read(queries.list_tasks, "local", limit=9).tasks} == set(ids[1:])
    assert store.read(lambda c: set(c.scalars(sa.text("SELECT id FROM attachments")))) == {p.id for p in photos[1:]}


def test_rollups_count_each_commit_once_and_only_within_the_period(store):
    now = time.time()
    for hours_ago in (0, 0.5, 5, 23.9, 24.2, 100):
        counters = Counters()
        for seconds in range(1, 101):
            counters.add_ending("a", "succeeded" if seconds > 10 else "failed", seconds)
        row = {"at": now - 3600 * hours_ago, "counts": counters.subjects}
        store.write(lambda connection, row=row: connection.execute(tallies.insert(), row))
    for _ in range(2):
        store.write(metrics.roll_up)
    day = store.read(read_stats, now - 86_400, now).agents["a"]
    assert (day.count, day.success_rate) == (400, 0.9)
    assert abs(day.p50_seconds / 50 - 1) < 0.05
    assert abs(day.p95_seconds / 95 - 1) < 0.05
    assert store.read(metrics.all_time)["agent:a"]["failed"] == 60
