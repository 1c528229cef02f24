"""A worker process: a Celery pool of threads, and the chores that run beside it."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery import Celery, bootsteps, signals

from covey_core.errors import Unavailable
from covey_core.queues import TASK_NAME, Publisher, broker_url, celery_app
from covey_core.settings import Settings
from covey_store import schema
from covey_workers.cores import LOOK_SECONDS, Cores
from covey_workers.feeder import feed
from covey_workers.presence import BEAT_SECONDS, Presence
from covey_workers.runner import TaskFailed, run_task
from covey_workers.sweeper import Sweeper
from covey_workers.worker import Worker

log = logging.getLogger(__name__)

STOP_GRACE_SECONDS = 8.0
"""How long a stopping worker lets calls in flight finish. Under the 10 s after which Docker kills by default."""
_SWEEP_SECONDS = 0.5
_FEED_PAUSE = 0.05
_EVENT_SECONDS = 1.0
_FLOWER_BEAT_SECONDS = 6.0


def serve(settings: Settings, queues: list[str], *, name: str, prepare: bool = True) -> None:
    """Serve these queues until SIGTERM or SIGINT, then hand back what is running."""
    schema.require_current(settings.store_url)
    publisher = Publisher(broker_url(settings))
    worker = Worker(name, settings, publisher.redis, publisher.send)
    cores = Cores()
    pool = _celery_pool(worker, queues, cores)
    presence = Presence(worker, queues, lambda queue: pool.consumer.call_soon(pool.consumer.add_task_queue, queue))
    sweeper = Sweeper(worker.store, publisher.depth, settings.lease_seconds)
    report_now = threading.Event()

    def sweep() -> None:
        if presence.sweeps:
            sweeper.sweep()
            feed(worker.store)

    def load() -> None:
        presence.prepare(prepare)
        gc.freeze()  # Or every full collection walks the libraries and the checklist again.
        report_now.set()

    def on_ready(**_: Any) -> None:
        presence.consuming = True
        report_now.set()

    def on_stopping(**_: Any) -> None:
        threading.Thread(target=_wind_down, args=(worker, presence), name="wind-down", daemon=True).start()

    signals.worker_ready.connect(on_ready, weak=False)
    signals.worker_shutting_down.connect(on_stopping, weak=False)
    threading.Thread(target=load, name="prepare", daemon=True).start()
    every = min(0.5, settings.lease_seconds / 4)
    _repeat(worker.leases.tend, every, on_outage=sweeper.note_outage)
    _repeat(presence.beat, BEAT_SECONDS, sooner=report_now, on_outage=sweeper.note_outage)
    _repeat(worker.limiter.renew_permits, settings.lease_seconds / 4)
    if settings.keep_to_one_core:
        _repeat(cores.settle, LOOK_SECONDS)
    _repeat(sweep, _SWEEP_SECONDS)
    _repeat(lambda: feed(worker.store), None, sooner=worker.batch_row_ended)
    try:
        pool.start()
    finally:
        worker.store.close()
        publisher.close()


def _celery_pool(worker: Worker, queues: list[str], cores: Cores) -> Any:
    app: Celery = celery_app(broker_url(worker.settings), queues)

    def run(message: Any, task_id: str) -> str:
        cores.runs += 1
        return run_task(worker, task_id, message.request.delivery_info["routing_key"])

    app.task(name=TASK_NAME, bind=True, throws=(TaskFailed,))(run)
    app.steps["consumer"].add(_EventsInLots)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Celery sets up no logging when someone listens here.
    return app.Worker(
        hostname=worker.name,
        pool_cls="threads",
        concurrency=worker.settings.slots,
        queues=queues,
        heartbeat_interval=_FLOWER_BEAT_SECONDS,
        without_gossip=True,
        without_mingle=True,
        redirect_stdouts=False,
        quiet=True,
    )


class _EventsInLots(bootsteps.StartStopStep):  # type: ignore[misc]
    """Flower's events go out once a second. One message for each took a fifth of a worker's CPU."""

    requires = ("celery.worker.consumer.events:Events",)

    def start(self, consumer: Any) -> None:
        events = consumer.event_dispatcher
        events.on_send_buffered, events.buffer_limit = None, 10_000
        self._timer = consumer.timer.call_repeatedly(_EVENT_SECONDS, events.flush)

    def stop(self, consumer: Any) -> None:
        if timer := getattr(self, "_timer", None):
            timer.cancel()


def _wind_down(worker: Worker, presence: Presence) -> None:
    worker.leases.stopping.set()
    with suppress(Unavailable):
        presence.leave()
    time.sleep(STOP_GRACE_SECONDS)
    worker.leases.hand_back_all()


def _repeat(
    chore: Callable[[], object],
    seconds: float | None,
    *,
    sooner: threading.Event | None = None,
    on_outage: Callable[[], None] = lambda: None,
) -> None:
    """Run a chore on a thread of its own, so that one held up by Redis never delays the renewal of a lease."""
    nudge = sooner or threading.Event()

    def keep_at_it() -> None:
        while True:
            if nudge.wait(seconds):
                time.sleep(_FEED_PAUSE)  # Nudges that come close together share one pass.
                nudge.clear()
            try:
                chore()
            except Unavailable:
                on_outage()
            except Exception:
                log.exception("A background chore failed, and will be tried again.")

    threading.Thread(target=keep_at_it, name=f"chore-{chore.__name__}", daemon=True).start()
