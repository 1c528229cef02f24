"""Deleting what has grown old. Documents, memories, corrections, keys and rollups stay until they are removed."""

from collections.abc import Collection, Iterator

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_store.database import Store
from covey_store.knowledge.attachments import PREFIX, named_in
from covey_store.tables.admin import api_keys, deliveries
from covey_store.tables.batches import batches, files
from covey_store.tables.knowledge import attachment_owners, attachments, datasets
from covey_store.tables.tasks import budgets, task_inputs, tasks
from covey_store.tasks import queries

CHUNK = 200


t = tasks.c
b = batches.c


def purge(store: Store, days: float) -> int:
    """Delete what ended more than `days` ago, in short transactions, and return how many tasks that was."""
    cutoff = store.read(queries.clock) - days * 86_400
    old_batches = sa.select(b.id).where(b.ended_at < cutoff)
    # Children go with their root, and rows with their batch, so that nothing is left with holes in it.
    old = sa.and_(
        t.parent_id.is_(None), t.finished_at < cutoff, sa.or_(t.batch_id.is_(None), t.batch_id.in_(old_batches))
    )
    deleted = 0
    for ids in _chunks(store, sa.select(t.id).where(old)):
        deleted += store.write(delete_tasks, ids, old)
    store.write(_delete_batches, cutoff)
    _free_attachments(store, cutoff)
    return deleted


def _chunks(store: Store, query: sa.Select[str]) -> Iterator[list[str]]:
    def after(connection: Connection, last: str) -> list[str]:
        return list(connection.scalars(query.where(t.id > last).order_by(t.id).limit(CHUNK)))

    ids = store.read(after, "")
    while ids:
        yield ids
        ids = store.read(after, ids[-1])


def delete_tasks(connection: Connection, ids: Collection[str], *still: sa.ColumnElement[bool]) -> int:
    """Delete ended tasks with their children, their rows in other tables and their own budgets."""
    gone = connection.execute(tasks.delete().where(t.id.in_(ids), *still).returning(t.budget_ids, t.batch_id)).all()
    # A batch's own budget goes with the batch. A row may have one of its own beside it.
    of_batches = connection.scalars(sa.select(b.budget_ids).where(b.id.in_({row.batch_id for row in gone})))
    kept = {id for ids in of_batches for id in ids or ()}
    delete_budgets(connection, [id for row in gone for id in row.budget_ids or () if id not in kept])
    return len(gone)


def _delete_batches(connection: Connection, cutoff: float) -> None:
    empty = ~sa.exists().where(t.batch_id == b.id)
    gone = connection.scalars(batches.delete().where(b.ended_at < cutoff, empty).returning(b.budget_ids)).all()
    delete_budgets(connection, [id for ids in gone for id in ids or ()])
    f = files.c
    needed = sa.exists().where(sa.or_(b.input_file_id == f.id, b.photos_file_id == f.id, b.id == f.batch_id))
    connection.execute(files.delete().where(sa.or_(f.created_at < cutoff, f.batch_id.is_not(None)), ~needed))
    connection.execute(deliveries.delete().where(deliveries.c.created_at < cutoff, deliveries.c.due_at.is_(None)))


def delete_budgets(connection: Connection, ids: list[str]) -> None:
    of_a_key = sa.exists().where(api_keys.c.budget_id == budgets.c.id)
    connection.execute(budgets.delete().where(budgets.c.id.in_(ids), ~of_a_key))


def _free_attachments(store: Store, cutoff: float) -> None:
    o = attachment_owners.c
    stale = sa.select(o.attachment_id).where(
        o.used_at < cutoff, o.attachment_id.not_in(sa.select(datasets.c.attachment_id))
    )
    unused = store.read(lambda connection: set(connection.scalars(stale)))
    if unused:
        # A task may name a photo long after its upload, so one that a remaining request names is kept.
        unused -= store.read(photos_in_requests)
    for id in unused:
        store.write(_free, id, cutoff)


def photos_in_requests(connection: Connection, *which: sa.ColumnElement[bool]) -> set[str]:
    request = sa.cast(task_inputs.c.request, sa.Text)
    naming = sa.select(request).join_from(task_inputs, tasks).where(*which, request.contains(PREFIX, autoescape=True))
    return {id for text in connection.scalars(naming) for id in named_in(text)}


def _free(connection: Connection, id: str, cutoff: float) -> None:
    o = attachment_owners.c
    connection.execute(attachment_owners.delete().where(o.attachment_id == id, o.used_at < cutoff))
    connection.execute(attachments.delete().where(attachments.c.id == id, ~sa.exists().where(o.attachment_id == id)))
