"""Finding a fleet for a command, or starting one for as long as the command needs it."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from covey.client import Client
from covey.fleet.embedded import EmbeddedFleet
from covey.fleet.home import find_run
from covey.fleet.ports import LOOPBACK, free_port
from covey_core.errors import SetupError
from covey_core.settings import Settings, get_settings


@contextmanager
def connect(workers: bool = True, prepare: bool = False) -> Iterator[Client]:
    """A client of the fleet at `COVEY_URL`, else of the one running in `COVEY_HOME`, else of a temporary one.

    The temporary fleet uses the home's store, has a worker only if `workers`, and ends with the block or the process.
    """
    settings = get_settings()
    with ExitStack() as stack:
        if settings.url:
            url = settings.url
        elif run := find_run(settings.home):
            url = run.url
        else:
            url = stack.enter_context(temporary_fleet(settings, workers, prepare))
        key = settings.api_key.get_secret_value() if settings.api_key else None
        yield stack.enter_context(closing(Client(url, key)))


def has_fleet() -> bool:
    settings = get_settings()
    return bool(settings.url or find_run(settings.home))


@contextmanager
def temporary_fleet(settings: Settings, workers: bool, prepare: bool) -> Iterator[str]:
    """Start a fleet that ends with the block, and give its URL."""
    settings = settings.model_copy(update={"host": LOOPBACK, "port": free_port()})
    fleet = EmbeddedFleet(settings, lambda _: None, temporary=True)
    try:
        pools = fleet.start_core()
        if workers:
            fleet.start_worker(pools, prepare=prepare)
        is_usable = fleet.is_ready if workers else fleet.is_answering
        while not is_usable():
            fleet.supervisor.tend(persist=False)
            time.sleep(0.03)
        with _supervised(fleet):
            yield fleet.url
    finally:
        fleet.stop()


@contextmanager
def _supervised(fleet: EmbeddedFleet) -> Iterator[None]:
    """Restart children in the background. If one will not run, the command fails with its error rather than wait."""
    done = threading.Event()
    failures: list[SetupError] = []

    def tend() -> None:
        try:
            while not done.wait(0.2):
                fleet.supervisor.tend(persist=False)
        except SetupError as failure:
            failures.append(failure)
            fleet.stop()

    thread = threading.Thread(target=tend, name="supervisor", daemon=True)
    thread.start()
    try:
        yield
    except Exception:
        if failures:
            raise failures[0] from None
        raise
    finally:
        done.set()
        thread.join()
