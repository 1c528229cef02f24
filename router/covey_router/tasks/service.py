"""The task service: submit, get, wait, follow, cancel, retry and list.

Every way in calls these and `answers`, and nothing else in the router changes a task's state. They raise `CoveyError`
for what the caller should be told. Another owner's task is `NotFound`.
"""

import asyncio
import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from redis import RedisError
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from covey_core import telemetry
from covey_core.errors import BadRequest, Conflict, Overloaded, Unavailable
from covey_core.tasks import Event, Request, Route, State, Task, TaskPage, new_id
from covey_router.caller import Caller
from covey_router.listener import Watch
from covey_router.service import Service
from covey_router.tasks import following, intake, positions
from covey_router.tasks.following import follow as follow
from covey_router.tasks.intake import Admitted, TaskSubmission
from covey_store.knowledge import attachments
from covey_store.tasks import backlogs, budgets, lifecycle, queries, questions, thread_order
from covey_store.tasks.lifecycle import NewTask
from covey_store.tasks.thread_order import Thread

LONGEST_KEY = 255
_NO_DEADLINE = 10**9


async def submit(
    service: Service,
    caller: Caller,
    submission: TaskSubmission,
    *,
    idempotency_key: str | None = None,
    wait_seconds: float = 0,
) -> Task:
    """Check, route and queue a request, and wait up to `wait_seconds` for its end.

    A request that repeats an `idempotency_key` gets the task of the first request.
    """
    task_id = new_id("task")
    with service.listener.watching(task_id) as watch:
        task = await _queue_once(service, caller, submission, task_id, idempotency_key)
        if not wait_seconds:
            return task
        try:
            if task.id == task_id:
                return await _until_ended(service, caller.owner, task_id, watch, wait_seconds)
            return await wait(service, caller.owner, task.id, wait_seconds)
        except Unavailable:  # The task is stored, and its caller must hear that.
            return task


async def route(service: Service, caller: Caller, submission: TaskSubmission) -> Route:
    """Where a request would go. Nothing is stored."""
    admitted = await intake.admit(service, caller, submission)
    return admitted.task.route


async def get(service: Service, owner: str, task_id: str) -> Task:
    """The task as it is now. A queued one says what it waits for."""
    task = await service.store.aread(queries.get_task, owner, task_id)
    await positions.explain_waits(service, owner, [task])
    return task


async def get_request(service: Service, owner: str, task_id: str) -> Request:
    """What the task was asked, in full."""
    await service.store.aread(queries.get_task, owner, task_id)
    return await service.store.aread(queries.get_request, task_id)


async def get_trace(service: Service, owner: str, task_id: str) -> list[Event]:
    """The task's events so far, each with its `description`."""
    events, _ = await service.store.aread(queries.get_events, owner, task_id)
    return [following.with_description(event) for event in events]


async def list_tasks(
    service: Service, owner: str, *, limit: int = 50, cursor: str | None = None, text: str | None = None, **equal: Any
) -> TaskPage:
    """A page of the owner's tasks, newest first. `equal` gives the value that a column must have, such as `state`."""
    page = await service.store.aread(queries.list_tasks, owner, limit=limit, before=cursor, text=text, **equal)
    await positions.explain_waits(service, owner, page.tasks)
    return page


async def wait(service: Service, owner: str, task_id: str, seconds: float, *, until_asked: bool = False) -> Task:
    """The task once it has ended, or as it is after `seconds` or when the router stops.

    With `until_asked`, a question for its owner ends the wait too.
    """
    with service.listener.watching(task_id, seen=0 if until_asked else None) as watch:
        task = await get(service, owner, task_id)
        if task.state.ended or not seconds or (until_asked and task.needs_input):
            return task
        try:
            return await _until_ended(service, owner, task_id, watch, seconds)
        except Unavailable:
            return task


async def wait_for_end(service: Service, owner: str, task_id: str, *, until_asked: bool = False) -> Task:
    """Like `wait`, with no deadline. An outage of the store only prolongs it, even at its start."""
    with service.listener.watching(task_id, seen=0 if until_asked else None) as watch:
        watch.wake()  # The task may have ended before the watch began.
        return await _until_ended(service, owner, task_id, watch, _NO_DEADLINE)


