"""What a run's tools hold open, such as MCP sessions and processes, and when that is closed."""

import threading
from dataclasses import dataclass, field

from covey_agents.tools.host import Resource
from covey_core.events import EventType
from covey_store.database import Store
from covey_store.knowledge import attachments
from covey_store.tasks import queries
from covey_store.tasks.lifecycle import ClaimedTask
from covey_workers.runtime import digests
from covey_workers.runtime.journal import Journal
from covey_workers.runtime.lease import Abandoned, Lease

RELEASE_SECONDS = 1.0


@dataclass
class _Kept:
    attempt: int
    resources: dict[str, Resource] = field(default_factory=dict)

    def close(self) -> None:
        for resource in self.resources.values():
            resource.close()


class ParkedResources:
    """What one worker keeps for tasks that are waiting, in case they resume on it."""

    def __init__(self, worker_name: str, store: Store) -> None:
        self._worker_name = worker_name
        self._store = store
        self._by_task: dict[str, _Kept] = {}

    def keep(self, task: ClaimedTask, resources: dict[str, Resource]) -> None:
        if resources:
            self._by_task[task.id] = _Kept(task.attempt, resources)

    def take(self, task: ClaimedTask) -> dict[str, Resource]:
        """What the task's previous run left. Nothing if that ran elsewhere, where these may have been called lost."""
        kept = self._by_task.pop(task.id, None)
        if kept and kept.attempt == task.attempt - 1:
            return kept.resources
        if kept:
            kept.close()
        return {}

    def release_unwanted(self) -> None:
        """Close what is kept for tasks that have ended, been deleted, or resumed on another worker."""
        task_ids = set(self._by_task.copy())
        if not task_ids:
            return
        for task_id in task_ids - self._store.read(queries.last_run_by, self._worker_name, task_ids):
            if kept := self._by_task.pop(task_id, None):
                kept.close()


class RunResources:
    """Implements `ToolHost`, where each method is documented. Its records are notes of the journal."""

    def __init__(
        self, task: ClaimedTask, lease: Lease, journal: Journal, parked: ParkedResources, warnings: list[str]
    ) -> None:
        self._task = task
        self._lease = lease
        self._journal = journal
        self._parked = parked
        self._warnings = warnings
        self._prefix = f"{journal.root.path}/tool-"
        self._until_run_ends: dict[str, Resource] = {}
        self._through_waits = parked.take(task)
        self._is_closed = False
        self._holding = threading.Lock()
        self._recording = threading.Lock()

    def restore_warnings(self) -> None:
        """Add the warnings of earlier runs, whose tool calls this one only replays."""
        if self._journal.has_notes(self._prefix):
            self._warnings += self._lease.read(queries.warnings_noted, self._task.id, self._prefix)

    def hold(self, key: str, resource: Resource, *, through_waits: bool = False) -> None:
        with self._holding:
            if not self._is_closed:
                (self._through_waits if through_waits else self._until_run_ends)[key] = resource
                return
        resource.close()  # A tool's thread has outlived the run.
        raise Abandoned

    def held(self, key: str) -> Resource | None:
        return self._through_waits.get(key) or self._until_run_ends.get(key)

    def record(self, key: str, message: str, *, is_warning: bool = False) -> None:
        with self._recording:
            type = EventType.WARNING if is_warning else EventType.PROGRESS
            self._journal.note(type.value, {"message": message}, self._note_key(key))
        if is_warning:
            self._warnings.append(message)

    def has_record(self, key: str) -> bool:
        return self._journal.has_finished(self._note_key(key))

    def attach(self, data: bytes, media_type: str) -> str:
        attachment = attachments.attachment_of(data, media_type)
        self._lease.write(attachments.add, self._task.owner, attachment)
        return attachment.id

    def check(self) -> None:
        self._journal.scope.check()

    def close(self, *, is_parked: bool) -> None:
        """Call this before the run's ending is recorded, so that the next run finds what is kept for it."""
        with self._holding:
            self._is_closed = True
        closing = list(self._until_run_ends.values())
        if is_parked:
            self._parked.keep(self._task, self._through_waits)
        else:
            closing += self._through_waits.values()
        for resource in closing:
            resource.close()

    def _note_key(self, key: str) -> str:
        return self._prefix + digests.unversioned_digest(key)
