"""LangGraph's checkpointer, on Covey's store."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
)

from covey_core.checkpoints import ROOT, Checkpoints, NewCheckpoint, StoredCheckpoint
from covey_core.errors import Interrupt, TaskFailure
from covey_core.masking import masked

TASK_KEY = "covey_task"
"""The key of a checkpoint's metadata that has the id of the task that wrote it."""
_FORMAT = "msgpack"
"""What LangGraph's serializer makes of a list. It is never allowed to fall back on pickle."""


class StoreSaver(BaseCheckpointSaver[int]):
    """Saves one task's graph. The task decides the thread, so no `thread_id` in a config can reach another.

    Only the latest checkpoint is kept, with the ancestors that a `DeltaChannel` needs. Nothing of a config is saved,
    since it may hold secrets.
    """

    def __init__(self, checkpoints: Checkpoints, private: Mapping[str, Any]) -> None:
        super().__init__()
        self._checkpoints = checkpoints
        self._private = private

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        stored = self._checkpoints.get(_namespace(config), get_checkpoint_id(config))
        return self._read(config, stored) if stored else None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        found = self._matching(config or {"configurable": {}}, before)
        wanted = (filter or {}).items()
        kept = (each for each in found if all(each.metadata.get(key) == value for key, value in wanted))
        return islice(kept, limit)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        new = NewCheckpoint(
            namespace=_namespace(config),
            id=checkpoint["id"],
            step=metadata.get("step", 0),
            data=self._dump(checkpoint, metadata, get_checkpoint_id(config)),
            needs_earlier=bool(metadata.get("counters_since_delta_snapshot")),
            is_first=metadata.get("source") == "input",
        )
        self._checkpoints.put(new)
        return _address(config, new.namespace, new.id)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        """Save a node's output as one write. An error, an interrupt and an answer each have a place of their own."""
        if any(isinstance(value, Interrupt) for _, value in writes):
            return  # Covey stopped the node, which has not failed: it runs again, as it would after a crash.
        by_place: dict[int, Any] = {}
        for channel, value in writes:
            kept = masked(repr(value), self._private) if isinstance(value, BaseException) else value
            by_place.setdefault(WRITES_IDX_MAP.get(channel, 0), []).append((channel, kept))
        dumped = {f"{task_id}/{place}": self._dump(task_path, task_id, place, each) for place, each in by_place.items()}
        self._checkpoints.put_writes(_namespace(config), config["configurable"]["checkpoint_id"], dumped)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        for each in await asyncio.to_thread(tuple, self.list(config, filter=filter, before=before, limit=limit)):
            yield each

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    def _matching(self, config: RunnableConfig, before: RunnableConfig | None) -> Iterator[CheckpointTuple]:
        only_namespace = config["configurable"].get("checkpoint_ns")
        only_id = get_checkpoint_id(config)
        before_id = get_checkpoint_id(before) if before else None
        for namespace, id in self._checkpoints.index():
            if only_namespace not in (None, namespace) or only_id not in (None, id) or (before_id and id >= before_id):
                continue
            found = self.get_tuple(_address(config, namespace, id))
            if found:
                yield found

    def _read(self, config: RunnableConfig, stored: StoredCheckpoint) -> CheckpointTuple:
        namespace = _namespace(config)
        checkpoint, metadata, parent_id = self._load(stored.data)
        metadata[TASK_KEY] = stored.task_id
        # By path, task and place: the order in which LangGraph applies them.
        writes = sorted(map(self._load, stored.writes), key=lambda write: write[:3])
        return CheckpointTuple(
            config=_address(config, namespace, stored.id),
            checkpoint=checkpoint,
            metadata=metadata,
            parent_config=_address(config, namespace, parent_id) if parent_id else None,
            pending_writes=[(task, channel, value) for _, task, _, each in writes for channel, value in each],
        )

    def _dump(self, *values: Any) -> bytes:
        try:
            return self.serde.dumps_typed([*values])[1]
        except TypeError as error:
            fix = "Keep to messages, plain data, dataclasses and Pydantic models."
            raise TaskFailure(f"The graph's state cannot be saved: {error}. {fix}", code="agent_error") from None

    def _load(self, data: bytes) -> Any:
        return self.serde.loads_typed((_FORMAT, data))


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns") or ROOT)


def _address(config: RunnableConfig, namespace: str, id: str) -> RunnableConfig:
    thread_id = config["configurable"].get("thread_id")
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": id}}
