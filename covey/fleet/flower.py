"""Flower, read-only and behind a password."""

import secrets
from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr

from covey.fleet.home import file_lock, make_home, private
from covey.fleet.ports import LOOPBACK
from covey_core.settings import Section

USER = "covey"
PASSWORD_FILE = "flower-password"


class FlowerSettings(Section):
    table = "flower"

    host: str = LOOPBACK
    port: int = Field(5555, ge=0, le=65535)
    password: SecretStr | None = Field(None, min_length=1)


def flower_password(settings: FlowerSettings, home: Path) -> str:
    """The configured password, or else one generated for this home."""
    if settings.password:
        return settings.password.get_secret_value()
    make_home(home)
    with file_lock(home / "flower.lock"), open(home / PASSWORD_FILE, "a+", opener=private) as file:
        file.seek(0)
        password = file.read().strip()
        if not password:
            password = secrets.token_hex(12)
            file.write(password)
    return password


def serve(settings: FlowerSettings, password: str, broker_url: str, queues: list[str]) -> None:
    from flower.app import Flower
    from flower.options import default_options as options
    from flower.urls import settings as web_settings
    from flower.views.monitor import Metrics
    from tornado.ioloop import PeriodicCallback

    from covey_core.broker.queues import celery_app

    # Set here and not through Flower's command, so that no FLOWER_* variable or flowerconfig.py can loosen them.
    options.address = settings.host
    options.port = settings.port
    options.basic_auth = [f"{USER}:{password}"]
    options.read_only = True
    options.max_tasks = 10_000
    options.purge_offline_workers = 300
    options.enable_events = False  # The workers send them unasked.

    flower = Flower(capp=celery_app(broker_url, queues), options=options, **web_settings)

    def require_password(handler: Any) -> None:
        handler.get_current_user()

    # Flower leaves this one page open.
    guarded_metrics = type("GuardedMetrics", (Metrics,), {"prepare": require_password})
    flower.add_handlers(".*", [("/metrics", guarded_metrics)])

    def inspect_new_workers() -> None:
        # Flower lists the queues of the workers that it has inspected, and by itself inspects them only as it starts.
        for name, worker in list(flower.events.state.workers.items()):
            if worker.alive and "active_queues" not in flower.workers.get(name, {}):
                flower.update_workers(name)

    flower.start_http_server()
    PeriodicCallback(inspect_new_workers, 2000).start()
    flower.start()
