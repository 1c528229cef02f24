"""The broker's address, the names of its queues, and Celery's configuration."""

import logging
import ssl
from collections.abc import Iterable
from typing import Any

import kombu
import kombu.transport.redis
import redis
from celery import Celery

from covey_core.broker.address import for_celery
from covey_core.errors import SetupError
from covey_core.settings import Settings
from covey_core.tasks import Priority

log = logging.getLogger(__name__)

GENERAL = "general"
"""The default queue. Its pool also serves the queues that have no worker of their own."""
TASK_NAME = "covey.run"
PRIORITY_STEPS: dict[Priority, int] = {"interactive": 0, "batch": 6}
"""Celery's number for each priority. On Redis 0 is the most urgent."""


def redis_list(queue: str, priority: Priority) -> str:
    """The name of the Redis list in which Celery keeps a queue's messages of one priority."""
    step = PRIORITY_STEPS[priority]
    return f"{queue}{kombu.transport.redis.Channel.sep}{step}" if step else queue


def broker_url(settings: Settings) -> str:
    if settings.broker_url is None:
        raise SetupError("No broker is set. Set COVEY_BROKER_URL, or use `covey up`, which starts one.")
    return settings.broker_url.get_secret_value()


def socket_options(url: str) -> dict[str, Any]:
    """A Redis client's time limits. A Unix socket has no keepalive."""
    keepalive = {} if url.startswith("unix:") else {"socket_keepalive": True}
    return {"socket_timeout": 5, "socket_connect_timeout": 2, **keepalive}


def redis_client(url: str) -> redis.Redis:
    # Callers have their own answer to an outage, and the library's retries would only hold them up.
    return redis.Redis.from_url(url, retry=None, max_connections=10_000, **socket_options(url))


def check_broker(url: str, *, must_answer: bool = False) -> None:
    """Raise `SetupError` if the broker can never be used at this address. One that is only away may yet come."""
    try:
        with redis_client(url) as client:
            client.ping()
    except (redis.AuthenticationError, redis.ResponseError) as error:
        raise SetupError(f"The broker refuses COVEY_BROKER_URL: {error}") from None
    except (TypeError, ValueError):
        raise SetupError("COVEY_BROKER_URL has an option that the Redis client does not take.") from None
    except redis.RedisError as error:
        if isinstance(error.__context__, ssl.SSLCertVerificationError):
            cause = error.__context__.verify_message.rstrip(".")
            advice = "To trust your own authority, add ?ssl_ca_certs=FILE"
            raise SetupError(f"The certificate at COVEY_BROKER_URL is not trusted: {cause}. {advice}") from None
        problem = f"The broker at COVEY_BROKER_URL does not answer: {error}"
        if must_answer:
            raise SetupError(problem) from None
        log.warning("%s", problem)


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
    address, tls = for_celery(url)
    app = _OwnApp(address)
    app.conf.update(
        broker_use_ssl=tls,
        accept_content=["json"],
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "ack_emulation": False,
            "priority_steps": sorted(PRIORITY_STEPS.values()),
            **socket_options(url),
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
