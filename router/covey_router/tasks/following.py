"""Looking at a task: as it is now, once it has ended, or event by event."""

import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection

from covey_core.errors import Unavailable
from covey_core.tasks import Event, State, Task, Wait
from covey_router.listener import Watch
from covey_router.service import Service
from covey_store.tasks import backlogs, queries
from covey_store.tasks.lifecycle import NewTask


@dataclass(frozen=True)
class Text:
    """More of what the model is writing."""

    text: str


@dataclass(frozen=True)
class Reset:
    """The text so far is not the answer. It was `cut` by a crash or a failure, or else led to a tool call."""

    cut: bool


async def look(service: Service, owner: str, task_id: str) -> Task:
    return (await explained(service, [await service.store.aread(queries.get_task, owner, task_id)]))[0]


async def explained(service: Service, tasks: list[Task]) -> list[Task]:
    """The tasks, with each queued one saying what it waits for."""
    if queued := [task for task in tasks if task.state == "queued"]:
        served = {queue for worker in await service.live_workers() for queue in worker.queues}
        survey = await service.recent(backlogs.survey)
        places = await service.store.aread(lambda connection: [_place(connection, survey, task) for task in queued])
        for task, place in zip(queued, places, strict=True):
            task.waiting_for = _why_queued(task.queue, place, task.queue in served)
    return tasks


def _place(connection: Connection, survey: backlogs.Survey, task: Task) -> int | None:
    """None for a batch's task that the feeder has not released."""
    return queries.place_in_queue(connection, task) or backlogs.place_of_held(connection, survey, task.id)


def just_queued(new: NewTask, survey: backlogs.Survey) -> Task:
    """A task as it was stored, without reading it back. Its place is by a survey made just before."""
    shown = {name: getattr(new, name) for name in ("id", "specialist", "queue", "route", "metadata", "summary")}
    task = Task(
        state=State.QUEUED, created_at=datetime.now(UTC), priority=new.priority, thread_id=new.thread_id, **shown
    )
    backlog = backlogs.backlog_of(new)
    if new.held:
        place = survey.place(backlog, rank=survey.sizes.get(backlog, 0) + 1)
    else:
        place = survey.messages_before(backlog) + 1
    task.waiting_for = _why_queued(new.queue, place, served=new.queue in survey.windows)
    return task


def _why_queued(queue: str, place: int | None, served: bool) -> Wait:
    if not served:
        message = f"No worker serves the {queue} queue. Start one: covey worker --queues {queue}"
        return Wait(reason="no_worker", message=message, position=place)
    if place is None:
        return Wait(reason="batch", message="It waits for a place among the slots that batches may use.")
    return Wait(reason="queue", message=f"It is number {place} in the {queue} queue.", position=place)


async def until_ended(service: Service, owner: str, task_id: str, watch: Watch, seconds: float) -> Task:
    """The task once it has ended, or as it is after `seconds`. `watch` began before the task could have ended."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0 and not service.stopping:
        await watch.wait(left)
        try:
            task = await service.store.aread(queries.get_task, owner, task_id)
        except Unavailable:
            continue
        if task.state.ended:
            return task
    return await look(service, owner, task_id)


async def follow(service: Service, owner: str, task_id: str, after: int = 0) -> AsyncGenerator[Event | Text | Reset]:
    """The task's events after `after` until it ends, or the router stops; among them, its text as it is written.

    Events are read a page at a time, as the reader takes them, so a reader that stalls holds one page.
    """
    writing = _Writing(service.listener.drafts.of(task_id))
    with service.listener.watching(task_id, seen=after) as watch:
        watch.changed = True
        while not service.stopping:
            calls = list(writing.drafts)
            page = queries.EventPage([], has_more=False, is_last=False)
            # A call's end is committed before the next one writes, so a read made now can tell a cut from a sequel.
            if watch.changed or (calls and calls[-1] != writing.call):
                watch.changed = False
                try:
                    page = await service.store.aread(queries.get_event_page, owner, task_id, watch.seen or 0)
                except Unavailable:
                    watch.changed = True
                    await watch.wait()
                    continue
                writing.finished.update(str(getattr(event, "call", "")) for event in page.events)
            if not page.has_more:  # Until then, a call whose end is on a later page would look cut.
                for piece in writing.catch_up(calls, ended=page.is_last):
                    yield piece
            for event in page.events:
                watch.seen = event.seq
                yield event
            if page.is_last:
                return
            if page.has_more:
                watch.changed = True
            else:
                await watch.wait()


class _Writing:
    """How much of a task's live text one reader has been given."""

    def __init__(self, drafts: dict[str, str]) -> None:
        self.drafts = drafts
        self.finished: set[str] = set()
        self.call: str | None = None
        self._sent = 0

    def catch_up(self, calls: list[str], *, ended: bool) -> list[Text | Reset]:
        pieces: list[Text | Reset] = []
        for call in calls[calls.index(self.call) :] if self.call else calls[-1:]:
            if call != self.call:
                if self.call:
                    pieces.append(Reset(cut=self.call not in self.finished))
                self.call, self._sent = call, 0
            if more := self.drafts[call][self._sent :]:
                pieces.append(Text(more))
                self._sent += len(more)
        if ended and self.call and self.call not in self.finished:
            pieces.append(Reset(cut=True))
        return pieces
