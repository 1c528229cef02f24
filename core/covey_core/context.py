"""All that an agent can see of the fleet."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NoReturn, Protocol, TypeVar

from pydantic import BaseModel

from covey_core.checkpoints import Checkpoints
from covey_core.messages import Message, ModelReply, ModelRequest, ToolCall
from covey_core.questions import as_text
from covey_core.tasks import Citation, Engine, Request, Result, Route, Task

T = TypeVar("T")


@dataclass(frozen=True)
class Attachment:
    id: str
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Fetched:
    """An HTTP response of any status, from `url` after redirects. Header names are lower-case."""

    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes


@dataclass(frozen=True)
class Rate:
    """How often the whole fleet may call an outside service. `math.inf` sets no limit but the service's own 429s."""

    service: str
    per_minute: float


@dataclass(frozen=True)
class Approved:
    """What an approver added to a call: a `reason`, or the `arguments` that it ran with in place of the agent's."""

    arguments: dict[str, Any] | None = None
    reason: str | None = None

    def describe(self) -> str:
        """In words for a model, which reads them before the call's result."""
        words = "An operator approved this call."
        if self.arguments is not None:
            words = f"An operator edited this call, and it ran with these arguments instead: {as_text(self.arguments)}."
        return f"{words} Their reason: {self.reason}" if self.reason else words


@dataclass(frozen=True)
class ToolOutput:
    """A tool's result, and what goes with it."""

    result: Any
    artifact: Any = None
    """Data for the caller, which the model is not shown."""
    is_answer: bool = False
    """Whether the result is the task's answer, with no further model call."""
    is_error: bool = False
    """Whether the result is the text that the tool's own handler made of an error."""


class Passage(BaseModel):
    """A piece of one of the owner's documents."""

    document_id: str
    title: str
    url: str
    position: int
    text: str
    score: float
    """Orders the results of one search; means nothing between searches."""
    similarity: float | None = None
    """Cosine with the query; None without an encoder."""
    file: str | None = None
    """The name under which its document was added."""
    page: int | None = None
    rarities: dict[str, float] = {}
    """How telling each of the query's terms is among the owner's documents: 1 for one that none has."""


class Finding(BaseModel):
    """Something that an agent found out for an owner, and can recall for that owner alone."""

    id: str
    query: str
    text: str
    citations: list[Citation]
    task_id: str
    created_at: datetime


class Memory(Protocol):
    def remember(self, query: str, text: str, citations: Sequence[Citation] = ()) -> None:
        """Keep a finding, as a step."""

    def recall(self, query: str, limit: int = 3) -> list[Finding]:
        """The findings nearest in meaning, if any are near, as a step."""


@dataclass(frozen=True)
class LearnedPhoto:
    photo: str
    """An attachment's id, or an address."""
    label: str
    embedding: bytes
    is_correction: bool = False
    credit: dict[str, str] | None = None


class Learned(Protocol):
    """The photos that the owner has labelled, and the shared ones. Only `add` is journalled."""

    def add(self, encoder: str, photo: LearnedPhoto) -> None:
        """Keep a photo's embedding and label, as a step. Only a correction replaces a correction's label."""

    def find(self, encoder: str, photo: str) -> LearnedPhoto | None:
        """The owner's own entry for a photo."""

    def revisions(self) -> dict[str, str]:
        """For each encoder that has any photos, a text that changes whenever they do."""

    def load(self, encoder: str) -> list[LearnedPhoto]:
        """The owner's own first, and the newest first."""


