"""The saved state of a graph, as an agent hands it to the store: bytes that only the agent can read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

ROOT = ""
"""The namespace of the graph itself. Each subgraph has another."""
CALL_MARK = ":"
"""A namespace that holds this belongs to one call of a subgraph, and is dropped once the graph has moved on."""


@dataclass(frozen=True)
class NewCheckpoint:
    namespace: str
    id: str
    """Ids that one process makes sort by age."""
    step: int
    data: bytes
    needs_earlier: bool
    """True if it holds only changes. Any other checkpoint replaces those before it."""
    is_first: bool
    """Whether it starts a run of the graph."""


@dataclass(frozen=True)
class StoredCheckpoint:
    id: str
    task_id: str
    data: bytes
    writes: list[bytes]
    """What nodes have given since, in no order."""


class Checkpoints(Protocol):
    """One specialist's checkpoints in this task, and in the tasks of its owner's thread that it has answered.

    Reads and writes are no steps. A write returns once it is committed, and stops the run if its lease is lost.
    """

    def get(self, namespace: str, id: str | None = None) -> StoredCheckpoint | None:
        """The checkpoint with this id. Without one, the task's own latest, or else the thread's."""

    def index(self) -> list[tuple[str, str]]:
        """The namespace and id of each checkpoint, newest first."""

    def put(self, checkpoint: NewCheckpoint) -> None:
        """Save a checkpoint, and drop those that it makes needless."""

    def put_writes(self, namespace: str, id: str, writes: Mapping[str, bytes]) -> None:
        """Add to a checkpoint, which may be saved later. A write replaces an earlier one with the same key."""
