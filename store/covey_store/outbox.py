"""What a transaction collects: events and counters to insert before its commit, and notifications to send after."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import sqlalchemy as sa

from covey_core.broker.publisher import Notifications
from covey_store.bulk import inserting
from covey_store.metrics import Counters
from covey_store.tables.admin import tallies
from covey_store.tables.tasks import events

_INSERT_EVENTS = inserting(events, ["task_id", "seq", "type", "data", "step", "input_hash", "outcome", "input"])
_INSERT_COUNTERS = tallies.insert().inline()


@dataclass(frozen=True)
class Step:
    """The part of an event that makes it a journal entry."""

    key: str | None
    """None for a call that was stopped, which a replay makes anew."""
    input_hash: str | None = None
    outcome: Any = None
    input: dict[str, Any] | None = None


@dataclass
class Outbox:
    """`Store` opens one for each transaction, and store functions find it with `Outbox.of(connection)`."""

    events: list[dict[str, Any]] = field(default_factory=list)
    notifications: Notifications = field(default_factory=Notifications)
    counters: Counters = field(default_factory=Counters)

    @classmethod
    def open(cls, connection: sa.Connection) -> Self:
        connection.info["outbox"] = outbox = cls()
        return outbox

    @staticmethod
    def of(connection: sa.Connection) -> "Outbox":
        outbox: Outbox = connection.info["outbox"]
        return outbox

    def add_event(self, task_id: str, seq: int, type: str, data: Mapping[str, Any], step: Step | None = None) -> None:
        event: dict[str, Any] = {"task_id": task_id, "seq": seq, "type": type, "data": data}
        if step:
            event |= {"step": step.key, "input_hash": step.input_hash, "outcome": step.outcome, "input": step.input}
        self.events.append(event)
        self.notifications.changed.append(task_id)

    def flush_events(self, connection: sa.Connection) -> None:
        """Insert the events so far, so that the rest of the transaction can read them."""
        if self.events:
            _INSERT_EVENTS(connection, self.events)
            self.events = []

    def flush(self, connection: sa.Connection) -> None:
        self.flush_events(connection)
        if self.counters.subjects:
            connection.execute(_INSERT_COUNTERS, {"counts": self.counters.subjects})
            self.counters = Counters()
