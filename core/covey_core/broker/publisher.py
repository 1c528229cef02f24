"""Publishes task ids to their queues, and notifications to the routers.

Redis may be lost whole at any moment, so everything here is best-effort. The sweeper makes up for what is dropped.
"""

import json
import logging
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from covey_core.broker.queues import PRIORITY_STEPS, TASK_NAME, celery_app, redis_client, redis_list
from covey_core.tasks import Priority

log = logging.getLogger(__name__)

NOTIFICATION_CHANNEL = "covey:news"
_PAUSE_AFTER_FAILURE_SECONDS = 0.2


@dataclass(frozen=True)
class Dispatch:
    """The `number`th message for a task. Each has a Celery id of its own, since Flower merges runs that share one."""

    task_id: str
    number: int
    queue: str
    priority: Priority
    specialist: str

    @property
    def message_id(self) -> str:
        return f"{self.task_id}.{self.number}"


class TracedEnding(NamedTuple):
    """A traced task that a commit has ended. Its span is exported by the process that made the commit."""

    id: str
    retry: int
    specialist: str
    thread_id: str | None
    traceparent: str
    state: str
    error_code: str | None
    started_at: float
    finished_at: float


@dataclass
class Notifications:
    """What a commit, or a model that is writing, has to tell the rest of the fleet."""

    dispatches: list[Dispatch] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    ended: list[str] = field(default_factory=list)
    traced: list[TracedEnding] = field(default_factory=list)
    text: list[tuple[str, str, int, str]] = field(default_factory=list)
    """Task id, the call that is writing, the offset of this piece in its text, and the piece."""


class Publisher:
    """Sends notifications from its own thread, so that a slow or absent broker holds up no request and no commit."""

    def __init__(self, url: str, on_traced: Callable[[TracedEnding], None] | None = None) -> None:
        self._on_traced = on_traced
        self.redis = redis_client(url)
        self._app = celery_app(url)
        self._producer: Any = None
        self._pending: queue.SimpleQueue[Notifications | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._send_until_closed, name="publisher", daemon=True)
        self._thread.start()

    def send(self, notifications: Notifications) -> None:
        self._pending.put(notifications)
        if self._on_traced:
            for ending in notifications.traced:
                self._on_traced(ending)

    def close(self) -> None:
        """Send what is pending, waiting a few seconds at most, and end the thread."""
        self._pending.put(None)
        self._thread.join(timeout=3)

    def depth(self, queue_name: str, priority: Priority) -> int:
        """How many messages the broker holds. Raises `redis.RedisError` if it is away."""
        return int(self.redis.llen(redis_list(queue_name, priority)))

    def _send_until_closed(self) -> None:
        closed = False
        while not closed:
            taken = [self._pending.get()]
            while not self._pending.empty():
                taken.append(self._pending.get())
            closed = None in taken
            merged = _merge([notifications for notifications in taken if notifications is not None])
            try:
                self._dispatch(merged.dispatches)
                self._notify_routers(merged)
            except Exception as error:
                log.warning("The broker took no messages (%s). The sweeper will resend them.", type(error).__name__)
                self._producer = None
                time.sleep(_PAUSE_AFTER_FAILURE_SECONDS)

    def _dispatch(self, dispatches: list[Dispatch]) -> None:
        if not dispatches:
            return
        if self._producer is None:
            connection = self._app.connection_for_write()
            connection.ensure_connection(max_retries=0)
            self._producer = self._app.amqp.Producer(connection, auto_declare=False)
        with self._producer.batch():
            for dispatch in dispatches:
                self._app.send_task(
                    TASK_NAME,
                    args=[dispatch.task_id],
                    argsrepr=repr([dispatch.task_id]),
                    kwargsrepr="{}",
                    task_id=dispatch.message_id,
                    shadow=dispatch.specialist,
                    queue=dispatch.queue,
                    priority=PRIORITY_STEPS[dispatch.priority],
                    producer=self._producer,
                    ignore_result=True,
                    declare=[],
                )

    def _notify_routers(self, notifications: Notifications) -> None:
        message = {"changed": notifications.changed, "ended": notifications.ended, "text": notifications.text}
        if any(message.values()):
            self.redis.publish(NOTIFICATION_CHANNEL, json.dumps(message))


def _merge(batch: list[Notifications]) -> Notifications:
    merged = Notifications()
    for notifications in batch:
        merged.dispatches += notifications.dispatches
        merged.changed += notifications.changed
        merged.ended += notifications.ended
        merged.text += notifications.text
    return merged
