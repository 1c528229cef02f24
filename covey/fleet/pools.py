"""Which pools a fleet needs, and whether one is there."""

from covey_agents.files import load_roster
from covey_core.errors import SetupError, Unavailable
from covey_core.queues import GENERAL, POOLS, broker_url, celery_app
from covey_core.settings import Settings


def needed_pools(settings: Settings) -> list[str]:
    return sorted({queue if queue in POOLS else GENERAL for queue in load_roster(settings).queues})


def choose_queues(settings: Settings, listed: str | None) -> list[str]:
    """The queues that `--queues` names. A misspelt one would otherwise give a worker that waits for ever."""
    if listed is None:
        return needed_pools(settings)
    chosen = list(dict.fromkeys(name.strip() for name in listed.split(",")))
    if not set(chosen) <= set(POOLS):
        known = sorted({*POOLS, *load_roster(settings).queues})
        if unknown := [repr(name) for name in chosen if name not in known]:
            raise SetupError(f"No agent uses the queue {', '.join(unknown)}. The queues are {', '.join(known)}.")
    return chosen


def answers_ping(settings: Settings, pattern: str) -> bool:
    """Whether a worker whose name matches this glob is taking messages from the broker."""
    from kombu.exceptions import OperationalError

    app = celery_app(broker_url(settings))
    with app.connection_for_write() as connection:
        try:
            connection.ensure_connection(max_retries=0)
        except OperationalError as error:
            raise Unavailable(f"Cannot reach the broker: {error}") from None
        return bool(
            app.control.inspect(pattern=pattern, matcher="glob", limit=1, timeout=5, connection=connection).ping()
        )
