"""Where in a run a step is, which gives it the same key on every replay."""

from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from covey_core.errors import Interrupt

T = TypeVar("T")

current_scope: ContextVar["Scope"] = ContextVar("scope")


@dataclass
class Scope:
    """The top of a run, the inside of a step, or one parallel branch. Each counts its own steps.

    Parking latches here and not in the whole run, so that sibling branches can go on to start their own children.
    """

    path: str
    parent: "Scope | None" = None
    unsafe: bool = False
    """Whether this is, or is inside, a step that must not be repeated."""
    fresh: bool = True
    latched: Interrupt | None = None
    _steps: int = 0
    _notes: Counter[str] = field(default_factory=Counter)

    def next_key(self) -> str:
        self._steps += 1
        return f"{self.path}/{self._steps}"

    def note_key(self, digest: str) -> str:
        """Notes are keyed by what they say, so adding or rewording one never shifts the keys of real steps."""
        self._notes[digest] += 1
        return f"{self.path}/{digest}-{self._notes[digest]}"

    def inside(self, path: str, *, unsafe: bool = False) -> "Scope":
        return Scope(path, self, self.unsafe or unsafe, self.fresh)

    def check(self) -> None:
        if self.latched:
            raise self.latched
        if self.parent:
            self.parent.check()

    def run(self, action: Callable[[], T]) -> T:
        """Run `action` in this scope. An interrupt that it swallowed is raised all the same."""
        token = current_scope.set(self)
        try:
            return action()
        finally:
            current_scope.reset(token)
            if self.latched:
                raise self.latched
