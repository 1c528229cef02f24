"""A worker on the bench: the real runner, journal and store, with the test in the place of the broker.

It serves tests of what happens inside a task. Whatever concerns delivery or processes is tested on a `Fleet`.
"""

from covey.testing.worker import LocalWorker, lose_worker
from covey_agents.loading import load_roster
from covey_agents.modes import rosters_by_mode
from covey_core.messages import Message
from covey_core.settings import get_settings
from covey_core.tasks import LOCAL_OWNER, Request
from covey_store.tasks import lifecycle
from tests.servers import wait_until


class Bench(LocalWorker):
    def __init__(self):
        super().__init__("bench")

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
        asked=None,
        **fields,
    ):
        """Queue a task under the settings of this moment, and return its id. `fields` are those of `NewTask`.

        `asked` has further fields of the request.
        """
        self.worker.settings = get_settings()
        roster = rosters_by_mode(load_roster(self.worker.settings), self.worker.settings)[mode]
        question = Message(role="user", content=text, images=self.attach(fields.get("owner", LOCAL_OWNER), images))
        request = Request(
            messages=[*earlier, question], context=context or {}, engine=engine, stream=stream, review=review
        )
        request = request.model_copy(update=asked)
        return self.queue(roster, specialist, request, **fields)

    def crash(self, task_id, *, if_running=False):
        """As if its worker had gone silent for a whole lease."""
        assert self.store.write(lose_worker, task_id) == 1 or if_running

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


def of_type(events, kind):
    return [event for event in events if event.type == kind]
