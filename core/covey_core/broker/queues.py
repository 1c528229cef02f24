"""The broker: Celery's configuration, and the publishing of task ids and wake-ups.

Redis may be lost whole at any moment, so everything here is best-effort. The sweeper makes up for what is dropped.
"""

import json
import logging
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import kombu
import kombu.transport.redis
import redis
from celery import Celery

from covey_core.broker.envelopes import envelope
from covey_core.errors import SetupError
from covey_core.settings import Section, Settings
from covey_core.tasks import Priority

log = logging.getLogger(__name__)

GENERAL = "general"
POOLS = ("image", "taxonomy", "research", "judge", GENERAL)
"""The queues that have a pool of their own. The general pool serves any other."""
TASK_NAME = "covey.run"
NOTIFICATION_CHANNEL = "covey:news"

# On Redis 0 is the most urgent, and each step is a list of its own.
_PRIORITY_STEPS: dict[Priority, int] = {"interactive": 0, "batch": 6}
_SOCKET_OPTIONS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2, "socket_keepalive": True}


class BrokerSettings(Section):
    table = "broker"

    fast: bool = True
    """False publishes through Celery's own `send_task`."""


def _list_of(queue_name: str, priority: Priority) -> str:
    step = _PRIORITY_STEPS[priority]
    return f"{queue_name}{kombu.transport.redis.Channel.sep}{step}" if step else queue_name


def broker_url(settings: Settings) -> str:
    if settings.broker_url is None:
        raise SetupError("No broker is set. Set COVEY_BROKER_URL, or use `covey up`, which starts one.")
    return settings.broker_url.get_secret_value()


def redis_client(url: str) -> redis.Redis:
    # Callers have their own answer to an outage, and the library's retries would only hold them up.
    return redis.Redis.from_url(url, retry=None, max_connections=10_000, **_SOCKET_OPTIONS)


def celery_app(url: str, queues: Iterable[str] = ()) -> Celery:
    """The one configuration for publishers, workers and Flower. Flower displays it, so no setting of ours goes in."""
    # Without this, and `ack_emulation`, a partly busy worker crashes when Redis restarts, trying to put its messages
    # back. SQL owns the tasks, so the broker need never redeliver.
    kombu.transport.redis.Channel.do_restore = False
    app = Celery("covey", broker=url, set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={"ack_emulation": False, "priority_steps": [0, 6], **_SOCKET_OPTIONS},
        task_acks_late=True,
        task_default_queue=GENERAL,
        task_ignore_result=True,
        task_publish_retry=False,
        task_queues=[kombu.Queue(name, routing_key=name) for name in queues] or None,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        # A reconnect would otherwise leave the pool taking fewer messages than it has slots.
        worker_enable_prefetch_count_reduction=False,
        worker_hijack_root_logger=False,
        worker_prefetch_multiplier=1,
        worker_send_task_events=True,
    )
    return app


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


@dataclass
class Notifications:
    """What a commit, or a model that is writing, has to tell the rest of the fleet."""

    dispatches: list[Dispatch] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    ended: list[str] = field(default_factory=list)
    text: list[tuple[str, str, int, str]] = field(default_factory=list)
    """Task id, the call that is writing, the offset of this piece in its text, and the piece."""


class Publisher:
    """Sends news from a thread of its own, so that a slow or absent broker holds up no request and no commit."""

    def __init__(self, url: str) -> None:
        self.redis = redis_client(url)
        self._app = celery_app(url)
        self._fast = BrokerSettings.load().fast
        self._producer: Any = None
        self._pending: queue.SimpleQueue[Notifications | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._keep_sending, name="publisher", daemon=True)
        self._thread.start()

    def send(self, notifications: Notifications) -> None:
        self._pending.put(notifications)

    def close(self) -> None:
        self._pending.put(None)
        self._thread.join(timeout=3)

    def depth(self, queue_name: str, priority: Priority) -> int:
        """How many messages the broker holds. Raises `redis.RedisError` if it is away."""
        return int(self.redis.llen(_list_of(queue_name, priority)))

    def _keep_sending(self) -> None:
        while True:
            taken = [self._pending.get()]
            taken += [self._pending.get() for _ in range(self._pending.qsize())]
            batch = [notifications for notifications in taken if notifications is not None]
            try:
                self._dispatch([dispatch for notifications in batch for dispatch in notifications.dispatches])
                self._announce(batch)
            except Exception as error:
                log.warning("The broker took no messages (%s). The sweeper will resend them.", type(error).__name__)
                self._producer = None
                time.sleep(0.2)
            if len(batch) < len(taken):
                return

    def _dispatch(self, dispatches: list[Dispatch]) -> None:
        if not dispatches:
            return
        if self._fast:
            lists = defaultdict(list)
            for each in dispatches:
                told = (each.task_id, each.specialist, each.queue, _PRIORITY_STEPS[each.priority])
                lists[_list_of(each.queue, each.priority)].append(envelope(TASK_NAME, each.message_id, *told))
            for name, messages in lists.items():
                self.redis.lpush(name, *messages)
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
                    task_id=dispatch.message_id,
                    shadow=dispatch.specialist,
                    queue=dispatch.queue,
                    priority=_PRIORITY_STEPS[dispatch.priority],
                    producer=self._producer,
                    ignore_result=True,
                    declare=[],
                )

    def _announce(self, batch: list[Notifications]) -> None:
        told = {
            kind: [item for notifications in batch for item in getattr(notifications, kind)]
            for kind in ("changed", "ended", "text")
        }
        if any(told.values()):
            self.redis.publish(NOTIFICATION_CHANNEL, json.dumps(told))
