"""The drill's fleet, as separate processes, and the faults that strike it."""

import random
import shutil
import signal
import time
from pathlib import Path

from benchmarks.drilling.ledger import Ledger
from covey import Client
from covey_core.errors import Unavailable
from covey_store import schema
from covey_store.database import Store
from tests.fleets import Home
from tests.servers import Postgres, Proxy, Redis, free_port, wait_until

WORKERS = ("worker-0", "worker-1", "worker-2")
AGENTS = Path(__file__).with_name("agents")


class Fleet:
    """A router and three workers. They reach PostgreSQL through a proxy, and the drill reads it directly."""

    def __init__(self, stack, model, store, seed, lease):
        self.thawed = []
        """When each frozen worker went on, and its name."""
        self._chance = random.Random(seed)
        self._lease = lease
        self._version = 0
        self._redis = stack.enter_context(Redis())
        self._postgres = stack.enter_context(Postgres()) if store == "postgresql" else None
        self._proxy = stack.enter_context(Proxy(self._postgres.port)) if self._postgres else None
        self.home = stack.enter_context(Home(**model.env, COVEY_LEASE_SECONDS=lease))
        self.ledger = Ledger(self.home.folder / "ledger")
        self._agents = shutil.copytree(AGENTS, self.home.folder / ".covey/agents")

        url = self._postgres.new_database() if self._postgres else f"sqlite:///{self.home.folder}/covey.db"
        schema.upgrade(url)
        self._store = Store(url)
        stack.callback(self._store.close)
        self.home.env |= {
            "COVEY_AGENTS": "driller,teller,clerk,cashier",
            "COVEY_DATABASE_URL": self._proxy.reroute(url) if self._proxy else url,
            "COVEY_BROKER_URL": self._redis.url,
            "DRILL_LEDGER": str(self.ledger.path),
        }
        self._port = free_port()
        self.client = stack.enter_context(Client(f"http://127.0.0.1:{self._port}", patience=120))
        self._processes = {}
        self._start("router", *WORKERS)

    @property
    def faults(self):
        faults = [self.kill_a_worker, self.stop_a_worker, self.freeze_a_worker, self.kill_the_router, self.kill_redis]
        faults += [self.kill_everything, self.deploy]
        if self._postgres:
            faults += [self.restart_postgresql, self.silence_connections]
        return faults

    def read(self, query):
        return self._store.read(lambda connection: connection.execute(query).all())

    def wait_until_whole(self):
        def is_whole():
            try:
                self.client.request("GET", "/readyz")
                return len(self.client.specialists()[0].workers) == len(WORKERS)
            except Unavailable:
                return False

        wait_until(is_whole, 90, "the fleet")

    def kill_a_worker(self):
        self._restart(signal.SIGKILL, self._chance.choice(WORKERS))

    def stop_a_worker(self):
        self._restart(signal.SIGTERM, self._chance.choice(WORKERS))

    def freeze_a_worker(self):
        name = self._chance.choice(WORKERS)
        self._processes[name].send_signal(signal.SIGSTOP)
        time.sleep(self._lease + 2)
        self.thawed.append((time.time(), name))
        self._processes[name].send_signal(signal.SIGCONT)

    def kill_the_router(self):
        self._restart(signal.SIGKILL, "router")

    def kill_redis(self):
        self._redis.kill()
        time.sleep(self._chance.uniform(0, 2))
        self._redis.start()

    def restart_postgresql(self):
        self._postgres.stop()
        time.sleep(self._chance.uniform(0, 2))
        self._postgres.start()

    def silence_connections(self):
        """Every open connection to PostgreSQL goes silent for good, as does each that is made in the next while."""
        self._proxy.go_silent(new_connections=True)
        time.sleep(self._chance.uniform(0, self._lease + 2))
        self._proxy.resume()

    def kill_everything(self):
        self._end(signal.SIGKILL, *self._processes)
        self._redis.kill()
        self._redis.start()
        self._start(*self._processes)

    def deploy(self):
        """Change the Python agents' prompt and code. One worker is restarted, and the others stay warm."""
        self._version += 1
        staged = self.home.folder / "bank.staged"
        staged.write_text((AGENTS / "bank.py").read_text().replace("VERSION = 0", f"VERSION = {self._version}"))
        staged.replace(self._agents / "bank.py")

        def is_adopted():
            return any(f"version {self._version}." in each.description for each in self.client.specialists())

        wait_until(is_adopted, what="the router to take up the deploy")
        self.stop_a_worker()
        self.wait_until_whole()

    def _restart(self, number, name):
        self._end(number, name)
        self._start(name)

    def _start(self, *names):
        for name in names:
            command = ["router", "--port", self._port] if name == "router" else ["worker", "--name", name]
            # The key tells the model which process is calling.
            self._processes[name] = self.home.spawn(*command, env={"OPENAI_API_KEY": name})

    def _end(self, number, *names):
        for name in names:
            self._processes[name].send_signal(number)
        for name in names:
            self._processes[name].wait(60)
