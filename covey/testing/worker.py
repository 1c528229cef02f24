"""A worker in the test's own process: the real runner, journal and store, with a list in the place of the broker."""

import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self

import fakeredis
from sqlalchemy import Connection

from covey_agents.roster import Roster
from covey_core.broker.publisher import Dispatch, Notifications
from covey_core.settings import get_settings
from covey_core.tasks import LOCAL_OWNER, Event, Request, Route, Task
from covey_store.admin import fleet
from covey_store.knowledge import attachments
from covey_store.tables.tasks import tasks
from covey_store.tasks import lifecycle, queries
from covey_store.tasks.lifecycle import NewTask
from covey_workers.runtime.runner import TaskFailed, run_task
from covey_workers.worker import Worker


class LocalWorker:
    """Runs a task only when it is told to deliver that task's message."""

    def __init__(self, name: str = "test") -> None:
        self.messages: deque[Dispatch] = deque()
        """What the broker would hold."""
        self.redis = fakeredis.FakeRedis()
        self.worker = Worker(name, get_settings(), self.redis, self._receive)
        self.store = self.worker.store
        self._owners: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.leases.stopping.set()
        self.store.close()

    def queue(self, roster: Roster, specialist: str, request: Request, **fields: Any) -> str:
        """Queue a task, and return its id. `fields` are those of `NewTask`."""
        self.store.write(fleet.adopt_roster, roster.hash, roster)
        route = Route(specialist=specialist, method="named", confidence=1, reason="The test names it.")
        new = NewTask(request, route, roster.agents[specialist].queue, roster.hash, **fields)
        self.store.write(lifecycle.submit, [new])
        self._owners[new.id] = new.owner
        return new.id

    def attach(self, owner: str, images: Iterable[bytes | str]) -> list[str]:
        """The references of photos, each given as its bytes or as a reference already."""
        return [image if isinstance(image, str) else self._store_photo(owner, image) for image in images]

    def deliver(self) -> str:
        """Run the oldest message, and return the word that Flower would show."""
        return self._run(self.messages.popleft())

    def deliver_in_background(self) -> threading.Thread:
        thread = threading.Thread(target=self._run, args=(self.messages.popleft(),), daemon=True)
        thread.start()
        return thread

    def task(self, task_id: str) -> Task:
        return self.store.read(queries.get_task, self._owners.get(task_id, LOCAL_OWNER), task_id)

    def events(self, task_id: str) -> list[Event]:
        return self.store.read(queries.get_events, self._owners.get(task_id, LOCAL_OWNER), task_id)[0]

    def _receive(self, notifications: Notifications) -> None:
        self.messages.extend(notifications.dispatches)

    def _run(self, message: Dispatch) -> str:
        with suppress(TaskFailed):
            return run_task(self.worker, message.task_id, message.queue)
        return "failed"

    def _store_photo(self, owner: str, image: bytes) -> str:
        from covey_toolkit.photos import check_photo  # Slow to import, and most tests have no photo.

        attachment = attachments.attachment_of(image, check_photo(image))
        self.store.write(attachments.add, owner, attachment)
        return attachment.id


def lose_worker(connection: Connection, task_id: str | None = None) -> int:
    """Rescue a running task, or all, as if the worker had been silent for a whole lease. Returns how many."""
    chosen = [tasks.c.id == task_id] if task_id else []
    connection.execute(tasks.update().where(tasks.c.state == "running", *chosen).values(lease_until=0))
    return lifecycle.rescue_expired(connection)
