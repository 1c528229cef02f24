"""What a task waits for now: its thread, an answer, a worker, its turn in the queue, or a slot that batches may use."""

from datetime import UTC, datetime

from sqlalchemy import Connection

from covey_core.tasks import State, Task, Wait
from covey_router.service import Service
from covey_store.tasks import backlogs, queries, questions, thread_order
from covey_store.tasks.lifecycle import NewTask
from covey_store.tasks.thread_order import Thread


async def explain_waits(service: Service, owner: str, tasks: list[Task]) -> None:
    """Bring `waiting_for` up to date on each of the owner's tasks that is queued, or waits for a thread or a person."""
    parked = [task for task in tasks if task.state == "waiting" and task.started_at]
    if parked:
        await service.store.aread(questions.show, parked)
    for task in tasks:
        if task.thread_id and task.waiting_for and task.waiting_for.reason == thread_order.REASON:
            task.waiting_for = await service.store.aread(thread_order.wait_of, Thread(owner, task.thread_id), task.id)
    queued = [task for task in tasks if task.state == "queued"]
    if not queued:
        return
    workers = await service.live_workers()
    served = {queue for worker in workers for queue in worker.queues}
    survey = await service.recent(backlogs.survey)
    places = await service.store.aread(lambda connection: [_place(connection, survey, task) for task in queued])
    for task, place in zip(queued, places, strict=True):
        task.waiting_for = _why_queued(task.queue, place, served=task.queue in served)


def _place(connection: Connection, survey: backlogs.Survey, task: Task) -> int | None:
    """The task's number in its queue, or None for a batch's task that the feeder has not released."""
    return queries.place_in_queue(connection, task) or backlogs.place_of_held(connection, survey, task.id)


def just_queued(new: NewTask, survey: backlogs.Survey) -> Task:
    """A task as it was stored, without reading it back. Its place is by a survey made just before."""
    task = Task(
        id=new.id,
        state=State.QUEUED,
        specialist=new.specialist,
        queue=new.queue,
        route=new.route,
        metadata=new.metadata,
        summary=new.summary,
        priority=new.priority,
        thread_id=new.thread_id,
        created_at=datetime.fromtimestamp(new.created_at, UTC) if new.created_at else datetime.now(UTC),
    )
    if new.waiting_for:
        return task.model_copy(update={"state": State.WAITING, "waiting_for": new.waiting_for})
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
