"""The broker's address, the names of its queues, and Celery's configuration."""

from collections.abc import Iterable
from typing import Any

import kombu
import kombu.transport.redis
import redis
from celery import Celery

from covey_core.errors import SetupError
from covey_core.settings import Settings
from covey_core.tasks import Priority

GENERAL = "general"
"""The default queue. Its pool also serves the queues that have no worker of their own."""
TASK_NAME = "covey.run"
PRIORITY_STEPS: dict[Priority, int] = {"interactive": 0, "batch": 6}
"""Celery's number for each priority. On Redis 0 is the most urgent."""

_SOCKET_OPTIONS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2, "socket_keepalive": True}


def redis_list(queue: str, priority: Priority) -> str:
    """The name of the Redis list in which Celery keeps a queue's messages of one priority."""
    step = PRIORITY_STEPS[priority]
    return f"{queue}{kombu.transport.redis.Channel.sep}{step}" if step else queue


def broker_url(settings: Settings) -> str:
    if settings.broker_url is None:
        raise SetupError("No broker is set. Set COVEY_BROKER_URL, or use `covey up`, which starts one.")
    return settings.broker_url.get_secret_value()


def redis_client(url: str) -> redis.Redis:
    # Callers have their own answer to an outage, and the library's retries would only hold them up.
    return redis.Redis.from_url(url, retry=None, max_connections=10_000, **_SOCKET_OPTIONS)


class _OwnApp(Celery):  # type: ignore[misc]
    """Covey's app, kept apart from any Celery app that a user's tools have in the same process."""

    def __init__(self, url: str) -> None:
        self._url = url
        super().__init__("covey", broker=url, set_as_current=False, fixups=[])

    def set_default(self) -> None:
        """Celery makes a worker's app the default, which would send a tool's `shared_task.delay()` to this broker."""

    # Celery would prefer `CELERY_BROKER_URL`, which is for the user's app.

    def connection_for_read(self, url: str | None = None, **options: Any) -> kombu.Connection:
        return super().connection_for_read(url or self._url, **options)

    def connection_for_write(self, url: str | None = None, **options: Any) -> kombu.Connection:
        return super().connection_for_write(url or self._url, **options)


def celery_app(url: str, queues: Iterable[str] = ()) -> Celery:
    """The one configuration for publishers, workers and Flower. Flower displays it, so no setting of ours goes in."""
    # Without this, and `ack_emulation`, a partly busy worker crashes when Redis restarts, trying to put its messages
    # back. SQL owns the tasks, so the broker need never redeliver.
    kombu.transport.redis.Channel.do_restore = False
    app = _OwnApp(url)
    app.conf.update(
        accept_content=["json"],
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "ack_emulation": False,
            "priority_steps": sorted(PRIORITY_STEPS.values()),
            **_SOCKET_OPTIONS,
        },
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
