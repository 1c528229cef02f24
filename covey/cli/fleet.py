"""`covey up`, and the commands that each run one part of a fleet."""

import logging
import os
import socket
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from covey_core.settings import Settings

Host = Annotated[str | None, typer.Option(help="Address to listen on; 127.0.0.1 unless set.")]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="The router's port, 8000 unless set; 0 picks one.")]
FlowerPort = Annotated[int | None, typer.Option(min=0, max=65535, help="Flower's port, 5555 unless set; 0 picks one.")]
Prepare = Annotated[bool, typer.Option(help="Load the agents' models at the start, not at their first task.")]


def register(app: typer.Typer) -> None:
    for command in (up, router, worker, flower, init):
        app.command()(command)
    database = typer.Typer(help="Look after the database.", no_args_is_help=True)
    database.command()(upgrade)
    app.add_typer(database, name="db")


def up(
    port: Port = None,
    flower_port: FlowerPort = None,
    host: Host = None,
    flower: Annotated[bool, typer.Option(help="Start Flower.")] = True,
    single_worker: Annotated[bool, typer.Option("--single-worker", help="One process for all the pools.")] = False,
    prepare: Annotated[
        bool | None, typer.Option(help="Load every agent's models at the start, or none. By default, only your own.")
    ] = None,
) -> None:
    """Start a whole fleet on this machine, and keep it running until Ctrl-C."""
    from covey.fleet import up as fleet
    from covey.fleet.flower import FlowerSettings
    from covey_core.settings import Settings

    flower_settings = FlowerSettings.load(port=flower_port) if flower else None
    options = fleet.Options(flower_settings, single_worker, prepare)
    fleet.up(Settings.load(host=host, port=port), options)


def router(port: Port = None, host: Host = None) -> None:
    """Run the router alone. Listening beyond loopback needs COVEY_API_KEY."""
    from covey.fleet.ports import usable_port
    from covey_router.app import serve

    settings = _join_fleet()
    host = host or settings.host
    port = usable_port(host, settings.port if port is None else port, "--port")
    serve(settings.model_copy(update={"host": host, "port": port}))


def worker(
    queues: Annotated[
        str | None, typer.Option(help="Queues to serve, with commas between; all but dedicated ones unless set.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Its name in Flower, unique in the fleet.")] = None,
    prepare: Prepare = True,
    ping: Annotated[
        bool, typer.Option("--ping", help="Start nothing: succeed if such a worker on this host answers.")
    ] = False,
) -> None:
    """Run one worker pool alone."""
    from covey.fleet.pools import answers_ping, choose_queues
    from covey_core.errors import Unavailable

    settings = _join_fleet()
    chosen = choose_queues(settings, queues)
    if not name:
        process = "*" if ping else os.getpid()
        name = f"{'+'.join(chosen)}.{process}"
    if "@" not in name:
        name = f"{name}@{socket.gethostname()}"
    if not ping:
        from covey_workers.main import serve

        serve(settings, chosen, name=name, prepare=prepare)
    elif not answers_ping(settings, name):
        raise Unavailable(f"No worker named {name} answered.")


def flower(port: FlowerPort = None, host: Host = None) -> None:
    """Run Flower alone: a read-only view of the workers, queues and tasks."""
    from covey.fleet import flower as monitor
    from covey.fleet.ports import http_url, usable_port
    from covey_agents.pools import standard_pools
    from covey_core.broker.queues import broker_url

    settings = _join_fleet()
    own = monitor.FlowerSettings.load(host=host, port=port)
    own.port = usable_port(own.host, own.port, "--port")
    where = "as configured" if own.password else f"in {settings.home / monitor.PASSWORD_FILE}"
    password = monitor.flower_password(own, settings.home)
    broker = broker_url(settings)
    typer.echo(f"Flower is at {http_url(own.host, own.port)} (user {monitor.USER}, password {where})", err=True)
    monitor.serve(own, password, broker, sorted(standard_pools()))


def upgrade() -> None:
    """Create the tables, or bring them up to this version."""
    from covey.fleet.home import make_home
    from covey_core.settings import get_settings
    from covey_store import schema

    settings = get_settings()
    if not settings.database_url:
        make_home(settings.home)
    schema.upgrade(settings.store_url)
    typer.echo("The database is up to date.", err=True)


def init() -> None:
    """Write a .env with generated passwords, for docker-compose.yml. What is already there is kept."""
    from covey.fleet.scaffold import scaffold

    typer.echo("\n".join(f"Added {item}" for item in scaffold()) or "Nothing was missing.")
    typer.echo("Start the fleet with: docker compose up --build --detach --wait")


def _join_fleet() -> "Settings":
    """Set up a long-running process. With no broker set, it uses that of the `covey up` in its home."""
    from pydantic import SecretStr

    from covey.fleet.home import find_run
    from covey_core import logs
    from covey_core.settings import get_settings, misspelt_settings

    settings = get_settings()
    logs.set_up(settings.log_level)
    for warning in misspelt_settings():
        logging.getLogger(__name__).warning("%s", warning)
    if settings.broker_url is None and (run := find_run(settings.home)):
        settings.broker_url = SecretStr(run.broker_url)
    return settings
