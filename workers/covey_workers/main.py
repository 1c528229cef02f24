"""A worker process: its parts, its periodic jobs, and how it starts and stops."""

import gc
import signal
import threading
import time
from contextlib import suppress

from covey_core import telemetry
from covey_core.broker.publisher import Publisher
from covey_core.broker.queues import broker_url, check_broker
from covey_core.errors import Unavailable
from covey_core.periodic import PeriodicJob, ThreadJob, start_thread
from covey_core.settings import Settings
from covey_core.shutdown import FINISH_SECONDS
from covey_store import schema
from covey_workers.cores import CHECK_SECONDS, Cores
from covey_workers.maintenance.feeder import feed
from covey_workers.maintenance.sweeper import SWEEP_SECONDS, Sweeper
from covey_workers.pool import Pool, share_current_app
from covey_workers.presence import BEAT_SECONDS, Presence
from covey_workers.runtime.resources import RELEASE_SECONDS
from covey_workers.worker import Worker

_LEASE_CHECK_SECONDS = 0.5
"""The longest that a run goes on, unnoticed, after its task was cancelled."""
_HAND_BACK_PAUSE_SECONDS = 0.1


def serve(settings: Settings, queues: list[str], *, name: str, prepare: bool = True) -> None:
    """Serve these queues until SIGTERM or SIGINT, then hand back what is running."""
    schema.require_current(settings.store_url)
    check_broker(broker_url(settings))
    share_current_app()
    WorkerProcess(settings, queues, name).run(prepare=prepare)


class WorkerProcess:
    """Connects the parts of a worker. `run` must be called on the main thread, which receives the signals."""

    def __init__(self, settings: Settings, queues: list[str], name: str) -> None:
        self._spans = telemetry.open_spans("worker")
        self._publisher = Publisher(broker_url(settings), self._spans.export_ending if self._spans else None)
        self._worker = Worker(name, settings, self._publisher.redis, self._publisher.send)
        self._presence = Presence(self._worker, queues)
        self._cores = Cores()
        self._worker.observers.append(self._cores)
        if self._spans:
            from covey_workers.runtime.tracing import TracingObserver

            self._worker.observers.append(TracingObserver(self._spans))
        self._pool = Pool(self._worker, self._presence, on_message=self._cores.count_run)
        self._sweeper = Sweeper(self._worker.store, self._publisher.depth, settings.lease_seconds)
        self._beat_now = threading.Event()
        self._cut_calls = threading.Event()

    def jobs(self) -> list[ThreadJob]:
        """The periodic jobs. Each has its own thread, so one that waits for Redis never delays a lease's renewal."""
        worker = self._worker
        renewal_seconds = worker.settings.lease_seconds / 4
        lease_check_seconds = min(_LEASE_CHECK_SECONDS, renewal_seconds)
        note_outage = self._sweeper.note_outage
        jobs: list[ThreadJob] = [
            PeriodicJob("leases", worker.leases.tend, lease_check_seconds, on_outage=note_outage),
            PeriodicJob("heartbeat", self._beat, BEAT_SECONDS, wake=self._beat_now, on_outage=note_outage),
            PeriodicJob("permits", worker.limiter.renew_permits, renewal_seconds),
            PeriodicJob("sweeper", self._sweep, SWEEP_SECONDS),
            PeriodicJob("feeder", self._feed, None, wake=worker.run_ended),
            PeriodicJob("resources", worker.parked_resources.release_unwanted, RELEASE_SECONDS),
        ]
        if worker.settings.keep_to_one_core:
            jobs.append(PeriodicJob("cores", self._cores.adjust, CHECK_SECONDS))
        return jobs

    def run(self, *, prepare: bool) -> None:
        threading.Thread(target=self._prepare, args=(prepare,), name="prepare", daemon=True).start()
        for job in self.jobs():
            start_thread(job)
        try:
            self._pool.run(on_ready=self._on_ready, on_stopping=self._on_stopping)
        finally:
            self.close()

    def close(self) -> None:
        self._worker.store.close()
        self._publisher.close()
        if self._spans:
            self._spans.close()

    # Jobs

    def _beat(self) -> None:
        self._presence.beat()
        if self._presence.consuming:
            self._pool.update_subscriptions()

    def _sweep(self) -> None:
        if self._presence.is_sweeper:
            self._sweeper.sweep()
            self._feed()

    def _feed(self) -> None:
        feed(self._worker.store)

    # Starting

    def _prepare(self, load: bool) -> None:
        self._presence.prepare(load)
        gc.freeze()  # Otherwise every full collection walks the libraries and the agents' data again.
        self._beat_now.set()

    def _on_ready(self) -> None:
        self._presence.consuming = True
        self._beat_now.set()

    # Stopping

    def _on_stopping(self) -> None:
        # This replaces Celery's handler for a second Ctrl-C, which exits before the tasks are handed back.
        signal.signal(signal.SIGINT, self._on_second_ctrl_c)
        stopping = self._worker.leases.stopping
        if stopping.is_set():
            return
        stopping.set()
        threading.Thread(target=self._hand_back, name="hand-back", daemon=True).start()
        threading.Thread(target=self._leave, name="leave", daemon=True).start()

    def _on_second_ctrl_c(self, *_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A third ends the process.
        self._cut_calls.set()

    def _hand_back(self) -> None:
        """Let the calls in flight finish for a while, and then cut them."""
        self._cut_calls.wait(FINISH_SECONDS)
        while True:  # Until the process exits: a claim that was under way may still bring in a task.
            self._worker.leases.hand_back_all()
            time.sleep(_HAND_BACK_PAUSE_SECONDS)

    def _leave(self) -> None:
        with suppress(Unavailable):  # The worker's last report then expires by itself.
            self._presence.leave()
