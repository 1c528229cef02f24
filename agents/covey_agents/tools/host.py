"""What a run offers to the tools that keep something open between their calls: MCP sessions and processes."""

from typing import Protocol


class Resource(Protocol):
    def close(self) -> None:
        """Release it, without waiting long. May be called twice."""


class ToolHost(Protocol):
    """Nothing here is a step, so none of it shifts a replay."""

    def hold(self, key: str, resource: Resource, *, through_waits: bool = False) -> None:
        """Close `resource` when this run ends. With `through_waits`, keep it while the task waits to resume here."""

    def held(self, key: str) -> Resource | None: ...

    def record(self, key: str, message: str, *, is_warning: bool = False) -> None:
        """Add an event to the trace, once for each key. A warning is also added to the result, even by a later run."""

    def has_record(self, key: str) -> bool:
        """Whether this run or an earlier one has recorded the key."""

    def attach(self, data: bytes, media_type: str) -> str:
        """Store a file for the task's owner, and return its id."""

    def check(self) -> None:
        """Raise if the run is over, as when its task has been cancelled."""
