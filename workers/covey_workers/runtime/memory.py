"""An owner's memory, as steps of one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from covey_core.context import Finding
from covey_core.tasks import Citation
from covey_store.knowledge import memories
from covey_workers.runtime.journal import Entry
from covey_workers.runtime.run import Run


@dataclass(frozen=True)
class TaskMemory:
    """Implements `Memory`."""

    run: Run

    def remember(self, query: str, text: str, citations: Sequence[Citation] = ()) -> None:
        def keep(entry: Entry) -> None:
            row = memories.prepared(self.run.task.owner, self.run.task.id, query, text, citations)
            entry.also.append(partial(memories.add, row=row))

        self.run.journal.step("step", {"name": "remember"}, [query, text], keep)

    def recall(self, query: str, limit: int = 3) -> list[Finding]:
        look = partial(memories.recall, self.run.worker.store, self.run.task.owner, query, limit)
        found = self.run.journal.step(
            "step", {"name": "recall"}, [query, limit], lambda _: self.run.lease.retry_during_outage(look)
        )
        return [Finding.model_validate(each) for each in found]
