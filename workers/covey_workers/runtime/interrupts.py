"""The ways in which a run stops before its agent returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from covey_core.errors import Interrupt
from covey_core.tasks import Error, Route, Wait


@dataclass
class Parked(Interrupt):
    """The task waits without a slot: until it is woken, or for `seconds` at most."""

    wait: Wait
    seconds: float | None = None


@dataclass
class HandedOff(Interrupt):
    route: Route


class HandedBack(Interrupt):
    """The worker is stopping."""


class LeaseLost(Interrupt):
    """The task was cancelled or rescued. This run may change nothing more."""


@dataclass
class Failed(Interrupt):
    """A failure that the agent must not catch. `steps` are those that a retry should forget."""

    error: Error
    steps: Sequence[str] = ()


@dataclass
class Diverged(Interrupt):
    """A replay did not do what the first run did. Like `Failed`, but what a retry forgets is known only at the end."""

    error: Error


class Abandoned(Interrupt):
    """Nobody waits for this thread any more."""
