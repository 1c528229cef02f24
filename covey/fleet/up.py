"""`covey up`: the lasting fleet of a home."""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass

import sqlalchemy as sa

from covey.fleet.embedded import EmbeddedFleet
from covey.fleet.flower import USER, FlowerSettings, flower_password
from covey.fleet.home import HomeLock, Run, make_home
from covey.fleet.ports import LOOPBACK, http_url, usable_port
from covey_core.errors import SetupError
from covey_core.settings import Settings, misspelt_settings
from covey_core.shutdown import KILL_AFTER_SECONDS

SLOW_START_SECONDS = 20


@dataclass(frozen=True)
class Options:
    """Which processes to start, and whether the workers load their models at once."""

    flower: FlowerSettings | None
    single_worker: bool
    prepare: bool | None
    """None prepares only the pools that have an agent of the user's."""


def up(settings: Settings, options: Options) -> None:
    """Run the fleet until Ctrl-C, SIGTERM or the loss of the terminal."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` keeps its meaning.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    for warning in misspelt_settings():
        _report(warning)
    make_home(settings.home)
    with suppress(KeyboardInterrupt), closing(HomeLock(settings.home)) as lock:
        # The children of a fleet that was killed take a moment to let go of their ports.
        port_wait = KILL_AFTER_SECONDS + 1 if lock.follows_a_crash else 0
        port = usable_port(settings.host, settings.port, "--port", port_wait)
        flower_port = None
        flower_url = settings.flower_url
        if options.flower:
            flower_port = usable_port(LOOPBACK, options.flower.port, "--flower-port", port_wait)
            flower_url = flower_url or http_url(LOOPBACK, flower_port)
        if flower_port == port:
            raise SetupError(f"The router and Flower cannot share port {port}. Change --port or --flower-port.")
        fleet = EmbeddedFleet(settings.model_copy(update={"port": port, "flower_url": flower_url}), _report)
        try:
            pools = fleet.start_core()
            for served in [pools] if options.single_worker else [[pool] for pool in pools]:
                has_own_agents = not fleet.pools_of_own_agents.isdisjoint(served)
                fleet.start_worker(served, prepare=has_own_agents if options.prepare is None else options.prepare)
            if flower_port:
                fleet.start_flower(flower_port)
            _watch(fleet, lock, settings, lambda: _addresses(fleet, settings, options, pools))
        except KeyboardInterrupt:
            _report("Stopping. Unfinished tasks go on at the next start.")
        finally:
            lock.withdraw()
            fleet.stop()


def _watch(fleet: EmbeddedFleet, lock: HomeLock, settings: Settings, addresses: Callable[[], str]) -> None:
    """Supervise the children for ever, keep the run file current, and say when the fleet is ready."""
    answering = ready = False
    slow_at: float | None = time.monotonic() + SLOW_START_SECONDS
    while True:
        fleet.supervisor.tend(persist=ready)
        answering = answering or fleet.is_answering()
        if answering and not ready and fleet.is_ready():
            ready = True
            slow_at = None
            for queue in fleet.unserved_dedicated_queues():
                _report(f"The {queue} queue is dedicated and has no worker. Start one: covey worker --queues {queue}")
            print(addresses(), flush=True)
        if answering:
            lock.publish(Run(os.getpid(), fleet.url, fleet.broker_url, fleet.flower_url, fleet.supervisor.pids, ready))
        if slow_at and time.monotonic() > slow_at:
            slow_at = None
            _report(f"Still starting; a first start downloads the models. The logs are in {settings.home / 'logs'}")
        time.sleep(0.5 if ready else 0.1)


def _addresses(fleet: EmbeddedFleet, settings: Settings, options: Options, pools: list[str]) -> str:
    lines = {"Router": f"{fleet.url}  (the console; API reference at /docs)"}
    if options.flower:
        password = "as configured" if options.flower.password else flower_password(options.flower, settings.home)
        lines["Flower"] = f"{fleet.flower_url}  (user {USER}, password {password})"
    lines["Pools"] = ", ".join(pools)
    lines["Broker"] = (
        f"{LOOPBACK}:{fleet.broker.port}  ({fleet.broker.description})" if fleet.broker else "as configured"
    )
    # The query may hold a password too.
    lines["Store"] = sa.make_url(settings.store_url).set(query={}).render_as_string()
    lines["Logs"] = str(settings.home / "logs")
    return "\n".join([*(f"{name:8}{value}" for name, value in lines.items()), "Covey is ready. Ctrl-C stops it."])


def _report(message: str) -> None:
    with suppress(OSError):  # A closed terminal is no reason to stop tending the fleet.
        print(message, file=sys.stderr, flush=True)
