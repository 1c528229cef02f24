"""The systems under test, each as real processes on loopback with a broker and a database of its own."""

import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import redis
import sqlalchemy as sa

from covey_store import schema
from covey_store.database import create_engine
from tests.fleets import Home
from tests.servers import Postgres, Redis, free_port, wait_until

PEERS = Path(__file__).parents[1] / "peers"
AGENTS = Path(__file__).with_name("agents")
GRAPH_AGENTS = Path(__file__).with_name("graph_agents")


class System:
    """`fields` are added to each request. `outstanding` runs keep every slot busy."""

    needs_postgres = False
    needs_redis = True

    def __init__(self, processes, slots):
        self.processes, self.slots = processes, slots
        self.outstanding = max(100, int(1.25 * processes * slots))
        self.fields = {}

    def __str__(self):
        return f"{self.processes} x {self.slots}"

    def start(self, mock):
        with ExitStack() as stack:
            self.redis = stack.enter_context(Redis()) if self.needs_redis else None
            self.postgres = stack.enter_context(Postgres(durable=True)) if self.needs_postgres else None
            self.home = stack.enter_context(Home(**mock.env, C_FORCE_ROOT=1))
            self.port = free_port()
            self.url = f"http://127.0.0.1:{self.port}"
            self.children = self.launch()
            wait_until(self._is_up, what=type(self).__name__)
            return stack.pop_all()

    def _is_up(self):
        assert all(child.poll() is None for child in self.children), self.home.logs()
        with suppress(httpx.TransportError):
            return self.is_ready()

    def parts(self):
        """The processes of each part. The mock and the load are not among them."""
        roots = {"api": self.children[:1], "workers": self.children[1:]}
        roots |= {name: [server.process] for name in ("postgres", "redis") if (server := getattr(self, name))}
        tops = {name: [psutil.Process(each.pid) for each in found] for name, found in roots.items()}
        return {name: [each for top in found for each in (top, *top.children(True))] for name, found in tops.items()}

    def cpu_seconds(self):
        return self._sums(lambda each: sum(each.cpu_times()[:4]))

    def megabytes(self):
        """Proportional set sizes, so that shared pages count once."""
        return self._sums(lambda each: each.memory_full_info().pss / 2**20)

    def _sums(self, measure):
        sums = Counter()
        for name, found in self.parts().items():
            for each in found:
                with suppress(psutil.NoSuchProcess):  # PostgreSQL's children come and go.
                    sums[name] += measure(each)
        return sums

    def _serve(self, python, module):
        options = ["--port", self.port, "--no-access-log", "--timeout-keep-alive", 300]
        return self.home.spawn("-m", "uvicorn", f"{module}:api", *options, program=[python])


class Covey(System):
    def __init__(self, processes=1, slots=500, *, postgres=True, routed=False, **env):
        super().__init__(processes, slots)
        self.needs_postgres, self.env = postgres, env
        self.fields = {} if routed else {"specialist": "lookup"}

    def launch(self):
        self.database = self.postgres.new_database() if self.postgres else f"sqlite:///{self.home.folder}/covey.db"
        schema.upgrade(self.database)
        self.engine = create_engine(self.database)
        own = {"COVEY_DATABASE_URL": self.database, "COVEY_BROKER_URL": self.redis.url, "COVEY_SLOTS": self.slots}
        own |= {"COVEY_AGENTS_DIR": AGENTS, "COVEY_AGENTS": "lookup,chat", **self.env}
        self.home.env |= {name: str(value) for name, value in own.items()}
        router = self.home.spawn("router", "--port", self.port)
        return [router, *(self.home.spawn("worker") for _ in range(self.processes))]

    def is_ready(self):
        return httpx.get(f"{self.url}/readyz").is_success and self.sql("SELECT count(*) FROM workers WHERE ready") == [
            self.processes
        ]

    def sql(self, query):
        with self.engine.connect() as connection:
            return connection.scalars(sa.text(query)).all()

    def stored(self):
        return self.sql("SELECT count(*) FROM tasks WHERE state = 'succeeded'")[0]

    def answers(self):
        return self.sql("SELECT result ->> 'text' FROM tasks WHERE state = 'succeeded'")


class ByHand(System):
    def __init__(self, processes, slots, *, pool="threads", python=sys.executable, checkpoints=False, pinned=False):
        super().__init__(processes, slots)
        self.pool, self.python, self.needs_postgres, self.pinned = pool, str(python), checkpoints, pinned

    def __str__(self):
        return f"{super().__str__()} {self.pool}{', pinned' * self.pinned}"

    def launch(self):
        self.home.env |= {"BROKER": self.redis.url, "PYTHONPATH": str(PEERS)}
        self.results = redis.Redis.from_url(self.redis.url)
        if self.postgres:
            self.home.env["CHECKPOINTS"] = self.postgres.new_database().replace("+psycopg", "")
            assert self.home.spawn("-m", "by_hand", program=[self.python]).wait() == 0, self.home.logs()
        worker = ["-m", "celery", "-A", "by_hand", "worker", "-P", self.pool, "-c", self.slots]
        worker += ["--without-mingle", "--without-gossip"]
        # Covey keeps a busy worker on one core, so its rival is offered the same.
        pins = [
            ["taskset", "-c", str(core), "chrt", "-b", "0"] * self.pinned for core in sorted(os.sched_getaffinity(0))
        ]
        programs = [[*pins[n % len(pins)], self.python] for n in range(self.processes)]
        workers = [self.home.spawn(*worker, "-n", f"w{n}", program=each) for n, each in enumerate(programs)]
        return [self._serve(self.python, "by_hand"), *workers]

    def is_ready(self):
        listening = [each for each in self.results.client_list() if each["cmd"] == "brpop"]
        return len(listening) == self.processes and httpx.get(f"{self.url}/docs").is_success

    def stored(self):
        return len(self.results.keys("celery-task-meta-*"))

    def answers(self):
        return [json.loads(each)["result"] for each in self.results.mget(self.results.keys("celery-task-meta-*"))]


class Dbos(System):
    """It has no pool: `slots` only sets how many runs are kept under way."""

    needs_postgres, needs_redis = True, False

    def __init__(self, processes, slots, *, python):
        super().__init__(processes, slots)
        self.python = str(python)

    def launch(self):
        database = self.postgres.new_database()
        self.engine = create_engine(database)
        self.home.env |= {"DATABASE": database, "PYTHONPATH": str(PEERS), "WEB_CONCURRENCY": str(self.processes)}
        return [self._serve(self.python, "on_dbos")]

    def is_ready(self):
        return httpx.get(f"{self.url}/docs").is_success

    def stored(self):
        with self.engine.connect() as connection:
            return connection.scalar(sa.text("SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'"))

    def answers(self):
        return httpx.get(f"{self.url}/answers", timeout=120).json()


def peer_python(folder, requirements):
    """The interpreter of an environment that holds the peers, made on first use."""
    root = Path(__file__).parents[2] / folder
    if not (root / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", root], check=True)
        subprocess.run([root / "bin/pip", "install", "-q", "-r", PEERS / requirements], check=True, stdout=sys.stderr)
        (root / "installed").touch()
    return os.fspath(root / "bin/python")
