"""What each kind of erasure deletes. It works in short transactions, and one that is cut off can be run again."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from covey_core.api.erasure import Erased
from covey_core.errors import Conflict, NotFound
from covey_store.admin import retention
from covey_store.batches import batches, files
from covey_store.database import Store
from covey_store.erasure import copies
from covey_store.knowledge import attachments
from covey_store.outbox import Outbox
from covey_store.tables import batches as batch_tables
from covey_store.tables import knowledge
from covey_store.tables.admin import corrections, deliveries
from covey_store.tables.tasks import cached_replies, events, task_inputs, tasks
from covey_store.tasks import effects, lifecycle, queries, search, threads

t = tasks.c
b = batch_tables.batches.c
f = batch_tables.files.c
_NAMED_READERS = 20
_IS_ROOT = t.parent_id.is_(None)


def task(store: Store, owner: str, task_id: str) -> Erased:
    found = store.read(queries.get_task, owner, task_id)
    if found.parent_id:
        raise Conflict(f"This task was started by {found.parent_id}, which holds its answer. Delete that one.")
    if found.batch_id:
        raise Conflict(f"This is a row of {found.batch_id}, whose file holds its text. Delete the batch.")
    erasure = _Erasure(store, owner)
    erasure.erase_tasks([task_id])
    return erasure.finish()


def thread(store: Store, owner: str, thread_id: str) -> Erased:
    erasure = _Erasure(store, owner)
    erasure.erase_tasks(erasure.find_thread(thread_id))
    return erasure.finish()


def history(store: Store, owner: str, thread_id: str) -> Erased:
    """Take the tasks out of their thread. What they read of each other goes now, since it could not be found later."""
    erasure = _Erasure(store, owner)
    ids = erasure.find_thread(thread_id)
    readers = sorted({id for chunk in _chunks(ids) for id in store.read(copies.later_turns, chunk)})
    erasure.refuse_if_running(readers)
    erasure.forget_what_was_read(readers)
    for chunk in _chunks(ids):
        store.write(copies.forget_waits_behind, chunk)
    return Erased(deleted=store.write(threads.forget, owner, thread_id))


def batch(store: Store, owner: str, batch_id: str) -> Erased:
    erasure = _Erasure(store, owner)
    erasure.erase_batches([batch_id])
    return erasure.finish()


def user(store: Store, owner: str, name: str) -> Erased:
    """Erase the owner's tasks and batches whose `metadata.user` is this."""
    erasure = _Erasure(store, owner)
    with_metadata = _all(store, sa.select(b.id, b.metadata).where(b.owner == owner, b.metadata.is_not(None)))
    erasure.erase_batches([id for id, metadata in with_metadata if metadata.get("user") == name])

    ids = erasure.find_by_metadata({"user": name})
    in_batches = sa.select(t.id, t.batch_id).where(t.batch_id.is_not(None))
    rows = dict(row for chunk in _chunks(ids) for row in _all(store, in_batches.where(t.id.in_(chunk))))
    erasure.erase_tasks([id for id in ids if id not in rows])
    for batch_id in sorted(set(rows.values())):
        erasure.outcome.warnings.append(
            f"Rows of {batch_id} are this user's, and were kept with it. Delete that batch."
        )
    if not (ids or erasure.outcome.batches):
        erasure.outcome.warnings.append("No task or batch of yours has that `metadata.user`.")
    return erasure.finish()


def owner(store: Store, name: str) -> Erased:
    """Erase all that an owner has stored. Their keys stay, and so do the fleet's datasets."""
    erasure = _Erasure(store, name)
    ids = erasure.find(_IS_ROOT, t.batch_id.is_(None))
    erasure.cancel(ids)
    erasure.erase_batches([id for (id,) in _all(store, sa.select(b.id).where(b.owner == name))])
    erasure.erase_tasks(ids)
    own = (knowledge.documents, knowledge.memories, knowledge.saved_lists, knowledge.learned_photos)
    for table in (*own, batch_tables.files, deliveries):
        store.write(_execute, table.delete().where(table.c.owner == name))
    owning = knowledge.attachment_owners.c
    erasure.photos.update(id for (id,) in _all(store, sa.select(owning.attachment_id).where(owning.owner == name)))
    return erasure.finish()


