"""A fleet of child processes on this machine: the same commands that production runs, started in the right order."""

import os
import sys
import time
from collections.abc import Callable

import httpx

from covey.fleet.broker import Broker, embedded_broker
from covey.fleet.home import file_lock, make_home
from covey.fleet.ports import LOOPBACK, http_url, is_listening
from covey.fleet.supervisor import Program, Supervisor
from covey_core.settings import Settings


class EmbeddedFleet:
    """Call `start_core`, add workers and Flower, then call `supervisor.tend` often until `stop`.

    `settings.port` must be free. A `temporary` fleet serves a single command, perhaps beside others in the same home.
    """

    def __init__(self, settings: Settings, report: Callable[[str], None], *, temporary: bool = False) -> None:
        make_home(settings.home)
        self.url = http_url(settings.host, settings.port)
        self.flower_url: str | None = None
        self.pools_of_own_agents: set[str] = set()
        self._settings = settings
        self._temporary = temporary
        self._queues: set[str] = set()
        self._dedicated: set[str] = set()
        self.broker: Broker | None = None
        if settings.broker_url:
            self.broker_url = settings.broker_url.get_secret_value()
        else:
            self.broker = embedded_broker(settings.home)
            self.broker_url = self.broker.url
        environment = {
            **os.environ,
            "COVEY_HOME": str(settings.home),
            "COVEY_BROKER_URL": self.broker_url,
            "PYTHONUNBUFFERED": "1",
        }
        if temporary:  # It would run a missed tick, and then stop in the middle of it.
            environment["COVEY_RUN_SCHEDULES"] = "0"
        if settings.flower_url:
            environment["COVEY_FLOWER_URL"] = settings.flower_url
        self.supervisor = Supervisor(environment, report)
        # Loading certificates takes time, and a proxy could not reach these servers.
        self._http = httpx.Client(trust_env=False, verify=False, timeout=2)

    def start_core(self) -> list[str]:
        """Start the broker, the migrations and the router, and return the pools that agents and old tasks need."""
        if self.broker:
            self._start(self.broker.program)

        # Imported while the broker starts, and never by a command that finds a fleet running.
        from covey.fleet.pools import unfinished_queues
        from covey_agents.loading import load_roster
        from covey_agents.pools import dedicated_queues, pools_for
        from covey_core import telemetry
        from covey_core.broker.queues import check_broker
        from covey_store.schema import upgrade

        if not self.broker:
            check_broker(self.broker_url, must_answer=self._temporary)
        if spans := telemetry.open_spans("up"):  # A bad variable is named here, and not in each child's log.
            spans.close()
        roster = load_roster(self._settings)
        self._queues = set(roster.queues)
        own_queues = (agent.queue for agent in roster.agents.values() if agent.source != "built-in")
        self.pools_of_own_agents = set(pools_for(own_queues))
        self._dedicated = dedicated_queues(roster) - set(pools_for(roster.queues))
        # Of two processes that create one SQLite file together, one is refused whatever its busy timeout.
        with file_lock(self._settings.home / "migration.lock"):
            upgrade(self._settings.store_url)
        while self.broker and not is_listening(self.broker.port):
            self.supervisor.tend(persist=False)
            time.sleep(0.02)
        self._start_command("router", "router", "--host", self._settings.host, "--port", str(self._settings.port))
        return pools_for(self._queues | unfinished_queues(self._settings))

    def start_worker(self, pools: list[str], *, prepare: bool) -> None:
        label = pools[0] if len(pools) == 1 else "all"
        # A lasting fleet keeps its workers' names, so that Flower does not fill with dead ones.
        node = f"command-{os.getpid()}" if self._temporary else label
        options = ["--queues", ",".join(pools), "--name", node]
        self._start_command(f"worker-{label}", "worker", *options, "--prepare" if prepare else "--no-prepare")

    def start_flower(self, port: int) -> None:
        self.flower_url = http_url(LOOPBACK, port)
        self._start_command("flower", "flower", "--host", LOOPBACK, "--port", str(port))

    def is_answering(self) -> bool:
        return self._answers(f"{self.url}/healthz")

    def is_ready(self) -> bool:
        """Whether all that this fleet starts is ready. It starts no worker for a dedicated queue."""
        if self.flower_url and not self._answers(f"{self.flower_url}/healthcheck"):
            return False
        if self._dedicated:  # /readyz would wait for their workers too.
            return self.is_answering() and self._unserved_queues() <= self._dedicated
        return self._answers(f"{self.url}/readyz")

    def unserved_dedicated_queues(self) -> list[str]:
        return sorted(self._dedicated & self._unserved_queues())

    def stop(self) -> None:
        self._http.close()
        self.supervisor.stop()

    def _unserved_queues(self) -> set[str]:
        from covey.fleet.pools import served_queues

        return self._queues - served_queues(self._settings)

    def _answers(self, url: str) -> bool:
        try:
            return self._http.get(url).status_code == 200
        except httpx.TransportError:
            return False

    def _start_command(self, name: str, *arguments: str) -> None:
        # -P: a file in the user's folder must not pass for a module.
        self._start(Program(name, [sys.executable, "-P", "-m", "covey", *arguments]))

    def _start(self, program: Program) -> None:
        prefix = "command-" if self._temporary else ""
        self.supervisor.start(program, self._settings.home / "logs" / f"{prefix}{program.name}.log")
