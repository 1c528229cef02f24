"""Runs an agent in the test's own process, on the real runner."""

import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from covey.testing import rosters
from covey.testing.crashes import Crasher
from covey.testing.isolation import connect_models, isolated, shared_model
from covey.testing.people import Answers, Approvals, People, skip_timers
from covey.testing.replies import Reply, refuse
from covey.testing.rosters import Source
from covey.testing.server import Script
from covey.testing.worker import LocalWorker
from covey_core.messages import Message
from covey_core.tasks import LOCAL_OWNER, AskedEngine, Event, Request, Result, Task
from covey_store.tasks import lifecycle, questions

_POLL_SECONDS = 0.005
_TURN_SECONDS = 0.2
"""Messages are run one at a time, unless one takes longer than this: it may be waiting for the next."""


@dataclass(frozen=True)
class AgentRun:
    """What came of a task under test."""

    task: Task
    """It has ended, unless it waits for an approval or an answer that the test did not give."""
    events: list[Event] = field(repr=False)
    steps: list[str]
    """The steps that were stored, children's too: a tool's or a step's name, or else the type, such as `model_call`."""
    model_requests: list[dict[str, Any]] = field(repr=False)
    """What the model was sent, as bodies of Chat Completions."""

    @property
    def result(self) -> Result:
        """The task's result. If it has none, this raises `AssertionError` with the reason."""
        if self.task.result is None:
            raise AssertionError(f"The task has no result: {_ending(self.task)}")
        return self.task.result


def run_agent(
    agent: Source | Sequence[Source],
    text: str = "",
    *,
    specialist: str | None = None,
    model: Sequence[Reply | str] | Script | None = None,
    approvals: Approvals = (),
    answers: Answers = (),
    context: Mapping[str, Any] | None = None,
    private: Mapping[str, Any] | None = None,
    metadata: Mapping[str, Any] | None = None,
    owner: str = LOCAL_OWNER,
    history: Sequence[Message] = (),
    images: Sequence[bytes | str] = (),
    engine: AskedEngine | None = None,
    crash_after: int | None = None,
    crash_during: int | None = None,
    env: Mapping[str, object] | None = None,
    endpoints: Sequence[str] = (),
    timeout: float = 30,
) -> AgentRun:
    """Give one request to an agent, and return when its task has ended or waits for something that was not given.

    `agent` is a class, a file, a folder, or a list of those with the agent to ask first. `model` is the script: replies
    to give in turn, or a function from a request's body to a reply. Without it there is no default model. The worker
    dies once `crash_after` steps are stored, or before step `crash_during` is; both count from 1. `env` sets
    variables, and `endpoints` names those of covey.toml that the agent uses. This changes the process's environment
    while it runs, so do not call it from two threads at once.
    """
    given = list(agent) if isinstance(agent, Sequence) and not isinstance(agent, str) else [agent]
    variables = {"COVEY_AGENTS_DIR": rosters.folder_among(given) or "", **(env or {})}
    script = _Script(model)
    shared_model().script(script.reply_to)
    with (
        isolated(variables, endpoints, has_model=model is not None),
        rosters.loaded(given, specialist) as (roster, name),
        LocalWorker() as local,
    ):
        connect_models(each for member in roster.agents.values() for each in (member.model, *member.fallbacks))
        people = People(local.store, approvals, answers)
        question = Message(role="user", content=text, images=local.attach(owner, images))
        request = Request(messages=[*history, question], context=dict(context or {}), engine=engine)
        fields = {"owner": owner, "private": dict(private or {}), "metadata": dict(metadata or {})}
        task_id = local.queue(roster, name, request, **fields)
        crasher = Crasher(local.worker, task_id, crash_after, crash_during, script.take_back)
        try:
            _work(local, task_id, people, timeout)
            task, events = local.task(task_id), local.events(task_id)
            local.store.read(questions.show, [task])
        finally:
            _stop(local, task_id)
    if script.error:
        raise script.error
    for step in (crash_after, crash_during):
        if step is not None and not crasher.has_crashed and not 1 <= step <= len(crasher.steps):
            raise ValueError(f"There was no step {step} to crash at. The steps were {crasher.steps}.")
    return AgentRun(task, events, crasher.steps, script.requests)


