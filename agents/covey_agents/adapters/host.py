"""What a worker offers to an adapter, whose framework brings its own models and tools."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Protocol, cast

from covey_agents.tools.tool import Tool
from covey_core.context import RunContext
from covey_core.errors import CoveyError
from covey_core.messages import ModelReply, ModelRequest

Send = Callable[[int | None, Callable[[str], None] | None], ModelReply]
"""Makes one model call. It is given a cap to put on the reply's tokens, and where to stream its text, or None for each.

It raises `ModelError` to be tried again after a wait, and `TaskFailure` for what the framework should deal with.
"""


class Host(Protocol):
    def call(self, group: str, name: str) -> AbstractContextManager[None]:
        """The block of one call, which is found by its name. Entering it again replays it.

        A group is code that a replay runs again as a whole, so it must come to all of the group's unsafe calls again.
        """

    def model(self, request: ModelRequest, send: Send) -> ModelReply:
        """Journal a call that `send` makes, within rate limits, budgets and stated limits. `request` describes it."""

    def tool(self, tool: Tool, arguments: dict[str, Any]) -> Any:
        """Journal a tool call, under the agent's `tools` and `approvals`. The tool may raise `Suspended`."""

    def is_new(self) -> bool:
        """Inside a call's block: whether the call is about to be made, and not replayed."""

    def replies_in_group(self) -> dict[str, ModelReply]:
        """Inside a call's block: the replies that its group's model calls have had, by their steps' keys."""

    def fail(self, error: CoveyError, forget: Collection[str] = ()) -> NoReturn:
        """Fail the task past any handler of the framework's. A retry runs the steps in `forget` again."""


class _HasHost(Protocol):
    @property
    def host(self) -> Host: ...


def host_of(ctx: RunContext) -> Host:
    """The run's host, which is no part of what agents themselves are offered."""
    return cast(_HasHost, ctx).host
