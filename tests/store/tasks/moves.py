"""The moves of a task's life, made directly on a store."""

from covey_core.messages import Message
from covey_core.tasks import Request, Result, Route, Wait
from covey_store.tables.tasks import tasks
from covey_store.tasks import lifecycle, queries
from covey_store.tasks.lifecycle import ClaimRequest, Ending, Fence, NewTask

WAIT = Wait(reason="child", message="It waits.")


def new_task(text="Hello", **fields):
    return NewTask(Request(messages=[Message(role="user", content=text)]), Route.named("a"), "q", "roster", **fields)


def submit(store, **fields):
    store.write(lifecycle.submit, [task := new_task(**fields)])
    return task.id


def claim(store, task_id, suspect=False):
    task = store.write_batched(lifecycle.claim, ClaimRequest(task_id, "q", "worker", 60, suspect))
    return Fence(task_id, task.attempt, task.ancestors or (), "a") if task else None


def finish(store, fence, outcome=None):
    return store.write_batched(lifecycle.finish, Ending(fence, outcome or Result(text="Done.")))


def expire(store, task_id):
    running = tasks.update().where(tasks.c.id == task_id, tasks.c.state == "running")
    store.write(lambda connection: connection.execute(running.values(lease_until=0)))
    store.write(lifecycle.rescue_expired)


def spawn(store, fence, step="1"):
    return store.write(lifecycle.spawn, fence, new_task(ancestors=[*fence.ancestors, fence.task_id], parent_step=step))


def look(store, task_id):
    return store.read(queries.get_task, "local", task_id)


def trace(store, task_id):
    return store.read(queries.get_events, "local", task_id)[0]


def event_types(store, task_id):
    return [event.type for event in trace(store, task_id)]


def execute(store, statement):
    store.write(lambda connection: connection.execute(statement))