async def cancel(service: Service, owner: str, task_id: str) -> Task:
    """Stop the task and its children. A task that has already ended stays as it is."""
    await service.store.aread(queries.get_task, owner, task_id)
    await service.store.awrite(lifecycle.cancel, [task_id])
    return await get(service, owner, task_id)


def abandon(service: Service, task: Task) -> None:
    """Cancel a task whose client has hung up. It does not wait, so a coroutine that is being cancelled can call it."""
    service.store.write_unawaited(lifecycle.cancel, [task.id])


async def retry(service: Service, owner: str, task_id: str, *, force: bool = False) -> Task:
    """Open a failed task again, from the step that failed it. It needs `force` if an unsafe step could run again."""
    task = await service.store.aread(queries.get_task, owner, task_id)
    if task.parent_id:
        raise Conflict(f"This task was started by {task.parent_id}. Retry that one.")
    if task.batch_id and task.state == "failed":
        raise Conflict(f"This is a row of a batch. Retry its failed rows: covey batch retry {task.batch_id}")
    if task.state != "failed":
        raise Conflict(f"Only a failed task can be retried, and this one's state is {task.state}.")
    await service.store.awrite(lifecycle.retry, task_id, force=force)
    try:
        return await get(service, owner, task_id)
    except Unavailable:  # The task is open again, and its caller must hear that.
        return task.model_copy(update={"state": State.QUEUED, "error": None, "finished_at": None})


def store(connection: Connection, admitted: Sequence[Admitted]) -> list[NewTask]:
    """Store tasks with their photos and budgets, in the caller's transaction. A batch submits its rows with this."""
    for each in admitted:
        for photo in each.photos:
            attachments.add(connection, each.task.owner, photo)
        if each.budget:
            budget_id, budget = each.budget
            budgets.create(connection, budget, budget_id)
    return lifecycle.submit(connection, [each.task for each in admitted])


async def check_rate(service: Service, caller: Caller) -> None:
    """Refuse a key that is past its rate.

    Submissions are counted by the clock's minute, in Redis. While that is away, they are let through.
    """
    if caller.requests_per_minute is None:
        return
    minute, second = divmod(int(time.time()), 60)

    def count() -> int:
        key = f"covey:key:{caller.key_id}:{minute}"
        with service.publisher.redis.pipeline() as pipe:
            pipe.incr(key)
            pipe.expire(key, 120)
            return int(pipe.execute()[0])

    with suppress(RedisError):
        if await asyncio.to_thread(count) > caller.requests_per_minute:
            message = f"This key may make {caller.requests_per_minute:,} requests a minute."
            raise Overloaded(message, code="rate_limited", retry_after=60 - second)


def _check_depth(service: Service, survey: backlogs.Survey, owner: str, queue: str) -> None:
    """Refuse an owner whose own backlog is full. Nobody is refused for another's."""
    if survey.queued_by(owner, queue) >= service.settings.max_queued:
        raise Overloaded(
            f"The {queue} queue holds {service.settings.max_queued:,} tasks of yours, which is COVEY_MAX_QUEUED. "
            "Try again shortly, or send the work as a batch.",
            code="queue_full",
        )


async def _check_thread_depth(service: Service, thread: Thread) -> None:
    """Refuse a message to a full thread. Those that wait there are in no queue's backlog yet."""
    most = service.settings.max_queued
    if await service.store.aread(thread_order.count_unended, thread) > most:
        message = f"{most:,} messages wait in this thread, which is COVEY_MAX_QUEUED. Try again shortly."
        raise Overloaded(message, code="queue_full")