def check_replay(agent: Source | Sequence[Source], text: str = "", **options: Any) -> list[AgentRun]:
    """Run an agent whole, and then once with a crash after each of its steps. `options` are those of `run_agent`.

    Raises `AssertionError` unless every run succeeds with the same steps and the same answer. Answers are not compared
    if a second whole run gives another. Returns the runs, the whole one first.
    """
    whole = run_agent(agent, text, **options)
    if whole.task.result is None:
        raise AssertionError(f"Even without a crash the task has no result: {_ending(whole.task)}")
    runs = [whole]
    for number, name in enumerate(whole.steps, 1):
        run = run_agent(agent, text, crash_after=number, **options)
        crash = f"After a crash at step {number} ({name})"
        if run.task.result is None:
            raise AssertionError(f"{crash} the task has no result: {_ending(run.task)}")
        if Counter(run.steps) != Counter(whole.steps):
            raise AssertionError(f"{crash} the steps were {run.steps}, and without one they were {whole.steps}.")
        runs.append(run)
    changed = [number for number, run in enumerate(runs) if _answer(run) != _answer(whole)]
    if changed and _answer(run_agent(agent, text, **options)) == _answer(whole):
        crash = f"After a crash at step {changed[0]} ({whole.steps[changed[0] - 1]})"
        raise AssertionError(f"{crash} the answer was {_answer(runs[changed[0]])}, and not {_answer(whole)}.")
    return runs


def _answer(run: AgentRun) -> tuple[str, Any]:
    return run.result.text, run.result.data


class _Script:
    """The model's part in one run."""

    def __init__(self, replies: Sequence[Reply | str] | Script | None) -> None:
        self.requests: list[dict[str, Any]] = []
        self.error: Exception | None = None
        self._replies = [replies] if isinstance(replies, Reply | str) else replies or ()
        self._given = 0

    def reply_to(self, body: dict[str, Any]) -> Reply | str:
        self.requests.append(body)
        self._given += 1
        if not callable(self._replies) and self._given > len(self._replies):
            return refuse(400, code="script_ended", message="The scripted model has no reply left.")
        try:
            return self._replies(body) if callable(self._replies) else self._replies[self._given - 1]
        except Exception as error:
            self.error = self.error or error
            raise

    def take_back(self) -> None:
        """Give the last reply again, since a crash lost it."""
        self._given -= 1


def _work(local: LocalWorker, task_id: str, people: People, timeout: float) -> None:
    """Deliver messages and end waits, until the task has ended or needs a person who has nothing more to say."""
    deadline = time.monotonic() + timeout
    slots: list[threading.Thread] = []
    while not local.task(task_id).state.ended:
        if time.monotonic() > deadline:
            raise TimeoutError(f"After {timeout:g} s the task has not ended: {_ending(local.task(task_id))}")
        slots = [slot for slot in slots if slot.is_alive()]
        if local.messages:
            slots.append(local.deliver_in_background())
            slots[-1].join(_TURN_SECONDS)
        elif people.respond() or local.store.write(skip_timers) or local.store.write(lifecycle.publish_due):
            continue
        elif not slots and people.are_awaited():
            return
        else:
            time.sleep(_POLL_SECONDS)


def _stop(local: LocalWorker, task_id: str) -> None:
    """End whatever still runs, and close what its tools hold open."""
    local.store.write(lifecycle.cancel, [task_id])
    local.worker.leases.tend()
    local.worker.parked_resources.release_unwanted()


def _ending(task: Task) -> str:
    if task.error:
        return f"it failed with {task.error.code}. {task.error.message}"
    return f"it is {task.state}. {task.waiting_for.message if task.waiting_for else ''}".strip()
