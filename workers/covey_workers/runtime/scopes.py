"""Where in a run a step is, which gives it the same key on every replay.

A key is a path. `0/3` is the third step of the first leg, `0/3/1` the first step inside that one, and `0/3.2/1` the
first step of branch 2 of the parallel group that stands third. `0/3.@fetch/1` is the first step of the keyed scope
"fetch", which was opened after the third step. Keyed scopes may run in any order, beside each other and their parent.
An asyncio task has one too: `0/3.@~fetch.2/1` is the first step of the second task that was made there from `fetch`.
"""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from covey_core.context import Approved
from covey_core.errors import Interrupt
from covey_workers.runtime.lease import Abandoned, Diverged, Failed, Parked

T = TypeVar("T")

_KEYED = ".@"
_TASK = ".@~"
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]{1,40}")

current_scope: ContextVar["Scope"] = ContextVar("scope")


@dataclass
class Scope:
    """The top of a run, the inside of a step, or one parallel branch. Each counts its own steps.

    Parking latches here and not in the whole run, so that sibling branches can go on to start their own children.
    """

    path: str
    parent: "Scope | None" = None
    unsafe: str | None = None
    """The name of the step that must not be repeated, if this scope is inside one."""
    fresh: bool = True
    """Whether the latest step here was run since the task's latest retry."""
    deadline: float = math.inf
    """When the nearest tool around this scope times out, by `time.monotonic`."""
    approved: Approved | None = None
    """The edit or the reason that the approver of the latest step here gave."""
    latched: Interrupt | None = None
    """The interrupt that was raised here. It is raised again on every further use, so no agent can swallow it."""
    tool_results: list[tuple[str, Any]] = field(default_factory=list)
    """Of the calls made in this scope itself, and in the branches that it has joined."""
    has_had_turn: bool = False
    """Whether a call to a service with a rate was made here, which a replay would make again."""
    is_task: bool = False
    """Whether it is an asyncio task's. That goes on when the code that made it parks, and may be in an unsafe step."""
    _steps: int = 0
    _tasks: Counter[str] = field(default_factory=Counter)
    _notes: Counter[str] = field(default_factory=Counter)
    _keyed: dict[str, "Scope"] = field(default_factory=dict)

    @property
    def position(self) -> str:
        """The key that the next step will get."""
        return f"{self.path}/{self._steps + 1}"

    def next_key(self) -> str:
        key = self.position
        self._steps += 1
        return key

    def rewind(self) -> None:
        """Count steps from the start again, so that this run replays those that it has taken here."""
        self._steps = 0

    def note_key(self, digest: str) -> str:
        """Notes are keyed by what they say, so adding or rewording one never shifts the keys of real steps."""
        self._notes[digest] += 1
        return f"{self.path}/{digest}-{self._notes[digest]}"

    def inside(self, path: str, *, unsafe: str | None = None, deadline: float = math.inf) -> "Scope":
        return Scope(path, self, self.unsafe or unsafe, self.fresh, min(self.deadline, deadline))

    def keyed(self, name: str) -> "Scope":
        """The scope of this name at this point. Asking for it again gives the same one, whose steps count on."""
        path = f"{self.path}/{self._steps}{_KEYED}{_plain(name)}"
        return self._keyed.setdefault(path, self.inside(path))

    def reserve_task(self, name: str) -> Callable[[], None]:
        """Reserve the next scope of this name for an asyncio task. Calling the result in its context enters that."""
        prefix = f"{self.path}/{self._steps}{_TASK}{_plain(name)}"
        self._tasks[prefix] += 1
        path = f"{prefix}.{self._tasks[prefix]}"

        def enter() -> None:
            scope = self.inside(path)
            scope.is_task = True
            self._keyed[path] = scope
            current_scope.set(scope)

        return enter

    def keyed_within(self) -> Iterator["Scope"]:
        """The keyed scopes opened here, and those opened in them."""
        for path in sorted(self._keyed.copy(), key=sort_key):
            yield self._keyed[path]
            yield from self._keyed[path].keyed_within()

    def earlier_tool_results(self) -> list[tuple[str, Any]]:
        """The results that come before this point in the agent's code, which are the same on every replay."""
        return self._results_up_to_here() + [each for scope in self.keyed_within() for each in scope.tool_results]

    def _results_up_to_here(self) -> list[tuple[str, Any]]:
        outer = self.parent._results_up_to_here() if self.parent else []
        return outer + self.tool_results

    def check(self) -> None:
        """Raise the interrupt that is latched here or in an enclosing scope, if there is one."""
        if self.latched:
            raise self.latched
        if self.parent and self.is_task:
            self.parent._check_not_abandoned()
        elif self.parent:
            self.parent.check()

    def _check_not_abandoned(self) -> None:
        if isinstance(self.latched, Abandoned):
            raise self.latched
        if self.parent:
            self.parent._check_not_abandoned()

    def run(self, action: Callable[[], T]) -> T:
        with self.entered():
            return action()

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Run a block in this scope. An interrupt that it swallowed, even in a keyed scope, is still raised."""
        token = current_scope.set(self)
        try:
            yield
        finally:
            current_scope.reset(token)
            if self.latched or self._keyed:
                self._raise_most_urgent()

    def _raise_most_urgent(self) -> None:
        interrupts = [scope.latched for scope in (self, *self.keyed_within()) if scope.latched]
        if interrupts:
            raise min(interrupts, key=urgency)


def urgency(interrupt: Interrupt) -> float:
    """Ranks the interrupts of concurrent scopes, and the lowest is raised: failures first, and long waits last."""
    if isinstance(interrupt, Parked):
        return math.inf if interrupt.seconds is None else interrupt.seconds
    if isinstance(interrupt, Diverged):
        return -3  # Its retry forgets the most.
    return -2 if isinstance(interrupt, Failed) else -1


def precedes(first: str, second: str) -> bool:
    """Whether one step always ends before the other starts. Not so in sibling branches, or if one holds the other."""
    fork = _fork(first, second)
    return fork is not None and _step_number(fork.first) < _step_number(fork.second)


def sibling_branch(of: str, holding: str) -> str | None:
    """The path of the branch that runs beside the step `of` and holds the other step, if there is one."""
    fork = _fork(of, holding)
    if fork is None or _step_number(fork.first) != _step_number(fork.second):
        return None
    return f"{fork.shared}/{fork.second}"


def are_unordered(first: str, second: str) -> bool:
    """Whether two steps part at a keyed scope, so that a run may come to one without ever coming to the other."""
    fork = _fork(first, second)
    return fork is not None and (_KEYED in fork.first or _KEYED in fork.second)


def part_at_task(first: str, second: str) -> bool:
    """Whether two steps part at an asyncio task. They may come in any order, but every run comes to both."""
    fork = _fork(first, second)
    return fork is not None and (_TASK in fork.first or _TASK in fork.second)


def enclosing(key: str) -> list[str]:
    """The key, and the path of each step or branch around it."""
    parts = key.split("/")
    return ["/".join(parts[:length]) for length in range(len(parts), 1, -1)]


def is_inside(key: str, outer: str) -> bool:
    """Whether a step is nested in the step `outer`."""
    return key.startswith(f"{outer}/")


def sort_key(key: str) -> list[str]:
    """Sorts steps in the order of the agent's code, and keyed scopes by name."""
    return [part.zfill(9) if part.isdigit() else part for part in re.split("[/.]", key)]


class _Fork(NamedTuple):
    """The path that two keys share, and the next part of each."""

    shared: str
    first: str
    second: str


def _plain(name: str) -> str:
    """The name, or its hash if it cannot be part of a key."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    return hashlib.blake2b(name.encode(errors="replace"), digest_size=10).hexdigest()


def _step_number(part: str) -> int:
    """3 for the part `3`, and for `3.2`, which is one of its branches."""
    return int(part.partition(".")[0])


def _fork(first: str, second: str) -> _Fork | None:
    """Where two keys part. None if one step holds the other."""
    shared: list[str] = []
    for one, other in zip(first.split("/"), second.split("/"), strict=False):
        if one != other:
            return _Fork("/".join(shared), one, other)
        shared.append(one)
    return None