class _Erasure:
    def __init__(self, store: Store, owner: str) -> None:
        self._store = store
        self._owner = owner
        self.outcome = Erased()
        self.photos: set[str] = set()
        """The attachments that what was erased has named."""

    def find(self, *conditions: sa.ColumnElement[bool]) -> list[str]:
        return [id for (id,) in _all(self._store, sa.select(t.id).where(t.owner == self._owner, *conditions))]

    def find_thread(self, thread_id: str) -> list[str]:
        ids = self.find(t.thread_id == thread_id)
        if not ids:
            raise NotFound(f"There is no thread {thread_id[:80]}.")
        return ids

    def find_by_metadata(self, wanted: dict[str, str]) -> list[str]:
        found: list[str] = []
        before = None
        while True:
            which = [t.owner == self._owner, _IS_ROOT, *([t.id < before] if before else [])]
            ids, before = self._store.read(search.find, "", wanted, which, search.SEARCHED_A_PAGE + 1)
            found += ids
            if before is None:
                return found

    def cancel(self, ids: Sequence[str]) -> None:
        for chunk in _chunks(sorted(ids, reverse=True)):  # The last first, so that none of a thread starts.
            self._store.write(lifecycle.cancel, chunk)

    def refuse_if_running(self, readers: Sequence[str]) -> None:
        for chunk in _chunks(readers):
            if running := self.find(t.id.in_(chunk), t.finished_at.is_(None)):
                raise Conflict(f"{running[0]} has read this text, and is still running. Wait for it, or cancel it.")

    def forget_what_was_read(self, readers: Sequence[str]) -> None:
        for chunk in _chunks(readers):
            self._store.write(copies.forget_what_was_read, chunk)

    def erase_tasks(self, ids: Sequence[str]) -> None:
        """Erase submitted tasks with their children, and the reruns and scores that repeat their text."""
        ids = [*ids, *self._derived_from(ids)]
        readers = sorted({id for chunk in _chunks(ids) for id in self._readers_of(chunk)} - set(ids))
        self.refuse_if_running(readers)
        self.cancel(ids)
        self.forget_what_was_read(readers)
        if readers:
            named = ", ".join(readers[:_NAMED_READERS]) + (" and others" if len(readers) > _NAMED_READERS else "")
            warning = f"Other tasks had read this text, and what they wrote themselves may still quote it: {named}."
            self.outcome.warnings.append(warning)
        for chunk in _chunks(ids):
            self._store.write(copies.forget_waits_behind, chunk)
            self._forget_corrections(chunk)
            self.photos |= self._store.read(_photos_of, chunk)
            count, unknown = self._store.write(_delete_tasks, chunk)
            self.outcome.deleted += count
            self.outcome.warnings += unknown

    def erase_batches(self, batch_ids: Sequence[str]) -> None:
        file_ids: set[str] = set()
        for batch_id in batch_ids:
            stored = self._store.write(_stop_batch, self._owner, batch_id)
            file_ids.update(filter(None, [stored.input_file_id, stored.photos_file_id]))
            if stored.photos_file_id:
                listing = b"".join(files.chunks(self._store, stored.photos_file_id))
                self.photos.update(attachments.named_in(listing.decode(errors="replace")))
            self.erase_tasks(self.find(t.batch_id == batch_id))
            self._store.write(_delete_batch, stored)
            self.outcome.batches += 1
        for file_id in sorted(file_ids):
            if users := self._store.write(_delete_file_unless_used, file_id):
                self.outcome.warnings.append(f"The file {file_id} was kept for {', '.join(users)}. Delete those too.")

    def finish(self) -> Erased:
        # A cached reply cannot be traced to the tasks that it served. One from an earlier release has no owner.
        cached = cached_replies.c.owner
        self._store.write(_execute, cached_replies.delete().where(sa.or_(cached == self._owner, cached.is_(None))))
        if self.photos:
            still_named = self._store.read(retention.photos_in_requests, t.owner == self._owner)
            for chunk in _chunks(sorted(self.photos - still_named)):
                self._store.write(attachments.release, self._owner, chunk)
        self._store.empty_log()
        return self.outcome

    def _derived_from(self, ids: Sequence[str]) -> list[str]:
        found = []
        for chunk in _chunks(ids):
            for id in self.find(t.id.in_(chunk), t.arm.is_not(None)):
                found += self.find_by_metadata({"scores": id})
            for id in self.find(t.id.in_(chunk), t.id.in_(sa.select(corrections.c.task_id))):
                found += self.find_by_metadata({"corrects": id})
        return sorted(set(found) - set(ids))

    def _readers_of(self, ids: Sequence[str]) -> list[str]:
        family = self._store.read(copies.with_descendants, ids)
        memories = knowledge.memories.c
        findings = sa.select(memories.id).where(memories.owner == self._owner, memories.task_id.in_(family))
        memory_ids = {id for (id,) in _all(self._store, findings)}
        return self._store.read(copies.later_turns, ids) + self._store.read(copies.recallers, self._owner, memory_ids)

    def _forget_corrections(self, ids: Sequence[str]) -> None:
        for (text,) in _all(self._store, sa.select(corrections.c.text).where(corrections.c.task_id.in_(ids))):
            for chunk in _chunks(self._store.read(copies.routed_near, text)):
                self._store.write(copies.forget_example, chunk, text)


