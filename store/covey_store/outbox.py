"""What a transaction leaves for its end: events and counts to insert before the commit, and news to send after it."""

from dataclasses import dataclass, field
from typing import Any, Self

import sqlalchemy as sa

from covey_core.broker.publisher import Notifications
from covey_store.bulk import inserting
from covey_store.metrics import Counts
from covey_store.tables.admin import tallies
from covey_store.tables.tasks import events

_INSERT_EVENTS = inserting(events, ["task_id", "seq", "type", "data", "step", "input_hash", "outcome"])
_INSERT_TALLY = tallies.insert().inline()


@dataclass(frozen=True)
class Step:
    """The part of an event that makes it a journal entry."""

    key: str
    input_hash: str | None = None
    outcome: Any = None


@dataclass
class Outbox:
    events: list[dict[str, Any]] = field(default_factory=list)
    notifications: Notifications = field(default_factory=Notifications)
    counts: Counts = field(default_factory=Counts)

    @classmethod
    def open(cls, connection: sa.Connection) -> Self:
        connection.info["outbox"] = outbox = cls()
        return outbox

    @staticmethod
    def of(connection: sa.Connection) -> "Outbox":
        outbox: Outbox = connection.info["outbox"]
        return outbox

    def add_event(self, task_id: str, seq: int, type: str, data: dict[str, Any], step: Step | None = None) -> None:
        self.events.append(
            {
                "task_id": task_id,
                "seq": seq,
                "type": type,
                "data": data,
                "step": step and step.key,
                "input_hash": step and step.input_hash,
                "outcome": step and step.outcome,
            }
        )
        self.notifications.changed.append(task_id)

    def flush_events(self, connection: sa.Connection) -> None:
        """Insert the events so far, so that the rest of the transaction can read them."""
        if self.events:
            _INSERT_EVENTS(connection, self.events)
            self.events = []

    def flush(self, connection: sa.Connection) -> None:
        self.flush_events(connection)
        if self.counts.subjects:
            connection.execute(_INSERT_TALLY, {"counts": self.counts.subjects})
            self.counts = Counts()
