"""Checkpoints that are kept in memory until one is needed.

A graph that only calls models and tools is brought back by the journal. It needs a checkpoint before an effect, so that
a replay under a changed prompt still comes to that very call; when it pauses or fails; and for its thread's next turn.
"""

import threading
from collections.abc import Mapping
from dataclasses import replace

from covey_core.checkpoints import ROOT, Checkpoints, NewCheckpoint, StoredCheckpoint


class DeferredCheckpoints:
    """Implements `Checkpoints`. The graph's own are saved by `flush`, and before any read or any subgraph's write."""

    def __init__(self, stored: Checkpoints) -> None:
        self._stored = stored
        self._checkpoint: NewCheckpoint | None = None
        self._writes: dict[str, dict[str, bytes]] = {}
        """By their checkpoint's id."""
        self._latest_id = ""
        self._lock = threading.Lock()

    def get(self, namespace: str, id: str | None = None) -> StoredCheckpoint | None:
        self.flush()
        return self._stored.get(namespace, id)

    def index(self) -> list[tuple[str, str]]:
        self.flush()
        return self._stored.index()

    def put(self, checkpoint: NewCheckpoint) -> None:
        if checkpoint.namespace != ROOT:
            self.flush()
            self._stored.put(checkpoint)
            return
        with self._lock:
            replaces_first = self._checkpoint is not None and self._checkpoint.is_first
            self._checkpoint = replace(checkpoint, is_first=True) if replaces_first else checkpoint
            self._latest_id = checkpoint.id

    def put_writes(self, namespace: str, id: str, writes: Mapping[str, bytes]) -> None:
        if namespace != ROOT:
            self.flush()
            self._stored.put_writes(namespace, id, writes)
            return
        with self._lock:
            self._writes.setdefault(id, {}).update(writes)

    def flush(self) -> None:
        """Save the latest checkpoint and what has followed it. It returns once they are committed."""
        with self._lock:
            if self._checkpoint:
                self._stored.put(self._checkpoint)
                self._checkpoint = None
            for id, writes in self._writes.items():
                if id >= self._latest_id:
                    self._stored.put_writes(ROOT, id, writes)
            self._writes.clear()