def _photos_of(connection: Connection, ids: Collection[str]) -> set[str]:
    """The attachments that these tasks were sent, or that their tools gave."""
    family = copies.with_descendants(connection, ids)
    found = retention.photos_in_requests(connection, task_inputs.c.task_id.in_(family))
    outcome = sa.cast(events.c.outcome, sa.Text)
    naming = sa.select(outcome).where(events.c.task_id.in_(family), outcome.contains(attachments.PREFIX))
    return found | {id for text in connection.scalars(naming) for id in attachments.named_in(text)}


def _delete_tasks(connection: Connection, ids: Collection[str]) -> tuple[int, list[str]]:
    """How many went, and a warning for each whose unknown outcome would otherwise go unsaid."""
    lifecycle.cancel(connection, ids)  # In case one was retried meanwhile.
    Outbox.of(connection).flush_events(connection)
    unknown = sa.select(t.id).where(t.id.in_(ids), t.error["code"].as_string() == effects.UNKNOWN)
    warnings = []
    for id in connection.scalars(unknown).all():
        cut_off = [effect for effect in effects.of_family(connection, id) if effect.outcome == "unknown"]
        warnings.append(f"{id} had started {effects.names(cut_off) or 'a step'}, whose outcome is unknown.")
    family = copies.with_descendants(connection, ids)
    for column in (knowledge.memories.c.task_id, corrections.c.task_id, deliveries.c.subject_id):
        connection.execute(column.table.delete().where(column.in_(family)))
    return retention.delete_tasks(connection, ids), warnings


def _stop_batch(connection: Connection, owner: str, batch_id: str) -> batches.StoredBatch:
    stored = batches.get(connection, owner, batch_id, lock=True)
    if stored.ended_at is None:
        batches.start_cancelling(connection, owner, batch_id)
    return stored


def _delete_batch(connection: Connection, stored: batches.StoredBatch) -> None:
    connection.execute(batch_tables.batches.delete().where(b.id == stored.id))
    connection.execute(batch_tables.files.delete().where(f.owner == stored.owner, f.batch_id == stored.id))
    connection.execute(deliveries.delete().where(deliveries.c.subject_id == stored.id))
    retention.delete_budgets(connection, stored.budget_ids or [])


def _delete_file_unless_used(connection: Connection, file_id: str) -> list[str]:
    """Returns the batches that still need it."""
    users = list(
        connection.scalars(sa.select(b.id).where(sa.or_(b.input_file_id == file_id, b.photos_file_id == file_id)))
    )
    if not users:
        connection.execute(batch_tables.files.delete().where(f.id == file_id))
    return users


def _execute(connection: Connection, statement: sa.Executable) -> None:
    connection.execute(statement)


def _all(store: Store, query: sa.Executable) -> list[tuple[Any, ...]]:
    return store.read(lambda connection: [tuple(row) for row in connection.execute(query)])


def _chunks(ids: Sequence[str]) -> list[Sequence[str]]:
    return [ids[start : start + retention.CHUNK] for start in range(0, len(ids), retention.CHUNK)]