async def _queue_once(
    service: Service, caller: Caller, submission: TaskSubmission, task_id: str, key: str | None
) -> Task:
    """Queue the submission as `task_id`, unless a task already has its idempotency key."""
    if key is None:
        return await _queue(service, caller, submission, id=task_id)
    key = unquoted_key(key)
    fingerprint = _fingerprint(submission)
    try:
        return await _queue(service, caller, submission, id=task_id, idempotency_key=key, fingerprint=fingerprint)
    except (IntegrityError, BadRequest, Overloaded):
        # The unique index settles a race. A refusal may come of a roster that has changed since the first request.
        first = await service.store.aread(queries.find_by_idempotency_key, caller.owner, key)
        if first is None:
            raise
    if first.fingerprint != fingerprint:
        message = "This Idempotency-Key was used for a different request. Use a new key for each request."
        raise BadRequest(message, code="idempotency_key_reused")
    return await get(service, caller.owner, first.id)


async def _queue(service: Service, caller: Caller, submission: TaskSubmission, **identity: Any) -> Task:
    """Admit and store one task. `identity` holds the fields of `NewTask` that identify it."""
    began = time.time()
    await check_rate(service, caller)
    admitted = await intake.admit(service, caller, submission)
    survey = await service.recent(backlogs.survey)
    _check_depth(service, survey, caller.owner, admitted.task.queue)
    if thread := admitted.task.thread:
        await _check_thread_depth(service, thread)
    admitted = replace(admitted, task=replace(admitted.task, **identity))
    admitted, end_span = intake.traced(service, admitted, telemetry.traceparent.get(), began)
    share = _share_of(service, survey, admitted.task)
    stored = await service.store.awrite_batched(_store_within_shares, (admitted, share))
    end_span()
    return positions.just_queued(stored, survey)


def _share_of(service: Service, survey: backlogs.Survey, task: NewTask) -> int:
    """How many of its owner's tasks the broker may hold. A queue with no worker yet is taken to have one."""
    window = survey.windows.get(task.queue, service.settings.slots)
    rivals = survey.rivals(backlogs.backlog_of(task))
    return backlogs.share(window, owners=1 + len(rivals))


def _store_within_shares(connection: Connection, arrivals: Sequence[tuple[Admitted, int]]) -> list[NewTask]:
    """Store tasks, each given with its owner's share. Those past it are left to the feeder."""
    placed = backlogs.hold_past_share(connection, [(admitted.task, share) for admitted, share in arrivals])
    updated = [replace(admitted, task=task) for (admitted, _), task in zip(arrivals, placed, strict=True)]
    return store(connection, updated)


async def _until_ended(service: Service, owner: str, task_id: str, watch: Watch, seconds: float) -> Task:
    """The task once it has ended, or as it is after `seconds`. `watch` began before the task could have ended.

    A watch of every event also stops at a question.
    """
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not service.stopping:
        await watch.wait(deadline - time.monotonic())
        if watch.seen is not None and not watch.changed:  # Only its live text has.
            continue
        watch.changed = False
        try:
            if watch.seen is None:
                task = await service.store.aread(queries.get_task, owner, task_id)
            else:
                watch.seen, task = await service.store.aread(_seq_and_task, owner, task_id)
        except Unavailable:
            continue
        if task.state.ended or (watch.seen is not None and task.needs_input):
            return task
    return await get(service, owner, task_id)


def _seq_and_task(connection: Connection, owner: str, task_id: str) -> tuple[int, Task]:
    """The number of the task's last event, and the task with its question as it is no earlier than that."""
    _, seq = queries.state_and_seq(connection, owner, task_id)
    task = queries.get_task(connection, owner, task_id)
    questions.show(connection, [task])
    return seq, task


def unquoted_key(key: str) -> str:
    """The idempotency key without the quotes that the standard asks for and most clients leave out."""
    key = key.strip()
    if len(key) > 1 and key.startswith('"') and key.endswith('"'):
        key = key[1:-1]
    if not 0 < len(key) <= LONGEST_KEY:
        raise BadRequest(f"Idempotency-Key must have 1 to {LONGEST_KEY} characters.", status=400)
    return key


def _fingerprint(submission: TaskSubmission) -> str:
    """A hash of what was asked. Defaults are left out, so that a field added by a later release does not change it."""
    request = submission.request.model_dump(mode="json", exclude_defaults=True, exclude={"warnings"})
    parts = [request, submission.options.model_dump(mode="json", exclude_defaults=True)]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