class RunContext(Protocol):
    """The handle that an agent's `run` is given.

    After a crash or a wait, `run` starts again from the top, and each finished step gives back what it gave before.
    So whatever can change between runs (the network, the clock, chance) must be read inside a step, and steps must
    come in the same order each time. Steps may nest.
    """

    @property
    def task_id(self) -> str: ...

    @property
    def request(self) -> Request: ...

    @property
    def private(self) -> Mapping[str, Any]:
        """The request's `private` values, such as a user's id and tokens. A child has its parent's."""

    @property
    def owner(self) -> str:
        """The owner of the key that sent the request."""

    @property
    def thread_id(self) -> str | None:
        """The thread that the request was sent in. A child has its parent's."""

    @property
    def metadata(self) -> Mapping[str, Any]:
        """The request's `metadata`. A child has its parent's."""

    @property
    def learned(self) -> Learned: ...

    @property
    def route(self) -> Route:
        """Why the task came to this agent."""

    @property
    def engine(self) -> Engine:
        """`model` whenever a model may be used, so also for a request whose engine is `auto`."""

    @property
    def model_name(self) -> str | None:
        """The agent's model as `provider:name`; None on the direct engine."""

    @property
    def fresh(self) -> bool:
        """False while the steps from before the task's latest retry are replayed: those count towards no limit."""

    @property
    def memory(self) -> Memory: ...

    @property
    def checkpoints(self) -> Checkpoints:
        """Where a graph saves its state."""

    @property
    def approved(self) -> Approved | None:
        """Straight after a tool call: its approver's edit or reason, if there was one."""

    def asked(self, request: Request) -> "RunContext":
        """The same run, in which `request` stands for the task's own."""

    def specialists(self, role: str | None = None) -> dict[str, str]:
        """The name and description of each specialist that this task may give work to, or each with a role."""

    def step(self, name: str, action: Callable[[], T], *, input: Any = None, safe_to_repeat: bool = True) -> T:
        """Run `action` once for this task and journal its JSON result, or its error.

        A replay whose `input` differs fails the task as `replay_diverged`. The result comes back as it is stored:
        tuples as lists, models as dicts.
        """

    def parallel(self, branches: Sequence[Callable[["RunContext"], T]]) -> list[T]:
        """Run the branches at once, each with a context of its own. All finish before the first error is raised."""

    def keyed(self, key: str) -> AbstractContextManager[None]:
        """A block whose steps are found by `key`, not by their order, so such blocks may run in any order or at once.

        Give each piece of work a key of its own, and take no step outside the blocks until they have all started.
        """

    def task_scope(self, name: str) -> Callable[[], None]:
        """For Covey's task factory: a function that gives the asyncio context it is called in steps of its own."""

    def model(self, request: ModelRequest) -> ModelReply:
        """One journalled model call. Limits, retries and fallbacks are handled; what is left raises `TaskFailure`."""

    def tool(self, name: str, /, **arguments: Any) -> Any:
        """One journalled tool call. Raises `ToolError`, with the code `tool_denied` outside the allowlist."""

    def call_tool(self, call: ToolCall, messages: Sequence[Message] = ()) -> ToolOutput:
        """`tool`, for a call that a model wrote: it can set no injected argument. `messages` led up to the call."""

    def warn(self, message: str) -> None:
        """Add a warning to the task's result, once. Call it outside any step, so that a replay adds it too."""

    def tool_schemas(self) -> list[dict[str, Any]]:
        """The allowlist, as OpenAI function schemas."""

    def tool_results(self) -> list[tuple[str, Any]]:
        """The name and result of each tool call that succeeded before this point, in the order of the agent's code.

        Replayed calls are among them. Those of sibling branches, and those inside a step that has ended, are not.
        """

    def effects(self, child: Task | None = None) -> list[str]:
        """The names of the unsafe steps that have run before this point, children's included; or in one ended child."""

    def child(self, specialist: str, request: str | Request, *, context: Mapping[str, Any] | None = None) -> Task:
        """Give a request to another specialist and return its ended task. The wait holds no worker slot."""

    def ask_user(
        self, question: Any, schema: dict[str, Any] | type[BaseModel] | None = None, timeout: float | None = None
    ) -> Any:
        """Put a question, which is any JSON value, to the task's owner and return the answer. The wait holds no slot.

        The answer fits `schema`, a JSON Schema or a Pydantic class; without one it is any JSON value. After `timeout`
        seconds with no answer this raises `ToolError` with the code `input_timeout`.
        """

    def wait(self, seconds: float, reason: str) -> None:
        """Go on after `seconds`, holding no worker slot meanwhile."""

    def handoff(self, specialist: str, reason: str, *, method: str = "handoff") -> NoReturn:
        """Pass this same task to another specialist. Its route then shows this `method` and `reason`."""

    def progress(self, message: str, *, type: str = "progress", **fields: Any) -> None:
        """Add an event to the trace, once however often the task is replayed."""

    def history(self) -> list[Message]:
        """The conversation before the question: the thread's earlier turns, then the caller's own messages."""

    def answers(self) -> list[tuple[str, Result]]:
        """The thread's earlier results, newest first, each with the specialist that gave it."""

    def attachment(self, id: str) -> Attachment:
        """One of the owner's stored files, or the fleet's `dataset:NAME`. Raises `ToolError` if there is none."""

    def saved_lists(self) -> list[str]:
        """The names of the owner's saved lists. Not journalled, so call it inside a step or a tool."""

    def saved_list(self, name: str) -> list[str]:
        """The items of one of those, likewise. Raises `ToolError` if there is none of that name."""

    def documents(self) -> list[str]:
        """The names of the documents that the owner may search, as a step."""

    def search(self, query: str, limit: int = 10, *, documents: Sequence[str] | None = None) -> list[Passage]:
        """The best passages of the owner's documents, or of those of them that are named, as a step."""

    def fetch(
        self,
        url: str,
        *,
        params: Mapping[str, str | int] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 10,
        max_bytes: int = 5_000_000,
        rate: Rate | None = None,
        trusted: bool = False,
    ) -> Fetched:
        """GET through the outbound guard; raises `ToolError`. Not journalled, so call it inside a step or a tool.

        `trusted` is for an address that the operator configured, which may be internal; its redirects are not trusted.
        With a `rate` it waits as `pace` does, outside `timeout`, and parks for a 429. If the 429s go on, it returns
        the last one, or in a batch raises `TaskFailure`.
        """

    def pace(self, rate: Rate, patience: float) -> float:
        """Wait for the fleet's turn at a service that is not called through `fetch`, and return the seconds waited.

        The task parks if the turn is more than `patience` seconds away (20 at least, outside a batch), and the step
        or tool that called this then starts again. So give each call a step of its own.
        """

    def remaining(self) -> float:
        """Seconds of running time left. For setting timeouts: it differs between replays.

        Like every other method, it raises once the task has been cancelled, so a long tool can call it to find out.
        """
