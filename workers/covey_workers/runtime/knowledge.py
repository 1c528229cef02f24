"""What an owner's tasks keep for later ones: findings, and labelled photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from covey_core import events
from covey_core.context import Finding, LearnedPhoto
from covey_core.events import EventType
from covey_core.tasks import Citation
from covey_store.knowledge import learned, memories
from covey_workers.runtime.journal import Entry
from covey_workers.runtime.run import Run


@dataclass(frozen=True)
class TaskMemory:
    """Implements `Memory`: the owner's memory, read and written in steps of one run."""

    run: Run

    def remember(self, query: str, text: str, citations: Sequence[Citation] = ()) -> None:
        def add_with_commit(entry: Entry) -> None:
            row = memories.prepared(self.run.task.owner, self.run.task.id, query, text, citations)
            entry.extra_writes.append(partial(memories.add, row=row))

        self.run.journal.step(EventType.STEP, events.Step(name="remember"), [query, text], add_with_commit)

    def recall(self, query: str, limit: int = 3) -> list[Finding]:
        def search(_: Entry) -> list[Finding]:
            recall = partial(memories.recall, self.run.worker.store, self.run.task.owner, query, limit)
            return self.run.lease.retry_during_outage(recall)

        found = self.run.journal.step(EventType.STEP, events.Step(name="recall"), [query, limit], search)
        return [Finding.model_validate(finding) for finding in found]


@dataclass(frozen=True)
class TaskLearned:
    """Implements `Learned` for the owner of one run."""

    run: Run

    def add(self, encoder: str, photo: LearnedPhoto) -> None:
        def add_with_commit(entry: Entry) -> None:
            entry.extra_writes.append(partial(learned.add, owner=self.run.task.owner, encoder=encoder, photo=photo))

        self.run.journal.step(EventType.STEP, events.Step(name="learn"), [photo.photo, photo.label], add_with_commit)

    def find(self, encoder: str, photo: str) -> LearnedPhoto | None:
        return self.run.lease.read(learned.find, self.run.task.owner, encoder, photo)

    def revisions(self) -> dict[str, str]:
        return self.run.lease.read(learned.revisions, self.run.task.owner)

    def load(self, encoder: str) -> list[LearnedPhoto]:
        return self.run.lease.read(learned.load, self.run.task.owner, encoder)
