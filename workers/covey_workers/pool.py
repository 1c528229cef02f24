"""A worker process: a Celery pool of threads, and the chores that run beside it."""

import gc
import logging
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery import Celery, bootsteps, signals

from covey_core.broker.publisher import Publisher
from covey_core.broker.queues import TASK_NAME, broker_url, celery_app
from covey_core.errors import Unavailable
from covey_core.settings import Settings
from covey_core.shutdown import FINISH_SECONDS
from covey_store import schema
from covey_store.tasks import lifecycle
from covey_workers.cores import LOOK_SECONDS, Cores
from covey_workers.maintenance.feeder import feed
from covey_workers.maintenance.sweeper import Sweeper
from covey_workers.presence import BEAT_SECONDS, Presence
from covey_workers.runtime.runner import TaskFailed, run_task
from covey_workers.worker import Worker

log = logging.getLogger(__name__)

_HAND_BACK_PAUSE = 0.1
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
    presence = Presence(worker, queues)
    pool = _celery_pool(worker, presence, cores)
    sweeper = Sweeper(worker.store, publisher.depth, settings.lease_seconds)
    report_now = threading.Event()
    cut_calls = threading.Event()

    def beat() -> None:
        presence.beat()
        if presence.consuming:
            pool.consumer.call_soon(_update_subscriptions, pool.consumer, presence)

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

    def on_second_ctrl_c(*_: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A third ends the process.
        cut_calls.set()

    def on_stopping(**_: Any) -> None:
        # In place of Celery's cold shutdown, which exits before the tasks are handed back.
        signal.signal(signal.SIGINT, on_second_ctrl_c)
        if not worker.leases.stopping.is_set():
            worker.leases.stopping.set()
            threading.Thread(target=_hand_back, args=(worker, cut_calls), name="hand-back", daemon=True).start()
            threading.Thread(target=_leave, args=(presence,), name="leave", daemon=True).start()

    signals.worker_ready.connect(on_ready, weak=False)
    signals.worker_shutting_down.connect(on_stopping, weak=False)
    threading.Thread(target=load, name="prepare", daemon=True).start()
    every = min(0.5, settings.lease_seconds / 4)
    _repeat(worker.leases.tend, every, on_outage=sweeper.note_outage)
    _repeat(beat, BEAT_SECONDS, sooner=report_now, on_outage=sweeper.note_outage)
    _repeat(worker.limiter.renew_permits, settings.lease_seconds / 4)
    if settings.keep_to_one_core:
        _repeat(cores.settle, LOOK_SECONDS)
    _repeat(sweep, _SWEEP_SECONDS)
    _repeat(lambda: feed(worker.store), None, sooner=worker.run_ended)
    try:
        pool.start()
    finally:
        worker.store.close()
        publisher.close()


def _celery_pool(worker: Worker, presence: Presence, cores: Cores) -> Any:
    queues = list(presence.queues)
    app: Celery = celery_app(broker_url(worker.settings), queues)

    def run(message: Any, task_id: str) -> str:
        cores.runs += 1
        queue = message.request.delivery_info["routing_key"]
        try:
            if not presence.may_run(task_id, queue):
                worker.store.write(lifecycle.publish, [task_id], again=True)
                return "left to its own pool"
        except Unavailable:
            return "interrupted"  # The task is still queued, so the sweeper sends it again.
        return run_task(worker, task_id, queue)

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


def _update_subscriptions(consumer: Any, presence: Presence) -> None:
    """Have Celery listen to the worker's queues and no others. It must run on Celery's own thread."""
    if consumer.task_consumer is None:  # It is reconnecting, and a later beat comes here again.
        return
    wanted = set(presence.queues)
    current = {queue.name for queue in consumer.task_consumer.queues}
    for queue in wanted - current:
        consumer.add_task_queue(queue)
    for queue in current - wanted:
        consumer.cancel_task_queue(queue)


def _leave(presence: Presence) -> None:
    with suppress(Unavailable):
        presence.leave()


def _hand_back(worker: Worker, cut_calls: threading.Event) -> None:
    """Let the calls in flight finish for a while, and then cut them."""
    cut_calls.wait(FINISH_SECONDS)
    while True:  # Until the process exits: a claim that was under way may still bring in a task.
        worker.leases.hand_back_all()
        time.sleep(_HAND_BACK_PAUSE)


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
