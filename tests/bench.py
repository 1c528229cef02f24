"""A worker on the bench: the real runner, journal and store, with the test in the place of the broker.

It serves tests of what happens inside a task. Whatever concerns delivery or processes is tested on a `Fleet`.
"""

import threading
from collections import deque
from contextlib import suppress

import fakeredis

from covey_agents.loading import load_roster
from covey_agents.modes import rosters_by_mode
from covey_core.messages import Message
from covey_core.settings import get_settings
from covey_core.tasks import LOCAL_OWNER, Request, Route
from covey_store.admin import fleet
from covey_store.knowledge import attachments
from covey_store.tables.tasks import tasks
from covey_store.tasks import lifecycle, queries
from covey_store.tasks.lifecycle import NewTask
from covey_toolkit.photos import check_photo
from covey_workers.runtime.runner import TaskFailed, run_task
from covey_workers.worker import Worker
from tests.servers import wait_until


class Bench:
    def __init__(self):
        self.messages = deque()
        """What the broker would hold."""
        self.redis = fakeredis.FakeRedis()
        self.worker = Worker(
            "bench", get_settings(), self.redis, lambda notifications: self.messages.extend(notifications.dispatches)
        )
        self.store = self.worker.store
        self._owners = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.worker.leases.stopping.set()
        self.store.close()

    def submit(
        self,
        specialist,
        text="",
        *,
        images=(),
        context=None,
        engine=None,
        earlier=(),
        stream=False,
        review=None,
        mode="agents",
        **fields,
    ):
        """Queue a task under the settings of this moment, and return its id. `fields` are those of `NewTask`."""
        self.worker.settings = get_settings()
        owner = fields.get("owner", LOCAL_OWNER)
        roster = rosters_by_mode(load_roster(self.worker.settings), self.worker.settings)[mode]
        self.store.write(fleet.adopt_roster, roster.hash, roster)
        question = Message(role="user", content=text, images=[self._attach(owner, image) for image in images])
        request = Request(
            messages=[*earlier, question], context=context or {}, engine=engine, stream=stream, review=review
        )
        route = Route(specialist=specialist, method="named", confidence=1, reason="The test names it.")
        new = NewTask(request, route, roster.agents[specialist].queue, roster.hash, **fields)
        self.store.write(lifecycle.submit, [new])
        self._owners[new.id] = owner
        return new.id

    def deliver(self):
        """Run the oldest message, and return the word that Flower would show."""
        message = self.messages.popleft()
        with suppress(TaskFailed):
            return run_task(self.worker, message.task_id, message.queue)
        return "failed"

    def deliver_in_background(self):
        thread = threading.Thread(target=self.deliver, daemon=True)
        thread.start()
        return thread

    def crash(self, task_id, *, if_running=False):
        """As if its worker had gone silent for a whole lease."""
        expiring = tasks.update().where(tasks.c.id == task_id, tasks.c.state == "running").values(lease_until=0)
        self.store.write(lambda connection: connection.execute(expiring))
        assert self.store.write(lifecycle.rescue_expired) == 1 or if_running

    def drain(self):
        while self.messages:
            self.deliver()

    def finish(self, task_id):
        """Deliver messages, and queue what falls due, until the task has ended."""

        def ended():
            self.store.write(lifecycle.publish_due)
            self.drain()
            return self.task(task_id).state.ended

        wait_until(ended, what=task_id)
        return self.task(task_id), self.events(task_id)

    def run(self, specialist, text="", **options):
        return self.finish(self.submit(specialist, text, **options))

    def task(self, task_id):
        return self.store.read(queries.get_task, self._owners.get(task_id, LOCAL_OWNER), task_id)

    def events(self, task_id):
        return self.store.read(queries.get_events, self._owners.get(task_id, LOCAL_OWNER), task_id)[0]

    def _attach(self, owner, image):
        if isinstance(image, str):
            return image
        attachment = attachments.attachment_of(image, check_photo(image))
        self.store.write(attachments.add, owner, attachment)
        return attachment.id


def of_type(events, kind):
    return [event for event in events if event.type == kind]
