"""The Celery pool: threads that take task ids from the broker and run them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery import Celery, bootsteps, signals
from celery.exceptions import Ignore

from covey_core.broker.queues import TASK_NAME, broker_url, celery_app
from covey_core.errors import Unavailable
from covey_store.tasks import lifecycle, queries
from covey_workers.presence import Presence
from covey_workers.runtime.runner import TaskFailed, run_task
from covey_workers.worker import Worker

_FLOWER_FLUSH_SECONDS = 1.0
_FLOWER_BEAT_SECONDS = 6.0
_MOST_BUFFERED_EVENTS = 10_000


def share_current_app() -> None:
    """Make the Celery app that a user's code creates the current one on every thread, as it is in their own program.

    Celery makes it so only on the thread that imported it, and a tool may run on any other.
    """
    set_on_this_thread = Celery.set_current

    def set_current(app: Celery) -> None:
        set_on_this_thread(app)
        app.set_default()

    Celery.set_current = set_current


class Pool:
    """One thread for each of the worker's slots. `on_message` is called as each message arrives."""

    def __init__(self, worker: Worker, presence: Presence, on_message: Callable[[], None]) -> None:
        self._worker = worker
        self._presence = presence
        self._on_message = on_message
        self._celery: Any = None

    def run(self, on_ready: Callable[[], None], on_stopping: Callable[[], None]) -> None:
        """Take messages until SIGTERM or SIGINT, and then wait for the runs under way."""
        # Celery sets up no logging of its own when someone listens to this signal.
        signals.setup_logging.connect(lambda **_: None, weak=False)
        signals.worker_ready.connect(lambda **_: on_ready(), weak=False)
        signals.worker_shutting_down.connect(lambda **_: on_stopping(), weak=False)
        self._celery = self._build_celery_worker()
        self._celery.start()

    def handle(self, task_id: str, queue: str) -> str:
        """Act on one message, and return the outcome that Flower shows."""
        self._on_message()
        try:
            if not self._presence.may_run(task_id, queue):
                self._worker.store.write(lifecycle.publish, [task_id], again=True)
                return "left to its own pool"
        except Unavailable:
            return "interrupted"  # The task is still queued, so the sweeper sends it again.
        return run_task(self._worker, task_id, queue)

    def update_subscriptions(self) -> None:
        """Have the pool, once it is ready, listen to the worker's present queues and no others."""
        self._celery.consumer.call_soon(self._resubscribe)

    def _resubscribe(self) -> None:
        """This must run on Celery's own thread."""
        consumer = self._celery.consumer
        if consumer.task_consumer is None:  # It is reconnecting, and the next heartbeat tries again.
            return
        wanted = set(self._presence.queues)
        current = {queue.name for queue in consumer.task_consumer.queues}
        for queue in wanted - current:
            consumer.add_task_queue(queue)
        for queue in current - wanted:
            consumer.cancel_task_queue(queue)

    def _tell_flower(self, message_id: str, task_id: str, outcome: str) -> None:
        """Report a message whose task has neither succeeded nor failed: as REVOKED, REJECTED or RETRY, and why."""
        with suppress(Unavailable):
            if outcome in ("interrupted", "skipped") and self._worker.store.read(queries.is_cancelled, task_id):
                outcome = "cancelled"
        events = self._celery.consumer.event_dispatcher
        if events is None:  # It is reconnecting.
            return
        kind = {"cancelled": "task-revoked", "skipped": "task-rejected"}.get(outcome, "task-retried")
        events.send(kind, uuid=message_id, result=outcome, exception=outcome, traceback="")

    def _build_celery_worker(self) -> Any:
        def run(message: Any, task_id: str) -> str:
            outcome = self.handle(task_id, message.request.delivery_info["routing_key"])
            if outcome == "succeeded":
                return outcome
            self._tell_flower(message.request.id, task_id, outcome)
            raise Ignore  # Celery would report a success.

        queues = list(self._presence.queues)
        app = celery_app(broker_url(self._worker.settings), queues)
        app.task(name=TASK_NAME, bind=True, shared=False, throws=(TaskFailed,))(run)
        app.steps["consumer"].add(_BufferedEvents)
        return app.Worker(
            hostname=self._worker.name,
            pool_cls="threads",
            concurrency=self._worker.settings.slots,
            queues=queues,
            heartbeat_interval=_FLOWER_BEAT_SECONDS,
            without_gossip=True,
            without_mingle=True,
            redirect_stdouts=False,
            quiet=True,
        )


class _BufferedEvents(bootsteps.StartStopStep):  # type: ignore[misc]
    """Sends Flower's events once a second. One message for each event took a fifth of a worker's CPU."""

    requires = ("celery.worker.consumer.events:Events",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        events = consumer.event_dispatcher
        events.on_send_buffered = None
        events.buffer_limit = _MOST_BUFFERED_EVENTS
        self._timer = consumer.timer.call_repeatedly(_FLOWER_FLUSH_SECONDS, events.flush)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
