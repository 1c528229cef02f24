"""A run's way to its graph's checkpoints."""

from collections.abc import Mapping

from covey_core.checkpoints import NewCheckpoint, StoredCheckpoint
from covey_store.tasks import checkpoints
from covey_store.tasks.checkpoints import Holder, Saving
from covey_workers.runtime.run import Run


class TaskCheckpoints:
    """Implements `Checkpoints`, where each method is documented."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._holder = Holder(run.lease.fence, run.task.owner, run.task.thread_id)

    def get(self, namespace: str, id: str | None = None) -> StoredCheckpoint | None:
        task = self._run.task
        if task.attempt == 1 and not task.thread_id and namespace not in self._run.checkpointed:
            return None
        return self._run.lease.read(checkpoints.get, self._holder, namespace, id)

    def index(self) -> list[tuple[str, str]]:
        return self._run.lease.read(checkpoints.index, self._holder)

    def put(self, checkpoint: NewCheckpoint) -> None:
        self._save(Saving(self._holder, checkpoint.namespace, checkpoint.id, {}, checkpoint))

    def put_writes(self, namespace: str, id: str, writes: Mapping[str, bytes]) -> None:
        self._save(Saving(self._holder, namespace, id, writes))

    def _save(self, saving: Saving) -> None:
        self._run.checkpointed.add(saving.namespace)
        self._run.lease.fenced(self._run.lease.write_batched(checkpoints.save, saving))
