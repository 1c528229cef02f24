"""Which pools a fleet needs, and whether one is there."""

from contextlib import closing

from kombu.exceptions import OperationalError

from covey_agents import loading
from covey_agents.pools import pools_for, standard_pools
from covey_core.broker.queues import broker_url, celery_app
from covey_core.errors import SetupError, Unavailable
from covey_core.settings import Settings
from covey_store import schema
from covey_store.admin import fleet
from covey_store.database import Store


def choose_queues(settings: Settings, listed: str | None) -> list[str]:
    """The queues that `--queues` names. A misspelt one would otherwise give a worker that waits for ever.

    A broken agent file does not keep a worker from serving the other agents.
    """
    if listed is None:
        loaded = loading.load(settings)
        # The router goes on serving the last good version of a broken file, whose queue cannot be read from it.
        return sorted(standard_pools()) if loaded.errors else pools_for(loaded.roster.queues)
    chosen = list(dict.fromkeys(name.strip() for name in listed.split(",")))
    if not standard_pools().issuperset(chosen):
        _require_known(settings, chosen)
    return chosen


def _require_known(settings: Settings, queues: list[str]) -> None:
    loaded = loading.load(settings)
    known = {*standard_pools(), *loaded.roster.queues}
    has_store = settings.database_url or (settings.home / "covey.db").exists()
    if has_store and not known.issuperset(queues):
        schema.require_current(settings.store_url)
        known |= unfinished_queues(settings)
    if unknown := [repr(name) for name in queues if name not in known]:
        message = f"No agent uses the queue {', '.join(unknown)}. The queues are {', '.join(sorted(known))}."
        raise SetupError("\n".join([message, *map(str, loaded.errors)]))


def unfinished_queues(settings: Settings) -> set[str]:
    """The queues of the unfinished tasks. A task keeps its queue when its agent is moved or removed."""
    with closing(Store(settings.store_url)) as store:
        return {placement.queue for placement in store.read(fleet.unfinished_placements)}


def served_queues(settings: Settings) -> set[str]:
    """The queues that a ready worker listens to."""
    with closing(Store(settings.store_url)) as store:
        return {queue for worker in store.read(fleet.live_workers) if worker.ready for queue in worker.queues}


def answers_ping(settings: Settings, pattern: str) -> bool:
    """Whether a worker whose name matches this glob is taking messages from the broker."""
    app = celery_app(broker_url(settings))
    with app.connection_for_write() as connection:
        try:
            connection.ensure_connection(max_retries=0)
        except OperationalError as error:
            raise Unavailable(f"Cannot reach the broker: {error}") from None
        workers = app.control.inspect(pattern=pattern, matcher="glob", limit=1, timeout=5, connection=connection)
        return bool(workers.ping())
